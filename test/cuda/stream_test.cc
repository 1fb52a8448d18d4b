// The host runs ahead of the GPU, and the GPU's size decides how work is split.
#include <algorithm>
#include <mutex>

#include "core/device/backend.h"
#include "core/tensor/norm_ops.h"
#include "cuda/gpu.h"
#include "singa-like/core/nn_ops.h"
#include "support/models.h"

namespace singa::test {
namespace {

class CudaStreams : public GpuTest {};

TEST_F(CudaStreams, UploadFromMemoryThatIsReusedAtOnce) {
  const auto gpu = NewGpu();
  for (const size_t size : {16, 17, 4096, 4097}) {  // Around the limits of each way up.
    std::vector<float> host(size);
    std::vector<Tensor> uploads;
    for (int turn = 0; turn < 40; ++turn) {
      std::ranges::fill(host, turn);
      uploads.push_back(Tensor::From({size}, host, gpu));
    }
    for (int turn = 0; turn < 40; ++turn) EXPECT_TRUE(Near(uploads[turn], Values(size, turn)));
  }
}

TEST_F(CudaStreams, UploadInParts) {
  const Tensor x = Noise({(size_t{2} << 20) + 3});
  EXPECT_EQ(Sum(x.To(NewGpu()).ToHost() == x), x.Size());
}

TEST_F(CudaStreams, FinishWithMemoryBeforeFreeingIt) {
  const auto gpu = NewGpu();
  const Tensor last = SliceRows(Tensor({40000}, gpu) + 1, 39999, 40000).Clone();
  gpu->ReleaseMemory();
  EXPECT_EQ(last.Item(), 1);
}

TEST_F(CudaStreams, RecordWithoutRunningAndReplayOnNewValues) {
  const auto gpu = NewGpu();
  Tensor x = Tensor::From({2}, Values{1, 2}, gpu);
  const std::scoped_lock lock(DeviceAccess::BackendOf(*gpu));
  const auto recording = DeviceAccess::BackendOf(*gpu).Record([&] { x *= 2; });
  EXPECT_TRUE(Near(x, {1, 2}));
  recording->Replay();
  x += 1;
  recording->Replay();
  EXPECT_TRUE(Near(x, {6, 10}));
}

TEST_F(CudaStreams, RefuseToRecordWhatCannotBeReplayed) {
  const auto gpu = NewGpu();
  Tensor x = Tensor::From({1}, Values{1}, gpu);
  const std::scoped_lock lock(DeviceAccess::BackendOf(*gpu));
  const auto expect_refusal = [&](const char* action, const std::function<void()>& work) {
    EXPECT_THAT([&] { DeviceAccess::BackendOf(*gpu).Record(work); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(action)));
  };
  expect_refusal("cannot allocate", [&] { Tensor({1 << 20}, gpu); });
  expect_refusal("cannot upload", [&] { x.CopyData(Tensor({1}, kFloat64)); });
  expect_refusal("cannot download", [&] { (x += 1).Item(); });
  expect_refusal("cannot wait", [&] { gpu->Sync(); });
  EXPECT_EQ((x + 1).Item(), 2);
}

// A large GPU cuts sums into many slices, which the second launch joins in another way.
TEST_F(CudaStreams, JoinManySlices) {
  if (StandIns() != nullptr) StandIns()->settings.multiprocessors = 132;
  const Tensor x = Noise({8500, 33}, kFloat64);
  const Tensor on_gpu = x.To(NewGpu());
  EXPECT_TRUE(Near(Sum(on_gpu, 0), Sum(x, 0), 1e-12));
  EXPECT_TRUE(Near(Reduce(ReduceOp::kArgMax, on_gpu), Reduce(ReduceOp::kArgMax, x)));
  EXPECT_TRUE(Near(ChannelMoments(on_gpu).variance, ChannelMoments(x).variance, 1e-12));
}

// Their sizes would suit vector loads, but their addresses do not.
TEST_F(CudaStreams, TakeDenseTensorsThatAreNotAligned) {
  const auto results = [](const Tensor& values) {
    const Shape shape = {2, 4, 2, 2};
    const Tensor x = values.View(shape, ChannelsLastStrides(shape), 1);
    const Tensor vector = values.View({4}, {1}, 1);
    const PoolingSpec pooling = {{{2, 2}}, false};
    const Normalization norm = {ChannelMoments(x), vector, vector};
    Tensor dy = x;
    const NormalizationSums sums = NormalizeGradientSums(norm, x, &dy);
    UpdateItem item = {values.Clone().View({4}, {1}, 1), vector};
    Update({}, {&item, 1}, {}, {});
    return std::vector{
        x + x,
        Pool(pooling, x),
        PoolGradient(pooling, x, {}, {2, 4, 3, 3}),
        Normalize(norm, x, x),
        NormalizeGradient(norm, x, x, sums, 8),
        item.value,
        GatherRows(values.View({2, 4}, {4, 1}, 1), Tensor({3}, values.device(), kInt))};
  };
  for (const DataType type : {kFloat32, kFloat64}) {
    const Tensor values = Noise({33}, type);
    EXPECT_TRUE(AllNear(results(values.To(NewGpu())), results(values), 1e-5));
  }
}

class CudaConvolutions : public StandInTest {};

TEST_F(CudaConvolutions, RefuseASampleThatCudnnCannotCount) {
  settings().max_convolution_size = 44;
  const auto gpu = NewGpu();
  EXPECT_THAT(
      Rejection(
          [&] { Convolve({{{2, 2}}}, Tensor({1, 3, 3, 5}, gpu), Tensor({3, 3, 2, 2}, gpu)); }),
      testing::HasSubstr("may have 44 values in a sample or in its weight, but this has 45"));
}

TEST_F(CudaConvolutions, TakeAHugeBatchInSlices) {
  settings().max_convolution_size = 100;  // Two samples, and they are not aligned.
  const ConvolutionSpec spec = {{{2, 2}}};
  const auto gpu = NewGpu();
  for (const DataType type : {kFloat32, kFloat64}) {
    const Tensor x = Noise({5, 3, 3, 5}, type);
    const Tensor weight = Noise({3, 3, 2, 2}, type);
    const Tensor y = Convolve(spec, x, weight);
    const long launches = counts().launches;
    EXPECT_TRUE(Near(Convolve(spec, x.To(gpu), weight.To(gpu)), y, 1e-5));
    EXPECT_GE(counts().launches, launches + 3);
    EXPECT_TRUE(Near(ConvolveInputGradient(spec, y.To(gpu), weight.To(gpu), x.shape()),
                     ConvolveInputGradient(spec, y, weight, x.shape()), 1e-5));
    EXPECT_TRUE(Near(ConvolveWeightGradient(spec, x.To(gpu), y.To(gpu)),
                     ConvolveWeightGradient(spec, x, y), 1e-5));
  }
}

}  // namespace
}  // namespace singa::test
