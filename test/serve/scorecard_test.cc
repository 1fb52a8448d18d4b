// The numbers that are written out here are those of scikit-learn's metrics for the same input.
#include "serve/scorecard.h"

#include "serve/baseline.h"
#include "serve/prediction.h"
#include "singa-like/core/tensor_index.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::FieldsAre;

auto IsAbout(double value) { return testing::Optional(DoubleNear(value, 1e-12)); }

Tensor UnevenWeights() { return Tensor::From<double>({8}, {1, 2, .5, 0, 3, 1, 1, 2.5}); }

class ScorecardOn : public DeviceTest {
 protected:
  /// In two parts of unequal size.
  static Scorecard CardOf(const Question& question, const Tensor& predictions,
                          const Tensor& targets, const Tensor& weights = {}) {
    Scorecard card(question, targets, weights);
    for (const auto& [begin, end] : {std::pair<size_t, size_t>(0, 3), {3, targets.shape(0)}}) {
      card.Add(SliceRows(predictions, begin, end), SliceRows(targets, begin, end),
               weights.empty() ? weights : SliceRows(weights, begin, end));
    }
    return card;
  }
  static Metrics Judge(const Question& question, const Tensor& predictions, const Tensor& targets,
                       const Tensor& weights = {}) {
    Metrics metrics;
    CardOf(question, predictions, targets, weights).Fill(&metrics);
    return metrics;
  }
  static Tensor Classes(const std::vector<int>& labels) {
    return Tensor::From({labels.size()}, labels);
  }

  Tensor OfTwo() const {
    const Tensor second = Make({8, 1}, {1, 6, 4, 7, 2, 2, 6, 7}) / 8;
    return Concatenate({1 - second, second}, 1);
  }
  Tensor OfThree() const {
    return Make({8, 3}, {4, 2, 2, 2, 4, 2, 1, 4, 3, 2, 2, 4, 4, 3, 1, 3, 3, 2, 4, 1, 3, 1, 1, 6}) /
           8;
  }

  const Question two_ = {Question::kClasses, 2};
  const Question three_ = {Question::kClasses, 3};
};

TEST_P(ScorecardOn, TwoClassesWithTies) {
  const Tensor truth = Classes({0, 1, 1, 0, 1, 0, 0, 1});
  for (const Tensor& targets : {truth, Reshape(truth, {8, 1}).AsType(kFloat32)}) {
    const Metrics plain = Judge(two_, OfTwo(), targets);
    EXPECT_THAT(plain.auc, IsAbout(0.59375));
    EXPECT_THAT(plain.f1, IsAbout(0.5));
    const Metrics weighted = Judge(two_, OfTwo(), targets, UnevenWeights());
    EXPECT_THAT(weighted.auc, IsAbout(0.75));
    EXPECT_THAT(weighted.f1, IsAbout(2.0 / 3));
  }
  const Ranking plain = CardOf(two_, OfTwo(), truth).RankingOf(1);
  EXPECT_DOUBLE_EQ(AreaUnder(plain.Roc()), 0.59375);
  EXPECT_DOUBLE_EQ(AreaUnder(plain.PrecisionRecall()), 0.5428571428571428);
  const Ranking weighted = CardOf(two_, OfTwo(), truth, UnevenWeights()).RankingOf(1);
  EXPECT_DOUBLE_EQ(AreaUnder(weighted.Roc()), 0.75);
  EXPECT_DOUBLE_EQ(AreaUnder(weighted.PrecisionRecall()), 0.8691287878787879);
}

TEST_P(ScorecardOn, MoreClassesAndLabelsAreAveraged) {
  const Tensor truth = Classes({0, 1, 2, 2, 1, 0, 2, 0});
  EXPECT_THAT(Judge(three_, OfThree(), truth).auc, IsAbout(0.7111111111111111));
  EXPECT_THAT(Judge(three_, OfThree(), truth).f1, IsAbout(0.4904761904761905));
  EXPECT_THAT(Judge(three_, OfThree(), truth, UnevenWeights()).auc, IsAbout(0.6269530664267506));
  EXPECT_THAT(Judge(three_, OfThree(), truth, UnevenWeights()).f1, IsAbout(0.30476190476190473));

  const Question labels = {Question::kLabels, 3};
  const Tensor marks = Tensor::From<float>(
      {8, 3}, {1, 0, 1, 0, 1, 0, 0, 1, 1, 0, 0, 0, 1, 1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 1});
  EXPECT_THAT(Judge(labels, OfThree(), marks).auc, IsAbout(0.7888888888888889));
  EXPECT_THAT(Judge(labels, OfThree(), marks).f1, IsAbout(0.5555555555555555));
  EXPECT_THAT(Judge(labels, OfThree(), marks, UnevenWeights()).auc, IsAbout(0.8423611111111112));
  EXPECT_THAT(Judge(labels, OfThree(), marks, UnevenWeights()).f1, IsAbout(0.6476190476190475));
}

TEST_P(ScorecardOn, SeveralTargets) {
  const Question values = {Question::kValues, 2, {}, {"age", "price"}};
  const Tensor truth =
      Tensor::From<float>({8, 2}, {1, 100, 2, 300, 4, 200, 3, 900, 0, 100, 7, 400, 5, 500, 2, 200});
  const Tensor predicted =
      Make({8, 2}, {2, 150, 2, 250, 3, 200, 9, 100, 1, 50, 6, 500, 5, 450, 0, 300});
  const Metrics plain = Judge(values, predicted, truth);
  EXPECT_THAT(plain.rmse, IsAbout(204.6405385059373));
  EXPECT_THAT(plain.mae, IsAbout(75.75));
  EXPECT_THAT(plain.r2, IsAbout(-0.2827903091060986));
  EXPECT_THAT(plain.targets, ElementsAre(FieldsAre("age", DoubleNear(2.345207879911715, 1e-12), 1.5,
                                                   IsAbout(-0.22222222222222232)),
                                         FieldsAre("price", DoubleNear(289.3959225697556, 1e-12),
                                                   150, IsAbout(-0.34335839598997486))));
  const Metrics weighted = Judge(values, predicted, truth, UnevenWeights());
  EXPECT_THAT(weighted.rmse, IsAbout(48.85763176636974));
  EXPECT_THAT(weighted.mae, IsAbout(32.29545454545455));
  EXPECT_THAT(weighted.r2, IsAbout(0.6962792056074766));
}

TEST_P(ScorecardOn, WhatIsUndefinedIsAbsent) {
  const Metrics negatives = Judge(two_, OfTwo(), Classes(std::vector(8, 0)));
  EXPECT_FALSE(negatives.auc || negatives.f1);
  const Metrics positives = Judge(two_, OfTwo(), Classes(std::vector(8, 1)));
  EXPECT_FALSE(positives.auc);
  EXPECT_THAT(positives.f1, IsAbout(2.0 / 3));
  // The only positive has no weight.
  EXPECT_FALSE(Judge(two_, OfTwo(), Classes({0, 0, 0, 1, 0, 0, 0, 0}), UnevenWeights()).auc);
  const Question ignoring = {Question::kClasses, 3, 9};
  const Metrics nothing = Judge(ignoring, OfThree(), Classes(std::vector(8, 9)));
  EXPECT_FALSE(nothing.auc || nothing.f1);

  const Tensor constant = Tensor::From<double>({8, 1}, {.1, .1, .1, 7, .1, .1, .1, .1});
  const Metrics flat =
      Judge({Question::kValues, 1}, Make({8, 1}, std::vector(8, 1.0)), constant, UnevenWeights());
  EXPECT_FALSE(flat.r2);
  EXPECT_THAT(flat.mae, IsAbout(0.9));
}

SINGA_DEVICE_SUITE(ScorecardOn);

TEST(Scorecard, ALargeMeanCostsNoDigits) {
  const Tensor truth = Tensor::From<double>({4, 1}, {-1, 1.7e12 + 10, 1.7e12 + 20, 1.7e12 + 30});
  Scorecard card({Question::kValues, 1, -1}, truth, {});
  card.Add(truth + Tensor::From<double>({4, 1}, {500, 2, 0, -4}), truth, {});
  Metrics metrics;
  card.Fill(&metrics);
  EXPECT_THAT(metrics.r2, IsAbout(0.9));
  EXPECT_THAT(card.MeanTargets(), ElementsAre(1.7e12 + 20));
}

class WholeSets : public testing::Test {
 protected:
  static constexpr size_t kCount = 5000;  // More than one part.

  static Model Linear(size_t outputs, const std::string& loss, const std::string& info = "") {
    Net net(Parse<NetConf>(fmt::format(R"(input {{ name: "data" shape: 4 }}
        layer {{ type: "dense" dense_conf {{ num_output: {} }} }})",
                                       outputs)),
            {.data_type = kFloat64});
    net.Compile(nullptr, CreateLoss(Parse<LossConf>(loss)));
    return Model::Of(std::move(net), Parse<ModelInfo>(info));
  }
  /// Whole numbers below `limit`, in no simple order.
  static Tensor Scattered(const Shape& shape, size_t limit) {
    std::vector<double> values(Product(shape));
    for (size_t i = 0; i < values.size(); ++i) values[i] = i * i % 7919 % limit;
    return Tensor::From(shape, values);
  }
  static void ExpectSame(const Metrics& actual, const Metrics& expected) {
    EXPECT_NEAR(actual.loss, expected.loss, 1e-9);
    for (const auto member : {&Metrics::accuracy, &Metrics::rmse, &Metrics::auc, &Metrics::f1,
                              &Metrics::mae, &Metrics::r2})
      EXPECT_NEAR((actual.*member).value_or(-9), (expected.*member).value_or(-9), 1e-9);
  }

  const Tensor x_ = Scattered({kCount, 4}, 11);
};

TEST_F(WholeSets, AWeightCountsAsThatManyCopies) {
  const Tensor weights = Scattered({kCount}, 3);
  std::vector<int32_t> copies;
  for (int32_t i = 0; const int count : weights.ToVector<int>())
    copies.insert(copies.end(), count, i++);
  const std::vector<std::pair<Model, Tensor>> cases = {
      {Linear(3, "type: 'softmax_cross_entropy' ignore_label: 3"), Scattered({kCount}, 4)},
      {Linear(1, "type: 'sigmoid_cross_entropy'"), Scattered({kCount}, 2)},
      {Linear(5, "type: 'sigmoid_cross_entropy'"), Scattered({kCount, 5}, 2)},
      {Linear(2, "type: 'mse'", "target_mean: 50 target_std: 9"), Scattered({kCount, 2}, 99)}};
  for (const auto& [model, targets] : cases) {
    const Dataset set = Dataset(x_, targets).For(model.net());
    const Metrics weighted = Evaluate(model, set.WithWeights(weights));
    EXPECT_TRUE(weighted.auc || weighted.r2);
    ExpectSame(weighted, Evaluate(model, set.Subset(copies)));
    ExpectSame(Evaluate(model, set), model.Evaluate(x_, targets));
  }
}

TEST_F(WholeSets, ASamplesWeightIsThatOfEachOfItsTokens) {
  Net net(Parse<NetConf>(R"(input { name: "data" shape: [2, 2] }
                            layer { type: "dense" dense_conf { num_output: 3 axis: -1 } })"),
          {.data_type = kFloat64});
  net.Compile(nullptr, CreateLoss(Parse<LossConf>("ignore_label: -1")));
  const Tensor labels = Tensor::From<int>({3, 2}, {0, -1, 2, 1, 1, 0});
  const Dataset set = Dataset(Scattered({3, 2, 2}, 5), labels, {2, 2}).For(net);
  ExpectSame(Evaluate(Model::View(net), set.WithWeights(Tensor::From<double>({3}, {2, 1, 0}))),
             Evaluate(Model::View(net), set.Subset(std::vector{0, 0, 1})));
}

TEST_F(WholeSets, ManyClassesHaveAnF1ButNoAuc) {
  const Tensor labels = Scattered({kCount}, 100);
  EXPECT_TRUE(Linear(100, "type: 'softmax_cross_entropy'").Evaluate(x_, labels).auc);
  const Model model = Linear(101, "type: 'softmax_cross_entropy'");
  const Metrics metrics = model.Evaluate(x_, ArgMax(model.Predict(x_), 1));
  EXPECT_EQ(metrics.f1, 1.0);
  EXPECT_FALSE(metrics.auc);
}

TEST_F(WholeSets, AddingMetricsMakesNoneUp) {
  Metrics sum = {.samples = 1, .auc = 1, .f1 = 1, .mae = 1, .r2 = 1};
  sum += {.samples = 3, .auc = 1, .f1 = 1, .mae = 5, .r2 = 1};
  EXPECT_EQ(sum.mae, 4.0);
  EXPECT_FALSE(sum.auc || sum.f1 || sum.r2);
}

TEST_F(WholeSets, TheBaselineKnowsOnlyTheTrainingTargets) {
  const Dataset train(Tensor({4, 1}), Tensor::From<int>({4}, {0, 0, 0, 1}));
  const Question classes = {Question::kClasses, 2};
  EXPECT_THAT(MeanPrediction(classes, train), ElementsAre(0.75, 0.25));
  const Dataset weighted = train.WithWeights(Tensor::From<double>({4}, {1, 1, 0, 6}));
  EXPECT_THAT(MeanPrediction(classes, weighted), ElementsAre(0.25, 0.75));
  const Metrics metrics = EvaluateConstant(classes, {0.25, 0.75}, train);
  EXPECT_EQ(metrics.accuracy, 0.25);
  EXPECT_EQ(metrics.auc, 0.5);
  EXPECT_EQ(metrics.f1, 0.4);

  const Dataset marked(Tensor({2, 1}), Tensor::From<float>({2, 2}, {1, 0, 1, 1}));
  EXPECT_EQ(EvaluateConstant({Question::kLabels, 2}, {0.9, 0.2}, marked).accuracy, 0.75);
}

}  // namespace
}  // namespace singa::test
