#include "core/tensor/pooling_ops.h"
#include "cuda/gpu.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/platform.h"
#include "singa-like/core/tensor_index.h"
#include "support/models.h"

namespace singa::test {
namespace {

// TF32 keeps the first of the two small terms, and bfloat16 neither.
constexpr double kInTf32 = 1 + 0x1p-9;
constexpr double kInFloat32 = kInTf32 + 0x1p-13;

// A product, and a convolution in each direction, that multiply kInFloat32 by 1. They are large
// enough for tensor cores.
std::vector<Tensor> TimesOne(const std::shared_ptr<Device>& gpu, DataType type) {
  constexpr size_t kSide = 32;
  Values ones(kSide * kSide);
  for (size_t i = 0; i < kSide; ++i) ones[i * kSide + i] = 1;
  const auto tensor = [&](const Shape& shape, const Values& values) {
    return Tensor::From(shape, values, gpu).AsType(type);
  };
  // The images have two pixels, since one would make the convolution a matrix product.
  const Shape shape = {kSide, kSide, 1, 2};
  const Tensor x = tensor(shape, Values(Product(shape), kInFloat32));
  const Tensor unit = tensor({kSide, kSide, 1, 1}, ones);
  return {
      Mult(tensor({kSide, kSide}, Values(ones.size(), kInFloat32)), Reshape(unit, {kSide, kSide})),
      Convolve({}, x, unit), ConvolveInputGradient({}, x, unit, shape),
      ConvolveWeightGradient({}, x, Broadcast(unit * 0.5, shape))};
}

void ExpectAll(const std::vector<Tensor>& results, double value, double tolerance = 0) {
  for (const Tensor& result : results)
    EXPECT_TRUE(Near(result, Values(result.Size(), value), tolerance));
}

class CudaPrecision : public GpuTest {
 protected:
  static bool HasTf32() {
    return Platform::ListDevices()[1].description.find("sm_7") == std::string::npos;
  }
};

TEST_F(CudaPrecision, StrictKeepsAllOfFloat32) {
  ExpectAll(TimesOne(NewGpu(), kFloat32), kInFloat32, 1e-6);
}

TEST_F(CudaPrecision, NeverTouchesFloat64) {
  if (!HasTf32()) GTEST_SKIP();
  for (const Precision precision : {Precision::kTf32, Precision::kBfloat16}) {
    ExpectAll(TimesOne(NewGpu(precision), kFloat64), kInFloat32, 1e-14);
  }
}

// The libraries are allowed to round, but never have to.
TEST_F(CudaPrecision, RoundsNoMoreThanItSays) {
  if (!HasTf32()) GTEST_SKIP();
  ExpectAll(TimesOne(NewGpu(Precision::kTf32), kFloat32), kInFloat32, 0x1p-11);
  ExpectAll(TimesOne(NewGpu(Precision::kBfloat16), kFloat32), kInFloat32, 0x1p-8);
}

// The images have two pixels, since one would make the convolution a matrix product.
TEST_F(CudaPrecision, Bfloat16RoundsToNearestAndTiesToEven) {
  if (!HasTf32()) GTEST_SKIP();
  const auto gpu = NewGpu(Precision::kBfloat16);
  const Values given = {1 + 0x1p-8, 1 + 0x3p-8, -1 - 0x1p-8 - 0x1p-20, kInf, kNaN, 3};
  const Values rounded = {1, 1 + 0x1p-6, -1 - 0x1p-7, kInf, kNaN, 3};
  const Tensor x = Tensor::From({3, 1, 1, 2}, given, gpu).AsType(kFloat32);
  const Tensor one = Tensor::From({1, 1, 1, 1}, std::vector<float>{1}, gpu);
  for (const auto& [begin, end] : {std::pair{0, 2}, {1, 3}, {0, 3}}) {
    EXPECT_TRUE(Near(Convolve({}, SliceRows(x, begin, end), one),
                     Values(rounded.begin() + 2L * begin, rounded.begin() + 2L * end)));
  }
}

// Whole numbers below 16, and their sums, are exact in bfloat16.
TEST_F(CudaPrecision, KernelsTakeImagesInBfloat16) {
  if (!HasTf32()) GTEST_SKIP();
  for (const size_t channels : {3, 8}) {
    const Tensor images = Map(MapOp::kRound, ChannelsLast(Noise({2, channels, 19, 17})) * 15);
    const Tensor vector = Map(MapOp::kRound, Noise({channels}) * 3);
    const auto compute = [&](const std::shared_ptr<Device>& device, DataType type) {
      const Tensor x = images.To(device).AsType(type);
      const Tensor v = vector.To(device);
      const Normalization norm = {{v, FullLike(v, 3)}, v, v, 1, Limits::Relu()};
      std::vector<Tensor> results = {ReLU(x - 2) + x, Normalize(norm, x, x),
                                     ChannelMoments(x).mean};
      for (const Window& window : {Window{{3, 3}, {2, 2}}, Window{{19, 17}}}) {
        Tensor choice;
        const Tensor y = Pool({window, true}, x, &choice);
        results.insert(results.end(),
                       {y, choice, PoolGradient({window, true}, y, choice, x.shape()),
                        NormalizeAndPool(norm, {window, true}, x)});
      }
      Tensor dy = x;
      const NormalizationSums sums = NormalizeGradientSums(norm, x, &dy, results[1]);
      results.insert(results.end(),
                     {dy, sums.scale, sums.bias, NormalizeGradient(norm, x, x, {}, 0)});
      EXPECT_EQ(results[1].data_type(), type);
      for (Tensor& each : results) each = each.AsType(kFloat32);
      return results;
    };
    EXPECT_TRUE(AllNear(compute(NewGpu(Precision::kBfloat16), kBfloat16),
                        compute(Platform::GetDefaultDevice(), kFloat32), 1e-6));
  }
}

TEST_F(CudaPrecision, ASumWithAFloat32TensorIsNotRounded) {
  if (!HasTf32()) GTEST_SKIP();
  Net net(Parse<NetConf>(R"(
    input { name: "x" shape: [4, 3, 3] }
    layer { name: "zero" type: "convolution" convolution_conf { num_output: 4 kernel_size: 1 bias_term: false } }
    layer { type: "add" input: ["zero", "x"] })"),
          {.device = NewGpu(Precision::kBfloat16)});
  net.params()[0].value.SetValue(0);
  const Tensor x = Full({2, 4, 3, 3}, 1001);
  EXPECT_TRUE(AllNear({net.Predict(x)}, {x}, 0));
  EXPECT_TRUE(AllNear({net.Forward(kTrain, x)}, {x}, 0));
}

TEST_F(CudaPrecision, ANetsImagesStayInBfloat16FromLayerToLayer) {
  if (!HasTf32()) GTEST_SKIP();
  const auto conf = Parse<NetConf>(R"(
    input { shape: [4, 8, 8] }
    layer { type: "convolution" convolution_conf { num_output: 8 kernel_size: 3 pad: 1 } }
    layer { type: "batchnorm" } layer { name: "first" type: "relu" }
    layer { type: "convolution" convolution_conf { num_output: 8 kernel_size: 3 pad: 1 } max_gain: 9 }
    layer { name: "norm" type: "batchnorm" }
    layer { type: "add" input: ["norm", "first"] } layer { type: "swish" }
    layer { type: "pooling" pooling_conf { pool: AVE kernel_size: 2 stride: 2 } }
    layer { type: "scale" }
    layer { type: "convolution" convolution_conf { num_output: 4 kernel_size: 1 } }
    layer { type: "tanh" }
    layer { type: "dense" dense_conf { num_output: 3 } })");
  Net exact(conf);
  Net net = exact.Clone(NewGpu(Precision::kBfloat16));
  const Tensor x = Noise({6, 4, 8, 8});
  const Tensor dy = Noise({6, 3});
  const auto pass = [&](Net& each) {
    const Tensor y = each.Forward(kTrain, x);
    const Tensor dx = each.Backward(dy.To(each.device()), true)[0];
    return std::vector{y, dx, each.TakeGradients()[0], each.Predict(x)};
  };
  const std::vector<Tensor> expected = pass(exact);
  for (size_t i = 0; const Tensor& actual : pass(net)) {
    EXPECT_EQ(actual.data_type(), kFloat32);
    EXPECT_LT(RelativeError(actual.ToHost(), expected[i].AsType(kFloat64)), 0.08) << i;
    ++i;
  }

  // The layers after the first add no conversion.
  const Tensor batch = ChannelsLast(x.To(net.device()));
  const auto copies = [&](const std::string& layer) {
    net.Predict(batch, layer);
    net.device()->StartProfile();
    net.Predict(batch, layer);
    const std::vector<OpTime> ops = net.device()->StopProfile();
    return std::ranges::find(ops, "copy", &OpTime::op)->calls;
  };
  EXPECT_EQ(copies("pooling1"), copies("first"));
}

class CudaMathTypes : public StandInTest {};

TEST_F(CudaMathTypes, ReachBothLibraries) {
  ExpectAll(TimesOne(NewGpu(Precision::kTf32), kFloat32), kInTf32);
  ExpectAll(TimesOne(NewGpu(Precision::kBfloat16), kFloat32), 1);
}

TEST_F(CudaMathTypes, LeaveOnlyOurOwnRoundingWhenTheLibrariesDoNone) {
  settings().rounds = false;
  ExpectAll(TimesOne(NewGpu(Precision::kTf32), kFloat32), kInFloat32);
  const std::vector<Tensor> results = TimesOne(NewGpu(Precision::kBfloat16), kFloat32);
  ExpectAll({results[0]}, kInFloat32);
  ExpectAll({results[1], results[2], results[3]}, 1);
}

}  // namespace
}  // namespace singa::test
