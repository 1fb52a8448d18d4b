#include "model/example_nets.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

class Steps : public ModelTest {
 protected:
  Net Compiled(const std::string& conf = kResidualNet, const std::string& optimizer = "",
               uint64_t seed = 0) const {
    Net net = MakeNet(conf, {.seed = seed});
    CompileWith(net, optimizer);
    return net;
  }
  Tensor Images() { return Random({4, 2, 4, 4}); }
  Tensor Classes() const { return Labels({0, 1, 2, 1}); }
};
SINGA_DEVICE_SUITE(Steps);

TEST_P(Steps, DescendTheMeanLoss) {
  Net net = Compiled(
      "input { shape: 1 } layer { type: 'dense' dense_conf { num_output: 2 weight_filler { value: "
      "0 } } }",
      "type: 'sgd' learning_rate: 4");
  const Metrics metrics =
      net.TrainOnBatch(Make({2, 1}, {1, 3}), Labels({0, 1}), {.rate_multiplier = 0.5});
  EXPECT_NEAR(metrics.loss, 0.693147, 1e-6);
  EXPECT_EQ(metrics.accuracy, 0.5);
  EXPECT_TRUE(Near(net.params()[0].value, {-1, 1}, tolerance()));
  EXPECT_EQ(net.steps(), 1);
}

TEST_P(Steps, EqualForwardBackwardAndUpdate) {
  const char* optimizer = "type: 'nesterov' learning_rate: 0.05 weight_decay: 0.01";
  Net whole = Compiled(kResidualNet, optimizer);
  Net parts = Compiled(kResidualNet, optimizer);
  for (int step = 0; step < 3; ++step) {
    const Tensor x = Images();
    const double loss = parts.loss()->Evaluate(kTrain, parts.Forward(kTrain, x), Classes());
    EXPECT_TRUE(parts.Backward(parts.loss()->Backward() / 4).empty());
    parts.Update();
    EXPECT_NEAR(whole.TrainOnBatch(x, Classes()).loss, loss, tolerance());
  }
  EXPECT_TRUE(AllNear(StateOf(parts), StateOf(whole), tolerance()));
  for (const Tensor& gradient : parts.gradients()) EXPECT_TRUE(gradient.empty());
}

TEST_P(Steps, EqualGradientsAccumulatedOverStackedForwards) {
  Net whole = Compiled(kPlainNet, "type: 'sgd' learning_rate: 0.5");
  Net parts = Compiled(kPlainNet, "type: 'sgd' learning_rate: 0.5");
  const Tensor x = Random({5, 2});
  const Tensor labels = Labels({0, 1, 1, 0, 1});
  whole.TrainOnBatch(x, labels);

  parts.Backward(parts.Forward(kTrain, x));
  parts.Forward(kTrain, x);
  parts.ClearSaved();
  std::vector<Tensor> dys;
  for (const auto& [begin, end] : {std::pair{0U, 2U}, {2U, 5U}}) {
    parts.loss()->Forward(kTrain, parts.Forward(kTrain, SliceRows(x, begin, end)),
                          SliceRows(labels, begin, end));
    dys.push_back(parts.loss()->Backward() / 5);
  }
  parts.Backward(dys[1]);
  const Tensor partial = parts.gradients()[0];
  const Tensor kept = partial.Clone();
  parts.Backward(dys[0]);
  parts.Update();
  EXPECT_TRUE(AllNear(StateOf(parts), StateOf(whole), tolerance()));
  EXPECT_TRUE(SameBits(partial, kept));
}

TEST_P(Steps, GiveMetricsWeightedBySamplesOnce) {
  Net net = Compiled(R"(input { shape: 2 } layer { type: "batchnorm" })", "learning_rate: 0");
  const Tensor x = Make({4, 2}, {1, 0, 0, 1, 1, 0, 0, 1});
  net.Step(x, Labels({0, 1, 0, 1}));
  net.Step(SliceRows(x, 0, 0), Labels({}));
  net.Step(SliceRows(x, 0, 1), Labels({1}));
  const Metrics metrics = net.TakeMetrics();
  EXPECT_EQ(metrics.samples, 5);
  EXPECT_DOUBLE_EQ(metrics.accuracy.value_or(0), 0.8);
  EXPECT_EQ(net.TakeMetrics().samples, 0);
}

TEST_P(Steps, RespectEachParametersMultipliers) {
  Net net = Compiled(R"(
    input { shape: 2 }
    layer { type: "batchnorm" param { name: "mine" lr_mult: 0 } }
    layer { type: "dense" dense_conf { num_output: 2 } param { lr_mult: 0 } param { lr_mult: 0 } })",
                     "type: 'sgd' learning_rate: 1 weight_decay: 0.1");
  const std::vector<Tensor> before = StateOf(net);
  net.TrainOnBatch(Random({3, 2}), Labels({0, 1, 1}));
  const std::vector<Tensor> after = StateOf(net);
  std::vector<bool> same(after.size());
  for (size_t i = 0; i < after.size(); ++i) same[i] = SameBits(after[i], before[i]);
  EXPECT_THAT(same, testing::ElementsAre(true, false, false, false, true, true));
}

TEST_P(Steps, WithALossThatIsNotFiniteChangeNothingAndAreNamed) {
  Net net = Compiled();
  Net spared = Compiled();
  const Tensor x = Images();
  const Tensor poisoned = x.Clone();
  SliceRows(poisoned, 1, 2).SetValue(kNaN);
  for (Net* each : {&net, &spared}) {
    each->TrainOnBatch(x, Classes());
    each->Step(x, Classes());
  }
  net.Step(poisoned, Classes());
  net.Step(x, Classes());
  EXPECT_THAT([&] { net.TakeMetrics(); },
              testing::ThrowsMessage<DivergenceError>(HasSubstr("step 3")));
  EXPECT_TRUE(AllNear(StateOf(net), StateOf(spared)));
  EXPECT_EQ(net.steps(), 2);
  EXPECT_EQ(net.optimizer()->steps(), 2);

  spared.TakeMetrics();
  EXPECT_EQ(net.TrainOnBatch(x, Classes()).loss, spared.TrainOnBatch(x, Classes()).loss);
  EXPECT_TRUE(AllNear(StateOf(net), StateOf(spared)));
}

TEST_P(Steps, WithBadTargetsChangeNothingNotEvenSavedForwards) {
  Net net = Compiled();
  Net spared = Compiled();
  const Tensor x = Images();
  const Tensor dy = net.Forward(kTrain, x);
  spared.Forward(kTrain, x);
  EXPECT_THAT(Rejection([&] { net.TrainOnBatch(x, Labels({0, 1, 3, 1})); }), HasSubstr("row 3"));
  EXPECT_THROW(net.TrainOnBatch(x, Labels({0, 1})), InputError);
  EXPECT_THROW(net.TrainOnBatch(x * kInf, Classes()), DivergenceError);
  EXPECT_TRUE(AllNear(StateOf(net), StateOf(spared)));
  EXPECT_TRUE(AllNear(net.Backward(dy, true), spared.Backward(dy, true)));
  EXPECT_TRUE(AllNear(net.gradients(), spared.gradients()));
}

TEST_P(Steps, GiveTheSameBitsForTheSameSeed) {
  const Tensor x = Images();
  const auto trained = [&](uint64_t seed) {
    Net net = Compiled(kResidualNet, "", seed);
    for (int step = 0; step < 3; ++step) net.Step(x, Classes());
    net.TakeMetrics();
    return StateOf(net);
  };
  const std::vector<Tensor> first = trained(1);
  EXPECT_TRUE(AllNear(trained(1), first));
  EXPECT_FALSE(AllNear(trained(2), first, 0.01));
}

TEST_P(Steps, DrawOtherRandomValuesForEachStepLayerAndCall) {
  Net net = Compiled(R"(
    input { shape: 64 }
    layer { name: "a" type: "dropout" } layer { name: "b" type: "dropout" input: "data" }
    layer { type: "add" input: ["a", "b"] })");
  const Tensor ones = Make({1, 64}, Values(64, 1));
  const Tensor first = net.Forward(kTrain, ones);
  EXPECT_GT(Sum(first == 2), 0);
  EXPECT_FALSE(Near(net.Forward(kTrain, ones), first));
  net.Backward(ones);
  net.Backward(ones);
  net.Update();
  const Tensor second = net.Forward(kTrain, ones);
  EXPECT_FALSE(Near(second, first));

  Net resumed(net.conf(), net.options());
  resumed.set_steps(1);
  EXPECT_TRUE(SameBits(resumed.Forward(kTrain, ones), second));
}

TEST_P(Steps, StartLikeLayersFromDifferentWeights) {
  const std::string dense = "layer { type: 'dense' dense_conf { num_output: 3 } }";
  const Net net = MakeNet("input { shape: 3 }" + dense + dense);
  EXPECT_FALSE(Near(net.params()[0].value, net.params()[2].value));
}

TEST_P(Steps, ThatAreSteadyAskTheSystemForNoMemoryAndHoldNoMore) {
  Net net = Compiled();
  const Tensor x = Images();
  const Tensor labels = Labels({0, 1, 2, 1});
  for (int step = 0; step < 3; ++step) net.TrainOnBatch(x, labels);
  const MemoryUse warm = device()->memory_use();
  for (int step = 0; step < 3; ++step) net.TrainOnBatch(x, labels);
  EXPECT_EQ(device()->memory_use().system_allocations, warm.system_allocations);
  EXPECT_EQ(device()->memory_use().in_use, warm.in_use);
  for (const auto& layer : net.layers()) EXPECT_EQ(layer->saved_count(), 0) << layer->name();
}

TEST_P(Steps, LearnExclusiveOr) {
  Net net = Compiled(kPlainNet, "learning_rate: 0.1");
  const Tensor x = Make({4, 2}, {-1, -1, -1, 1, 1, -1, 1, 1});
  const Tensor labels = Labels({0, 1, 1, 0});
  for (int step = 0; step < 40; ++step) net.Step(x, labels);
  EXPECT_EQ(net.TakeMetrics().samples, 160);
  EXPECT_EQ(net.Evaluate(x, labels).accuracy, 1);
  EXPECT_LT(net.Evaluate(x, labels).loss, 0.05);
}

}  // namespace
}  // namespace singa::test
