// The layers for signals, images and volumes, against their definitions.
#include <cmath>

#include "singa-like/core/autograd.h"
#include "singa-like/core/grid_ops.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/model/registry.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

class GridLayers : public ModelTest {
 protected:
  Tensor Through(const std::string& layer, const std::string& settings, const Tensor& x) const {
    const auto made = MakeLayer(layer, SampleShape(x.shape()), settings);
    Tensor y = made->Forward(kEval, x);
    EXPECT_EQ(SampleShape(y.shape()), made->GetOutputSampleShape()) << settings;
    return y;
  }
  Tensor Counting(const Shape& shape) const {
    return Reshape(Arange(Product(shape), device(), type()) + 1, shape);
  }

  // The sum over the taps of each one's product with the values that it meets.
  static Tensor ByTaps(const GridWindow& window, const Tensor& x, const Tensor& weight) {
    std::vector<int64_t> amounts;
    for (const WindowAxis& w : window)
      amounts.insert(amounts.begin(),
                     {static_cast<int64_t>(w.before), static_cast<int64_t>(w.after)});
    const Tensor taps = FlattenAxes(weight, 2);
    Tensor sum;
    for (size_t tap = 0; tap < taps.shape(2); ++tap) {
      std::vector<IndexKey> keys;
      for (size_t i = window.size(), rest = tap; i-- > 0; rest /= window[i].kernel) {
        const WindowAxis& w = window[i];
        const size_t first = rest % w.kernel * w.dilation;
        keys.insert(keys.begin(),
                    Range{first, first + w.before + x.shape(2 + i) + w.after - w.span() + 1,
                          static_cast<int64_t>(w.stride)});
      }
      keys.insert(keys.begin(), Ellipsis{});
      const Tensor term = Einsum(
          "nc...,kc->nk...",
          {Index(Pad(x, amounts), keys), Index(taps, {Ellipsis{}, static_cast<int64_t>(tap)})});
      sum = sum.empty() ? term : sum + term;
    }
    return sum;
  }
};
SINGA_DEVICE_SUITE(GridLayers);

TEST_P(GridLayers, ConvolveAndTransposeInAnyDimension) {
  for (const auto& [shape, window] : std::vector<std::pair<Shape, GridWindow>>{
           {{2, 3, 11}, {{3, 2, 2, 0, 2}}},
           {{1, 9, 6, 7}, {{2, 1, 0, 1}, {3, 2, 2, 1}}},
           {{2, 8, 4, 5, 6}, {{3, 1, 1, 1}, {3, 1, 1, 1}, {3, 1, 1, 1}}},
           {{2, 1, 8, 3, 4}, {{2, 2, 0, 1, 2}, {}, {2, 2}}},
           {{1, 2, 4, 2, 2}, {{2, 2}, {2, 2}, {2, 2}}}}) {
    Shape filters = {8, shape[1]};
    for (const WindowAxis& w : window) filters.push_back(w.kernel);
    Tensor x = Random(shape);
    const Tensor weight = Random(filters, -0.2, 0.2);
    const Tensor y = ByTaps(window, x.set_requires_grad(), weight);
    EXPECT_TRUE(Near(ConvolveGrid(window, x.Detach(), weight), y.Detach(), 4 * tolerance()));

    Shape extra;
    for (size_t axis = 2; const WindowAxis& w : window)
      extra.push_back((w.before + shape[axis++] + w.after - w.span()) % w.stride);
    const Tensor dy = Random(y.shape());
    EXPECT_TRUE(Near(ConvolveGridTransposed(window, dy, weight, {}, 1, extra),
                     Grad(y, x, {.output_gradients = {dy}}), 4 * tolerance()));
  }
}

TEST_P(GridLayers, KeepAVolumesGroupsApart) {
  const GridWindow window = {{2, 1, 1, 0}, {2}, {1}};
  const Tensor x = Random({2, 4, 3, 3, 2});
  const Tensor weight = Random({6, 2, 2, 2, 1});
  EXPECT_TRUE(Near(SliceOn(ConvolveGrid(window, x, weight, {}, 2), 3, 6, 1),
                   ByTaps(window, SliceOn(x, 2, 4, 1), SliceRows(weight, 3, 6)), tolerance()));
}

TEST_P(GridLayers, PoolWithAndWithoutThePadding) {
  const auto pooled = [&](const std::string& settings, const Shape& shape) {
    return Through("pooling", "pooling_conf {" + settings + "}", Counting(shape));
  };
  const std::string average = "pool: AVE kernel_size: 3 stride: 2 pad: 1 ";
  EXPECT_TRUE(Near(pooled(average, {1, 1, 5}), {1, 3, 3}, tolerance()));
  EXPECT_TRUE(Near(pooled(average + "count_pad: false", {1, 1, 5}), {1.5, 3, 4.5}, tolerance()));
  EXPECT_TRUE(Near(pooled(average + "pad_end: 0 ceil: true", {1, 1, 5}), {1, 3, 4.5}, tolerance()));
  EXPECT_TRUE(Near(pooled(average + "count_pad: false", {1, 1, 2, 2}), {2.5}, tolerance()));
  EXPECT_TRUE(Near(pooled("kernel_size: 2 stride: 2 pad_end: 1", {1, 1, 3, 3}), {5, 6, 8, 9}));
  EXPECT_TRUE(Near(pooled("kernel_d: 2 kernel_h: 1 kernel_w: 2", {1, 1, 3, 1, 2}), {4, 6}));
  EXPECT_TRUE(Near(pooled("pool: AVE global_pooling: true", {1, 2, 2, 2, 2}), {4.5, 12.5}));
}

TEST_P(GridLayers, UpsampleAsPyTorchDoes) {
  const auto resized = [&](const std::string& settings, const Shape& shape) {
    return Through("upsample", "upsample_conf {" + settings + "}", Counting(shape));
  };
  EXPECT_TRUE(Near(resized("", {1, 1, 1, 2}), {1, 1, 2, 2, 1, 1, 2, 2}));
  EXPECT_TRUE(Near(resized("size: 5", {1, 1, 3}), {1, 1, 2, 2, 3}));
  EXPECT_TRUE(Near(resized("mode: 'linear'", {1, 1, 2}), {1, 1.25, 1.75, 2}));
  EXPECT_TRUE(Near(resized("mode: 'bilinear' size: [3, 2] align_corners: true", {1, 1, 2, 2}),
                   {1, 2, 2, 3, 3, 4}));
  EXPECT_TRUE(Near(resized("mode: 'linear' scale: 0.5", {1, 1, 4}), {1.5, 3.5}));
}

TEST_P(GridLayers, MakeAUNetForImagesOfAnySize) {
  const Net net =
      MakeNet(fmt::format(R"(input {{ name: "image" shape: [2, {0}, {0}] }})", kVaries) + R"(
      layer { type: "convolution" convolution_conf { num_output: 4 kernel_size: 3 stride: 2 pad_end: 2 } }
      layer { type: "groupnorm" groupnorm_conf { num_groups: 2 } }
      layer { name: "up" type: "deconvolution" convolution_conf { num_output: 3 kernel_size: 2 stride: 2 } }
      layer { name: "fit" type: "upsample" input: ["up", "image"] }
      layer { type: "concat" input: ["fit", "image"] })");
  EXPECT_EQ(net.output_shape(), (Shape{5, kVaries, kVaries}));
  EXPECT_EQ(net.Predict(Random({2, 2, 7, 9})).shape(), (Shape{2, 5, 7, 9}));
}

TEST_P(GridLayers, NormaliseEachGroupWhateverItsMean) {
  for (const Shape& shape : {Shape{1, 36, 40, 30}, {3, 6, 5}, {2, 6, 2, 3, 2}}) {
    const Tensor x = Random(shape) + 100;
    for (const size_t groups : {size_t{3}, shape[1]}) {
      const Tensor rows =
          Reshape(x.AsType(kFloat64), {shape[0] * groups, x.Size() / shape[0] / groups});
      const Tensor y = groups == 3 ? Through("groupnorm", "groupnorm_conf { num_groups: 3 }", x)
                                   : Through("instancenorm", "", x);
      EXPECT_TRUE(
          Near(y,
               Reshape((rows - Mean(rows, 1, kKeepAxes)) / Sqrt(Var(rows, 1, kKeepAxes, 0) + 1e-5),
                       shape),
               10 * tolerance()));
    }
  }
}

TEST_P(GridLayers, RearrangeAndReduceEachSample) {
  const Tensor x = Counting({1, 2, 3});
  EXPECT_EQ(Through("reshape", "reshape_conf { shape: [0, 1, -1] }", x).shape(),
            (Shape{1, 2, 1, 3}));
  EXPECT_TRUE(Near(Through("transpose", "", x), {1, 4, 2, 5, 3, 6}));
  EXPECT_TRUE(
      Near(Through("pad", "pad_conf { pad: [1, -1] mode: 'reflect' }", x), {2, 1, 2, 5, 4, 5}));
  EXPECT_TRUE(
      Near(Through("pad", "pad_conf { pad: [-1, 1] mode: 'circular' }", x), {2, 3, 2, 5, 6, 5}));
  EXPECT_TRUE(Near(Through("reduce", "", x), {3.5}));
  EXPECT_TRUE(Near(Through("reduce", "reduce_conf { op: 'prod' axis: 1 }", x), {4, 10, 18}));
  EXPECT_TRUE(Near(Sum(Exp(Through("logsoftmax", "logsoftmax_conf { axis: -1 }", x)), 2), {1, 1},
                   tolerance()));
}

TEST_P(GridLayers, HaveTheUsualActivations) {
  const Tensor x = Make({1, 3}, {-4, -1, 2});
  EXPECT_TRUE(Near(Through("hardsigmoid", "", x), {0, 1.0 / 3, 5.0 / 6}, tolerance()));
  EXPECT_TRUE(Near(Through("hardswish", "", x), {0, -1.0 / 3, 5.0 / 3}, tolerance()));
  EXPECT_TRUE(Near(Through("elu", "elu_conf { alpha: 2 }", x),
                   {2 * std::expm1(-4), 2 * std::expm1(-1), 2}, tolerance()));
  EXPECT_TRUE(Near(Through("selu", "", x), {-1.7258986, -1.1113307, 2.1014020}, 1e-6));
  EXPECT_TRUE(Near(Through("softplus", "", x), {0.0181499, 0.3132617, 2.1269280}, 1e-6));
  EXPECT_TRUE(Near(Through("mish", "", x), {-0.0725917, -0.3034015, 1.9439590}, 1e-6));
}

TEST_P(GridLayers, NameTheSettingThatIsWrong) {
  const auto expect = [&](const std::string& layer, const Shape& sample,
                          const std::string& settings, const std::string& part) {
    EXPECT_THAT(SetupError(layer, sample, settings), HasSubstr(part)) << settings;
  };
  expect("convolution", {2, 9}, "convolution_conf { num_output: 1 kernel_size: [3, 3] }",
         "one value or [length]");
  expect("convolution", {2, 9}, "convolution_conf { num_output: 1 kernel_h: 3 }", "_h form");
  expect("convolution", {2, 9}, "convolution_conf { num_output: 1 kernel_size: 3 output_pad: 1 }",
         "deconvolution");
  expect("deconvolution", {2, 9}, "convolution_conf { num_output: 1 kernel_size: 3 output_pad: 1 }",
         "less than the stride");
  expect("pooling", {2, 9}, "pooling_conf { kernel_size: 2 pad_end: 2 }", "less than the kernel");
  expect("upsample", {2, 9}, "upsample_conf { scale: 2 size: 4 }", "either a size or a scale");
  expect("groupnorm", {5, 9}, "groupnorm_conf { num_groups: 2 }", "do not divide");
  expect("instancenorm", {5}, "", "one value");
  expect("reshape", {2, 9}, "reshape_conf { shape: [-1, 4] }", "numbers of values differ");
  expect("transpose", {2, 9}, "transpose_conf { axes: [0, 1] }", "the batch");
  expect("pad", {2, 9}, "pad_conf { pad: [1, 1, 1, 1, 1, 1] }", "two amounts");
  expect("reduce", {2, 9}, "reduce_conf { axis: 0 }", "the batch");
  expect("logsoftmax", {2, 9}, "", "give the axis");
}

}  // namespace
}  // namespace singa::test
