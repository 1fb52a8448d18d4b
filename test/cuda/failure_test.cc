#include <mutex>

#include "core/device/backend.h"
#include "cuda/gpu.h"
#include "model/example_nets.h"
#include "singa-like/core/nn_ops.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::ThrowsMessage;

class CudaFailures : public StandInTest {};

// Makes each kind of call that the back end has.
void UseEveryLibrary(const std::shared_ptr<Device>& gpu) {
  const Tensor x = Tensor::From({1, 1, 5, 5}, std::vector<float>(25, 1), gpu);
  const Tensor weight = Tensor::From({1, 1, 2, 2}, std::vector<float>(4, 1), gpu);
  const ConvolutionSpec spec = {{{2, 2}}};
  const Tensor y = Convolve(spec, x, weight);
  const Tensor square = Reshape(ConvolveWeightGradient(spec, x, y), {2, 2});
  Tensor product = Affine(square, square, Tensor({2}, gpu)).Clone();
  const std::scoped_lock lock(DeviceAccess::BackendOf(*gpu));
  DeviceAccess::BackendOf(*gpu).Record([&] { product += 1; })->Replay();
  EXPECT_TRUE(Near(product, Values(4, 8193)));
  EXPECT_EQ(Sum(ConvolveInputGradient(spec, y, weight, x.shape())), 256);
  EXPECT_GT(gpu->available_bytes(), 0);
}

TEST_F(CudaFailures, OfAnyCallAreReportedAndLeaveNothingBehind) {
  const long held = counts().resources;
  for (const bool for_memory : {false, true}) {
    settings().failure_is_for_memory = for_memory;
    long call = 0;
    for (bool failed = true; failed;) {
      SCOPED_TRACE(++call);
      std::shared_ptr<Device> gpu;
      settings().calls_until_failure = call;
      try {
        const Warnings warnings;  // A convolution that fails warns, and takes another algorithm.
        gpu = NewGpu();
        UseEveryLibrary(gpu);
        failed = settings().calls_until_failure == 0;
        ASSERT_EQ(warnings.messages().size(), failed ? 1 : 0) << "a failure went unnoticed";
      } catch (const Error& error) {
        ASSERT_EQ(settings().calls_until_failure, 0) << error.what();
        EXPECT_THAT(error.what(),
                    ContainsRegex(for_memory ? "out of memory.*[0-9] MiB" : "CUDA: .+ failed: ."));
        if (gpu) UseEveryLibrary(gpu);
      }
      settings().calls_until_failure = 0;
      gpu.reset();
      ASSERT_EQ(counts().resources, held);
    }
    EXPECT_GT(call, 60);
  }
}

TEST_F(CudaFailures, ForMemoryGiveTheSizes) {
  const auto gpu = NewGpu();
  settings().memory_bytes -= gpu->available_bytes() - (size_t{10} << 20);
  const Tensor held = Tensor::Uninitialized({size_t{6} << 20}, gpu, kUChar);
  EXPECT_THAT([&] { Tensor::Uninitialized({size_t{5} << 20}, gpu, kUChar); },
              ThrowsMessage<Error>(HasSubstr("out of memory on cuda:0: 5.0 MiB more are needed, "
                                             "tensors hold 6.0 MiB and 4.0 MiB are free")));
}

TEST_F(CudaFailures, ForMemoryInAStepLeaveTheNetAsItWas) {
  const auto gpu = NewGpu();
  Net net(Parse<NetConf>(kResidualNet), {.device = gpu});
  CompileWith(net, "");
  const auto train = [&](size_t batch) {
    net.TrainOnBatch(Noise({batch, 2, 4, 4}), Tensor({batch}, kInt));
  };
  train(4);
  const std::vector<Tensor> before = StateOf(net);
  settings().memory_bytes -= gpu->available_bytes();
  EXPECT_THAT([&] { train(500); }, ThrowsMessage<Error>(HasSubstr("out of memory")));
  EXPECT_TRUE(AllNear(StateOf(net), before));
  settings() = {};
  train(4);
  EXPECT_EQ(net.steps(), 2);
}

}  // namespace
}  // namespace singa::test
