#include "singa-like/core/platform.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <tuple>

#include "core/device/cuda_loader.h"
#include "core/device/host_limits.h"
#include "core/group/launch.h"
#include "singa-like/core/error.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

constexpr const char* kNoGpu =
    "the NVIDIA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES";

std::string GpuName(int index) { return fmt::format("cuda:{}", index); }

// A launcher that gives each process a GPU of its own shows it only that one.
int OwnGpu() {
  const size_t local_rank = ReadLaunch().local_rank;
  return local_rank == 0 ? 0 : static_cast<int>(local_rank % std::max(Platform::GetNumGPUs(), 1));
}

std::optional<int> GpuIndex(std::string_view name) {
  constexpr std::string_view kPrefix = "cuda:";
  if (name == "cuda") return OwnGpu();
  if (!name.starts_with(kPrefix)) return std::nullopt;
  int index = 0;
  const char* const end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(&name.front() + kPrefix.size(), end, index);
  return error == std::errc() && stop == end && index >= 0 ? std::optional(index) : std::nullopt;
}

std::shared_ptr<Backend> OpenGpu(int index, const DeviceOptions& options) {
  Require(options.threads >= 0, "threads must not be negative, got {}", options.threads);
  try {
    const BackendModule& module = LoadCudaModule();
    const int count = module.DeviceCount();
    Require(count > 0, kNoGpu);
    Require(0 <= index && index < count, "there {} only cuda:0{}", count == 1 ? "is" : "are",
            count == 1 ? "" : " to " + GpuName(count - 1));
    return module.Create(index, options);
  } catch (const Error& error) {
    Reject("device \"{}\" is unavailable: {}", GpuName(index), error.what());
  }
}

// Tensors of two Devices do not mix, so all who ask for the same GPU get the one that is in use.
std::shared_ptr<Device> SharedGpu(int index, const DeviceOptions& options) {
  static std::mutex mutex;
  static std::map<std::tuple<std::string, int, int, Precision>, std::weak_ptr<Device>> in_use;
  const std::scoped_lock lock(mutex);
  std::weak_ptr<Device>& known = in_use[{NamedModule(), index, options.threads, options.precision}];
  std::shared_ptr<Device> device = known.lock();
  if (!device) known = device = std::make_shared<CudaGPU>(index, options);
  return device;
}

// Null where there is none, or none that works.
std::shared_ptr<Device> AnyGpu(const DeviceOptions& options) {
  if (!ExpectsCuda()) return nullptr;
  try {
    return LoadCudaModule().DeviceCount() > 0 ? SharedGpu(OwnGpu(), options) : nullptr;
  } catch (const Error& error) {
    Warn(fmt::format("running on the CPU, not the GPU: {}", error.what()));
    return nullptr;
  }
}

DeviceInfo GpuInfo(const BackendModule& module, int index) {
  try {
    return {GpuName(index), true, module.Describe(index)};
  } catch (const Error& error) {
    return {GpuName(index), false, error.what()};
  }
}

}  // namespace

CudaGPU::CudaGPU(int index, const DeviceOptions& options) : Device(OpenGpu(index, options)) {}

const std::shared_ptr<Device>& Platform::GetDefaultDevice() {
  static const std::shared_ptr<Device> device = std::make_shared<CppCPU>();
  return device;
}

std::shared_ptr<Device> Platform::CreateDevice(const std::string& name,
                                               const DeviceOptions& options) {
  if (name == "auto") {
    if (auto gpu = AnyGpu(options)) return gpu;
  }
  if (name == "cpu" || name == "auto") return std::make_shared<CppCPU>(options);
  const std::optional<int> index = GpuIndex(name);
  Require(index.has_value(), R"(unknown device "{}"; expected "auto", "cpu", "cuda" or "cuda:N")",
          name);
  return SharedGpu(*index, options);
}

std::vector<DeviceInfo> Platform::ListDevices() {
  std::vector<DeviceInfo> devices = {{"cpu", true, GetDefaultDevice()->description()}};
  try {
    const BackendModule& module = LoadCudaModule();
    const int count = module.DeviceCount();
    Require(count > 0, kNoGpu);
    for (int index = 0; index < count; ++index) devices.push_back(GpuInfo(module, index));
  } catch (const Error& error) {
    devices.push_back({"cuda", false, error.what()});
  }
  return devices;
}

int Platform::GetNumGPUs() {
  try {
    return LoadCudaModule().DeviceCount();
  } catch (const Error&) {
    return 0;
  }
}

int Platform::AllowedCores() {
  static const int cores = [] {
    const size_t processes = ReadLaunch().local_size;
    return processes == 1 ? HostCores() : std::min(HostCores(), HostCoreShare(processes));
  }();
  return cores;
}

}  // namespace singa
