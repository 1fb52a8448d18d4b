#include "singa-like/core/tensor_index.h"
#include "support/models.h"

namespace singa::test {
namespace {

class QuarticLoss : public LossModule {
  Tensor Compute(const Tensor& y, const Tensor& t) override {
    return Sum(Square(Square(y - t)), 1);
  }
};

class SampleWeights : public ModelTest {
 protected:
  /// Four samples with the weights 2, 0, 1 and 1 are the first twice, and the last two.
  void ExpectAsRepeated(const std::string& conf, const std::shared_ptr<Loss>& loss,
                        const Tensor& target) {
    SCOPED_TRACE(conf + loss->conf().type());
    const auto build = [&](size_t parts) {
      Net net = MakeNet(conf);
      net.Compile(CreateOptimizer(Parse<OptimizerConf>("type: 'sgd' learning_rate: 0.1")), loss);
      net.set_accumulate(parts);
      return net;
    };
    Net repeated = build(1);
    const Tensor x = Random(WithBatch(4, repeated.input_shape()));
    const Tensor rows = Labels({0, 0, 2, 3});
    const Metrics expected = repeated.TrainOnBatch(GatherRows(x, rows), GatherRows(target, rows));
    for (const size_t parts : {1, 3}) {
      Net weighted = build(parts);
      weighted.Step({x}, target, {}, Tensor::From<double>({4}, {2, 0, 1, 1}));
      EXPECT_NEAR(weighted.TakeMetrics().loss, expected.loss, 10 * tolerance());
      EXPECT_TRUE(AllNear(StateOf(weighted), StateOf(repeated), tolerance()));
    }
  }
};
SINGA_DEVICE_SUITE(SampleWeights);

constexpr const char* kDenseOfThree =
    "input { shape: 5 } layer { type: 'dense' dense_conf { num_output: 3 } }";

TEST_P(SampleWeights, TrainAsRepeatedSamplesDo) {
  for (const char* loss : {"class_weight: [1, 2, 3]", "type: 'focal' label_smoothing: 0.1"})
    ExpectAsRepeated(kDenseOfThree, CreateLoss(Parse<LossConf>(loss)), Labels({0, 1, 2, 1}));
  ExpectAsRepeated(kDenseOfThree, std::make_shared<MSE>(), Random({4, 3}));
  ExpectAsRepeated(kDenseOfThree, std::make_shared<QuarticLoss>(), Random({4, 3}));
}

TEST_P(SampleWeights, CountForEachTokenAndPixel) {
  const Tensor labels = Labels({0, 1, 2, 1, 2, 2, 1, 0});
  ExpectAsRepeated(
      "input { shape: [2, 5] } layer { type: 'dense' dense_conf { num_output: 3 axis: -1 } }",
      CreateLoss(), Reshape(labels, {4, 2}));
  ExpectAsRepeated("input { shape: [3, 1, 2] } layer { type: 'scale' }", CreateLoss(),
                   Reshape(labels, {4, 1, 2}));
}

TEST_P(SampleWeights, MustBeOneForEachSample) {
  Net net = MakeNet(kDenseOfThree);
  CompileWith(net, "");
  EXPECT_THAT(Rejection([&] { net.Step({Random({2, 5})}, Labels({0, 1}), {}, Random({3})); }),
              testing::HasSubstr("one weight for each of the 2 samples"));
}

}  // namespace
}  // namespace singa::test
