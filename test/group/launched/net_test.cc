#include <cmath>
#include <limits>

#include "group/launched/launched.h"
#include "model/example_nets.h"
#include "singa-like/core/sparse_rows.h"
#include "support/layer_cases.h"
#include "support/sparse.h"

namespace singa::test {
namespace {

constexpr const char* kScores = "layer { type: 'dense' dense_conf { num_output: 3 } }";

/// `layers` between a convolution, named "conv", and the scores.
std::string Sandwich(const std::string& layers) {
  return R"(input { shape: [2, 4, 4] }
            layer { name: 'conv' type: 'convolution' convolution_conf { num_output: 3 kernel_size: 1 } })" +
         layers + kScores;
}

std::string BatchNormWith(const std::string& settings) {
  return "layer { name: 'bn' type: 'batchnorm' batchnorm_conf { " + settings + " } }";
}

// A scale before each input shows the layer's input gradients in the weights.
TEST_F(Twins, EveryLayerTrainsAsInOneProcess) {
  const Warnings expected_for_single_samples;
  for (const LayerCase& c : AllLayerCases()) {
    if (c.ids > 0) continue;  // The test of tokens has those.
    std::string net;
    std::string inputs;
    for (size_t i = 0; i < c.inputs.size(); ++i) {
      net += fmt::format(
          "input {{ name: 'x{0}' shape: {1} }} layer {{ name: 's{0}' type: 'scale' input: 'x{0}' "
          "}}",
          i, ToString(SampleShape(c.inputs[i])));
      inputs += fmt::format("input: 's{}' ", i);
    }
    net += fmt::format("layer {{ type: '{}' {} {} }}", c.type, inputs, c.settings);
    ExpectSameTraining({net + kScores});
  }
}

TEST_F(Twins, TheLossIsTheMeanOverAllProcessesTokensAndAllParts) {
  constexpr size_t kTokens = 5;
  const auto ids = [&](size_t rows, double count) {
    return Map(MapOp::kFloor, (Random({rows, kTokens}) + 1) * (count / 2)).AsType(kInt);
  };
  for (const char* head : {"tie: 'tokens'", "num_output: 4"}) {
    for (const char* loss : {"", "ignore_label: 2"}) {
      for (const size_t parts : {1, 3}) {
        Pair pair = PairOf({.net = std::string(R"(input { shape: 5 }
            layer { name: 'tokens' type: 'embedding'
                    embedding_conf { vocabulary: 4 num_output: 4 positions: 5 } }
            layer { type: 'transformer' transformer_conf { num_layers: 1 num_heads: 2 causal: true
                                                           dropout: 0.2 epsilon: 0.01 } }
            layer { type: 'dense' dense_conf { axis: -1 )") +
                                   head + " } }",
                            .loss = loss});
        pair.joined.set_accumulate(parts);
        for (const Share& share : Shares()) {
          const Tensor x = ids(share.total, 4);
          const Tensor next = ids(share.total, 4);
          const Metrics joined = pair.joined.TrainOnBatch(Part(x, share), Part(next, share));
          ExpectNear(joined, pair.alone.TrainOnBatch(x, next));
          ExpectAlike(pair);
        }
      }
    }
  }
}

TEST_F(Twins, ResidualNetTrainsAsInOneProcess) {
  ExpectSameTraining({kResidualNet});
  ExpectSameTraining({.net = kResidualNet, .fuse = false});
  ExpectSameTraining({.net = kResidualNet, .type = kFloat32});
}

TEST_F(Twins, BatchNormGoesByTheWholeBatch) {
  for (const char* settings : {"", "scale_decay: 0.3", "defer_stats: true", "frozen: true"}) {
    for (const char* tail :
         {"", "layer { type: 'relu' }", "layer { type: 'clip' clip_conf { min: 0 max: 0.5 } }",
          "layer { type: 'add' input: ['bn', 'conv'] } layer { type: 'relu' }",
          "layer { type: 'relu' } layer { type: 'pooling' pooling_conf { kernel_size: 2 } }"}) {
      ExpectSameTraining({Sandwich(BatchNormWith(settings) + tail)});
    }
  }
  for (const char* frozen : {"freeze: 'bn'", "freeze: 'conv'"})
    ExpectSameTraining({Sandwich(BatchNormWith("") + frozen)});
}

TEST_F(Twins, BatchNormKeepsTheVarianceBesideALargeMean) {
  Pair pair = PairOf({"input { shape: 3 }" + BatchNormWith("")});
  const Tensor x = Random({7, 3}) + 1e6;
  const Share share = world().ShareOf(7);
  EXPECT_TRUE(Near(pair.joined.Forward(kTrain, Part(x, share)),
                   Part(pair.alone.Forward(kTrain, x), share), 1e-8));
}

TEST_F(Twins, ConstraintsGoByTheWholeBatch) {
  for (const std::string limit : {"max_gain: 0.3", "lipschitz { bound: 0.3 }"}) {
    ExpectSameTraining({Sandwich(fmt::format(
        "layer {{ type: 'convolution' {0} convolution_conf {{ num_output: 2 kernel_size: 3 }} }}"
        "layer {{ type: 'batchnorm' {0} }} layer {{ type: 'tanh' }}"
        "layer {{ type: 'dense' {0} dense_conf {{ num_output: 4 }} }}",
        limit))});
  }
  ExpectSameTraining({kResidualNet, "type: 'sgd' learning_rate: 0.1 clip_norm: 0.05"});
  ExpectSameTraining({kPlainNet, "type: 'adam' learning_rate: 0.01 clip_norm: 0.05"});
}

TEST_F(Twins, SharedParametersAreSummedOnce) {
  ExpectSameTraining({std::string(R"(input { shape: 4 }
      layer { name: 'a' type: 'dense' max_gain: 0.5 dense_conf { num_output: 4 } }
      layer { name: 'n' type: 'batchnorm' } layer { type: 'tanh' }
      layer { type: 'dense' share: 'a' dense_conf { num_output: 4 } }
      layer { type: 'batchnorm' share: 'n' })") +
                      kScores});
}

TEST_F(Twins, LossesWeighSamplesAsInOneProcess) {
  const std::string net = Sandwich("layer { type: 'tanh' }");
  for (const char* loss : {"ignore_label: 0", "class_weight: [1, 3, 0.5]",
                           "ignore_label: 1 class_weight: [1, 3, 0.5]", "type: 'mse'"}) {
    ExpectSameTraining({.net = net, .loss = loss});
  }
  for (const std::string more : {"", "ignore_label: 0 class_weight: [1, 3, 0.5]"}) {
    ExpectSameTraining(
        {.net = net + "layer { type: 'softmax' }", .loss = "type: 'cross_entropy' " + more});
  }
  ExpectSameTraining({.net = net + "layer { type: 'dense' dense_conf { num_output: 1 } }",
                      .loss = "type: 'sigmoid_cross_entropy' ignore_label: 0"});
}

TEST_F(Twins, GradientsFillSeveralBuckets) {
  std::string net = "input { shape: 260 }";
  for (int i = 0; i < 3; ++i)
    net += "layer { type: 'dense' dense_conf { num_output: 260 } } layer { type: 'tanh' }";
  ExpectSameTraining({net + kScores, "type: 'sgd' learning_rate: 0.01"});
}

TEST_F(Twins, SparseRowsTrainAsInOneProcess) {
  Pair pair = PairOf({std::string(R"(input { shape: 40 }
      layer { type: 'diff_dense' dense_conf { num_output: 5 } } layer { type: 'tanh' })") +
                      kScores});
  for (unsigned seed = 0; const Share& share : Shares()) {
    const SparseRows whole = RandomRows(share.total, 40, 3, ++seed);
    SparseRows own;
    for (size_t i = share.begin; i < share.end; ++i) own.AddRow(whole.row(i));
    const Tensor labels = Labels(share.total);
    ExpectNear(pair.joined.TrainOnBatch(own, Part(labels, share)),
               pair.alone.TrainOnBatch(whole, labels));
    ExpectAlike(pair);
  }
}

TEST_F(Twins, SeparatePassesAccumulateAsInOneProcess) {
  Pair pair = PairOf({Sandwich(BatchNormWith("defer_stats: true scale_decay: 0.1") + R"(
      layer { type: 'dropout' } layer { type: 'dense' max_gain: 0.3 dense_conf { num_output: 4 } })")});
  for (size_t passes = 0; const Share& share : Shares()) {
    const Tensor x = Random({share.total, 2, 4, 4});
    const Tensor dy = Random({share.total, 3});
    EXPECT_TRUE(Near(pair.joined.Forward(kTrain, Part(x, share)),
                     Part(pair.alone.Forward(kTrain, x), share), 1e-12));
    EXPECT_TRUE(Near(pair.joined.Backward(Part(dy, share), true).at(0),
                     Part(pair.alone.Backward(dy, true).at(0), share), 1e-12));
    EXPECT_TRUE(AllNear(pair.joined.gradients(), pair.alone.gradients(), 1e-12));
    if (++passes % 3 != 0) continue;
    pair.joined.Update();
    pair.alone.Update();
    ExpectAlike(pair);
  }
}

TEST_F(Twins, LocalBatchNormNormalisesEachShare) {
  Pair pair = PairOf({"input { shape: 1 }" + BatchNormWith("epsilon: 3")}, true);
  // Process r has r + 2 ± 1, of unbiased variance 2. But the last has one sample, which the
  // running statistics, 0 and 1, normalise, and offers those.
  const auto r = static_cast<double>(rank());
  const bool single = rank() == last();
  const Tensor x = single ? Tensor::From({1, 1}, std::vector{6.0})
                          : Tensor::From({2, 1}, std::vector{r + 1, r + 3});
  const Warnings expected_for_the_single_sample;
  EXPECT_TRUE(Near(pair.joined.Forward(kTrain, x),
                   single ? std::vector{3.0} : std::vector{-0.5, 0.5}, 1e-15));
  const auto pairs = static_cast<double>(last());
  const double total = 2 * pairs + 1;
  const std::vector<NetParam> params = pair.joined.params();
  EXPECT_NEAR(params[2].value.Item(), 0.1 * pairs * (pairs + 3) / total, 1e-15);
  EXPECT_NEAR(params[3].value.Item(), 0.9 + 0.1 * (4 * pairs + 1) / total, 1e-15);
}

TEST_F(Twins, LocalBatchNormKeepsTheProcessesAlike) {
  const Warnings expected_for_single_samples;
  Pair pair = PairOf({kResidualNet + BatchNormWith("")}, true);
  for (const Share& share : Shares()) {
    const Tensor x = Random({share.total, 2, 4, 4});
    const Tensor labels = Labels(share.total);
    EXPECT_EQ(pair.joined.TrainOnBatch(Part(x, share), Part(labels, share)).samples, share.total);
    pair.alone.TrainOnBatch(x, labels);
    EXPECT_TRUE(SameInAll(StateOf(pair.joined)));
    EXPECT_FALSE(AllNear(StateOf(pair.joined), StateOf(pair.alone), 1e-4));
  }
  for (const Tensor& value : StateOf(pair.joined)) EXPECT_TRUE(std::isfinite(Sum(value)));
}

TEST_F(Twins, DivergenceInOneProcessHaltsAll) {
  Pair pair = PairOf({kPlainNet});
  Tensor x = Random({2, 2});
  if (rank() == last()) x.SetValue(std::numeric_limits<double>::quiet_NaN());
  pair.joined.Step(x, Labels(2, 2));
  pair.joined.Step(Random({2, 2}), Labels(2, 2));
  EXPECT_THROW(pair.joined.TakeMetrics(), DivergenceError);
  ExpectAlike(pair);
  EXPECT_EQ(pair.joined.TrainOnBatch(Random({2, 2}), Labels(2, 2)).samples, 2 * processes());
}

TEST_F(Twins, TrainingGoesOnAfterOneProcessHadABadBatch) {
  Pair pair = PairOf({kResidualNet});
  const Share share = world().ShareOf(7);
  const Tensor x = Random({7, 2, 4, 4});
  const Tensor labels = Labels(7);
  const auto step = [&](const Tensor& own) {
    world().Together([&] { pair.joined.TrainOnBatch(own, Part(labels, share)); });
  };
  EXPECT_THAT(Rejection([&] { step(rank() == 1 ? Tensor({share.size(), 5}) : Part(x, share)); }),
              testing::StartsWith("process 1: "));
  step(Part(x, share));
  pair.alone.TrainOnBatch(x, labels);
  ExpectAlike(pair);
}

TEST_F(Twins, JoiningTakesTheFirstProcessesTrainingState) {
  const Recipe recipe = {Sandwich("layer { type: 'dropout' }"), "type: 'adam'"};
  Pair pair = {Build(recipe), Build(recipe, rank()), 1e-12};
  const Tensor x = Random({7, 2, 4, 4});
  pair.alone.TrainOnBatch(x, Labels(7));
  if (rank() == 0) pair.joined.TrainOnBatch(x, Labels(7));
  pair.joined.SetGroup(Group::World());
  const Share share = world().ShareOf(7);
  ExpectNear(pair.joined.TrainOnBatch(Part(x, share), Part(Labels(7), share)),
             pair.alone.TrainOnBatch(x, Labels(7)));
  ExpectAlike(pair);
}

TEST_F(Twins, DifferentNetsAreRefused) {
  Net net = Build({rank() == 1 ? kPlainNet : kResidualNet});
  EXPECT_THAT(Rejection([&] { net.SetGroup(Group::World()); }),
              testing::HasSubstr("process 1: its net, loss or optimizer differs"));
  EXPECT_EQ(net.group(), nullptr);
}

}  // namespace
}  // namespace singa::test
