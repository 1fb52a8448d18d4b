#include "singa-like/model/feed_forward_net.h"

#include "support/models.h"

namespace singa::test {
namespace {

class FeedForwardNets : public ModelTest {
 protected:
  void SetUp() override {
    ModelTest::SetUp();
    if (IsSkipped()) return;
    x_ = Random({10, 4});
    y_ = Labels({0, 1, 2, 0, 1, 2, 0, 1, 2, 0});
    sgd_.SetLearningRateGenerator([](int epoch) { return epoch == 0 ? 0.5 : 0.25; });
  }

  FeedForwardNet Compiled(bool shuffle = false) {
    FeedForwardNet net;
    net.ToDevice(device());
    net.AsType(type());
    const Shape sample = {4};
    net.Add(Parse<LayerConf>(R"(type: "singa_dense" dense_conf { num_output: 5 }
                                param { name: "w" lr_mult: 2 })"),
            &sample);
    net.Add(Parse<LayerConf>("type: 'tanh'"));
    net.Add(Parse<LayerConf>("type: 'dense' dense_conf { num_output: 3 }"));
    net.Compile(shuffle, &sgd_, &loss_, &accuracy_);
    net.set_on_epoch(nullptr);
    return net;
  }

  Tensor x_, y_;
  SGD sgd_;
  SoftmaxCrossEntropy loss_;
  Accuracy accuracy_;
};
SINGA_DEVICE_SUITE(FeedForwardNets);

TEST_P(FeedForwardNets, TrainAsALoopByHandDoes) {
  FeedForwardNet net = Compiled();
  FeedForwardNet by_hand = Compiled();
  const auto history = net.Train(4, 2, x_, y_, 0.3);
  const std::vector<std::string> names = by_hand.GetParamNames();
  EXPECT_THAT(names, testing::ElementsAre("w", "dense1.bias", "dense2.weight", "dense2.bias"));

  for (int epoch = 0; epoch < 2; ++epoch) {
    double sum = 0;
    for (const auto& [begin, end] : {std::pair{0, 4}, {4, 7}}) {  // The last batch is short.
      const Tensor output = by_hand.Forward(kTrain, SliceRows(x_, begin, end));
      sum += Sum(loss_.Forward(kTrain, output, SliceRows(y_, begin, end)));
      std::vector<Tensor> gradients = by_hand.Backward(kTrain, loss_.Backward() / (end - begin));
      std::vector<Tensor> values = by_hand.GetParamValues();
      for (size_t i = 0; i < names.size(); ++i)
        sgd_.Apply(epoch, names[i], gradients[i], values[i]);
    }
    EXPECT_NEAR(history.at(epoch).train.first, sum / 7, 1e-5);
  }
  EXPECT_TRUE(AllNear(net.GetParamValues(), by_hand.GetParamValues(), tolerance()));
  const auto [losses, hits] = net.EvaluateOnBatch(SliceRows(x_, 7, 10), SliceRows(y_, 7, 10));
  EXPECT_NEAR(history[1].validation->first, Sum(losses) / 3, 1e-5);
  EXPECT_NEAR(history[1].validation->second, Sum(hits) / 3, 1e-6);
  EXPECT_EQ(history[1].learning_rate, 0.25);
}

TEST_P(FeedForwardNets, ShuffleSamplesWithTheirTargets) {
  const auto trained = [&](bool shuffle, size_t batch_size) {
    FeedForwardNet net = Compiled(shuffle);
    net.Train(batch_size, 1, x_, y_.ToHost());
    return net.GetParamValues();
  };
  EXPECT_TRUE(AllNear(trained(true, 10), trained(false, 10), tolerance()));
  EXPECT_FALSE(AllNear(trained(true, 5), trained(false, 5), 1e-3));
}

TEST_P(FeedForwardNets, ScoreByTheirMetric) {
  std::vector<float> scores;
  for (const int top_k : {1, 2, 3}) {
    accuracy_.Setup(Parse<MetricConf>("top_k: " + std::to_string(top_k)));
    FeedForwardNet net = Compiled();
    const Tensor output = net.PredictOnBatch(x_);
    EXPECT_TRUE(Near(net.Predict(x_, 3), output, tolerance()));
    const auto [losses, hits] = net.Evaluate(x_, y_, 4);
    EXPECT_TRUE(Near(losses, loss_.Forward(kEval, output, y_), tolerance()));
    EXPECT_TRUE(Near(hits, Accuracy(top_k).Forward(output, y_)));
    scores.push_back(net.TrainOnBatch(0, x_, y_).second);
    EXPECT_NEAR(scores.back(), Sum(hits) / 10, 1e-6);
  }
  EXPECT_LT(scores[0], 1);
  EXPECT_EQ(scores[2], 1);
  EXPECT_THROW(accuracy_.Setup(Parse<MetricConf>("top_k: 0")), InputError);
}

TEST_P(FeedForwardNets, KeepTheValuesOfALayerThatIsSetUp) {
  const auto layer = MakeLayer("dense", {4}, "dense_conf { num_output: 2 }");
  const Tensor expected = layer->Forward(kEval, x_);
  FeedForwardNet net({.device = device(), .data_type = type(), .seed = 9});
  EXPECT_EQ(net.Add(layer), layer);
  FeedForwardNet copy = net.Clone();
  net.GetParamValues()[0].SetValue(0);
  copy.ToHost();
  EXPECT_TRUE(Near(copy.Predict(x_), expected, tolerance()));
  EXPECT_THAT(Rejection([&] { net.Add(MakeLayer("relu", {3})); }),
              testing::HasSubstr("the layer before gives [2]"));
}

TEST_P(FeedForwardNets, ListASharedParameterOnce) {
  FeedForwardNet net(MakeNet(R"(input { shape: 4 }
      layer { name: "a" type: "dense" dense_conf { num_output: 4 } }
      layer { name: "b" type: "dense" dense_conf { num_output: 4 } share: "a" })"));
  EXPECT_THAT(net.GetParamNames(), testing::ElementsAre("a.weight", "a.bias"));
  EXPECT_EQ(net.GetParamValues().size(), 2);
  EXPECT_EQ(net.Backward(kTrain, net.Forward(kTrain, x_)).size(), 2);
}

TEST_P(FeedForwardNets, RefuseBadInputBeforeTraining) {
  using testing::HasSubstr;
  EXPECT_THAT(Rejection([] { FeedForwardNet().Add(Parse<LayerConf>("type: 'relu'")); }),
              HasSubstr("the first layer needs the shape"));
  FeedForwardNet net = Compiled();
  EXPECT_THAT(Rejection([&] { net.Clone().Train(2, 1, x_, y_); }), HasSubstr("Compile"));
  EXPECT_THAT(Rejection([&] { net.Train(0, 1, x_, y_); }), HasSubstr("batch size"));
  EXPECT_THAT(Rejection([&] { net.Train(2, 1, x_, y_, 0.01); }), HasSubstr("empty"));
  EXPECT_THAT(Rejection([&] { net.Train(2, 1, x_, Labels({0})); }), HasSubstr("as many targets"));
  EXPECT_THAT(
      Rejection([&] { net.Train(2, 1, x_, y_, x_, Labels({0, 0, 0, 0, 0, 0, 0, 0, 3, 0})); }),
      HasSubstr("the validation set: row 9"));
  EXPECT_EQ(net.net().steps(), 0);
}

}  // namespace
}  // namespace singa::test
