#include "cuda/gpu.h"

#include <dlfcn.h>

#include <cstdlib>

#include "core/device/cuda_loader.h"
#include "singa-like/core/platform.h"
#include "singa-like/core/random.h"

namespace singa::test {

standin::Machine* StandIns() {
  if (NamedModule().empty()) return nullptr;
  void* const module = dlopen(NamedModule().c_str(), RTLD_NOW);
  void* const entry = module != nullptr ? dlsym(module, "SingaStandInMachine") : nullptr;
  return entry != nullptr ? reinterpret_cast<decltype(&SingaStandInMachine)>(entry)() : nullptr;
}

bool NcclIsNamed() {
  const char* named = std::getenv("SINGA_NCCL_LIBRARY");
  return named != nullptr && *named != '\0';
}

void GpuTest::SetUp() {
  const DeviceInfo gpu = Platform::ListDevices().at(1);
  // A module that is asked for by name must not pass by being skipped.
  ASSERT_TRUE(gpu.available || NamedModule().empty()) << gpu.description;
  if (!gpu.available) GTEST_SKIP();
}

void GpuTest::TearDown() {
  if (StandIns() != nullptr) StandIns()->settings = {};
}

std::shared_ptr<Device> GpuTest::NewGpu(Precision precision) {
  return std::make_shared<CudaGPU>(0, DeviceOptions{.precision = precision});
}

Tensor GpuTest::Noise(const Shape& shape, DataType type) {
  Tensor x(shape, type);
  Uniform(-1, 1, &x, {.seed = ++calls_});
  return x;
}

void StandInTest::SetUp() {
  if (StandIns() == nullptr) GTEST_SKIP();
}

}  // namespace singa::test
