#include <cmath>
#include <numbers>

#include "singa-like/io/model_file.h"
#include "singa-like/model/feed_forward_net.h"
#include "singa-like/model/layer/activation.h"
#include "singa-like/model/layer/softmax.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

class ObjectiveTest : public ModelTest {
 protected:
  // The bias is the net's logits for the input 0, and a step at rate 1 subtracts their gradient.
  Net Logits(const Values& logits, const std::string& last, const std::string& loss) {
    Net net = MakeNet(fmt::format(
        "input {{ shape: 1 }} layer {{ type: 'dense' dense_conf {{ num_output: {} }} }}",
        logits.size()));
    if (!last.empty()) net.Add(Parse<LayerConf>("type: '" + last + "'"));
    net.Compile(CreateOptimizer(Parse<OptimizerConf>("type: 'sgd' learning_rate: 1")),
                CreateLoss(Parse<LossConf>(loss)));
    net.params()[1].value.CopyData(Tensor::From({logits.size()}, logits));
    return net;
  }
  static Tensor Zeros(size_t batch) { return Tensor({batch, 1}); }
};
SINGA_DEVICE_SUITE(ObjectiveTest);

TEST_P(ObjectiveTest, EachLossTakesLabelsOrValues) {
  const Tensor y = Make({1, 2}, {0.2, 0.6});
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  for (const auto& [name, value, gradient] :
       {std::tuple("mse", 0.1, Values{0.2, -0.4}),
        {"cross_entropy", -std::log(0.6), {0, -1 / 0.6}},
        {"binary_cross_entropy", -std::log(0.8 * 0.6), {1 / 0.8, -1 / 0.6}},
        {"sigmoid_cross_entropy",
         -std::log(sigmoid(-0.2) * sigmoid(0.6)),
         {sigmoid(0.2), sigmoid(0.6) - 1}}}) {
    const auto loss = CreateLoss(Parse<LossConf>(fmt::format("type: '{}'", name)));
    for (const Tensor& target : {Labels({1}), Make({1, 2}, {0, 1})}) {
      EXPECT_TRUE(Near(loss->Forward(kTrain, y, target), Values{value}, tolerance())) << name;
      EXPECT_TRUE(Near(loss->Backward(), gradient, tolerance())) << name;
    }
  }
  EXPECT_THAT(Rejection([&] {
                SigmoidCrossEntropy().Forward(kEval, Make({2, 1}, {0, 0}), Labels({1, 2}));
              }),
              HasSubstr("row 2: the target 2"));
}

TEST_P(ObjectiveTest, ACanonicalLinkIsComputedFromTheLogits) {
  for (const auto& [link, loss, value, after] :
       {std::tuple("softmax", "type: 'cross_entropy'", 200.0, Values{1, 199}),
        {"sigmoid", "type: 'binary_cross_entropy'", 200 + std::numbers::ln2, {0.5, 199}},
        {"identity", "type: 'mse'", 20000.5, {1, 0}}}) {
    Net net = Logits({0, 200}, link, loss);
    EXPECT_EQ(net.canonical_link(), net.layers().back().get());
    EXPECT_NEAR(net.Evaluate(Zeros(2), Labels({0, 0})).loss, value, 1e-4) << link;
    EXPECT_NEAR(net.TrainOnBatch(Zeros(2), Labels({0, 0})).loss, value, 1e-4) << link;
    EXPECT_TRUE(Near(net.params()[1].value, after, tolerance())) << link;
  }
  EXPECT_EQ(Logits({0, 1}, "sigmoid", "type: 'mse'").canonical_link(), nullptr);
}

TEST_P(ObjectiveTest, AUsersActivationCanDeclareItselfALink) {
  struct Squash : Activation {
    Squash() : Activation("tanh") {}
    bool IsCanonicalLinkOf(const Loss& loss) const override { return loss.conf().type() == "mse"; }
  };
  const Warnings eager;
  Net net = Logits({1}, "", "type: 'mse'");
  net.Add(std::make_shared<Squash>(), {});
  const double error = std::tanh(1.0) - 0.25;
  const Metrics metrics = net.TrainOnBatch(Zeros(2), Make({2, 1}, {0.25, 0.25}));
  EXPECT_NEAR(metrics.rmse.value_or(0), error, tolerance());
  EXPECT_TRUE(Near(net.params()[1].value, Values{1 - error}, tolerance()));
}

TEST_P(ObjectiveTest, ASubclassIsNeitherTakenForALinkNorCopiedAsItsBase) {
  struct Tempered : Softmax {};
  Net net = Logits({0, 1}, "", "type: 'cross_entropy'");
  net.Add(std::make_shared<Tempered>(), {});
  EXPECT_EQ(net.canonical_link(), nullptr);
  EXPECT_THAT(Rejection([&] { net.Clone(); }), HasSubstr("layer \"softmax1\" is of another class"));
  EXPECT_THAT(Rejection([&] { SaveNetToBytes(net); }), HasSubstr("RegisterLayer"));
}

TEST_P(ObjectiveTest, BinaryLossesScoreEachOutputAndCanIgnoreALabel) {
  const Net several = Logits({1, 2, -1, -2}, "", "type: 'sigmoid_cross_entropy'");
  EXPECT_EQ(several.Evaluate(Zeros(1), Make({1, 4}, {1, 1, 0, 1})).accuracy, 0.75);

  Net one = Logits({0}, "", "type: 'sigmoid_cross_entropy' ignore_label: -1");
  const Metrics metrics = one.TrainOnBatch(Zeros(3), Labels({-1, 1, -1}));
  EXPECT_EQ(metrics.samples, 1);
  EXPECT_NEAR(metrics.loss, std::numbers::ln2, tolerance());
  EXPECT_TRUE(Near(one.params()[1].value, Values{0.5}, tolerance()));
}

TEST_P(ObjectiveTest, FeedForwardNetScoresAsItsNetDoes) {
  Accuracy accuracy;
  CrossEntropy loss;
  loss.Setup(Parse<LossConf>("ignore_label: -1"));
  FeedForwardNet linked(Logits({0, 200}, "softmax", ""));
  for (Accuracy metric : {accuracy, Accuracy(2)}) {
    linked.Compile(false, nullptr, &loss, &metric);
    const auto [losses, scores] = linked.Evaluate(Zeros(3), Labels({0, -1, 1}));
    EXPECT_TRUE(Near(losses, Values{200, 0, 0}, tolerance()));
    EXPECT_TRUE(Near(scores, Values{metric.top_k() - 1.0, 0, 1}));
  }
  SigmoidCrossEntropy on_logits;
  FeedForwardNet binary(Logits({0.2}, "", ""));
  binary.Compile(false, nullptr, &on_logits, &accuracy);
  EXPECT_TRUE(Near(binary.Evaluate(Zeros(2), Labels({1, 0})).second, Values{1, 0}));
}

TEST_P(ObjectiveTest, IgnoredLabelsCountNowhere) {
  Net net = Logits({0, 0}, "", "ignore_label: 0");
  const Metrics none = net.TrainOnBatch(Zeros(2), Labels({0, 0}));
  EXPECT_EQ(none.loss, 0);
  EXPECT_EQ(none.samples, 0);
  EXPECT_TRUE(Near(net.params()[1].value, Values{0, 0}));

  const Metrics one = net.TrainOnBatch(Zeros(3), Labels({0, 1, 0}));
  EXPECT_NEAR(one.loss, std::numbers::ln2, tolerance());
  EXPECT_EQ(one.samples, 1);
  EXPECT_EQ(one.accuracy, 0);
  EXPECT_TRUE(Near(net.params()[1].value, Values{-0.5, 0.5}, tolerance()));
  EXPECT_EQ(Logits({0, 1}, "", "ignore_label: -1").Evaluate(Zeros(2), Labels({-1, 1})).accuracy, 1);
}

TEST_P(ObjectiveTest, ASingleOutputTellsTwoClassesApart) {
  for (const auto& [last, loss] : {std::pair("", "type: 'sigmoid_cross_entropy'"),
                                   {"sigmoid", "type: 'binary_cross_entropy'"}}) {
    const Net net = Logits({std::log(1.5)}, last, loss);
    EXPECT_EQ(net.Evaluate(Zeros(4), Labels({1, 1, 1, 0})).accuracy, 0.75);
    EXPECT_TRUE(Near(net.Probabilities(net.Predict(Zeros(1))), Values{0.4, 0.6}, tolerance()));
  }
}

}  // namespace
}  // namespace singa::test
