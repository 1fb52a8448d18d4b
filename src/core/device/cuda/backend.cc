#include "core/device/cuda/backend.h"

#include <cudnn.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/device/cuda/staging.h"
#include "singa-like/core/error.h"

namespace singa::cuda {
namespace {

class GraphRecording : public Recording {
 public:
  GraphRecording(cudaGraph_t graph, cudaStream_t stream) : stream_(stream) {
    SINGA_CHECKED(cudaGraphInstantiate, Into(executable_), graph, 0);
  }
  ~GraphRecording() override {
    if (IsExiting()) std::ignore = executable_.release();
  }
  void Replay() override {
    RequireRuntime();
    SINGA_CHECKED(cudaGraphLaunch, executable_.get(), stream_);
  }

 private:
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
  cudaStream_t stream_;
};

std::string VersionText(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

cudaDeviceProp PropertiesOf(int index) {
  RequireRuntime();
  cudaDeviceProp properties = {};
  SINGA_CHECKED(cudaGetDeviceProperties, &properties, index);
  return properties;
}

[[noreturn]] void RejectArchitecture(int index) {
  const cudaDeviceProp gpu = PropertiesOf(index);
  Reject("this build has no code for the {}; build with CMAKE_CUDA_ARCHITECTURES={}{}", gpu.name,
         gpu.major, gpu.minor);
}

}  // namespace

int CudaBackend::DeviceCount() {
  RequireRuntime();
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  cudaGetLastError();
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0) {
      throw Error("no NVIDIA driver is installed, or a container hides its libcuda.so.1");
    }
    throw Error(
        fmt::format("the NVIDIA driver supports CUDA {}, but this build needs {}; update it",
                    VersionText(driver), VersionText(CUDART_VERSION / 1000 * 1000)));
  }
  if (status == cudaErrorNoDevice) return 0;
  Check(status, "cudaGetDeviceCount");
  return count;
}

std::string CudaBackend::Describe(int index) {
  const cudaDeviceProp gpu = PropertiesOf(index);
  return fmt::format("{}, sm_{}{}, {:.1f} GiB", gpu.name, gpu.major, gpu.minor,
                     static_cast<double>(gpu.totalGlobalMem) / (1 << 30));
}

std::string CudaBackend::description() const {
  int driver = 0;
  SINGA_CHECKED(cudaDriverGetVersion, &driver);
  return fmt::format("{}, CUDA {} on a driver for {}, cuDNN {}", Describe(index_),
                     VersionText(CUDART_VERSION), VersionText(driver), cudnnGetVersion());
}

void CudaBackend::RequireArchitecture(int index) {
  const cudaDeviceProp gpu = PropertiesOf(index);
  if (gpu.major * 100 + gpu.minor * 10 < OldestArchitecture()) RejectArchitecture(index);
}

CudaBackend::CudaBackend(int index, const DeviceOptions& options)
    : index_(index),
      name_(fmt::format("cuda:{}", index)),
      options_(options),
      staging_(std::make_shared<Staging>()) {
  RequireArchitecture(index);
  const cudaDeviceProp gpu = PropertiesOf(index);
  Require(options.precision == Precision::kStrict || gpu.major >= 8,
          "tf32 and bfloat16 need a GPU of sm_80 or later, but {} is {}", name_, Describe(index));
  multiprocessors_ = gpu.multiProcessorCount;
  // This starts the context, and fails if the GPU is taken or full.
  SINGA_CHECKED(cudaSetDevice, index);
  const cudaError_t status = FindKernels();
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    cudaGetLastError();
    RejectArchitecture(index);
  }
  Check(status, "loading the kernels");
  SINGA_CHECKED(cudaStreamCreateWithFlags, Into(stream_), cudaStreamNonBlocking);
  WatchForUnloading();
  WatchForExit();
}

CudaBackend::~CudaBackend() {
  cudaSetDevice(index_);
  cudaStreamSynchronize(stream_.get());
  cudaGetLastError();
}

// This GPU stays the thread's current one: going back to GPU 0 would start a context there, with
// its memory. Destructors lock too, so a failure is left for the next call to report.
void CudaBackend::lock() {
  mutex_.lock();
  if (HasUnloaded()) return;
  WatchForExit();
  int current = -1;
  cudaGetDevice(&current);
  if (current != index_) cudaSetDevice(index_);
}

size_t CudaBackend::available_bytes() {
  RequireRuntime();
  size_t free = 0;
  size_t total = 0;
  SINGA_CHECKED(cudaMemGetInfo, &free, &total);
  return free;
}

size_t CudaBackend::ResidentBlocks(const void* kernel, unsigned threads) const {
  size_t& known = resident_blocks_[{kernel, threads}];
  if (known == 0) {
    RequireRuntime();
    int each = 0;
    SINGA_CHECKED(cudaOccupancyMaxActiveBlocksPerMultiprocessor, &each, kernel,
                  static_cast<int>(threads), 0);
    known = multiprocessors_ * std::max(each, 1);
  }
  return known;
}

void CudaBackend::RequireNotRecording(const char* action) const {
  if (!recording_) return;
  throw Error(fmt::format(
      "{} cannot {} while it records a step; a recordable layer keeps its constants and indices on "
      "the device, and uses Where in place of a mask's indexing",
      name_, action));
}

void* CudaBackend::Allocate(size_t bytes) {
  RequireNotRecording("allocate");
  RequireRuntime();
  AwaitSumsOrTheirFailure();
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  Check(status, "cudaMalloc");
  return memory;
}

void CudaBackend::Free(void* memory, size_t /*bytes*/) noexcept {
  if (IsExiting()) return;
  AwaitSumsOrTheirFailure();
  cudaStreamSynchronize(stream_.get());  // Its last reader may still be queued.
  Destroyer<cudaFree>()(memory);
}

void CudaBackend::Upload(const void* host, void* memory, size_t bytes) {
  RequireNotRecording("upload");
  if (UploadByKernel(host, memory, bytes)) return;
  staging_->Upload(host, memory, bytes, stream(),
                   [this](cudaEvent_t event) { AwaitSums([=] { return cudaEventQuery(event); }); });
}

void CudaBackend::Download(const void* memory, void* host, size_t bytes) {
  RequireNotRecording("download");
  // A copy to pageable memory waits too.
  AwaitSums([queue = stream()] { return cudaStreamQuery(queue); });
  SINGA_CHECKED(cudaMemcpyAsync, host, memory, bytes, cudaMemcpyDeviceToHost, stream());
  Synchronize();
}

void CudaBackend::Synchronize() {
  RequireNotRecording("wait");
  AwaitSums([queue = stream()] { return cudaStreamQuery(queue); });
  SINGA_CHECKED(cudaStreamSynchronize, stream());
  RequireSoundSums();
}

std::unique_ptr<Recording> CudaBackend::Record(const std::function<void()>& work) {
  RequireNotRecording("start another recording");
  Owned<cudaGraph_t, cudaGraphDestroy> graph;
  SINGA_CHECKED(cudaStreamBeginCapture, stream(), cudaStreamCaptureModeThreadLocal);
  recording_ = true;
  try {
    work();
  } catch (...) {
    recording_ = false;
    cudaStreamEndCapture(stream(), Into(graph));
    cudaGetLastError();
    throw;
  }
  recording_ = false;
  SINGA_CHECKED(cudaStreamEndCapture, stream(), Into(graph));
  return std::make_unique<GraphRecording>(graph.get(), stream());
}

}  // namespace singa::cuda
