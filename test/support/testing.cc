#include "support/testing.h"

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <map>
#include <random>

#include "singa-like/core/log.h"
#include "singa-like/core/platform.h"
#include "support/instruction_sets.h"

namespace singa::test {
namespace {

// Three threads split work unevenly.
constexpr DeviceOptions kThreeThreads = {.threads = 3};

// Null where the machine lacks it, or where "native" already covers it.
std::shared_ptr<Device> OpenDevice(const std::string& name) {
  if (name == "native") return Platform::GetDefaultDevice();
#ifdef __x86_64__
  if (name == "portable") return CpuLimitedTo("SSE41", kThreeThreads);
#else
  if (name == "portable") return nullptr;
#endif
  if (name == "avx2") {
    const bool wider =
        Platform::GetDefaultDevice()->description().find("AVX-512") != std::string::npos;
    return wider ? CpuLimitedTo("AVX2", kThreeThreads) : nullptr;
  }
  const auto device = Platform::CreateDevice("auto");
  return device->is_host() ? nullptr : device;
}

/// Keeps the devices that tests share, and closes them before main returns.
class SharedDevices : public testing::Environment {
 public:
  std::shared_ptr<Device> Get(const std::string& name) {
    if (!devices_.contains(name)) devices_[name] = OpenDevice(name);
    return devices_[name];
  }
  void TearDown() override { devices_.clear(); }

 private:
  std::map<std::string, std::shared_ptr<Device>> devices_;
};

SharedDevices* const kSharedDevices = [] {
  auto* const devices = new SharedDevices;
  testing::AddGlobalTestEnvironment(devices);
  return devices;
}();

}  // namespace

std::vector<Target> AllTargets() {
  std::vector<Target> targets;
  for (const char* device : {"native", "avx2", "portable", "cuda"}) {
    for (const DataType type : {kFloat32, kFloat64}) targets.push_back({device, type});
  }
  return targets;
}

void PrintTo(const Target& target, std::ostream* out) {
  *out << target.device << ", " << Name(target.type);
}

std::string TargetName(const testing::TestParamInfo<Target>& info) {
  return info.param.device + "_" + Name(info.param.type);
}

void DeviceTest::SetUp() {
  device_ = kSharedDevices->Get(GetParam().device);
  if (!device_) GTEST_SKIP();
}

Tensor DeviceTest::Make(const Shape& shape, const std::vector<double>& values) const {
  return Tensor::From(shape, values).AsType(type()).To(device_);
}

Tensor DeviceTest::Random(const Shape& shape, double low, double high) {
  std::mt19937 generator(++calls_);
  std::vector<double> values(Product(shape));
  for (double& value : values) {
    value = static_cast<float>(low + (high - low) * std::ldexp(generator(), -32));
  }
  return Make(shape, values);
}

Tensor DeviceTest::Labels(const std::vector<int>& labels) const {
  return Tensor::From({labels.size()}, labels, device_);
}

testing::AssertionResult Near(const Tensor& actual, const std::vector<double>& expected,
                              double tolerance) {
  if (actual.Size() != expected.size()) {
    return testing::AssertionFailure() << actual.Size() << " values, not " << expected.size();
  }
  const std::vector<double> values = actual.ToVector<double>();
  for (size_t i = 0; i < values.size(); ++i) {
    const double a = values[i];
    const double e = expected[i];
    if (a == e || (std::isnan(a) && std::isnan(e))) continue;
    if (std::isfinite(e) && std::abs(a - e) <= tolerance * std::max(1.0, std::abs(e))) continue;
    return testing::AssertionFailure()
           << fmt::format("element {} of {} is {}, not {}", i, ToString(actual.shape()), a, e);
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Near(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << "the shape is " << ToString(actual.shape()) << ", not " << ToString(expected.shape());
  }
  return Near(actual, expected.ToVector<double>(), tolerance);
}

std::string Rejection(const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  ADD_FAILURE() << "nothing was rejected";
  return "";
}

TempDir::TempDir() {
  std::string pattern = std::filesystem::temp_directory_path() / "singa-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::Write(const std::string& name, const std::string& bytes) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

std::string TempDir::Read(const std::string& name) const {
  std::ifstream file(path_ / name, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

Warnings::Warnings()
    : previous_(SetWarningHandler([this](const std::string& text) { messages_.push_back(text); })) {
}

Warnings::~Warnings() { SetWarningHandler(previous_); }

}  // namespace singa::test
