#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "cli/program.h"
#include "core/device/cuda_loader.h"
#include "cuda/gpu.h"
#include "singa-like/core/platform.h"
#include "support/scoped_variable.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::filesystem::path Built(const std::string& path) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / path;
}

// Every way of asking for the GPU gives this reason.
void ExpectUnusable(const std::string& reason) {
  EXPECT_THAT(Rejection([] { CudaGPU(); }), AllOf(HasSubstr("\"cuda:0\""), HasSubstr(reason)));
  const DeviceInfo listed = Platform::ListDevices().at(1);
  EXPECT_FALSE(listed.available);
  EXPECT_THAT(listed.description, HasSubstr(reason));
  const Warnings warnings;
  EXPECT_EQ(Platform::CreateDevice("auto", {.threads = 7})->name(), "cpu");
  EXPECT_THAT(warnings.messages(), ElementsAre(AllOf(HasSubstr("on the CPU"), HasSubstr(reason))));
}

TEST(ModuleLoader, SaysWhatIsWrongWithAModule) {
  const TempDir dir;
  for (const auto& [module, reason] : std::vector<std::pair<std::string, std::string>>{
           {dir / "none.so", "none.so, which does not exist"},
           {dir.Write("text.so", "text"), "text.so cannot be loaded"},
           {Built("lib/libsinga-like.so"), "is not a module of singa-like"},
           {Built("test/libsinga-needy.so"), "the library libsinga-absent.so is missing"},
           {Built("test/libsinga-stale.so"), "is of version 0.0.1"}}) {
    const ScopedVariable named("SINGA_CUDA_MODULE", module);
    ExpectUnusable(reason);
    EXPECT_EQ(Platform::GetNumGPUs(), 0);
  }
}

TEST(ModuleLoader, LoadsNothingAndIsSilentWithoutADriver) {
  if (ExpectsCuda()) GTEST_SKIP();
  const Warnings warnings;
  EXPECT_EQ(Platform::CreateDevice("auto")->name(), "cpu");
  EXPECT_THAT(warnings.messages(), IsEmpty());
  EXPECT_THAT(Rejection([] { Platform::CreateDevice("cuda"); }),
              HasSubstr(exists(Built("lib/libsinga-like-cuda.so")) ? "no NVIDIA driver"
                                                                   : "built without CUDA"));
  std::ifstream maps("/proc/self/maps");
  EXPECT_THAT(std::string(std::istreambuf_iterator<char>(maps), {}),
              testing::Not(testing::ContainsRegex("libcu(da|blas|dnn)|libsinga-like-cuda")));
}

class ProgramAndModule : public Program {};

TEST_F(ProgramAndModule, LibraryWithoutItsModuleSaysSo) {
  std::filesystem::copy(Built("lib/libsinga-like.so"), dir_.path());
  // Conda's linker writes a search path that LD_LIBRARY_PATH does not override.
  const ScopedVariable copy("LD_PRELOAD", dir_ / "libsinga-like.so");
  const ScopedVariable unnamed("SINGA_CUDA_MODULE", "");
  ExpectRefusal({"train", "job.prototxt", "--set", "device=cuda"}, {"built without CUDA"});
}

// The real runtime gives the reason, after the real module has found all its symbols.
TEST_F(ProgramAndModule, RealModuleLoadsWithoutAGpu) {
  if (!exists(Built("lib/libsinga-like-cuda.so"))) GTEST_SKIP();
  const ScopedVariable named("SINGA_CUDA_MODULE", Built("lib/libsinga-like-cuda.so"));
  const ScopedVariable hidden("CUDA_VISIBLE_DEVICES", "");
  EXPECT_THAT(Output({"devices"}), testing::ContainsRegex("unavailable: (no|the) NVIDIA driver"));
}

class CudaMachines : public StandInTest {};

TEST_F(CudaMachines, WithAMissingOrOldDriverSaySo) {
  settings().driver_version = 0;
  ExpectUnusable("no NVIDIA driver");
  settings().driver_version = 11040;
  ExpectUnusable("supports CUDA 11.4");
}

TEST_F(CudaMachines, WithoutAGpuUseTheCpuInSilence) {
  settings().gpus = 0;
  EXPECT_THAT(Rejection([] { CudaGPU(); }), HasSubstr("finds no GPU"));
  EXPECT_EQ(Platform::GetNumGPUs(), 0);
  const Warnings warnings;
  EXPECT_EQ(Platform::CreateDevice("auto")->name(), "cpu");
  EXPECT_THAT(warnings.messages(), IsEmpty());
}

TEST_F(CudaMachines, WithAGpuThatTheBuildLacksNameItsArchitecture) {
  settings().has_kernels = false;
  EXPECT_THAT(Rejection([] { CudaGPU(); }), HasSubstr("CMAKE_CUDA_ARCHITECTURES=90"));
  settings().major = 6;
  ExpectUnusable("CMAKE_CUDA_ARCHITECTURES=60");
}

TEST_F(CudaMachines, WithTwoGpusKeepThemApart) {
  EXPECT_EQ(Platform::GetNumGPUs(), 2);
  EXPECT_THAT(Rejection([] { Platform::CreateDevice("cuda:2"); }),
              HasSubstr("only cuda:0 to cuda:1"));
  const Tensor x = Tensor::From({2}, Values{1, 2}, Platform::CreateDevice("cuda:0"));
  const Tensor y = (x * 2).To(Platform::CreateDevice("cuda:1"));
  EXPECT_EQ(y.device()->name(), "cuda:1");
  EXPECT_TRUE(Near(y + 1, {3, 5}));
  EXPECT_TRUE(Near(x + 1, {2, 3}));
  EXPECT_THAT(Rejection([&] { return x + y; }), HasSubstr("ToDevice"));
}

class CudaDevices : public GpuTest {};

TEST_F(CudaDevices, AreSharedByNameAndOptions) {
  const auto gpu = Platform::CreateDevice("cuda");
  EXPECT_EQ(Platform::CreateDevice("cuda:0"), gpu);
  EXPECT_EQ(Platform::CreateDevice("auto"), gpu);
  const auto other = Platform::CreateDevice("cuda", {.threads = 7});
  EXPECT_NE(other, gpu);
  EXPECT_EQ(other.use_count(), 1);
  EXPECT_THROW(CudaGPU(Platform::GetNumGPUs()).Sync(), InputError);
  EXPECT_THROW(CudaGPU(-1).Sync(), InputError);
}

}  // namespace
}  // namespace singa::test
