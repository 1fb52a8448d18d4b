// A loss and an IoU for each pixel.
#include <cmath>

#include "singa-like/core/autograd.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/model/net.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class PixelLabels : public DeviceTest {
 protected:
  Net Build(const Shape& input, const std::string& loss, const std::string& layer = kIdentity) {
    Net net(input, {.device = device(), .data_type = type()});
    net.Add(Parse<LayerConf>(layer));
    net.Compile(CreateOptimizer(Parse<OptimizerConf>("type: 'sgd' learning_rate: 0.5")),
                CreateLoss(Parse<LossConf>(loss)));
    return net;
  }
  /// Of 3 classes, with 255 at every fifth pixel.
  static Tensor Masks(const Shape& shape) {
    std::vector<int32_t> labels(Product(shape));
    for (size_t i = 0; i < labels.size(); ++i)
      labels[i] = i % 5 == 4 ? 255 : static_cast<int32_t>(i * i / 2 % 3);
    return Tensor::From(shape, labels);
  }

  static constexpr const char* kIdentity = "type: 'identity'";
  static constexpr const char* kThreeScores =
      "type: 'convolution' convolution_conf { num_output: 3 kernel_size: 1 }";
};
SINGA_DEVICE_SUITE(PixelLabels);

TEST_P(PixelLabels, LossAndGradientFollowTheFormulaOnEveryGrid) {
  const std::vector<double> weights = {0.5, 2, 1};
  const auto loss = CreateLoss(Parse<LossConf>("ignore_label: 255 class_weight: [0.5, 2, 1]"));
  for (const Shape& grid : {Shape{7}, Shape{2, 4}, Shape{2, 3, 2}}) {
    const Tensor scores = Random(WithBatch(2, WithBatch(3, grid)));
    const Tensor masks = Masks(WithBatch(2, grid));
    const auto x = scores.ToVector<double>();
    const auto labels = masks.ToVector<int32_t>();
    const size_t area = Product(grid);
    std::vector<double> losses(labels.size());
    std::vector<double> gradient(x.size());
    for (size_t i = 0; i < labels.size(); ++i) {
      if (labels[i] == 255) continue;
      const auto at = [&](size_t c) { return (i / area * 3 + c) * area + i % area; };
      const double sum = std::exp(x[at(0)]) + std::exp(x[at(1)]) + std::exp(x[at(2)]);
      losses[i] = weights[labels[i]] * (std::log(sum) - x[at(labels[i])]);
      for (int c = 0; c < 3; ++c)
        gradient[at(c)] =
            weights[labels[i]] * (std::exp(x[at(c)]) / sum - (c == labels[i] ? 1 : 0));
    }
    EXPECT_TRUE(
        Near(loss->Forward(kTrain, scores, masks), Make(masks.shape(), losses), tolerance()));
    EXPECT_TRUE(Near(loss->Backward(), Make(scores.shape(), gradient), tolerance()));
    const Tensor leaf = scores.Detach().set_requires_grad(true);
    Backward(Sum((*loss)(leaf, masks), {}));
    EXPECT_TRUE(Near(leaf.grad(), gradient, tolerance()));
  }
}

TEST_P(PixelLabels, IouIsOfAllSamplesTogether) {
  const Net net = Build({3, 1, 3}, "ignore_label: 255");
  // The predictions are 0 0 1, and 1 1 1. Class 2 never occurs.
  const Tensor first = Make({1, 3, 1, 3}, {1, 1, 0, 0, 0, 1, 0, 0, 0});
  const Tensor second = Make({1, 3, 1, 3}, {0, 0, 0, 1, 1, 1, 0, 0, 0});
  Metrics metrics = net.Evaluate(first, Tensor::From<int32_t>({1, 1, 3}, {0, 1, 1}));
  metrics += net.Evaluate(second, Tensor::From<uint8_t>({1, 1, 1, 3}, {255, 1, 255}));
  EXPECT_EQ(metrics.samples, 2);
  EXPECT_EQ(metrics.pixels, 4);
  EXPECT_EQ(metrics.accuracy, 0.75);
  EXPECT_NEAR(metrics.loss, std::log(std::exp(1) + 2) - 0.75, tolerance());
  EXPECT_THAT(metrics.overlaps, ElementsAre(Overlap{1, 2, 1}, Overlap{3, 2, 2}, Overlap{}));
  EXPECT_DOUBLE_EQ(metrics.iou().value_or(0), (1.0 / 2 + 2.0 / 3) / 2);
  EXPECT_FALSE(metrics.perplexity());
}

TEST_P(PixelLabels, AStepTakesTheMeanOverThePixelsThatCountHoweverItIsSplit) {
  const Tensor x = Random({5, 2, 3, 4});
  const Tensor masks = Masks({5, 3, 4});
  Net rows = Build({2, 1, 1}, "ignore_label: 255", kThreeScores);
  rows.Step(Reshape(Permute(x, {0, 2, 3, 1}), {60, 2, 1, 1}), Reshape(masks, {60}));
  const Metrics expected = rows.TakeMetrics();
  for (const size_t parts : {1, 3}) {
    Net net = Build({2, 3, 4}, "ignore_label: 255", kThreeScores);
    net.set_accumulate(parts);
    net.Step(x, masks);
    const Metrics metrics = net.TakeMetrics();
    EXPECT_EQ(metrics.samples, 5);
    EXPECT_EQ(metrics.pixels, 48);
    EXPECT_EQ(metrics.accuracy, expected.accuracy);
    EXPECT_NEAR(metrics.loss, expected.loss, tolerance());
    EXPECT_TRUE(Near(net.params()[0].value, rows.params()[0].value, tolerance()));
  }
}

TEST_P(PixelLabels, ABinaryLossSumsOverAMaskUnlessItIsPerPixel) {
  const Tensor x = Make({1, 1, 2, 2}, {0.25, -1, 2, -2});
  const Tensor mask = Tensor::From<uint8_t>({1, 2, 2}, {1, 1, 1, 0});
  const Metrics summed = Build({1, 2, 2}, "type: 'sigmoid_cross_entropy'").Evaluate(x, mask);
  const Metrics each =
      Build({1, 2, 2}, "type: 'binary_cross_entropy' per_pixel: true", "type: 'sigmoid'")
          .Evaluate(x, mask);
  EXPECT_NEAR(summed.loss, 4 * each.loss, tolerance());
  EXPECT_THAT(each.overlaps, ElementsAre(Overlap{1, 2, 1}, Overlap{3, 2, 2}));
  EXPECT_EQ(summed.overlaps, each.overlaps);
  const Metrics weighted =
      Build({1, 2, 2}, "type: 'sigmoid_cross_entropy' ignore_label: 9 class_weight: [1, 3]")
          .Evaluate(x, Tensor::From<uint8_t>({1, 2, 2}, {9, 9, 1, 0}));
  EXPECT_NEAR(weighted.loss, 2 * std::log1p(std::exp(-2)), tolerance());
}

TEST_P(PixelLabels, SquareScoresAreTokensUnlessTheLossSaysOtherwise) {
  const Tensor x = Make({1, 2, 2}, {1, 2, 3, 4});
  const Tensor labels = Tensor::From<int32_t>({1, 2}, {1, 1});
  EXPECT_NEAR(Build({2, 2}, "").Evaluate(x, labels).loss, std::log1p(std::exp(-1)), tolerance());
  EXPECT_NEAR(Build({2, 2}, "per_pixel: true").Evaluate(x, labels).loss, std::log1p(std::exp(-2)),
              tolerance());
}

TEST_P(PixelLabels, TheGridMayVaryAndNoPixelNeedCount) {
  Net net = Build({3, kVaries, kVaries}, "ignore_label: 255");
  EXPECT_EQ(net.Evaluate(Random({1, 3, 2, 5}), Masks({1, 2, 5})).pixels, 8);
  net.Step(Random({2, 3, 4, 2}), Full({2, 4, 2}, 255, nullptr, kInt));
  const Metrics metrics = net.TakeMetrics();
  EXPECT_EQ(metrics.pixels, 0);
  EXPECT_EQ(metrics.loss, 0);
}

TEST_P(PixelLabels, NamesAWrongLabelAndAWrongShape) {
  const Net net = Build({3, 2, 3}, "");
  EXPECT_THAT(Rejection([&] { net.Evaluate(Random({1, 3, 2, 3}), Masks({1, 2, 3})); }),
              HasSubstr("row 1, pixel [1, 1]: the label 255 is out of range"));
  EXPECT_THAT(Rejection([&] { net.Evaluate(Random({1, 3, 2, 3}), Masks({1, 3, 2})); }),
              HasSubstr("need a label for each pixel, [1, 2, 3], got a target [1, 3, 2]"));
}

}  // namespace
}  // namespace singa::test
