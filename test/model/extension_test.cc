// A user's own layer, loss and optimizer, written as SINGA's users write them.
#include <stack>

#include "singa-like/model/registry.h"
#include "support/models.h"

namespace singa::test {
namespace {

// y = gain·x. It keeps its parameter and its saved inputs itself.
class OwnGain : public Layer {
 public:
  const std::string layer_type() const override { return "OwnGain"; }

  void Setup(const Shape& in_sample, const LayerConf& conf) override {
    Layer::Setup(in_sample, conf);
    gain_ = Tensor(in_sample);
    gain_.SetValue(1);
  }
  const Tensor Forward(int flag, const Tensor& input) override {
    if (fail_forward) throw Error("no Forward today");
    if (flag == kTrain) inputs_.push(input);
    return input * gain_;
  }
  const std::pair<Tensor, vector<Tensor>> Backward(int /*flag*/, const Tensor& grad) override {
    const Tensor input = inputs_.top();
    inputs_.pop();
    if (fail_backward) throw std::runtime_error("no Backward today");
    return std::make_pair(grad * gain_, vector<Tensor>{Sum(grad * input, 0)});
  }
  const std::vector<Tensor> param_values() override { return {gain_}; }
  void ToDevice(std::shared_ptr<Device> device) override {
    Layer::ToDevice(device);
    if (!gain_.empty()) gain_.ToDevice(device);
  }
  void AsType(DataType dtype) override {
    Layer::AsType(dtype);
    if (!gain_.empty()) gain_ = gain_.AsType(dtype);
  }

  bool fail_forward = false;
  bool fail_backward = false;

 private:
  Tensor gain_;
  std::stack<Tensor> inputs_;
};

// Gives x, 2x and 3x.
class OwnMultiples : public Layer {
 public:
  size_t output_count() const override { return 3; }
  const vector<Tensor> Forward(int /*flag*/, const vector<Tensor>& inputs) override {
    return {inputs[0], inputs[0] * 2, inputs[0] * 3};
  }
  const MultiGradients Backward(int /*flag*/, const vector<Tensor>& grads) override {
    return {{grads[0] + grads[1] * 2 + grads[2] * 3}, {}};
  }
};

// Σ (y − t)²
class OwnSquares : public Loss {
 public:
  Tensor Forward(int flag, const Tensor& prediction, const Tensor& target) override {
    const Tensor error = prediction - target;
    if (flag == kTrain) error_ = error;
    return Sum(Square(error), 1);
  }
  Tensor Backward() override { return error_ * 2; }

 private:
  Tensor error_;
};

class OwnDescent : public Optimizer {
 public:
  void Apply(int /*epoch*/, float lr, const string& /*name*/, Tensor& grad, Tensor& value,
             int /*step*/) override {
    value -= grad * lr;
  }
};

class Extensions : public ModelTest {
 protected:
  Net GainNet(const std::string& more_layers = "") const {
    RegisterLayer<OwnGain>("OwnGain");
    return MakeNet("input { shape: 2 } layer { name: 'gain' type: 'owngain' } " + more_layers);
  }
};
SINGA_DEVICE_SUITE(Extensions);

TEST_P(Extensions, TrainTogether) {
  Net net = GainNet();
  const auto optimizer = std::make_shared<OwnDescent>();
  optimizer->SetLearningRateGenerator([](int epoch) { return 0.25 * epoch; });
  net.Compile(optimizer, std::make_shared<OwnSquares>());
  const Tensor x = Make({2, 2}, {1, 1, 1, 1});
  const Tensor target = Make({2, 2}, {3, 0, 3, 0});
  EXPECT_EQ(net.Evaluate(x, target).loss, 5);
  EXPECT_EQ(net.TrainOnBatch(x, target, {.epoch = 1}).loss, 5);
  EXPECT_EQ(net.params()[0].name, "gain.param0");
  EXPECT_TRUE(Near(net.params()[0].value, {2, 0.5}));

  EXPECT_THROW(net.TrainOnBatch(x, target * kNaN, {.epoch = 1}), DivergenceError);
  EXPECT_TRUE(Near(net.Clone().Predict(x), {2, 0.5, 2, 0.5}));
}

TEST_P(Extensions, ALayerNeedNotBeRegistered) {
  Net net(Shape{2}, {.device = device(), .data_type = type()});
  const auto layer = std::make_shared<OwnGain>();
  EXPECT_EQ(&net.Add(layer, {}), layer.get());
  CompileWith(net, "type: 'sgd' learning_rate: 1");
  net.TrainOnBatch(Make({1, 2}, {1, 1}), Labels({0}));
  EXPECT_TRUE(Near(layer->param_values()[0], {1.5, 0.5}, tolerance()));
}

TEST_P(Extensions, ALayerMayHaveSeveralOutputsOfWhichSomeAreUnread) {
  Net net(Shape{1}, {.device = device(), .data_type = type()});
  net.Add(std::make_shared<OwnMultiples>(), Parse<LayerConf>("name: 'm'"));
  net.Add(Parse<LayerConf>("type: 'add' input: ['m', 'm:2']"));
  const Tensor x = Make({1, 1}, {5});
  EXPECT_EQ(net.Predict(x, "m:1").Item(), 10);
  EXPECT_EQ(net.Forward(kTrain, x).Item(), 20);
  EXPECT_EQ(net.Backward(Make({1, 1}, {1}), true)[0].Item(), 4);
}

TEST_P(Extensions, AStepThatThrowsChangesNothing) {
  const std::string more = R"(
    layer { type: "batchnorm" } layer { name: "last" type: "owngain" } layer { type: "tanh" })";
  Net net = GainNet(more);
  Net spared = GainNet(more);
  const Tensor x = Random({3, 2});
  const Tensor labels = Labels({0, 1, 1});
  for (Net* each : {&net, &spared}) {
    CompileWith(*each, "");
    each->TrainOnBatch(x, labels);
  }
  auto& last = dynamic_cast<OwnGain&>(net.layer("last"));
  last.fail_forward = true;
  EXPECT_THAT([&] { net.TrainOnBatch(x, labels); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("\"last\"")));
  last.fail_forward = false;
  last.fail_backward = true;
  EXPECT_THROW(net.TrainOnBatch(x, labels), std::runtime_error);
  last.fail_backward = false;
  for (const auto& layer : net.layers()) EXPECT_EQ(layer->saved_count(), 0) << layer->name();

  EXPECT_EQ(net.TrainOnBatch(x, labels).samples, 3);
  spared.TrainOnBatch(x, labels);
  EXPECT_TRUE(AllNear(StateOf(net), StateOf(spared)));
}

TEST(BareLayers, ThatOverrideNothingSaySoRatherThanRecurse) {
  Layer layer;
  layer.Setup(Shape{2}, {});
  EXPECT_THROW(layer.Forward(kEval, Tensor(Shape{1, 2})), Error);
  EXPECT_THROW(layer.Backward(kTrain, Tensor(Shape{1, 2})), Error);
}

}  // namespace
}  // namespace singa::test
