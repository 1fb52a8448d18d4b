#include "singa-like/model/loss.h"

#include <numbers>

#include "singa-like/model/metric.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

class Losses : public DeviceTest {};
SINGA_DEVICE_SUITE(Losses);

TEST_P(Losses, GiveOneValueASampleAndTheUndividedGradient) {
  const Tensor x = Make({2, 2}, {0, 200, 1, 1});
  for (const Tensor& target :
       {Labels({0, 1}), Make({2}, {0, 1}), Reshape(Labels({0, 1}), {2, 1}),
        Tensor::From({2}, std::vector<uint8_t>{0, 1}), Make({2, 2}, {1, 0, 0, 1})}) {
    SoftmaxCrossEntropy loss;
    EXPECT_TRUE(
        Near(loss.Forward(kTrain, x, target), Make({2}, {200, std::numbers::ln2}), tolerance()));
    EXPECT_NEAR(loss.Evaluate(kEval, x * 0, target), std::numbers::ln2, tolerance());
    EXPECT_TRUE(Near(loss.Backward(), Make({2, 2}, {-1, 1, 0.5, -0.5}), tolerance()));
    EXPECT_THAT(Rejection([&] { loss.Backward(); }), HasSubstr("Forward"));
  }
}

TEST_P(Losses, TakeScoresFromGlobalPooling) {
  SoftmaxCrossEntropy loss;
  EXPECT_NEAR(loss.Evaluate(kTrain, Make({1, 2, 1, 1}, {3, 3}), Labels({1})), std::numbers::ln2,
              tolerance());
  EXPECT_TRUE(Near(loss.Backward(), Make({1, 2, 1, 1}, {0.5, -0.5}), tolerance()));
}

TEST_P(Losses, NameTheRowOfABadLabel) {
  const Tensor x = Random({3, 4});
  for (const Tensor& labels :
       {Labels({0, 4, 9}), Labels({0, -1, 0}), Make({3}, {0, 1.5, 0}), Make({3}, {0, kNaN, 0})}) {
    EXPECT_THAT(Rejection([&] { RequireLabels(labels, 4); }), HasSubstr("row 2"));
    EXPECT_THAT(Rejection([&] { SoftmaxCrossEntropy().Forward(kEval, x, labels); }),
                HasSubstr("row 2"));
  }
  EXPECT_NO_THROW(RequireLabels(Labels({0, 3}), 4));
  EXPECT_THROW(SoftmaxCrossEntropy().Forward(kEval, x, Labels({0, 1})), InputError);
  EXPECT_THROW(SoftmaxCrossEntropy().Forward(kEval, x, Random({3, 2})), InputError);
}

TEST_P(Losses, AccuracyTakesLabelsOrRows) {
  const Tensor x = Make({4, 3}, {3, 2, 1, 3, 2, 1, 3, 2, 1, 5, 5, 5});
  EXPECT_TRUE(Near(Accuracy().Forward(x, Labels({0, 1, 2, 1})), {1, 0, 0, 0}));
  EXPECT_EQ(Accuracy(2).Evaluate(x, Labels({0, 1, 2, 1})), 0.75);
  EXPECT_TRUE(Near(Accuracy().Forward(x, Make({4, 3}, {1, 0, 0, 0, 1, 0, 0.6, 0.4, 0, 0, 0, 1})),
                   {1, 0, 1, 0}));
  EXPECT_THROW(Accuracy(0), InputError);
  EXPECT_THROW(Accuracy().Forward(x, Labels({0})), InputError);
}

TEST_P(Losses, AccuracyReadsASingleOutputAsAProbability) {
  const Tensor x = Make({4, 1}, {0.9, 0.9, 0.1, kNaN});
  EXPECT_TRUE(Near(Accuracy().Forward(x, Labels({1, 0, 0, 0})), {1, 0, 1, 0}));
  EXPECT_TRUE(Near(Accuracy().Forward(x, Make({4, 1}, {1, 0, 0, 1})), {1, 0, 1, 0}));
}

TEST(LossTypes, IgnoreCaseAndSuggestAName) {
  EXPECT_NE(CreateLoss(Parse<LossConf>("type: 'Softmax_Cross_Entropy'")), nullptr);
  EXPECT_THAT(Rejection([] { CreateLoss(Parse<LossConf>("type: 'softmax_crossentropy'")); }),
              HasSubstr("softmax_cross_entropy"));
}

TEST(MetricSums, WeighBatchesByTheirSize) {
  Metrics all;
  all += {.samples = 4, .loss = 1, .accuracy = 1, .rmse = 1};
  all += {};
  all += {.samples = 1, .loss = 6, .accuracy = 0, .rmse = 4};
  EXPECT_EQ(all.samples, 5);
  EXPECT_DOUBLE_EQ(all.loss, 2);
  EXPECT_DOUBLE_EQ(all.accuracy.value_or(0), 0.8);
  EXPECT_DOUBLE_EQ(all.rmse.value_or(0), 2);
}

}  // namespace
}  // namespace singa::test
