#include <cmath>

#include "singa-like/io/model_file.h"
#include "singa-like/model/lipschitz.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// At the rate 0, a step changes the weights only through their constraints.
class ConstraintTest : public ModelTest {
 protected:
  Net OneLayer(const std::string& shape, const std::string& layer, const Values& weight) {
    Net net = MakeNet("input { shape: " + shape + " } layer { name: 'a' " + layer + " }");
    net.Compile(CreateOptimizer(Parse<OptimizerConf>("type: 'sgd' learning_rate: 0")),
                std::make_shared<MSE>());
    Weight(net).CopyData(Tensor::From({weight.size()}, weight));
    return net;
  }
  // y₁ = x₁ + 2x₂ + 5, y₂ = 3x₁ + 4x₂ + 5.
  Net Known(const std::string& settings) {
    return OneLayer(
        "2", "type: 'dense' dense_conf { num_output: 2 bias_filler { value: 5 } }" + settings,
        {1, 3, 2, 4});
  }
  static Tensor Weight(const Net& net) { return net.params()[0].value; }
  void StepOn(Net& net, const Values& x) {
    const size_t batch = x.size() / Product(net.input_shape());
    net.TrainOnBatch(Make(WithBatch(batch, net.input_shape()), x),
                     Tensor(WithBatch(batch, net.output_shape())));
  }
  static Values Over(Values values, double divisor) {
    for (double& value : values) value /= divisor;
    return values;
  }
};
SINGA_DEVICE_SUITE(ConstraintTest);

TEST_P(ConstraintTest, KnownNormsOfADenseLayerAndAConvolution) {
  for (const auto& [setting, norm] : {std::pair("lipschitz { bound: 2 p: 1 }", 6.0),
                                      {"lipschitz { bound: 2 p: 2 }", 5.464986},
                                      {"lipschitz { bound: 2 p: inf }", 7.0},
                                      {"max_gain: 2", 4.472136},
                                      {"max_gain: 2 lipschitz { bound: 1 }", 4.472136},
                                      {"max_gain: 9", 2.0},
                                      {"lipschitz { bound: 9 }", 2.0}}) {
    SCOPED_TRACE(setting);
    Net dense = Known(setting);
    StepOn(dense, {1, 0, 0, 2});
    EXPECT_TRUE(Near(Weight(dense), Over({1, 3, 2, 4}, norm / 2), 1e-6));
    EXPECT_TRUE(Near(dense.params()[1].value, Values{5, 5}));

    Net convolution = OneLayer("[2, 1, 1]",
                               std::string("type: 'convolution' convolution_conf { num_output: 2 "
                                           "kernel_size: 1 bias_filler { value: 5 } }") +
                                   setting,
                               {1, 2, 3, 4});
    StepOn(convolution, {1, 0, 0, 2});
    EXPECT_TRUE(Near(Weight(convolution), Over({1, 2, 3, 4}, norm / 2), 1e-6));
  }
}

TEST_P(ConstraintTest, AConvolutionsNormIsThatOfItsRealMap) {
  // [1, 1] slides over three values: the singular values are 1 and √3, not the filter's √2.
  Net net = OneLayer("[1, 1, 3]",
                     "type: 'convolution' lipschitz { bound: 1 } convolution_conf { num_output: 1 "
                     "kernel_size: [1, 2] }",
                     {1, 1});
  StepOn(net, {1, 2, 3});
  EXPECT_TRUE(Near(Weight(net), Over({1, 1}, std::sqrt(3.0)), 1e-6));

  Net grouped = OneLayer("[2, 1, 1]",
                         "type: 'convolution' lipschitz { bound: 1 p: 1 } convolution_conf { "
                         "num_output: 4 kernel_size: 1 group: 2 }",
                         {1, -2, 3, -4});
  StepOn(grouped, {1, 2});
  EXPECT_TRUE(Near(Weight(grouped), Over({1, -2, 3, -4}, 7), 1e-6));
}

TEST_P(ConstraintTest, PowerIterationFindsADirectionThatGrewLater) {
  Net net = OneLayer("2", "type: 'dense' dense_conf { num_output: 2 } lipschitz { bound: 1 }",
                     {2, 0, 0, 0});
  StepOn(net, {1, 0});
  Weight(net).CopyData(Make({2, 2}, {1, 0, 0, 50}));
  for (int i = 0; i < 2; ++i) StepOn(net, {1, 0});
  EXPECT_TRUE(Near(Weight(net), Values{0.02, 0, 0, 1}, 1e-5));
}

TEST_P(ConstraintTest, BatchNormUsesTheVarianceFromBeforeForGainAndFromAfterForLipschitz) {
  Net gain = OneLayer("2", "type: 'batchnorm' max_gain: 1", {2, -3});
  StepOn(gain, {1, 0, 0, 2, 5, 6});
  EXPECT_TRUE(Near(Weight(gain), Over({2, -3}, 3 / std::sqrt(1 + 1e-5)), 1e-6));

  Net lipschitz = OneLayer("2", "type: 'batchnorm' lipschitz { bound: 1 }", {2, -3});
  StepOn(lipschitz, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(Near(Weight(lipschitz), Over({2, -3}, 3 / std::sqrt(1.3 + 1e-6)), 1e-6));
}

TEST_P(ConstraintTest, TheGainIsTheLargestOfAllAccumulatedBatches) {
  Net net = Known("max_gain: 1");
  for (const Values& x : {Values{0, 2}, Values{1, 0}})
    net.Backward(net.Forward(kTrain, Make({1, 2}, x)));
  net.Update();
  EXPECT_TRUE(Near(Weight(net), Over({1, 3, 2, 4}, 4.472136), 1e-6));
}

TEST_P(ConstraintTest, ProjectionsFollowTheNorm) {
  for (const auto& [setting, expected] :
       {std::pair("param { projection { type: 'clip' min: 1.5 max: 3.5 } }",
                  Values{1.5, 3, 2, 3.5}),
        {"param { projection { type: 'max_norm' max: 2.5 } }", {1, 1.5, 2, 2}},
        {"lipschitz { bound: 3 p: 1 } param { projection { type: 'clip' max: 1.75 } }",
         {0.5, 1.5, 1, 1.75}}}) {
    Net net = Known(setting);
    StepOn(net, {1, 0});
    EXPECT_TRUE(Near(Weight(net), expected, 1e-6)) << setting;
  }
  Net net = OneLayer(
      "2",
      "type: 'dense' dense_conf { num_output: 1 } param { projection { type: 'non_negative' } }",
      {-1, 2});
  StepOn(net, {1, 0});
  EXPECT_TRUE(Near(Weight(net), Values{0, 2}));
}

TEST_P(ConstraintTest, AUsersProjectionRunsAndOneThatThrowsChangesNothing) {
  const Warnings eager;
  Net net = Known("");
  net.SetProjection("a.weight", [](Tensor& w) { w = Minimum(w, 2); });
  StepOn(net, {1, 0});
  EXPECT_TRUE(Near(Weight(net), Values{1, 2, 2, 2}));

  net.Compile(CreateOptimizer(), net.loss());
  net.SetProjection("a.bias", [](Tensor&) { Reject("no"); });
  const std::vector<Tensor> before = StateOf(net);
  EXPECT_THAT(Rejection([&] { StepOn(net, {1, 0}); }), HasSubstr("layer \"a\" (dense): no"));
  EXPECT_TRUE(AllNear(StateOf(net), before));
  EXPECT_THAT(Rejection([&] { net.SetProjection("a.wieght", nullptr); }), HasSubstr("a.weight"));
}

TEST_P(ConstraintTest, AStepWhoseLossIsNotFiniteIsNotConstrained) {
  for (const char* setting :
       {"max_gain: 1", "lipschitz { bound: 1 }", "param { projection { type: 'clip' max: 1 } }"}) {
    Net net = Known(setting);
    for (int i = 0; i < 4; ++i)
      EXPECT_THROW(StepOn(net, {kNaN, 0}), DivergenceError);  // A GPU records one.
    EXPECT_TRUE(Near(Weight(net), Values{1, 3, 2, 4})) << setting;
  }
}

TEST_P(ConstraintTest, ACheckpointGoesOnWithTheSameBits) {
  Net net = MakeNet(R"(input { shape: [2, 3, 3] }
    layer { name: "c" type: "convolution" convolution_conf { num_output: 3 kernel_size: 2 } lipschitz { bound: 1 } }
    layer { name: "n" type: "batchnorm" max_gain: 0.5 optimizer { type: "rmsprop" momentum: 0.5 clip_norm: 0.1 } }
    layer { name: "f" type: "dense" dense_conf { num_output: 4 } }
    layer { name: "g" type: "dense" dense_conf { num_output: 4 } lipschitz { bound: 1 p: inf }
            param { regularizer { type: "spectral" coefficient: 0.1 } } }
    layer { type: "dense" dense_conf { num_output: 4 } share: "g" }
    freeze: "f")");
  CompileWith(net, "type: 'amsgrad' learning_rate: 0.01");
  const Tensor x = Random({4, 2, 3, 3});
  const Tensor labels = Labels({0, 1, 2, 3});
  for (int i = 0; i < 3; ++i) net.TrainOnBatch(x, labels);
  Net loaded =
      LoadNetFromBytes(SaveNetToBytes(net, {.training_state = true}), {.device = device()}).net;
  for (int i = 0; i < 2; ++i) {  // On a GPU one replays its step while the other does not yet.
    net.TrainOnBatch(x, labels);
    loaded.TrainOnBatch(x, labels);
  }
  EXPECT_EQ(SaveNetToBytes(loaded, {.training_state = true}),
            SaveNetToBytes(net, {.training_state = true}));
  EXPECT_THAT(net.TrainingState(),
              AllOf(testing::Contains(testing::Key("c.weight/lipschitz_vector")),
                    testing::Contains(testing::Key("g.weight/spectral_vector")),
                    testing::Contains(testing::Key("n.bias/square_avg"))));
}

TEST_P(ConstraintTest, TheNetsBoundMultipliesAlongPathsAndAddsAcrossThem) {
  Net net = Known("");
  net.Add(Parse<LayerConf>("name: 's' type: 'sigmoid'"));
  net.Add(Parse<LayerConf>("type: 'add' input: 's' input: 'data'"));
  for (const auto& [p, norm] : {std::pair(1.0, 6.0), {2.0, 5.464986}, {kInf, 7.0}}) {
    const LipschitzBounds bounds = BoundLipschitz(net, p);
    EXPECT_NEAR(bounds.layers.at(0).value_or(0), norm, 1e-5);
    EXPECT_NEAR(bounds.net.value_or(0), norm / 4 + 1, 1e-5);
  }
  const Net pooled = MakeNet(R"(input { shape: [1, 5, 5] }
    layer { type: "pooling" pooling_conf { kernel_size: 3 stride: 2 } }
    layer { type: "pooling" pooling_conf { pool: AVE global_pooling: true } })");
  EXPECT_THAT(BoundLipschitz(pooled).layers, testing::ElementsAre(2.0, 0.5));
}

TEST_P(ConstraintTest, SettingsThatCannotWorkNameTheLayer) {
  for (const auto& [setting, cause] :
       {std::pair("lipschitz { bound: 1 p: 3 }", "1, 2 or inf, got 3"),
        {"lipschitz { p: 1 }", "bound above 0"},
        {"max_gain: 0", "above 0"},
        {"param { projection { type: 'clip' min: 2 max: 1 } }", "above its max"},
        {"param { regularizer { type: 'l3' coefficient: 1 } }", "l3"},
        {"param { constraint { threshold: 0 } }", "threshold"},
        {"optimizer { type: 'adam' rho: 0.5 }", "rho has no effect"}}) {
    EXPECT_THAT(Rejection([&] { Known(setting); }),
                AllOf(HasSubstr("layer \"a\""), HasSubstr(cause)));
  }
  EXPECT_THAT(Rejection([&] { MakeNet("input { shape: 2 } layer { type: 'relu' max_gain: 1 }"); }),
              AllOf(HasSubstr("relu1"), HasSubstr("are for dense")));
}

}  // namespace
}  // namespace singa::test
