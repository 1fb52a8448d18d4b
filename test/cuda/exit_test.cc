// Statics that hold a GPU when the process exits. The stand-ins end a process with status 4 if it
// calls a library that has unloaded.
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "core/device/backend.h"
#include "cuda/gpu.h"
#include "singa-like/core/nn_ops.h"

namespace singa::test {
namespace {

/// One of each thing that holds a handle of NVIDIA's.
struct GpuHoldings {
  void Fill(const std::shared_ptr<Device>& gpu) {
    x = Tensor({1, 1, 64, 64}).To(gpu);
    Convolve({{{2, 2}}}, x, Tensor({1, 1, 2, 2}, gpu));
    Mult(Reshape(x, {64, 64}), Reshape(x, {64, 64}));
    Backend& backend = DeviceAccess::BackendOf(*gpu);
    const std::scoped_lock lock(backend);
    recording = backend.Record([&] { x += 1; });
    if (backend.link_identity().empty()) return;
    link = backend.Link(backend.NewLinkToken(), 0, 1);
    link->StartSum(x);
    link->FinishSums();
  }

  Tensor x;
  std::unique_ptr<Recording> recording;
  std::unique_ptr<DeviceLink> link;
};

/// Prints its tensor, or why it cannot, when it is destroyed.
struct LastReader {
  ~LastReader() {
    if (x.empty()) return;
    try {
      std::fprintf(stderr, "read %g\n", (x + 1).Item());
    } catch (const Error& error) {
      std::fputs(error.what(), stderr);
    }
  }
  Tensor x;
};

GpuHoldings global_holdings;
LastReader global_reader;

class CudaExit : public GpuTest {
 protected:
  /// Runs `work` in a new process, which then exits.
  static void ExpectCleanExit(const std::function<void()>& work, const char* output = "") {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT((work(), std::exit(0)), testing::ExitedWithCode(0), output);
  }
};

TEST_F(CudaExit, IsCleanWithAStaticThatIsOlderThanTheRuntime) {
  ExpectCleanExit([] { global_holdings.Fill(NewGpu()); });
}

TEST_F(CudaExit, IsCleanWithAStaticThatIsOlderThanTheOtherLibraries) {
  ExpectCleanExit([] {
    const auto gpu = NewGpu();
    static GpuHoldings holdings;
    holdings.Fill(gpu);
  });
}

TEST_F(CudaExit, IsCleanWhenOnlyAnotherThreadHasUsedTheGpu) {
  ExpectCleanExit([] {
    const std::jthread worker([] {
      const auto gpu = NewGpu();
      static GpuHoldings holdings;
      holdings.Fill(gpu);
    });
  });
}

TEST_F(CudaExit, LetsAStaticThatIsNewerThanTheRuntimeReadItsTensor) {
  ExpectCleanExit([] { static const LastReader kReader = {Tensor({1}, NewGpu())}; }, "read 1");
}

TEST_F(CudaExit, RefusesWorkOnceTheRuntimeHasUnloaded) {
  ExpectCleanExit([] { global_reader.x = Tensor({1}, NewGpu()); }, "CUDA has unloaded");
}

}  // namespace
}  // namespace singa::test
