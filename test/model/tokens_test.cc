// Nets over sequences of tokens.
#include <cmath>

#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/model/net.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

constexpr size_t kVocabulary = 11;

class Tokens : public DeviceTest {
 protected:
  /// An embedding and a transformer, which both read the mask if there is one, and then `head`.
  Net Build(const std::string& settings, const std::string& head = kTiedHead, bool masked = false,
            const std::string& loss = "", bool fuse = true) const {
    auto conf = Parse<NetConf>(fmt::format(
        R"(input {{ name: "ids" }} {}
           layer {{ name: "tokens" type: "embedding" input: "ids" {}
                    embedding_conf {{ vocabulary: 11 num_output: 8 positions: 40
                                      weight_filler {{ type: "gaussian" }} }} }}
           layer {{ name: "blocks" type: "transformer" input: "tokens" {}
                    transformer_conf {{ num_layers: 2 num_heads: 2 weight_std: 0.3 {} }} }} {})",
        masked ? R"(input { name: "mask" })" : "", masked ? R"(input: "mask")" : "",
        masked ? R"(input: "mask")" : "", settings, head));
    for (InputConf& input : *conf.mutable_input()) input.add_shape(kVaries);
    Net net(conf, {.device = device(), .data_type = type(), .fuse = fuse});
    net.Compile(CreateOptimizer(Parse<OptimizerConf>("type: 'sgd' learning_rate: 0.1")),
                CreateLoss(Parse<LossConf>(loss)));
    return net;
  }
  Tensor Ids(size_t rows, size_t tokens) {
    return Map(MapOp::kFloor, Random({rows, tokens}, 0, kVocabulary - 0.01)).AsType(kInt).ToHost();
  }
  static void ExpectSameWeights(const Net& a, const Net& b) {
    for (size_t i = 0; const NetParam& param : a.params())
      EXPECT_TRUE(Near(param.value, b.params()[i++].value, 10 * tolerance())) << param.name;
  }

  static constexpr const char* kTiedHead =
      R"(layer { type: "dense" dense_conf { axis: -1 tie: "tokens" } })";
};
SINGA_DEVICE_SUITE(Tokens);

TEST_P(Tokens, ALaterTokenNeverChangesAnEarlierOutput) {
  const Net net = Build("causal: true rotary: true num_kv_heads: 1");
  const Tensor ids = Ids(1, 37);
  const Tensor before = net.Predict(ids);
  for (const size_t kept : {1, 16, 33}) {
    const Tensor others = Map(MapOp::kRemainder, SliceOn(ids, kept, 37, 1) + 1, kVocabulary);
    const Tensor after = net.Predict(Concatenate({SliceOn(ids, 0, kept, 1), others}, 1));
    EXPECT_TRUE(Near(SliceOn(after, 0, kept, 1), SliceOn(before, 0, kept, 1)));
    EXPECT_FALSE(Near(SliceOn(after, kept, kept + 1, 1), SliceOn(before, kept, kept + 1, 1), 1e-3));
  }
}

TEST_P(Tokens, PaddedAndPackedTextsGiveWhatEachGivesAlone) {
  for (const char* settings : {"", "causal: true rotary: true"}) {
    const Net net = Build(settings, kTiedHead, true);
    const Tensor ids = Ids(1, 50);
    std::vector<double> marks(50);
    std::fill_n(marks.begin() + 3, 9, 1);
    std::fill_n(marks.begin() + 12, 35, 2);
    const Tensor together = net.Predict({ids, Make({1, 50}, marks)});
    for (const auto& [begin, end] : {std::pair<size_t, size_t>{3, 12}, {12, 47}}) {
      const Tensor text = SliceOn(ids, begin, end, 1);
      EXPECT_TRUE(Near(SliceOn(together, begin, end, 1), net.Predict({text, FullLike(text, 1)}),
                       10 * tolerance()));
    }
    EXPECT_TRUE(std::isfinite(Sum(net.Predict({ids, FullLike(ids, 0)}))));
  }
}

TEST_P(Tokens, PoolingLeavesPaddingOut) {
  const Tensor x = Make({2, 4, 1}, {9, 1, 3, 9, 9, 9, 9, 9});
  const Tensor mask = Make({2, 4}, {0, 1, 1, 0, 0, 0, 0, 0});
  for (const auto& [pool, value] :
       {std::pair("mean", 2.0), {"max", 3}, {"first", 1}, {"last", 3}}) {
    const Net net(Parse<NetConf>(fmt::format(
                      R"(input {{ name: "x" shape: [4, 1] }} input {{ name: "mask" shape: 4 }}
                         layer {{ type: "token_pooling" input: ["x", "mask"]
                                  token_pooling_conf {{ pool: "{}" }} }})",
                      pool)),
                  {.device = device(), .data_type = type()});
    EXPECT_TRUE(Near(net.Predict({x, mask}), {value, 0})) << pool;
  }
}

TEST_P(Tokens, TheLossIsTheMeanOverTheTokensThatCount) {
  Net net = Build("causal: true", kTiedHead, false, "ignore_label: -100");
  const Tensor ids = Ids(2, 3);
  const std::vector<double> logs = LogSoftmax(net.Predict(ids), -1).ToVector<double>();
  const double expected = -(logs[4] + logs[(2 * kVocabulary) + 7] + logs[3 * kVocabulary]) / 3;
  const Tensor next = Tensor::From<int32_t>({2, 3}, {4, -100, 7, 0, -100, -100});
  for (const Metrics& metrics : {net.Evaluate(ids, next), net.TrainOnBatch(ids, next)}) {
    EXPECT_EQ(metrics.samples, 3);
    EXPECT_NEAR(metrics.loss, expected, 10 * tolerance());
    EXPECT_DOUBLE_EQ(metrics.perplexity().value_or(0), std::exp(metrics.loss));
  }
}

TEST_P(Tokens, AStepIsTheSameInPartsAndWithoutFusion) {
  for (const char* head :
       {kTiedHead, "layer { type: 'dense' dense_conf { axis: -1 num_output: 11 } }"}) {
    for (const char* loss : {"", "ignore_label: 3"}) {
      Net whole = Build("causal: true dropout: 0.2", head, false, loss, false);
      Net in_parts = Build("causal: true dropout: 0.2", head, false, loss);
      in_parts.set_accumulate(3);
      for (const auto& [rows, tokens] : {std::pair(5, 6), {2, 3}}) {
        const Tensor ids = Ids(rows, tokens);
        const Tensor next = Ids(rows, tokens);
        const Metrics expected = whole.TrainOnBatch(ids, next);
        const Metrics found = in_parts.TrainOnBatch(ids, next);
        EXPECT_EQ(found.samples, expected.samples);
        EXPECT_NEAR(found.loss, expected.loss, 10 * tolerance());
      }
      ExpectSameWeights(in_parts, whole);
    }
  }
}

TEST_P(Tokens, BadInputGetsAMessage) {
  Net net = Build("causal: true");
  const auto refusal = [&](const std::vector<double>& ids) {
    return Rejection([&] { net.Predict(Make({1, ids.size()}, ids)); });
  };
  EXPECT_THAT(refusal({1, 11}), HasSubstr("the id 11 is out of range"));
  EXPECT_THAT(refusal({-1}), HasSubstr("the id -1 is out of range"));
  EXPECT_THAT(refusal({0.5}), HasSubstr("not a whole number"));
  EXPECT_THAT(refusal(std::vector<double>(41)), HasSubstr("only 40 positions"));
  EXPECT_THAT(Rejection([&] { net.Step(Ids(1, 2), Tensor::From<int32_t>({1, 2}, {1, -100})); }),
              HasSubstr("row 1, token 2: the label -100"));
  EXPECT_THAT(Rejection([&] { net.Step(Ids(1, 2), Ids(1, 3)); }),
              HasSubstr("but the target [1, 3]"));
  EXPECT_THAT(Rejection([&] { Build("num_kv_heads: 3"); }), HasSubstr("must divide num_heads"));
}

Net LargeLanguageModel(const std::string& optimizer) {
  Net net(Parse<NetConf>(R"(
      input { shape: 300 }
      layer { name: "tokens" type: "embedding" embedding_conf { vocabulary: 8192 num_output: 16 } }
      layer { type: "transformer"
              transformer_conf { num_layers: 2 num_heads: 2 causal: true hidden: 66000 } }
      layer { type: "dense" dense_conf { axis: -1 tie: "tokens" } })"));
  net.Compile(CreateOptimizer(Parse<OptimizerConf>(optimizer)), CreateLoss());
  return net;
}

// A limit on the norm that is never reached keeps the updates until the end.
TEST(LargeTransformer, LearnsTheSameWhenItIsUpdatedDuringTheBackwardPass) {
  Net early = LargeLanguageModel("type: 'sgd' learning_rate: 0.1");
  Net late = LargeLanguageModel("type: 'sgd' learning_rate: 0.1 clip_norm: 1e9");
  const Tensor ids = Reshape(Arange(600) * 13, {2, 300});
  EXPECT_EQ(early.TrainOnBatch(ids, ids + 1).loss, late.TrainOnBatch(ids, ids + 1).loss);
  for (size_t i = 0; const NetParam& param : early.params())
    EXPECT_LT(Norm(param.value - late.params()[i++].value).Item(), 1e-6) << param.name;

  early.params().back().value.SetValue(NAN);
  const Tensor before = early.params()[3].value.Clone();
  EXPECT_THROW(early.TrainOnBatch(ids, ids + 1), DivergenceError);
  EXPECT_TRUE(Near(early.params()[3].value, before));
}

TEST(AffineLossInBlocks, GivesTheGradientsOfTheWholeBatch) {
  const auto trained = [](bool fuse) {
    Net net(Parse<NetConf>(R"(input { shape: [300, 3] }
                              layer { type: "dense" dense_conf { axis: -1 num_output: 8200 } })"),
            {.data_type = kFloat64, .fuse = fuse});
    net.Compile(CreateOptimizer(Parse<OptimizerConf>("type: 'sgd' learning_rate: 1")),
                CreateLoss(Parse<LossConf>("ignore_label: 13")));
    net.TrainOnBatch(Map(MapOp::kSin, Reshape(Arange(1800, nullptr, kFloat64), {2, 300, 3})),
                     Reshape(Arange(600) * 13, {2, 300}));
    return net.params();
  };
  const auto [fused, plain] = std::pair(trained(true), trained(false));
  for (size_t i = 0; i < 2; ++i) EXPECT_TRUE(Near(fused[i].value, plain[i].value, 1e-12));
}

}  // namespace
}  // namespace singa::test
