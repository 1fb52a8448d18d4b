#include "singa-like/model/layer/batch_norm.h"

#include <cmath>

#include "support/models.h"

namespace singa::test {
namespace {

enum BatchNormParam { kGamma, kBeta, kRunningMean, kRunningVariance };

// The known answers have six decimals.
constexpr double kSixDecimals = 2e-6;

class BatchNorms : public ModelTest {
 protected:
  void Set(Layer& layer, BatchNormParam which, const Values& values) const {
    Tensor(layer.param_values()[which]).CopyData(Make({values.size()}, values));
  }
  Tensor ThreeRows() const { return Make({3, 2}, {1, 2, 3, 4, 5, 6}); }
};
SINGA_DEVICE_SUITE(BatchNorms);

TEST_P(BatchNorms, StartAsPyTorchsDo) {
  const auto norm = MakeLayer("batchnorm", {1, 2, 2}, "name: 'bn'");
  EXPECT_TRUE(AllNear(norm->param_values(),
                      {Make({1}, {1}), Make({1}, {0}), Make({1}, {0}), Make({1}, {1})}));
  EXPECT_THAT(norm->param_names(),
              testing::ElementsAre("bn.weight", "bn.bias", "bn.running_mean", "bn.running_var"));
}

TEST_P(BatchNorms, GiveTheKnownAnswersInBothDirections) {
  const auto norm = MakeLayer("batchnorm", {2});
  Set(*norm, kGamma, {1, 2});
  Set(*norm, kBeta, {0, 1});
  EXPECT_TRUE(Near(norm->Forward(kTrain, ThreeRows()),
                   {-1.224743, -1.449485, 0, 1, 1.224743, 3.449485}, kSixDecimals));
  EXPECT_TRUE(Near(norm->param_values()[kRunningMean], {0.3, 0.4}, tolerance()));
  EXPECT_TRUE(Near(norm->param_values()[kRunningVariance], {1.3, 1.3}, tolerance()));

  const auto [dx, gradients] = norm->Backward(kTrain, Make({3, 2}, {1, 0, 0, 2, 0, -1}));
  EXPECT_TRUE(
      Near(dx, {0.102063, -1.020617, -0.204124, 2.041238, 0.102061, -1.020621}, kSixDecimals));
  EXPECT_TRUE(AllNear(gradients, {Make({2}, {-1.224743, -1.224743}), Make({2}, {1, 1}), {}, {}},
                      kSixDecimals));
}

TEST_P(BatchNorms, KeepTheUnbiasedVarianceOverAllValuesOfAChannel) {
  for (const Shape& shape : {Shape{4, 1}, {1, 1, 2, 2}, {2, 1, 2, 1}}) {
    const auto norm = MakeLayer("batchnorm", SampleShape(shape));
    norm->Forward(kTrain, Make(shape, {1, 2, 3, 4}));
    EXPECT_NEAR(norm->param_values()[kRunningMean].Item(), 0.25, kSixDecimals);
    EXPECT_NEAR(norm->param_values()[kRunningVariance].Item(), 1.066667, kSixDecimals);
  }
}

TEST_P(BatchNorms, FactorIsTheNewBatchsShare) {
  for (const char* settings :
       {"batchnorm_conf { factor: 0.25 }", "batchnorm_conf { momentum: 0.75 }"}) {
    const auto norm = MakeLayer("batchnorm", {2}, settings);
    norm->Forward(kTrain, ThreeRows());
    EXPECT_TRUE(Near(norm->param_values()[kRunningMean], {0.75, 1}, tolerance()));
  }
}

TEST_P(BatchNorms, RunningMeanIsNeitherOptimisedNorDecayed) {
  Net net = MakeNet("input { shape: 2 } layer { type: 'batchnorm' }");
  CompileWith(net, "type: 'adam' weight_decay: 0.1");
  const Tensor x = ThreeRows();
  const Tensor ones = Make({3, 2}, Values(6, 1));
  for (int step = 0; step < (device()->is_host() ? 1000 : 150); ++step) {
    net.Forward(kTrain, x);
    net.Backward(ones);
    net.Update();
  }
  EXPECT_TRUE(Near(net.params()[kRunningMean].value, {3, 4}, 1e-5));
}

TEST_P(BatchNorms, SurviveALargeMean) {
  for (const size_t repeats : {1, 20000}) {
    const auto repeated = [&](const Values& values) {
      return Reshape(Broadcast(Make({3}, values), {repeats, 3}), {3 * repeats, 1});
    };
    EXPECT_TRUE(Near(MakeLayer("batchnorm", {1})->Forward(kTrain, repeated({9999, 10000, 10001})),
                     repeated({-1.22474, 0, 1.22474}), 1e-5));
  }
}

TEST_P(BatchNorms, GiveTheBiasForAConstantInput) {
  const auto norm = MakeLayer("batchnorm", {1, 3, 3});
  Set(*norm, kBeta, {0.3});
  EXPECT_TRUE(Near(norm->Forward(kTrain, Make({7, 1, 3, 3}, Values(63, 100))), Values(63, 0.3),
                   tolerance()));
  const auto [dx, gradients] = norm->Backward(kTrain, Random({7, 1, 3, 3}));
  EXPECT_TRUE(std::isfinite(Sum(dx)));
  EXPECT_EQ(gradients[kGamma].Item(), 0);
}

TEST_P(BatchNorms, UseTheRunningStatisticsForOneValueAChannel) {
  for (const Shape& shape : {Shape{1, 1}, {1, 1, 1, 1}}) {
    const Warnings warnings;
    const auto norm = MakeLayer("batchnorm", SampleShape(shape));
    const Values values = {2, 0.5, 1, 4};
    for (const auto which : {kGamma, kBeta, kRunningMean, kRunningVariance})
      Set(*norm, which, {values[which]});
    EXPECT_NEAR(norm->Forward(kEval, Make(shape, {3})).Item(), 2.499998, kSixDecimals);
    EXPECT_NEAR(norm->Forward(kTrain, Make(shape, {3})).Item(), 2.499998, kSixDecimals);
    const auto [dx, gradients] = norm->Backward(kTrain, Make(shape, {1}));
    EXPECT_NEAR(dx.Item(), 0.999999, kSixDecimals);
    EXPECT_NEAR(gradients[kGamma].Item(), 0.999999, kSixDecimals);
    EXPECT_EQ(gradients[kBeta].Item(), 1);
    EXPECT_EQ(norm->param_values()[kRunningMean].Item(), 1);
    EXPECT_EQ(norm->param_values()[kRunningVariance].Item(), 4);
    EXPECT_THAT(warnings.messages(), testing::IsEmpty());
  }
}

TEST_P(BatchNorms, WarnOnceOfSingleSamplesOnStatisticsThatWereNeverUpdated) {
  const Warnings warnings;
  const auto norm = MakeLayer("batchnorm", {2}, "name: 'lonely'");
  norm->Forward(kEval, Random({1, 2}));
  EXPECT_THAT(warnings.messages(), testing::IsEmpty());
  for (int i = 0; i < 3; ++i) norm->Forward(kTrain, Random({1, 2}));
  EXPECT_THAT(warnings.messages(), testing::ElementsAre(testing::HasSubstr("lonely")));
}

TEST_P(BatchNorms, BackwardOfASingleSampleUsesTheStatisticsOfItsForward) {
  const auto norm = MakeLayer("batchnorm", {2});
  Set(*norm, kRunningVariance, {4, 4});
  norm->Forward(kTrain, Make({1, 2}, {2, 2}));
  norm->Forward(kTrain, ThreeRows() * 10);
  norm->Backward(kTrain, ThreeRows());
  const auto [dx, gradients] = norm->Backward(kTrain, Make({1, 2}, {1, 1}));
  EXPECT_TRUE(Near(dx, {0.499999, 0.499999}, kSixDecimals));
  EXPECT_TRUE(Near(gradients[kGamma], {0.999999, 0.999999}, kSixDecimals));
}

TEST(BatchNormAccessors, AreLiveViewsAndTheirSettersCopy) {
  BatchNorm norm;
  norm.Setup(Shape{2}, Parse<LayerConf>("batchnorm_conf { momentum: 0.75 }"));
  EXPECT_EQ(norm.factor(), 0.25F);
  EXPECT_EQ((Shape{norm.channels(), norm.height(), norm.width()}), (Shape{2, 1, 1}));
  const std::vector<Tensor> live = norm.param_values();
  Tensor given = Tensor::From({2}, Values{1, 2});
  norm.set_bnScale(given);
  norm.set_bnBias(given * 2);
  norm.set_runningMean(given * 3);
  norm.set_runningVariance(given * 4);
  const std::vector<Tensor> expected = {given * 1, given * 2, given * 3, given * 4};
  given.SetValue(0);
  EXPECT_TRUE(AllNear(live, expected));
  EXPECT_TRUE(AllNear({norm.bnScale(), norm.bnBias(), norm.runningMean(), norm.runningVariance()},
                      expected));
  EXPECT_THROW(norm.set_bnScale(Tensor(Shape{3})), InputError);

  norm.Setup(Shape{3, 4, 5}, {});
  EXPECT_EQ(norm.factor(), 0.1F);
  EXPECT_EQ((Shape{norm.channels(), norm.height(), norm.width()}), (Shape{3, 4, 5}));
}

}  // namespace
}  // namespace singa::test
