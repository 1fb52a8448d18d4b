// What decides how each parameter learns: regularizers, clipping, sharing, freezing, and batch
// norm's own settings.
#include <cmath>

#include "singa-like/model/layer/batch_norm.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class ParamSettings : public ModelTest {
 protected:
  // w = [3, −4] after one step at the rate 0.1 with the gradient [6, 8].
  Tensor AfterOneStep(const std::string& optimizer, const std::string& spec = "") {
    const auto made = CreateOptimizer(Parse<OptimizerConf>(optimizer));
    made->Register("w", Parse<ParamSpec>(spec));
    Tensor w = Make({2}, {3, -4});
    Tensor g = Make({2}, {6, 8});
    made->Apply(0, 0.1F, "w", g, w);
    EXPECT_TRUE(Near(g, Values{6, 8}));
    return w;
  }
};
SINGA_DEVICE_SUITE(ParamSettings);

TEST_P(ParamSettings, FirstStepsWithEachDefault) {
  for (const auto& [optimizer, expected] : {std::pair("type: 'adagrad'", Values{2.9, -4.1}),
                                            {"type: 'rmsprop'", {2, -5}},
                                            {"type: 'rmsprop' rho: 0.75", {2.8, -4.2}},
                                            {"type: 'amsgrad'", {2.9, -4.1}},
                                            {"type: 'adamw'", {2.897, -4.096}},
                                            {"type: 'adamw' weight_decay: 0", {2.9, -4.1}}}) {
    EXPECT_TRUE(Near(AfterOneStep(optimizer), expected, 1e-6)) << optimizer;
  }
}

TEST_P(ParamSettings, AnOptimizerWithoutATypeIsAdam) {
  EXPECT_TRUE(Near(AfterOneStep(""), Values{2.9, -4.1}, 1e-6));
}

TEST_P(ParamSettings, RegularizersAndGradientConstraints) {
  for (const auto& [optimizer, spec, expected] :
       {std::tuple("regularizer { coefficient: 2 }", "", Values{1.8, -4}),
        {"regularizer { coefficient: 2 }", "decay_mult: 0", {2.4, -4.8}},
        {"regularizer { coefficient: 2 }",
         "regularizer { type: 'L1' coefficient: 1 }",
         {2.3, -4.7}},
        {"", "regularizer { type: 'spectral' coefficient: 1 }", {1.8, -4}},
        {"constraint { threshold: 5 }", "", {2.7, -4.4}},
        {"constraint { threshold: 5 }", "constraint { threshold: 20 }", {2.4, -4.8}},
        {"regularizer { coefficient: 2 } constraint { threshold: 6 }", "", {2.4, -4}},
        {"clip_norm: 5 weight_decay: 1", "", {2.4, -4}},
        {"", "projection { type: 'non_negative' }", {2.4, 0}}}) {
    EXPECT_TRUE(Near(AfterOneStep(std::string("type: 'sgd' ") + optimizer, spec), expected, 1e-6))
        << optimizer << spec;
  }
}

TEST_P(ParamSettings, SpectralDecayShrinksOnlyTheLargestSingularValue) {
  SGD sgd;
  sgd.Register("w", Parse<ParamSpec>("regularizer { type: 'spectral' coefficient: 0.5 }"));
  Tensor w = Make({2, 3}, {0, 4, 0, 1, 0, 0});
  Tensor g = Make({2, 3}, Values(6));
  sgd.Apply(0, 0.25F, "w", g, w);
  EXPECT_TRUE(Near(w, Values{0, 3, 0, 1, 0, 0}, 1e-6));
}

TEST_P(ParamSettings, ClippingIsJointAndALayerMayHaveItsOwnOptimizer) {
  Net net = MakeNet(R"(input { shape: 1 }
    layer { name: "a" type: "dense" dense_conf { num_output: 1 weight_filler { value: 1 } } }
    layer { name: "b" type: "dense" dense_conf { num_output: 1 weight_filler { value: 1 } }
            optimizer { type: "adam" learning_rate: 0.5 } })");
  CompileWith(net, "type: 'sgd' learning_rate: 2 clip_norm: 1");
  net.Forward(kTrain, Make({1, 1}, {0.75}));
  net.Backward(Make({1, 1}, {4}));  // The gradients are 3 and 4 in both layers.
  net.Update({.rate_multiplier = 0.5});
  const Values expected = {0.4, -0.8, 0.75, -0.25};
  for (size_t i = 0; i < 4; ++i) EXPECT_NEAR(net.params()[i].value.Item(), expected[i], 1e-6);
}

TEST_P(ParamSettings, SharedParametersAreOneAndSumTheirGradients) {
  Net net = MakeNet(R"(input { name: "l" shape: 1 } input { name: "r" shape: 1 }
    layer { name: "a" input: "l" type: "dense" dense_conf { num_output: 1 weight_filler { value: 2 } } }
    layer { name: "b" input: "r" type: "dense" dense_conf { num_output: 1 } share: "a" }
    layer { type: "add" input: "a" input: "b" })");
  ASSERT_EQ(net.params().size(), 2);
  EXPECT_TRUE(Near(net.Forward(kTrain, {Make({1, 1}, {3}), Make({1, 1}, {5})}), Values{16}));
  net.Backward(Make({1, 1}, {1}));
  EXPECT_TRUE(AllNear(net.gradients(), {Make({1, 1}, {8}), Make({1}, {2})}));

  net.AsType(type() == kFloat32 ? kFloat64 : kFloat32);
  net.params()[0].value.SetValue(10);
  EXPECT_TRUE(Near(net.Clone().Predict(Make({1, 2}, {3, 5})), Values{80}));  // One row feeds both.
  EXPECT_TRUE(Near(net.Predict(Make({1, 2}, {3, 5})), Values{80}));
  EXPECT_THAT(Rejection([&] {
                net.Add(Parse<LayerConf>(
                    "name: 'c' type: 'dense' dense_conf { num_output: 2 } share: 'b'"));
              }),
              AllOf(HasSubstr("layer \"c\""), HasSubstr("[1, 2]"), HasSubstr("[1, 1]")));
}

TEST_P(ParamSettings, RefusesThoseThatWouldHaveNoEffect) {
  Net net = MakeNet(R"(input { shape: 2 }
    layer { name: "a" type: "dense" dense_conf { num_output: 2 weight_filler { value: 2 } } })");
  const auto add = [&](const std::string& text) { net.Add(Parse<LayerConf>(text)); };
  add("type: 'dense' share: 'a' dense_conf { num_output: 2 weight_filler { value: 2 } }");
  EXPECT_THAT(
      Rejection([&] {
        add("type: 'dense' share: 'a' dense_conf { num_output: 2 bias_filler { value: 1 } }");
      }),
      HasSubstr("set bias_filler there"));

  const std::string norm = "type: 'batchnorm' param {} param {} ";
  add(norm + "param { lr_mult: 0 decay_mult: 0 filler { value: 3 } }");
  for (const char* setting : {"lr_mult: 2", "projection { type: 'non_negative' }",
                              "regularizer { coefficient: 1 }", "constraint { threshold: 1 }"}) {
    EXPECT_THAT(Rejection([&] { add(norm + "param { " + setting + " }"); }),
                HasSubstr("has no effect on running_mean"));
  }
}

TEST_P(ParamSettings, FrozenLayersStayAndAtTheStartCostNoBackwardWork) {
  Net net = MakeNet(R"(input { shape: [1, 3, 3] }
    layer { name: "stem.conv" type: "convolution" convolution_conf { num_output: 2 kernel_size: 2 } }
    layer { name: "stem.bn" type: "batchnorm" } layer { type: "relu" }
    layer { name: "fc" type: "dense" dense_conf { num_output: 2 } })");
  CompileWith(net, "type: 'sgd' learning_rate: 0.1 weight_decay: 0.1");
  const std::vector<Tensor> before = StateOf(net);
  net.Freeze("stem*");
  device()->StartProfile();
  net.TrainOnBatch(Random({2, 1, 3, 3}), Labels({0, 1}));
  for (const OpTime& time : device()->StopProfile())
    EXPECT_THAT(time.op, testing::Not(HasSubstr("gradient")));
  const std::vector<Tensor> after = StateOf(net);
  for (size_t i = 0; i < 7; ++i)
    EXPECT_EQ(static_cast<bool>(SameBits(after[i], before[i])), i < 6) << i;
  net.Add(Parse<LayerConf>("name: 'stem.later' type: 'bias'"));
  Net copy = net.Clone();
  CompileWith(copy, "");
  EXPECT_EQ(copy.params().front().optimizer, nullptr);
  EXPECT_NE(copy.params().back().optimizer, nullptr);
  EXPECT_THAT(Rejection([&] { net.Freeze("head*"); }),
              HasSubstr("no layer's name matches \"head*\""));
}

TEST_P(ParamSettings, BatchNormStartsAsGiven) {
  const auto given = MakeLayer("batchnorm", {2}, "batchnorm_conf { scale: [1, 2] bias: 3 }");
  EXPECT_TRUE(Near(given->param_values()[0], Values{1, 2}));
  EXPECT_TRUE(Near(given->param_values()[1], Values{3, 3}));
  const auto filled = MakeLayer(
      "batchnorm", {2}, "batchnorm_conf { scale_filler { value: 4 } bias_filler { value: 5 } }");
  EXPECT_TRUE(Near(filled->param_values()[0], Values{4, 4}));
  EXPECT_TRUE(Near(filled->param_values()[1], Values{5, 5}));
  EXPECT_THAT(SetupError("batchnorm", {2}, "batchnorm_conf { scale: [1, 2, 3] }"),
              HasSubstr("3 values"));
  EXPECT_THAT(SetupError("batchnorm", {2}, "batchnorm_conf { bias: 1 bias_filler {} }"),
              HasSubstr("not both"));
}

TEST_P(ParamSettings, FrozenBatchNormUsesItsRunningStatisticsAndScaleDecayJoinsTheGradient) {
  const auto layer = MakeLayer(
      "batchnorm", {1}, "batchnorm_conf { scale: 2 bias: 0.5 frozen: true scale_decay: 0.25 }");
  auto& norm = dynamic_cast<BatchNorm&>(*layer);
  norm.set_runningMean(Make({1}, {1}));
  norm.set_runningVariance(Make({1}, {4}));
  EXPECT_TRUE(Near(norm.Forward(kTrain, Make({2, 1}, {3, 1})), Values{2.499998, 0.5}, 1e-6));
  const auto [dx, grads] = norm.Backward(kTrain, Make({2, 1}, {1, 0}));
  EXPECT_TRUE(Near(dx, Values{0.999999, 0}, 1e-6));
  EXPECT_TRUE(Near(grads[0], Values{0.999999 + 2 * 0.25 * 2}, 1e-6));
  EXPECT_TRUE(Near(grads[1], Values{1}));
  EXPECT_TRUE(Near(norm.runningMean(), Values{1}));
}

TEST_P(ParamSettings, DeferredStatisticsWaitForTheUpdate) {
  const Tensor x = Make({4, 1}, {1, 2, 3, 4});
  Net net = MakeNet(
      "input { shape: 1 } layer { type: 'batchnorm' batchnorm_conf { defer_stats: true } }");
  CompileWith(net, "");
  for (int i = 0; i < 2; ++i) net.Backward(net.Forward(kTrain, x));
  EXPECT_TRUE(Near(net.params()[2].value, Values{0}));
  net.Update();
  EXPECT_TRUE(Near(net.params()[2].value, Values{0.475}, tolerance()));

  const auto alone = MakeLayer("batchnorm", {1}, "batchnorm_conf { defer_stats: true }");
  alone->Forward(kTrain, x);
  EXPECT_TRUE(Near(alone->param_values()[3], Values{1}));
  alone->CommitStatistics();
  EXPECT_TRUE(Near(alone->param_values()[3], Values{1.066667}, 1e-6));
}

TEST_P(ParamSettings, GradientsCanBeTakenForwardByForwardButNotAfterAnUpdate) {
  Net net = MakeNet(
      "input { shape: 1 } layer { type: 'batchnorm' batchnorm_conf { defer_stats: true } }");
  CompileWith(net, "");
  const Tensor x = Make({4, 1}, {1, 2, 3, 4});
  for (int i = 0; i < 3; ++i) net.Forward(kTrain, x);
  net.Backward(x);
  EXPECT_TRUE(Near(net.TakeGradients()[1], Values{10}));
  EXPECT_TRUE(Near(net.params()[2].value, Values{2.5 * (1 - 0.729)}, tolerance()));
  net.Backward(x);
  EXPECT_TRUE(Near(net.gradients()[1], Values{10}));
  net.Update();
  EXPECT_THAT(Rejection([&] { net.Backward(x); }), HasSubstr("updated since"));
}

TEST_P(ParamSettings, BackwardRefusesAnOutputThatWasChangedInPlace) {
  const auto layer = MakeLayer("tanh", {1});
  Tensor y = layer->Forward(kTrain, Make({1, 1}, {1}));
  y -= 1;
  EXPECT_THAT(Rejection([&] { layer->Backward(kTrain, y); }), HasSubstr("changed in place"));
}

}  // namespace
}  // namespace singa::test
