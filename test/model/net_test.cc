#include "singa-like/model/net.h"

#include <thread>

#include "model/example_nets.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/platform.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Nets : public ModelTest {};
SINGA_DEVICE_SUITE(Nets);

TEST_P(Nets, NameLayersByTypeAndCountAndChainThem) {
  const Net net = MakeNet(R"(
    input { shape: [1, 2, 2] }
    layer { type: "relu" } layer { type: "Dense" dense_conf { num_output: 3 } } layer { type: "relu" })");
  std::vector<std::string> names;
  for (const auto& layer : net.layers()) names.push_back(layer->name());
  EXPECT_THAT(names, ElementsAre("relu1", "dense1", "relu2"));
  EXPECT_EQ(net.conf().layer(2).name(), "relu2");
  EXPECT_THAT(net.input_shapes(), ElementsAre(Shape{1, 2, 2}));
  EXPECT_EQ(net.output_shape(), Shape{3});

  const std::vector<NetParam> params = net.params();
  ASSERT_EQ(params.size(), 2);
  EXPECT_EQ(params[0].name, "dense1.weight");
  EXPECT_TRUE(params[0].value.SharesMemoryWith(net.layer("dense1").param_values()[0]));
  const Tensor x = Random({5, 1, 2, 2});
  const Tensor hidden = Mult(Reshape(ReLU(x), {5, 4}), params[0].value);
  EXPECT_TRUE(Near(net.Predict(x, "dense1"), hidden, tolerance()));
  EXPECT_TRUE(Near(net.Predict(x), ReLU(hidden), tolerance()));
}

TEST_P(Nets, DefaultNamesAvoidThoseThatAreTaken) {
  const Net net =
      MakeNet("input { shape: 2 } layer { type: 'tanh' name: 'relu1' } layer { type: 'relu' }");
  EXPECT_NE(net.layers()[1]->name(), "relu1");
}

TEST_P(Nets, SumTheGradientsOfATensorWithSeveralReaders) {
  Net net = MakeNet(R"(
    input { shape: 2 }
    layer { name: "same" type: "identity" }
    layer { name: "leaky" type: "relu" relu_conf { negative_slope: 0.5 } input: "data" }
    layer { name: "unread" type: "tanh" }
    layer { type: "add" input: ["same", "same", "leaky", "data"] })");
  const Tensor x = Make({1, 2}, {-2, 2});
  const Tensor dy = Make({1, 2}, {1, 10});
  EXPECT_TRUE(Near(net.Forward(kTrain, x), {-7, 8}));
  EXPECT_TRUE(AllNear(net.Backward(dy, true), {Make({1, 2}, {3.5, 40})}));
  EXPECT_TRUE(Near(dy, {1, 10}));
  EXPECT_TRUE(Near(x, {-2, 2}));
  EXPECT_EQ(net.layer("unread").saved_count(), 0);
}

TEST_P(Nets, TakeSeveralInputs) {
  Net net = MakeNet(R"(
    input { name: "a" shape: 2 } input { name: "b" shape: 2 }
    layer { name: "positive" type: "relu" input: "b" } layer { type: "add" input: ["a", "positive"] })");
  const std::vector<Tensor> inputs = {Make({1, 2}, {1, 2}), Make({1, 2}, {-10, 20})};
  EXPECT_TRUE(Near(net.Predict(inputs), {1, 22}));
  net.Forward(kTrain, inputs);
  EXPECT_TRUE(AllNear(net.Backward(inputs[0], true), {inputs[0], Make({1, 2}, {0, 2})}));
  EXPECT_THROW(net.Predict(inputs[0]), InputError);
  EXPECT_THROW(net.Predict({inputs[0], Random({3, 2})}), InputError);
}

TEST_P(Nets, HaveTheGradientThatDifferencesGiveAlongADirection) {
  auto conf = Parse<NetConf>(kResidualNet);
  for (LayerConf& layer : *conf.mutable_layer()) {
    if (layer.has_dropout_conf()) layer.mutable_dropout_conf()->set_dropout_ratio(0);
  }
  Net net(conf, {.device = device(), .data_type = kFloat64});
  const Tensor dy = Random({3, 3}).AsType(kFloat64);
  std::vector<Tensor> variables = {Random({3, 2, 4, 4}).AsType(kFloat64)};
  const auto objective = [&] {
    net.ClearSaved();
    return Sum(net.Forward(kTrain, variables[0]) * dy);
  };
  objective();
  std::vector<Tensor> gradients = net.Backward(dy, true);
  for (const Tensor& gradient : net.gradients()) gradients.push_back(gradient);
  for (const NetParam& param : net.params()) variables.push_back(param.value);
  ASSERT_EQ(gradients.size(), variables.size());
  for (size_t i = 0; i < variables.size(); ++i) {
    ASSERT_EQ(gradients[i].empty(), i > 0 && !net.params()[i - 1].info.learnable);
    if (gradients[i].empty()) continue;
    const Tensor direction = Random(variables[i].shape()).AsType(kFloat64);
    variables[i] += 1e-6 * direction;
    const double above = objective();
    variables[i] -= 2e-6 * direction;
    const double below = objective();
    variables[i] += 1e-6 * direction;
    EXPECT_NEAR(Sum(gradients[i] * direction), (above - below) / 2e-6, 1e-7) << "variable " << i;
  }
}

TEST_P(Nets, NameTheLayerInAnError) {
  const std::vector<std::pair<std::string, const char*>> mistakes = {
      {"type: 'dense'", "num_output"},
      {"type: 'dence'", "\"dense\""},
      {"", "type"},
      {"type: 'relu' input: 'frist'", "\"first\""},
      {"type: 'relu' input: 'culprit'", "input"},
      {"type: 'add' input: ['first', 'data']", "[3]"},
      {"type: 'relu' input: ['first', 'first']", "one input"},
      {"type: 'relu' dense_conf { num_output: 2 }", "dense_conf"},
      {"type: 'relu' param { lr_mult: 2 }", "param"},
      {"type: 'batchnorm' param { lr_mult: -1 }", "lr_mult"},
      {"type: 'relu' } layer { name: 'culprit' type: 'relu'", "name"}};
  for (const auto& [settings, named] : mistakes) {
    const std::string conf =
        "input { shape: 2 } layer { name: 'first' type: 'dense' dense_conf { num_output: 3 } } "
        "layer { name: 'culprit' " +
        settings + " }";
    EXPECT_THAT(Rejection([&] { MakeNet(conf); }), AllOf(HasSubstr("culprit"), HasSubstr(named)))
        << settings;
  }
}

TEST_P(Nets, AreUnchangedByALayerThatIsRefused) {
  Net net(Shape{2}, {.device = device(), .data_type = type()});
  EXPECT_THROW(net.Predict(Random({1, 2})), InputError);
  EXPECT_THROW(net.Add(Parse<LayerConf>("name: 'fc' type: 'dense'")), InputError);
  EXPECT_THROW(net.Add(Parse<LayerConf>("name: 'data' type: 'relu'")), InputError);
  EXPECT_THROW(net.Add(nullptr, {}), InputError);
  net.Add(Parse<LayerConf>("name: 'fc' type: 'dense' dense_conf { num_output: 3 }"));
  EXPECT_EQ(net.layers().size(), 1);
  EXPECT_EQ(net.Predict(Random({1, 2})).shape(), (Shape{1, 3}));
}

TEST_P(Nets, RefuseWrongCalls) {
  Net net = MakeNet(kPlainNet);
  const Tensor x = Random({3, 2});
  EXPECT_THAT(Rejection([&] { net.Predict(Random({3, 5})); }), HasSubstr("[3, 5]"));
  EXPECT_THAT(Rejection([&] { net.Predict(x, "hiden"); }), HasSubstr("\"hidden\""));
  EXPECT_THAT(Rejection([&] { net.layer("hiden"); }), HasSubstr("\"hidden\""));
  EXPECT_THAT(Rejection([&] { net.Backward(x); }), HasSubstr("Forward"));
  EXPECT_THAT(Rejection([&] { net.Step(x, Labels({0, 1, 0})); }), HasSubstr("Compile"));
  EXPECT_THAT(Rejection([&] { net.Evaluate(x, Labels({0, 1, 0})); }), HasSubstr("Compile"));
  EXPECT_THAT(Rejection([&] { net.Update(); }), HasSubstr("Compile"));
  net.Forward(kTrain, x);
  EXPECT_THROW(net.Backward(Random({4, 2})), InputError);
  EXPECT_THROW(MakeNet("input { shape: [2, 0] } layer { type: 'relu' }"), InputError);
  EXPECT_THROW(MakeNet("input { shape: 2 } input { shape: 2 } layer { type: 'relu' }"), InputError);
  EXPECT_THROW(MakeNet("layer { type: 'relu' }"), InputError);
}

TEST_P(Nets, ConvertABatchAndNeverOverwriteAResult) {
  const Net net = MakeNet(kResidualNet);
  const Tensor bytes = Random({2, 2, 4, 4}, 0, 255).AsType(kUChar);
  const Tensor y = net.Predict(bytes.To(Platform::GetDefaultDevice()));
  const Tensor kept = y.Clone();
  EXPECT_EQ(y.device(), device());
  EXPECT_TRUE(SameBits(net.Predict(bytes.AsType(type())), y));
  EXPECT_EQ(net.Predict(Random({0, 2, 4, 4})).shape(), (Shape{0, 3}));
  net.Predict(Random({2, 2, 4, 4}));
  EXPECT_TRUE(SameBits(y, kept));
}

TEST_P(Nets, EvaluateAsTheirLossAndAccuracyDo) {
  Net net = MakeNet(kResidualNet);
  net.Compile(nullptr, CreateLoss());
  const Tensor x = Random({5, 2, 4, 4});
  const Tensor labels = Labels({0, 1, 2, 0, 1});
  const Tensor y = net.Predict(x);
  const Metrics metrics = net.Evaluate(x, labels);
  EXPECT_EQ(metrics.samples, 5);
  EXPECT_NEAR(metrics.loss, SoftmaxCrossEntropy().Evaluate(kEval, y, labels), tolerance());
  EXPECT_NEAR(metrics.accuracy.value_or(-1), Accuracy().Evaluate(y, labels), tolerance());
  EXPECT_TRUE(Near(net.Probabilities(y), SoftMax(y)));
  EXPECT_THAT(Rejection([&] { net.Evaluate(x, Labels({0, 1, 3, 0, 1})); }), HasSubstr("row 3"));
}

TEST_P(Nets, PredictFromManyThreads) {
  const Net net = MakeNet(kResidualNet);
  const Net twin = MakeNet(kResidualNet);
  std::vector<std::pair<Tensor, Tensor>> jobs;
  for (size_t batch = 1; batch <= 4; ++batch) {
    const Tensor x = Random({batch, 2, 4, 4});
    jobs.emplace_back(x, twin.Predict(x));
  }
  std::vector<std::jthread> threads;
  threads.reserve(jobs.size());
  for (const auto& job : jobs) {
    threads.emplace_back([&] {
      for (int i = 0; i < 5; ++i) EXPECT_TRUE(SameBits(net.Predict(job.first), job.second));
    });
  }
}

TEST_P(Nets, ClonesAreEqualAndSeparate) {
  Net net = MakeNet(kResidualNet);
  CompileWith(net, "");
  const Tensor x = Random({3, 2, 4, 4});
  net.TrainOnBatch(x, Labels({0, 1, 2}));
  const Tensor y = net.Predict(x);
  const Net clone = net.Clone();
  const Net on_host = net.Clone(Platform::GetDefaultDevice());
  net.TrainOnBatch(x, Labels({0, 1, 2}));
  EXPECT_FALSE(Near(net.Predict(x), y));
  EXPECT_TRUE(SameBits(clone.Predict(x), y));
  EXPECT_EQ(clone.optimizer(), nullptr);
  EXPECT_EQ(on_host.device(), Platform::GetDefaultDevice());
  EXPECT_TRUE(Near(on_host.Predict(x), y, tolerance()));
}

TEST_P(Nets, TrainOnAfterAChangeOfDeviceAndType) {
  const Tensor x = Random({3, 2, 4, 4});
  const Tensor labels = Labels({0, 1, 2});
  Net moved(Parse<NetConf>(kResidualNet), {.data_type = kFloat64});
  Net stayed(Parse<NetConf>(kResidualNet), {.data_type = kFloat64});
  for (Net* net : {&moved, &stayed}) {
    CompileWith(*net, "type: 'nesterov' learning_rate: 0.05");
    net->TrainOnBatch(x, labels);
  }
  moved.ToDevice(device());
  moved.AsType(type());
  EXPECT_NEAR(moved.TrainOnBatch(x, labels).loss, stayed.TrainOnBatch(x, labels).loss, tolerance());
  EXPECT_TRUE(AllNear(StateOf(moved), StateOf(stayed), tolerance()));
  for (const Tensor& tensor : StateOf(moved)) {
    EXPECT_EQ(tensor.device(), device());
    EXPECT_EQ(tensor.data_type(), type());
  }
}

}  // namespace
}  // namespace singa::test
