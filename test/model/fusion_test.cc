#include <map>

#include "model/example_nets.h"
#include "support/models.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

// Every fusable pattern, and near misses, on samples of two channels.
constexpr std::array kFusionPatterns = {
    "layer { type: 'batchnorm' } layer { type: 'relu' }",
    "layer { type: 'batchnorm' } layer { type: 'relu' relu_conf { negative_slope: 0.1 } }",
    "layer { type: 'batchnorm' } layer { type: 'relu' } layer { type: 'relu' }",
    "layer { type: 'batchnorm' name: 'n' } layer { type: 'add' input: ['n', 'data'] }",
    "layer { type: 'batchnorm' name: 'n' } layer { type: 'add' input: ['data', 'n'] } layer { "
    "type: 'relu' }",
    "layer { type: 'batchnorm' name: 'n' } layer { type: 'add' input: ['n', 'n'] } layer { type: "
    "'relu' }",
    "layer { type: 'batchnorm' name: 'n' } layer { type: 'add' input: ['n', 'data', 'data'] } "
    "layer { type: 'relu' }",
    "layer { type: 'batchnorm' } layer { type: 'clip' clip_conf { min: -0.25 max: 0.5 } }",
    "layer { type: 'batchnorm' } layer { type: 'clip' clip_conf { max: 0.25 } } layer { type: "
    "'relu' }",
    R"(layer { type: 'batchnorm' name: 'n' } layer { type: 'add' input: ['n', 'data'] }
       layer { type: 'clip' clip_conf { min: 0 max: 0.5 } })",
    // The other addend is computed after the batch norm, and may be one itself.
    R"(layer { type: 'batchnorm' name: 'n' } layer { type: 'tanh' name: 't' input: 'data' }
       layer { type: 'add' input: ['n', 't'] } layer { type: 'relu' })",
    R"(layer { type: 'batchnorm' name: 'n' } layer { type: 'tanh' input: 'data' } layer { type: 'batchnorm' name: 'm' }
       layer { type: 'add' input: ['n', 'm'] } layer { type: 'relu' })",
    // Fused, the first runs after the second, whose running statistics it shares.
    R"(layer { type: 'batchnorm' name: 'n' } layer { type: 'tanh' input: 'data' }
       layer { type: 'batchnorm' share: 'n' } layer { type: 'tanh' name: 't' }
       layer { type: 'add' input: ['n', 't'] })",
    // The batch norm's output, or the sum, has a second reader.
    R"(layer { type: 'batchnorm' name: 'n' } layer { type: 'relu' name: 'r' }
       layer { type: 'add' input: ['n', 'r'] })",
    R"(layer { type: 'batchnorm' name: 'n' } layer { type: 'add' name: 's' input: ['n', 'data'] }
       layer { type: 'relu' name: 'r' } layer { type: 'add' input: ['s', 'r'] })",
    "layer { type: 'batchnorm' name: 'n' } layer { type: 'relu' } layer { type: 'tanh' input: 'n' "
    "}",
};

// What may stand before a pooling, on samples of three channels, and the poolings.
constexpr std::array kBeforePooling = {
    "layer { type: 'batchnorm' }",
    "layer { type: 'batchnorm' } layer { type: 'relu' }",
    "layer { type: 'batchnorm' batchnorm_conf { frozen: true } } layer { type: 'relu' }",
    "layer { type: 'batchnorm' } layer { type: 'clip' clip_conf { min: 0 max: 0.75 } }",
    "layer { type: 'batchnorm' name: 'n' } layer { type: 'add' input: ['n', 'data'] }",
};
constexpr std::array kPoolingConfs = {"kernel_size: 2 stride: 2", "kernel_size: 3 stride: 2 pad: 1",
                                      "global_pooling: true", "pool: AVE kernel_size: 2"};

class Fusions : public ModelTest {
 protected:
  // A fused and an unfused net with the same random parameters.
  std::array<Net, 2> Twins(const std::string& conf) {
    std::array nets = {MakeNet(conf), MakeNet(conf, {.fuse = false})};
    std::vector<NetParam> params = nets[0].params();
    for (size_t i = 0; i < params.size(); ++i) {
      params[i].value.CopyData(
          Random(params[i].value.shape(), params[i].info.learnable ? -1 : 0.5, 1));
      nets[1].params()[i].value.CopyData(params[i].value);
    }
    return nets;
  }

  // `scale`, if given, is that of the first layer, a batch norm.
  void CheckAlike(const std::string& conf, const Shape& batch, const Values& scale = {}) {
    SCOPED_TRACE(conf + " on " + ToString(batch));
    auto [fused, unfused] = Twins(conf);
    for (Net* net : {&fused, &unfused}) {
      if (!scale.empty()) net->params()[0].value.CopyData(Make({scale.size()}, scale));
    }
    const Tensor x = Random(batch);
    for (const auto& layer : fused.layers()) {
      EXPECT_TRUE(
          Near(fused.Predict(x, layer->name()), unfused.Predict(x, layer->name()), tolerance()))
          << layer->name();
    }
    const Tensor y = fused.Forward(kTrain, x);
    EXPECT_TRUE(Near(y, unfused.Forward(kTrain, x), tolerance()));
    const Tensor dy = ChannelsLast(Random(y.shape()));
    EXPECT_TRUE(AllNear(fused.Backward(dy, true), unfused.Backward(dy, true), tolerance()));
    EXPECT_TRUE(AllNear(fused.gradients(), unfused.gradients(), tolerance()));
    EXPECT_TRUE(AllNear(StateOf(fused), StateOf(unfused), tolerance()));
    for (const auto& layer : fused.layers()) EXPECT_EQ(layer->saved_count(), 0) << layer->name();
  }
};
SINGA_DEVICE_SUITE(Fusions);

TEST_P(Fusions, ChangeNoOutputAndNoGradient) {
  for (const std::string pattern : kFusionPatterns) {
    CheckAlike("input { shape: [2, 3, 3] } " + pattern, {3, 2, 3, 3});
    CheckAlike("input { shape: 2 } " + pattern, {7, 2});
    CheckAlike("input { shape: 2 } " + pattern, {1, 2});
  }
  CheckAlike(kResidualNet, {3, 2, 4, 4});
}

TEST_P(Fusions, ChangeNothingAroundPooling) {
  const Values scale = {0.75, -0.5, 0};
  for (const char* before : kBeforePooling) {
    const auto net = [&](const char* shape, const char* pooling) {
      return fmt::format(
          "input {{ shape: {} }} {} layer {{ type: 'pooling' pooling_conf {{ {} }} }}", shape,
          before, pooling);
    };
    for (const char* pooling : kPoolingConfs)
      CheckAlike(net("[3, 5, 4]", pooling), {2, 3, 5, 4}, scale);
    CheckAlike(net("[3, 5, 4]", kPoolingConfs[0]), {0, 3, 5, 4});
    CheckAlike(net("[3, 1, 1]", kPoolingConfs[1]), {1, 3, 1, 1}, scale);
  }
  // The pooling's input has a second reader.
  CheckAlike(
      R"(input { shape: [3, 4, 4] } layer { type: 'batchnorm' } layer { type: 'relu' name: 'r' }
                layer { type: 'pooling' name: 'p' pooling_conf { kernel_size: 3 pad: 1 stride: 1 } }
                layer { type: 'add' input: ['r', 'p'] })",
      {2, 3, 4, 4}, scale);
}

TEST_P(Fusions, LeaveAClipAndAPoolingNoPassOfTheirOwn) {
  Net net = MakeNet(fmt::format(
      "input {{ shape: [3, 4, 4] }} {0} layer {{ type: 'pooling' pooling_conf {{ {1} }} }} {0}",
      kBeforePooling[3], kPoolingConfs[0]));
  const Tensor x = ChannelsLast(Random({2, 3, 4, 4}));
  device()->StartProfile();
  net.Backward(net.Forward(kTrain, x), true);
  net.Predict(x);
  std::map<std::string, uint64_t> calls;
  for (const OpTime& op : device()->StopProfile()) calls[op.op] = op.calls;
  EXPECT_EQ(calls["batch norm and pooling"], 2);
  EXPECT_EQ(calls["batch norm and pooling gradient"], 1);
  for (const char* op : {"pooling", "pooling gradient", "element-wise"})
    EXPECT_EQ(calls[op], 0) << op;
}

TEST_P(Fusions, ChangeNoStepOfTraining) {
  auto [fused, unfused] = Twins(kResidualNet);
  for (Net* net : {&fused, &unfused})
    CompileWith(*net, "type: 'sgd' learning_rate: 0.05 momentum: 0.9");
  const Tensor labels = Labels({0, 1, 2, 1});
  for (int step = 0; step < 3; ++step) {
    const Tensor x = Random({4, 2, 4, 4});
    EXPECT_NEAR(fused.TrainOnBatch(x, labels).loss, unfused.TrainOnBatch(x, labels).loss,
                tolerance());
  }
  EXPECT_TRUE(AllNear(StateOf(fused), StateOf(unfused), tolerance()));
}

TEST_P(Fusions, SaveOperationsInBothDirections) {
  const Tensor x = ChannelsLast(Random({3, 2, 4, 4}));
  const Tensor dy = Random({3, 3});
  const auto calls = [&](const std::function<void()>& work) {
    device()->StartProfile();
    work();
    uint64_t sum = 0;
    for (const OpTime& op : device()->StopProfile()) sum += op.calls;
    return sum;
  };
  std::array nets = Twins(kResidualNet);
  // Two ReLUs and an addition forward; two ReLUs backward.
  nets[0].Predict(x);  // The first call folds the weights.
  EXPECT_LE(calls([&] { nets[0].Predict(x); }) + 3, calls([&] { nets[1].Predict(x); }));
  EXPECT_LE(calls([&] { nets[0].Forward(kTrain, x); }) + 3,
            calls([&] { nets[1].Forward(kTrain, x); }));
  EXPECT_LE(calls([&] { nets[0].Backward(dy); }) + 2, calls([&] { nets[1].Backward(dy); }));
}

TEST_P(Fusions, PassNaN) {
  for (const std::string pattern : kFusionPatterns) {
    Net net = MakeNet("input { shape: 2 } " + pattern);
    const Tensor x = Make({2, 2}, {kNaN, 1, 2, 3});
    const auto is_number = [](const Tensor& y) { return y < kInf; };
    EXPECT_TRUE(Near(is_number(net.Predict(x)), {0, 1, 1, 1})) << pattern;
    EXPECT_TRUE(Near(is_number(net.Forward(kTrain, x)), {0, 1, 0, 1})) << pattern;
  }
}

TEST_P(Fusions, FollowLayersThatAreAddedLater) {
  std::array nets = Twins(std::string("input { shape: 2 } ") + kFusionPatterns[0]);
  const Tensor x = Random({5, 2});
  for (Net& net : nets) {
    net.Predict(x);
    net.Add(Parse<LayerConf>("type: 'add' input: ['batchnorm1', 'relu1']"));
  }
  EXPECT_TRUE(Near(nets[0].Predict(x),
                   nets[1].Predict(x, "batchnorm1") + nets[1].Predict(x, "relu1"), tolerance()));
}

}  // namespace
}  // namespace singa::test
