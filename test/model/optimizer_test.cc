#include "singa-like/model/optimizer.h"

#include "model/access.h"
#include "support/models.h"

namespace singa::test {
namespace {

std::shared_ptr<Optimizer> OptimizerFrom(const std::string& settings) {
  return CreateOptimizer(Parse<OptimizerConf>(settings));
}

class Optimizers : public DeviceTest {
 protected:
  // A weight of 1 after the gradients 2 and −1, at the rate 0.125, by both ways to take a step.
  void ExpectAfterTwoSteps(const std::string& settings, double expected,
                           const std::string& spec = "") const {
    for (const bool as_a_net : {false, true}) {
      const auto optimizer = OptimizerFrom(settings + " learning_rate: 0.125");
      optimizer->Register("w", Parse<ParamSpec>(spec));
      Tensor w = Make({1}, {1});
      for (const double g : {2, -1}) {
        std::array params = {ParamGradient{"w", w, Make({1}, {g})}};
        if (as_a_net) {
          OptimizerAccess::BeginStep(*optimizer, {}, device());
          OptimizerAccess::FinishStep(*optimizer, params, {});
        } else {
          optimizer->Apply(0, "w", params[0].gradient, w);
        }
      }
      EXPECT_NEAR(w.Item(), expected, 1e-6) << settings << ' ' << spec << ", as a net " << as_a_net;
    }
  }
};
SINGA_DEVICE_SUITE(Optimizers);

TEST_P(Optimizers, GiveTheKnownAnswers) {
  ExpectAfterTwoSteps("type: 'sgd'", 0.875);
  ExpectAfterTwoSteps("type: 'SGD' momentum: 0.75", 1 - (2 + 0.5) / 8);
  // g is 2.5, then −1 + 0.6875/2; v is 2.5, then 1.21875.
  ExpectAfterTwoSteps("type: 'sgd' momentum: 0.75 weight_decay: 0.5", 1 - (2.5 + 1.21875) / 8);
  // v is 2, then 0.8.
  ExpectAfterTwoSteps("type: 'nesterov'", 1 - (3.8 - 0.28) / 8);
  // The second step has m = 0.08/0.19 and v = 0.004996/0.001999.
  ExpectAfterTwoSteps("type: 'adam'", 1 - (1 + 0.2663370) / 8);
  // m is 2, then 0.
  ExpectAfterTwoSteps("type: 'adam' beta_1: 0.5 beta_2: 0.5 delta: 2", 1 - 0.5 / 8);
  // m is 2, then −1; v is 4, then 2.
  ExpectAfterTwoSteps("type: 'adam' beta_1: 0 beta_2: 0.5", 1 - (1 - 0.7071068) / 8);
}

TEST_P(Optimizers, ApplyEachParametersMultipliers) {
  ExpectAfterTwoSteps("type: 'sgd'", 0.75, "lr_mult: 2");
  ExpectAfterTwoSteps("type: 'adam' weight_decay: 1", 1, "lr_mult: 0");
  ExpectAfterTwoSteps("type: 'sgd' weight_decay: 1", 0.875, "decay_mult: 0");
  ExpectAfterTwoSteps("type: 'sgd' weight_decay: 0.5", 0.625 + 0.375 / 8, "decay_mult: 2");
}

TEST_P(Optimizers, TakeTheirRateFromTheGeneratorAndTheSchedule) {
  const auto sgd = OptimizerFrom("type: 'sgd'");
  EXPECT_EQ(sgd->GetLearningRate(7), 0.001);
  sgd->SetLearningRateGenerator([](int epoch) { return 2.0 * epoch; });
  std::array params = {ParamGradient{"w", Make({1}, {0}), Make({1}, {1})}};
  OptimizerAccess::BeginStep(*sgd, {.epoch = 3, .rate_multiplier = 0.5}, device());
  OptimizerAccess::FinishStep(*sgd, params, {});
  EXPECT_EQ(params[0].value.Item(), -3);
  EXPECT_EQ(sgd->steps(), 1);
  sgd->Apply(3, 0.25F, "w", params[0].gradient, params[0].value);
  EXPECT_EQ(params[0].value.Item(), -3.25);
}

TEST_P(Optimizers, KeepStateAndStepsApartByName) {
  Adam adam;
  Tensor first = Make({2}, {0, 0});
  Tensor second = first.Clone();
  Tensor gradient = Make({2}, {3, -5});
  for (int i = 0; i < 3; ++i) adam.Apply(0, 1, "first", gradient, first);
  adam.Apply(0, 1, "second", gradient, second);
  EXPECT_TRUE(Near(first, {-3, 3}, 1e-5));
  EXPECT_TRUE(Near(second, {-1, 1}, 1e-5));
  EXPECT_EQ(adam.State("first", first).size(), 2);
  EXPECT_TRUE(SGD().State("first", first).empty());

  Tensor longer = Random({3});
  Tensor longer_gradient = Random({3});
  EXPECT_THROW(adam.Apply(0, 1, "first", longer_gradient, longer), InputError);
  EXPECT_THROW(adam.Apply(0, 1, "third", gradient, longer), InputError);
}

TEST_P(Optimizers, TakeAnyLayoutOfGradient) {
  const Tensor start = ChannelsLast(Random({2, 3, 2, 2}));
  for (Tensor& gradient : Layouts(Random(start.shape()))) {
    Tensor w = start.Clone();
    Nesterov().Apply(0, 1, "w", gradient, w);
    EXPECT_TRUE(Near(w, start - 1.9 * gradient, tolerance()));
  }
}

TEST(OptimizerSettings, ThatAreBadOrUnusedAreRefusedByName) {
  for (const auto& mistake : {std::pair{"type: 'adma'", "adam"},
                              {"learning_rate: -1", "learning_rate"},
                              {"learning_rate: nan", "learning_rate"},
                              {"weight_decay: -1", "weight_decay"},
                              {"beta_1: 1", "beta_1"},
                              {"beta_2: -0.1", "beta_2"},
                              {"delta: -1", "delta"},
                              {"type: 'sgd' momentum: -0.5", "momentum"},
                              {"type: 'adam' momentum: 0.9", "momentum"},
                              {"type: 'sgd' beta_1: 0.9", "beta_1"}}) {
    EXPECT_THAT(Rejection([&] { OptimizerFrom(mistake.first); }),
                testing::HasSubstr(mistake.second));
  }
  EXPECT_THROW(SGD().Setup(Parse<OptimizerConf>("type: 'adam'")), InputError);
}

}  // namespace
}  // namespace singa::test
