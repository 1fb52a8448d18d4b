// The losses that are composed of tensor operations, and label smoothing. The expected values are
// those of PyTorch and torchvision in float64, or of autograd on the formula where they have none.
#include <cmath>

#include "singa-like/core/tensor_index.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

class ComposedLosses : public ModelTest {
 protected:
  static std::shared_ptr<Loss> Create(const std::string& text) {
    return CreateLoss(Parse<LossConf>(text));
  }
  Tensor Outputs() const { return Make({2, 3}, {0.5, -1.25, 2, -0.75, 0.25, 1.5}); }
  Tensor Distributions() const { return Make({2, 3}, {0.25, 0, 0.75, 0.5, 0.375, 0.125}); }
  Tensor Marks() const { return Make({2, 3}, {1, 0, 1, 0, 0, 1}); }

  static void Expect(Loss&& loss, const Tensor& x, const Tensor& target, const Values& losses,
                     const Values& gradient) {
    SCOPED_TRACE(loss.conf().type());
    const double limit = std::max(tolerance(), 1e-9);  // The values are given to ten digits.
    EXPECT_TRUE(Near(loss.Forward(kTrain, x, target), losses, limit));
    EXPECT_TRUE(Near(loss.Backward(), gradient, limit));
  }
  void Expect(const std::string& conf, const Tensor& target, const Values& losses,
              const Values& gradient) const {
    Expect(std::move(*Create(conf)), Outputs(), target, losses, gradient);
  }
};
SINGA_DEVICE_SUITE(ComposedLosses);

TEST_P(ComposedLosses, OnValues) {
  const Tensor target = Make({2, 3}, {1, -1, 0.25, 2, 0, 1.75});
  Expect(MAE(), Outputs(), target, {2.5, 3.25}, {-1, -1, 1, -1, 1, -1});
  Expect(Huber(0.75), Outputs(), target, {1.1875, 1.84375},
         {-0.5, -0.25, 0.75, -0.75, 0.25, -0.25});
  Expect(Quantile(), Outputs(), target, {1.25, 1.625}, {-0.5, -0.5, 0.5, -0.5, 0.5, -0.5});
  Expect(Quantile({0.1, 0.5, 0.9}), Outputs(), Make({2}, {1, -0.5}), {1.275, 0.6},
         {-0.1, -0.5, 0.1, -0.1, 0.5, 0.1});
}

TEST_P(ComposedLosses, OnLogits) {
  Expect(Focal(), Outputs(), Labels({2, 0}), {0.01002036058, 2.20463731},
         {0.02114680212, 0.003674763195, -0.02482156531, -1.123482328, 0.2501996704, 0.8732826575});
  Expect(Focal(0.5), Outputs(), Distributions(), {0.4724810179, 1.790689519},
         {-0.1342148608, 0.02342761688, 0.1107872439, -0.4536342025, -0.1909450003, 0.6445792028});
  // NOLINTNEXTLINE(modernize-use-std-numbers): it only looks like a constant
  Expect(SigmoidFocal(1.5), Outputs(), Marks(), {0.1416753513, 0.4341369416},
         {-0.190263458, 0.05427476004, -0.01180756585, 0.1299189073, 0.4656011917, -0.03345968534});
  Expect(KLDivergence(), Outputs(), Distributions(), {0.04528683848, 0.9501078565},
         {-0.07317981789, 0.03072674033, 0.04245307757, -0.4242769451, -0.169163396, 0.5934403412});
}

TEST_P(ComposedLosses, SmoothLabels) {
  Expect("label_smoothing: 0.1", Labels({2, 0}), {0.3909553164, 2.472339276},
         {0.1434868488, -0.002606593007, -0.1408802558, -0.8576102785, 0.1725032707, 0.6851070078});
  Expect("label_smoothing: 0.1 ignore_label: -1", Labels({-1, 0}), {0, 2.472339276},
         {0, 0, 0, -0.8576102785, 0.1725032707, 0.6851070078});
  Expect(
      "label_smoothing: 0.2", Distributions(), {0.8492886498, 1.839005943},
      {-0.08984648456, -0.03593992634, 0.1257864109, -0.3909436118, -0.1608300627, 0.5517736745});
  Expect("type: 'sigmoid_cross_entropy' label_smoothing: 0.1", Marks(), {1.040434077, 1.514223704},
         {-0.3275406688, 0.1727001388, -0.06920292202, 0.2708213008, 0.5121765009, -0.1324255238});
}

TEST_P(ComposedLosses, ANetSmoothsOnlyInTrainingAndAlsoThroughItsLink) {
  for (const auto& [layer, loss] :
       {std::pair{"identity", "softmax_cross_entropy"}, {"softmax", "cross_entropy"}}) {
    Net net = MakeNet(
        fmt::format("input {{ shape: 3 }} layer {{ type: 'bias' }} layer {{ type: '{}' }}", layer));
    net.Compile(CreateOptimizer(), Create(fmt::format("type: '{}' label_smoothing: 0.1", loss)));
    EXPECT_NEAR(net.Evaluate(Outputs(), Labels({2, 0})).loss,
                SoftmaxCrossEntropy().Evaluate(kEval, Outputs(), Labels({2, 0})), 1e-6);
    EXPECT_NEAR(net.TrainOnBatch(Outputs(), Labels({2, 0})).loss, (0.3909553164 + 2.472339276) / 2,
                1e-6);
  }
}

TEST_P(ComposedLosses, StayFiniteForLargeAndMaskedLogits) {
  const Tensor x = Make({2, 3}, {1e4, -1e4, -kInf, 1e4, -1e4, -kInf});
  for (const double gamma : {0.0, 0.5, 2.0}) {
    Expect(Focal(gamma), x, Labels({0, 1}), {0, 2e4}, {0, 0, 0, 1, -1, 0});
    Expect(SigmoidFocal(gamma), Make({2, 2}, {1e4, -1e4, 1e4, -1e4}), Make({2, 2}, {1, 0, 0, 1}),
           {0, 2e4}, {0, 0, 1, -1});
  }
  Expect(KLDivergence(), x, Labels({0, 1}), {0, 2e4}, {0, 0, 0, 1, -1, 0});
}

// The kernels of the cross-entropies are the reference for the labels, weights and pixels.
TEST_P(ComposedLosses, FocalWithoutFocusTrainsAsCrossEntropyDoes) {
  const auto check = [&](const Shape& output, const std::string& settings, const Tensor& target) {
    SCOPED_TRACE(settings);
    const bool binary = output[0] == 1;
    std::vector<Net> nets;
    std::vector<Metrics> metrics;
    const Tensor x = Random(WithBatch(2, output), -3, 3);
    for (const char* loss : {binary ? "type: 'sigmoid_focal' gamma: 0" : "type: 'focal' gamma: 0",
                             binary ? "type: 'sigmoid_cross_entropy'" : ""}) {
      Net& net = nets.emplace_back(MakeNet(
          fmt::format("input {{ shape: {} }} layer {{ type: 'scale' }}", ToString(output))));
      net.Compile(CreateOptimizer(Parse<OptimizerConf>("type: 'sgd' learning_rate: 0.5")),
                  Create(fmt::format("{} {}", loss, settings)));
      net.Step(x, target);
      metrics.push_back(net.Evaluate(x, target));
    }
    EXPECT_TRUE(AllNear(StateOf(nets[0]), StateOf(nets[1]), tolerance()));
    EXPECT_NEAR(metrics[0].loss, metrics[1].loss, 10 * tolerance());
    EXPECT_EQ(metrics[0].accuracy, metrics[1].accuracy);
    EXPECT_EQ(metrics[0].overlaps, metrics[1].overlaps);
  };
  const Tensor masks = Reshape(Labels({0, 1, 9, 1, 1, 0, 0, 9}), {2, 2, 2});
  check({3}, "class_weight: [1, 2, 5] ignore_label: 9", Labels({2, 9}));
  check({1}, "class_weight: [1, 4] ignore_label: 9", Labels({1, 9}));
  check({3, 2, 2}, "class_weight: [1, 2, 5] ignore_label: 9", masks);
  check({1, 2, 2}, "class_weight: [1, 4] ignore_label: 9", masks);
}

TEST_P(ComposedLosses, OnlyTheSquaredErrorGivesAStepAnRmse) {
  Net net = MakeNet("input { shape: 3 } layer { type: 'bias' }");
  net.Compile(CreateOptimizer(), std::make_shared<MAE>());
  const Metrics metrics = net.TrainOnBatch(Outputs(), Outputs() + 2);
  EXPECT_EQ(metrics.loss, 6);
  EXPECT_FALSE(metrics.rmse || metrics.accuracy);
}

TEST_P(ComposedLosses, RefuseWrongSettingsAndTargets) {
  for (const auto& mistake : {std::pair{"type: 'huber' delta: 0", "delta must be above 0"},
                              {"type: 'mae' delta: 2", "delta has no effect on the loss mae"},
                              {"gamma: 2", "gamma has no effect"},
                              {"type: 'focal' gamma: -1", "gamma must be 0 or more"},
                              {"type: 'quantile' quantile: [0.5, 90]", "between 0 and 1"},
                              {"type: 'quantile' quantile: nan", "between 0 and 1"},
                              {"label_smoothing: 1", "in [0, 1)"},
                              {"type: 'mse' label_smoothing: 0.1", "needs classes"}}) {
    EXPECT_THAT(Rejection([&] { Create(mistake.first); }), HasSubstr(mistake.second));
  }
  EXPECT_THAT(Rejection([&] { Quantile({0.1, 0.9}).Forward(kEval, Outputs(), Outputs()); }),
              HasSubstr("2 quantiles, but the net has 3 output"));
  EXPECT_THAT(Rejection([&] { KLDivergence().Forward(kEval, Outputs(), Outputs()); }),
              HasSubstr("kl_divergence needs one from 0 to 1"));
}

}  // namespace
}  // namespace singa::test
