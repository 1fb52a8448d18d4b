#include "data/batches.h"
#include "singa-like/core/tensor_index.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

constexpr const char* kImageClassifier =
    "input { shape: [2, 6, 8] } layer { type: 'dense' dense_conf { num_output: 3 } }";

class Mixing : public DeviceTest {
 protected:
  Net Compiled(const std::string& conf, const std::string& loss = "") const {
    Net net(Parse<NetConf>(conf), {.device = device(), .data_type = type()});
    net.Compile(CreateOptimizer(), CreateLoss(Parse<LossConf>(loss)));
    return net;
  }
  /// Three images, whose values are all 0, all 1 and all 2.
  static Tensor Images() {
    return Broadcast(Tensor::From<float>({3, 1, 1, 1}, {0, 1, 2}), {3, 2, 6, 8});
  }
  static Tensor Classes() { return Tensor::From<int>({3}, {0, 1, 2}); }
  static Batch Draw(const Dataset& data, const Net& net, const std::string& augment,
                    uint32_t epoch) {
    return Batches(data, {}, net, {.shuffle = false, .augment = Parse<AugmentConf>(augment)})
        .Get(epoch, 0);
  }
  /// The share of itself that the second image has kept, whose partner is all 0.
  static double Kept(const Batch& batch) { return Sum(SliceRows(batch.inputs[0], 1, 2)) / 96; }
};
SINGA_DEVICE_SUITE(Mixing);

TEST_P(Mixing, GivesEachClassTheShareThatItsImageHas) {
  const Net net = Compiled(kImageClassifier);
  int pasted = 0;
  for (uint32_t epoch = 0; epoch < 20; ++epoch) {
    const Batch batch = Draw({Images(), Classes()}, net, "mixup: 2 cutmix: 1", epoch);
    const Tensor x = batch.inputs[0];
    const double k = Kept(batch);
    EXPECT_TRUE(Near(batch.target, {k, 0, 1 - k, 1 - k, k, 0, 0, 1 - k, k}, tolerance()));
    EXPECT_TRUE(Near(Mean(x, {1, 2, 3}), {2 * (1 - k), k, 1 + k}, tolerance()));
    const Tensor taken = Index(x, {1, 0}) == 0;
    if (Sum(taken) == 0) continue;
    ++pasted;  // What was taken fills a box.
    EXPECT_EQ(Sum(taken), Sum(Max(taken, 0)) * Sum(Max(taken, 1)));
  }
  EXPECT_TRUE(pasted >= 4 && pasted <= 16) << pasted;
}

TEST_P(Mixing, WeighsBothTargets) {
  const Dataset data =
      Dataset(Images(), Classes()).WithWeights(Tensor::From<double>({3}, {0, 10, 20}));
  const Batch batch = Draw(data, Compiled(kImageClassifier), "mixup: 2", 0);
  const double k = Kept(batch);
  EXPECT_TRUE(Near(batch.target * Unsqueeze(batch.weights, 1),
                   {0, 0, 2 * (1 - k), 0, k, 0, 0, 1 - k, 2 * k}, tolerance()));
}

TEST_P(Mixing, BlendsValuesAndPastesMasks) {
  const Batch values =
      Draw({Images(), Tensor::From<float>({3, 1}, {10, 20, 40})},
           Compiled(kImageClassifier, "type: 'quantile' quantile: [0.1, 0.5, 0.9]"), "mixup: 2", 0);
  const double k = Kept(values);
  EXPECT_TRUE(Near(Mean(values.target, 1), {40 - 30 * k, 10 + 10 * k, 20 + 20 * k}, tolerance()));

  const Net net = Compiled(
      "input { shape: [2, 6, 8] } layer { type: 'convolution' convolution_conf { num_output: 2 "
      "kernel_size: 1 } }",
      "ignore_label: 2");
  const Batch masks = Draw({Images(), Index(Images(), {Range{}, 0})}, net, "cutmix: 2", 0);
  EXPECT_LT(Kept(masks), 1);
  EXPECT_TRUE(Near(masks.target, Index(masks.inputs[0], {Range{}, 0})));
}

TEST_P(Mixing, RefusesWhatHasNoBlend) {
  const auto refusal = [&](const Dataset& data, const Net& net, const std::string& augment) {
    return Rejection([&] { Draw(data, net, augment, 0); });
  };
  const Dataset images(Images(), Classes());
  const Dataset rows(Tensor({3, 4}), Classes());
  const std::string head = "layer { type: 'dense' dense_conf { num_output: 3 } }";
  EXPECT_THAT(refusal(rows,
                      Compiled("input { shape: 4 } layer { type: 'embedding' embedding_conf { "
                               "vocabulary: 5 num_output: 2 } }" +
                               head),
                      "mixup: 1"),
              HasSubstr("mixup cannot blend ids"));
  EXPECT_THAT(refusal(rows, Compiled("input { shape: 4 }" + head), "cutmix: 1"),
              HasSubstr("cutmix needs images"));
  EXPECT_THAT(refusal(images, Compiled(kImageClassifier, "ignore_label: 9"), "mixup: 1"),
              HasSubstr("ignore_label"));
  EXPECT_THAT(refusal(images, Compiled(kImageClassifier, "type: 'mse'"), "cutmix: 1"),
              HasSubstr("give the targets as such rows"));
  EXPECT_THAT(refusal(images, Compiled(kImageClassifier), "mixup: -1"), HasSubstr("0 or more"));
  EXPECT_THAT(refusal({Images(), Tensor({3, 6, 8}, kInt)},
                      Compiled("input { shape: [2, 6, 8] } layer { type: 'scale' }"), "mixup: 1"),
              HasSubstr("for masks use cutmix"));
}

// Beta(α, α) has the mean ½ and the variance 1/(4·(2α + 1)).
TEST(MixingShares, FollowTheBetaDistribution) {
  constexpr size_t kBatches = 2000;
  Net net(Parse<NetConf>("input { shape: 1 } layer { type: 'bias' }"));
  net.Compile(CreateOptimizer(), std::make_shared<MSE>());
  const Tensor x = Reshape(Tile(Tensor::From<float>({2}, {1, 0}), {kBatches}), {2 * kBatches, 1});
  for (const double alpha : {0.001, 0.2, 8.0}) {
    BatchOptions options = {.size = 2, .shuffle = false};
    options.augment.set_mixup(alpha);
    Batches batches({x, x}, {}, net, options);
    std::vector<double> shares(kBatches);
    for (size_t i = 0; i < kBatches; ++i)
      shares[i] = batches.Get(0, i).target.ToVector<double>()[0];
    const Tensor all = Tensor::From({kBatches}, shares);
    const double variance = 1 / (4 * (2 * alpha + 1));
    EXPECT_NEAR(Mean(all).Item(), 0.5, 4 * std::sqrt(variance / kBatches)) << alpha;
    EXPECT_NEAR(Var(all).Item(), variance, 0.1 * variance) << alpha;
  }
}

}  // namespace
}  // namespace singa::test
