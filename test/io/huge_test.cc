// Sizes beyond 32 bits. These need 12 GiB of memory and 5 GB of disk, and run only on request:
//     build/release/bin/singa-tests --gtest_also_run_disabled_tests --gtest_filter='*Huge*'
#include "core/tensor/norm_ops.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/platform.h"
#include "singa-like/io/model_file.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

class HugeSizes : public testing::Test {
 protected:
  static Tensor Last(const Tensor& x) { return SliceRows(x, x.shape(0) - 1, x.shape(0)); }

  std::shared_ptr<Device> device_ = Platform::CreateDevice("cpu");
};

TEST_F(HugeSizes, DISABLED_BytesPastTwoToThe32) {
  constexpr size_t kRows = (1U << 16U) + 1;
  Tensor x({kRows, 1U << 16U}, device_, kUChar);
  const uint8_t mark = 7;
  x.CopyDataFromHostPtr(&mark, 1, x.Size() - 1);
  EXPECT_EQ(x.data<uint8_t>()[x.Size() - 1], mark);
  EXPECT_EQ(Sum(Last(x.Clone())), mark);
  EXPECT_EQ(Sum(GatherRows(x, Tensor::From<int32_t>({2}, {0, kRows - 1}))), mark);
  EXPECT_EQ(Sum(Last(Transpose(x)).Clone()), mark);
}

// All samples are 0 but the last, which lies wholly past 2³¹, so each result is that of the last
// alone.
TEST_F(HugeSizes, DISABLED_OperationsOnFloatsPastTwoToThe31) {
  const Shape shape = {(1U << 14U) + 1, 32, 64, 64};
  const size_t samples = shape[0];
  Tensor x = Tensor::Uninitialized(shape, device_, kFloat32, ChannelsLastStrides(shape));
  ASSERT_GT(x.Size(), size_t{1} << 31U);
  const auto random = [&](const Shape& of) {
    Tensor values(of, device_);
    Uniform(0, 1, &values, {.seed = values.Size()});
    return values;
  };
  const Tensor one = random({1, 32, 64, 64});
  x.SetValue(1);
  x -= 1;
  Last(x).CopyData(one);

  const Tensor flat = x.View({samples, one.Size()}, {one.Size(), 1});
  EXPECT_NEAR(Reduce(ReduceOp::kSum, flat).Item(), Sum(one), 1e-6 * Sum(one));
  const Tensor matrix = random({one.Size(), 2});
  EXPECT_TRUE(Near(Last(Mult(flat, matrix)), Mult(Last(flat), matrix), 1e-4));
  EXPECT_TRUE(Near(ChannelMoments(x).mean * samples, ChannelMoments(one).mean, 1e-4));
  const PoolingSpec pooling = {{.kernel = {4, 4}, .stride = {4, 4}}};
  EXPECT_TRUE(Near(Last(Pool(pooling, x)), Pool(pooling, one)));

  const ConvolutionSpec winograd = {{.kernel = {3, 3}}};
  const ConvolutionSpec direct = {{.kernel = {2, 2}, .stride = {4, 4}}};
  const ConvolutionSpec depthwise = {{.kernel = {3, 3}, .stride = {4, 4}}, 32};
  for (const auto& [spec, filters] : {std::pair(winograd, Shape{8, 32, 3, 3}),
                                      {direct, {8, 32, 2, 2}},
                                      {depthwise, {32, 1, 3, 3}}}) {
    const Tensor weight = random(filters);
    const Tensor y = Convolve(spec, x, weight);
    const Tensor expected = Convolve(spec, one, weight);
    EXPECT_TRUE(Near(Last(y), expected, 1e-4));
    EXPECT_TRUE(Near(ConvolveWeightGradient(spec, x, y),
                     ConvolveWeightGradient(spec, one, expected), 1e-4));
  }

  Tensor all = flat;
  Uniform(0, 1, &all, {});
  Tensor alone({1, one.Size()}, device_);
  Uniform(0, 1, &alone, {.first_sample = samples - 1});
  EXPECT_TRUE(Near(Last(all), alone));
}

TEST_F(HugeSizes, DISABLED_AModelFileOverTwoGigabytes) {
  const TempDir dir;
  Tensor x({1, 24'000});
  Uniform(0, 1, &x, {});
  Tensor expected;
  {
    const Net net(Parse<NetConf>(R"(input { shape: 24000 }
        layer { name: "a" type: "dense" dense_conf { num_output: 24000 } }
        layer { name: "b" type: "dense" dense_conf { num_output: 3 } })"),
                  {.device = device_, .seed = 1});
    expected = net.Predict(x);
    SaveNet(net, dir / "huge.safetensors");
  }
  EXPECT_GT(std::filesystem::file_size(dir / "huge.safetensors"), size_t{1} << 31U);
  EXPECT_TRUE(Near(LoadNet(dir / "huge.safetensors", {device_}).net.Predict(x), expected));
}

}  // namespace
}  // namespace singa::test
