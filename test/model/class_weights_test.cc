#include <cmath>

#include "support/models.h"

namespace singa::test {
namespace {

using ClassWeighting = ModelTest;
SINGA_DEVICE_SUITE(ClassWeighting);

std::shared_ptr<Loss> LossOf(const std::string& text) { return CreateLoss(Parse<LossConf>(text)); }

TEST_P(ClassWeighting, ScalesEachSamplesLossAndGradient) {
  const auto check = [&](const std::string& conf, const std::string& weights, const Tensor& x,
                         const Tensor& target, const Values& each) {
    const auto plain = LossOf(conf);
    const auto weighted = LossOf(conf + " class_weight: " + weights);
    EXPECT_TRUE(Near(weighted->Forward(kTrain, x, target),
                     plain->Forward(kTrain, x, target) * Make({3}, each), tolerance()));
    EXPECT_TRUE(Near(weighted->Backward(), plain->Backward() * Make({3, 1}, each), tolerance()));
  };
  check("ignore_label: -1", "[1, 2, 5]", Random({3, 3}), Labels({2, -1, 1}), {5, 0, 2});
  check("", "[1, 3]", Random({3, 2}), Make({3, 2}, {1, 0, 0, 1, 0.5, 0.5}), {1, 3, 2});
  check("type: 'sigmoid_cross_entropy'", "[0.5, 4]", Random({3, 1}), Labels({1, 0, 1}),
        {4, 0.5, 4});
}

TEST_P(ClassWeighting, TrainsAsRepeatedSamplesDo) {
  const std::string conf =
      "input { shape: 4 } layer { type: 'dense' dense_conf { num_output: 2 } }";
  Net weighted = MakeNet(conf);
  Net repeated = MakeNet(conf);
  const auto sgd = [] {
    return CreateOptimizer(Parse<OptimizerConf>("type: 'sgd' learning_rate: 0.5"));
  };
  weighted.Compile(sgd(), LossOf("class_weight: [0.5, 1.5]"));
  repeated.Compile(sgd(), CreateLoss());
  const Tensor x = Random({2, 4});
  for (int step = 0; step < 4; ++step) {  // A GPU replays the later ones.
    EXPECT_NEAR(
        weighted.TrainOnBatch(x, Labels({0, 1})).loss,
        repeated.TrainOnBatch(GatherRows(x, Labels({0, 1, 1, 1})), Labels({0, 1, 1, 1})).loss,
        tolerance());
  }
  EXPECT_TRUE(AllNear(StateOf(weighted), StateOf(repeated), tolerance()));
}

TEST_P(ClassWeighting, RefusesWeightsThatMakeNoSense) {
  using testing::HasSubstr;
  EXPECT_THAT(Rejection([] { LossOf("class_weight: [1, -1]"); }), HasSubstr("0 or more"));
  EXPECT_THAT(Rejection([] { LossOf("class_weight: [0, 0]"); }), HasSubstr("above 0"));
  EXPECT_THAT(Rejection([] { LossOf("type: 'mse' class_weight: [1, 2]"); }),
              HasSubstr("needs classes"));
  EXPECT_THAT(Rejection([] { LossOf("balanced: true"); }), HasSubstr("a job's training data"));
  EXPECT_THAT(Rejection([&] {
                LossOf("class_weight: [1, 2]")->Forward(kEval, Random({1, 3}), Labels({0}));
              }),
              HasSubstr("3 classes"));
}

}  // namespace
}  // namespace singa::test
