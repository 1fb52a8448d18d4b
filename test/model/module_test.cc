#include "singa-like/model/module.h"

#include <google/protobuf/text_format.h>

#include <stack>

#include "singa-like/singa.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <class Conf>
Conf FromText(const std::string& text) {
  Conf conf;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &conf));
  return conf;
}

class ResidualBlock : public Module {
 public:
  LayerTraits traits() const override {
    LayerTraits traits = Module::traits();
    traits.recordable = true;
    return traits;
  }

 private:
  void Build(const Shape& in) override {
    inner_ = Child("inner", Dense(in[0]));
    norm_ = Child("norm", BatchNorm());
  }
  Tensor Compute(const Tensor& x) override { return x + Tanh(norm_(inner_(x))); }
  ChildLayer inner_, norm_;
};

class Modules : public DeviceTest {
 protected:
  Net Make(const std::string& layers) const {
    RegisterLayer<ResidualBlock>("residual_block");
    Net net(
        FromText<NetConf>("input { shape: 5 } " + layers +
                          R"(layer { name: "out" type: "dense" dense_conf { num_output: 3 } })"),
        {.device = device(), .data_type = type()});
    net.Compile(
        CreateOptimizer(FromText<OptimizerConf>(R"(type: "sgd" learning_rate: 0.1 momentum: 0.9)")),
        CreateLoss());
    return net;
  }
  Net OfModule() const { return Make(R"(layer { name: "b" type: "residual_block" })"); }
  /// The same net of plain layers, with the same parameters.
  Net TwinOf(const Net& net) const {
    Net twin = Make(R"(layer { name: "b.inner" type: "dense" dense_conf { num_output: 5 } }
                       layer { name: "b.norm" type: "batchnorm" } layer { name: "t" type: "tanh" }
                       layer { type: "add" input: ["data", "t"] })");
    for (size_t i = 0; NetParam & param : twin.params())
      param.value.CopyData(net.params()[i++].value);
    return twin;
  }
  static void ExpectSameParams(const Net& a, const Net& b) {
    ASSERT_EQ(a.params().size(), b.params().size());
    for (size_t i = 0; const NetParam& param : a.params()) {
      const NetParam other = b.params()[i++];
      EXPECT_EQ(param.name, other.name);
      EXPECT_TRUE(Near(param.value, other.value, 10 * tolerance())) << param.name;
    }
  }
};
SINGA_DEVICE_SUITE(Modules);

TEST_P(Modules, TrainAsTheSameLayersDoInANet) {
  Net net = OfModule();
  Net twin = TwinOf(net);
  const Warnings warnings;
  for (int step = 0; step < 6; ++step) {  // Enough for a GPU to replay a graph.
    const Tensor x = Random({4, 5});
    for (Net* each : {&net, &twin}) each->Step(x, Labels({0, 2, 1, 1}));
  }
  ExpectSameParams(net, twin);
  EXPECT_THAT(warnings.messages(), testing::IsEmpty());
  const Tensor x = Random({2, 5});
  EXPECT_TRUE(Near(net.Predict(x), twin.Predict(x), 10 * tolerance()));
  EXPECT_TRUE(Near(LoadNetFromBytes(SaveNetToBytes(net), {.device = device()}).net.Predict(x),
                   net.Predict(x)));
  EXPECT_EQ(net.layer("b").saved_count(), 0);
}

TEST_P(Modules, ATracedNetTrainsAsItsStepDoes) {
  Net stepped = OfModule();
  Net updated = TwinOf(stepped);
  Net optimized = stepped.Clone();
  const auto optimizer = CreateOptimizer(stepped.optimizer()->conf());
  SoftmaxCrossEntropy loss;
  for (int step = 0; step < 3; ++step) {
    const Tensor x = Random({4, 5});
    const Tensor labels = Labels({0, 2, 1, 1});
    stepped.Step(x, labels);
    Backward(Mean(loss(updated(x), labels)));
    updated.Update();
    ZeroGrad(optimized.parameters());
    Backward(Mean(loss(optimized(x), labels)));
    optimizer->Step(optimized.parameters());
  }
  ExpectSameParams(stepped, updated);
  ExpectSameParams(stepped, optimized);
}

// It keeps its inputs on a stack of its own, as SINGA's layers do.
class StackedSquare : public Layer {
 public:
  const Tensor Forward(int flag, const Tensor& x) override {
    if (flag == kTrain) inputs.push(x);
    return x * x;
  }
  const Gradients Backward(int /*flag*/, const Tensor& dy) override {
    const Tensor x = inputs.top();
    inputs.pop();
    return {2 * x * dy, {}};
  }
  std::stack<Tensor> inputs;
};

TEST(LayerCalls, ALayerWithAStackOfItsOwnIsUndoneInOrder) {
  StackedSquare square;
  const Tensor x = Tensor::From<float>({1, 1}, {3}).set_requires_grad();
  const Tensor fourth = square(square(x));
  const Tensor unused = square(x + 1);
  EXPECT_EQ(Grad(fourth, x).Item(), 108);
  EXPECT_TRUE(square.inputs.empty());
  EXPECT_THAT(Rejection([&] { Grad(unused, x); }), HasSubstr("later calls first"));

  for (int call = 0; call < 5; ++call) square(x);
  EXPECT_EQ(square.inputs.size(), 1);
  EXPECT_EQ(Grad(square.Call(kEval, {x})[0], x).Item(), 6);
  EXPECT_THAT(Rejection([&] { Grad(Grad(square(x), x, {.create_graph = true}), x); }),
              HasSubstr("only its first derivative"));
}

TEST(LayerCalls, ADestroyedLayerIsAnError) {
  const Tensor x = Tensor::From<float>({1, 1}, {3}).set_requires_grad();
  const Tensor y = StackedSquare()(x);
  EXPECT_THAT(Rejection([&] { Backward(y); }), HasSubstr("has been destroyed"));
}

// Looks up each id, and takes the mean over the sequence.
class BagOfIds : public Module {
  void Build(const Shape& /*in*/) override { AddParam({"table"}, {7, 2}, MsraFiller()); }
  Tensor Compute(const Tensor& ids) override {
    return Mean(IndexSelect(param("table"), 0, ids), 1);
  }
};

TEST(TypedInputs, IntegersStayIntegersAlongAnAxisThatVaries) {
  auto conf = FromText<NetConf>(R"(input { name: "ids" type: "int64" })");
  conf.mutable_input(0)->add_shape(kVaries);
  Net net(conf);
  EXPECT_THAT(Rejection([&] { net.Add(FromText<LayerConf>(R"(type: "relu")")); }),
              HasSubstr("which holds int64"));
  net.Add(std::make_shared<BagOfIds>(), FromText<LayerConf>(R"(name: "bag")"));
  EXPECT_THAT(net.output_shape(), ElementsAre(2));
  net.Compile(CreateOptimizer(FromText<OptimizerConf>(R"(type: "adam" learning_rate: 0.1)")),
              CreateLoss());
  for (size_t step = 0; step < 30; ++step) {
    const size_t length = 1 + (step % 3);
    net.TrainOnBatch(
        Concatenate({Full({1, length}, 2, nullptr, kInt), Full({1, length}, 6, nullptr, kInt)}),
        Tensor::From<int>({2}, {0, 1}));
  }
  EXPECT_EQ(ArgMax(net.Predict(Full({1, 9}, 6, nullptr, kInt64))).Item(), 1);
  EXPECT_THAT(Rejection([&] { net.Predict(Full({1, 2}, 1.5)); }), HasSubstr("not a whole number"));
  EXPECT_THAT(Rejection([&] { net.Predict(Full({1, 2}, 7)); }), HasSubstr("index 7 is outside"));
}

// Its integers are large enough to need memory of their own when a GPU records the step.
class RecordableBag : public Module {
 public:
  explicit RecordableBag(bool unkeyed) : unkeyed_(unkeyed) {}
  LayerTraits traits() const override {
    LayerTraits traits = Module::traits();
    traits.recordable = true;
    return traits;
  }

 private:
  void Build(const Shape& /*in*/) override { AddParam({"table"}, {7, 2}, ConstantFiller(0)); }
  Tensor Compute(const Tensor& ids) override {
    Tensor noise({1}, ids.device(), param(0).data_type());
    if (training() && unkeyed_) Gaussian(0, 1, &noise);
    return Mean(IndexSelect(param(0), 0, CumSum(ids, 1)), 1) + noise;
  }
  bool unkeyed_;
};

TEST_P(Modules, ARecordedStepTakesIndicesAndRefusesNoiseThatWouldRepeat) {
  for (const bool unkeyed : {false, true}) {
    Net net(FromText<NetConf>(R"(input { shape: 5 type: "int64" })"),
            {.device = device(), .data_type = type()});
    net.Add(std::make_shared<RecordableBag>(unkeyed), {});
    net.Compile(CreateOptimizer(), CreateLoss());
    const auto step = [&] {
      return net.TrainOnBatch(Full({3400, 5}, 1, nullptr, kInt64), Tensor({3400}, kInt)).loss;
    };
    if (!unkeyed) {
      double last = HUGE_VAL;
      for (int i = 0; i < 5; ++i) {
        const double before = std::exchange(last, step());
        EXPECT_LT(last, before);
      }
    } else if (!device()->is_host()) {
      EXPECT_THAT(Rejection(step), HasSubstr("the same random values"));
    }
  }
}

// Its Compute is whatever a test says, with a dense child, a gain and running statistics.
class Improvised : public Module {
 public:
  using Body = std::function<Tensor(Improvised&, const Tensor&)>;
  explicit Improvised(Body body) : body_(std::move(body)) {}
  using Module::param;
  using Module::training;
  ChildLayer dense = Child("dense", Dense(2, false));

 private:
  void Build(const Shape& /*in*/) override {
    AddParam({"gain"}, {2}, ConstantFiller(1));
    AddParam({.role = "mean", .learnable = false}, {2}, ConstantFiller(0));
    AddParam({.role = "variance", .learnable = false}, {2}, ConstantFiller(1));
  }
  Tensor Compute(const Tensor& x) override { return body_(*this, x); }
  Body body_;
};

Net NetAround(const Improvised::Body& body) {
  Net net(Shape{2}, {.data_type = kFloat64});
  net.Add(std::make_shared<Improvised>(body), FromText<LayerConf>(R"(name: "m")"));
  net.Compile(CreateOptimizer(), std::make_shared<MSE>());
  return net;
}

Tensor TwoRows() { return Tensor::From<double>({2, 2}, {1, 2, 3, 5}); }

TEST(ModuleByItself, IsSetUpFromOneShape) {
  Improvised module([](Improvised& m, const Tensor& x) { return m.dense(x); });
  module.Setup(Shape{5}, {});
  EXPECT_EQ(module.GetOutputSampleShape(), Shape{2});
}

TEST(ModuleMistakes, NoParameterMissesItsGradientInSilence) {
  const Warnings warnings;
  Net reused = NetAround([](Improvised& m, const Tensor& x) {
    const Tensor hidden = m.dense(x);
    return Mult(hidden, m.dense->parameters()[0]);
  });
  Net through_child = NetAround([](Improvised& m, const Tensor& x) {
    const Tensor hidden = m.dense(x);
    return Mult(hidden, dynamic_cast<Dense&>(*m.dense).weight());
  });
  for (Net* net : {&reused, &through_child}) net->Backward(net->Forward(kTrain, TwoRows()));
  EXPECT_TRUE(Near(through_child.gradients()[3], reused.gradients()[3]));
  EXPECT_THAT(warnings.messages(),
              testing::Each(HasSubstr("no gradient reached its parameter \"gain\"")));
  EXPECT_EQ(warnings.messages().size(), 2);

  const Tensor foreign = Full({2}, 1, nullptr, kFloat64).set_requires_grad();
  Dense stranger(2);
  stranger(TwoRows());
  const auto fault = [](const Improvised::Body& body) {
    return Rejection([&] { NetAround(body).TrainOnBatch(TwoRows(), TwoRows()); });
  };
  EXPECT_THAT(fault([&](Improvised& /*m*/, const Tensor& x) { return x * foreign; }),
              HasSubstr("would not train it"));
  EXPECT_THAT(fault([&](Improvised& /*m*/, const Tensor& x) { return stranger(x); }),
              HasSubstr("whose child it is not"));
  EXPECT_THAT(fault([](Improvised& m, const Tensor& x) {
                return m.dense->Forward(m.training() ? kTrain : kEval, m.dense(x));
              }),
              HasSubstr("child(x)"));
}

TEST(ModuleMistakes, StatisticsObeyFreezingAndFailedSteps) {
  Net net = NetAround([](Improvised& m, const Tensor& x) {
    return m.dense(BatchNormalize(x, m.param("gain"), {}, m.param("mean"), m.param("variance"),
                                  {.training = m.training()}));
  });
  net.TrainOnBatch(TwoRows(), TwoRows());
  EXPECT_THROW(net.TrainOnBatch(TwoRows() * NAN, TwoRows()), DivergenceError);
  net.Freeze("m");
  net.Forward(kTrain, TwoRows());
  EXPECT_TRUE(Near(net.params()[1].value, {0.2, 0.35}, 1e-12));

  Net backbone(FromText<NetConf>(R"(input { shape: 2 } layer { type: "batchnorm" } freeze: "*")"));
  Improvised model([&](Improvised& /*m*/, const Tensor& x) { return backbone(x); });
  EXPECT_TRUE(Near(model(TwoRows()), backbone.Predict(TwoRows()), 1e-6));
}

class Shrinking : public Module {
  std::vector<Tensor> Compute(const std::vector<Tensor>& x) override {
    return {Index(x[0], {Range{}, Range{{}, {}, 16}}) + 1, Mean(x[0], 1, kKeepAxes)};
  }
};

TEST(TypedInputs, AModulesOutputsHaveTypesAndAxesThatVary) {
  auto conf = FromText<NetConf>(R"(input { type: "int64" })");
  conf.mutable_input(0)->add_shape(kVaries);
  Net net(conf, {.data_type = kFloat64});
  net.Add(std::make_shared<Shrinking>(), FromText<LayerConf>(R"(name: "s")"));
  EXPECT_THAT(Rejection([&] { net.Add(std::make_shared<Dropout>(), {}); }),
              HasSubstr("holds int64"));
  net.Add(std::make_shared<Dense>(1), FromText<LayerConf>(R"(input: "s:1")"));
  const int64_t large = int64_t{1} << 60;
  const Tensor x = Full({1, 17}, large, nullptr, kInt64);
  EXPECT_THAT(net.Predict(x, "s").ToVector<int64_t>(), ElementsAre(large + 1, large + 1));
  EXPECT_EQ(net.Predict(x).data_type(), kFloat64);
}

class AbsoluteError : public LossModule {
  Tensor Compute(const Tensor& prediction, const Tensor& target) override {
    return Sum(Abs(prediction - target), 1);
  }
};

TEST(LossModule, NeedsOnlyItsForward) {
  AbsoluteError loss;
  EXPECT_TRUE(Near(
      loss.Forward(kTrain, Tensor::From<float>({2, 2}, {1, -2, 3, 4}), Full({2, 2}, 2)), {5, 3}));
  EXPECT_TRUE(Near(loss.Backward(), {-1, -1, 1, 1}));
}

}  // namespace
}  // namespace singa::test
