// diff_dense in whole nets: sparse rows, accumulators and the Evaluator.
#include <thread>

#include "singa-like/io/model_file.h"
#include "singa-like/model/evaluator.h"
#include "singa-like/model/layer/activation.h"
#include "support/models.h"
#include "support/sparse.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr size_t kFeatures = 50;

constexpr const char* kTwoHalves = R"(
  input { name: "white" shape: 50 }
  input { name: "black" shape: [2, 5, 5] }
  layer { name: "us" type: "diff_dense" input: "white" dense_conf { num_output: 21 } }
  layer { name: "them" type: "diff_dense" input: "black" dense_conf { num_output: 21 } share: "us" }
  layer { type: "concat" input: ["us", "them"] }
  layer { type: "clip" clip_conf { min: 0 max: 1 } }
  layer { name: "out" type: "dense" dense_conf { num_output: 3 } })";

constexpr const char* kOneHalf = R"(
  input { shape: 50 }
  layer { name: "us" type: "diff_dense" dense_conf { num_output: 21 } })";

auto IsAboutUs(const std::string& what) {
  return AllOf(StartsWith("layer \"us\" (diff_dense)"), HasSubstr(what));
}

class Incremental : public ModelTest {
 protected:
  Net RandomNet(const std::string& conf) {
    Net net = MakeNet(conf);
    for (NetParam& param : net.params()) {
      param.value.CopyData(Random(param.value.shape(), param.info.learnable ? -0.5 : 0.5, 0.75));
    }
    return net;
  }
  static SparseRows Rows(unsigned seed, size_t batch = 4) {
    return RandomRows(batch, kFeatures, 6, seed);
  }
  static Tensor Full(const SparseRows& rows) { return MadeDense(rows, kFeatures); }
  static std::vector<Tensor> Halves(const Tensor& white, const Tensor& black) {
    return {white, Reshape(black, {black.shape(0), 2, 5, 5})};
  }
};
SINGA_DEVICE_SUITE(Incremental);

TEST_P(Incremental, SparseRowsTrainAsDenseOnesDo) {
  Net sparse = RandomNet(kTwoHalves);
  Net dense = sparse.Clone();
  for (Net* net : {&sparse, &dense}) CompileWith(*net, "type: 'sgd' learning_rate: 0.1");
  const Tensor labels = Labels({0, 2, 1, 2});
  for (unsigned step = 0; step < 6; ++step) {  // A GPU replays the later ones.
    sparse.Step({Rows(step), Rows(step + 10)}, labels);
    dense.Step(Halves(Full(Rows(step)), Full(Rows(step + 10))), labels);
  }
  EXPECT_NEAR(sparse.TakeMetrics().loss, dense.TakeMetrics().loss, tolerance());
  EXPECT_TRUE(AllNear(StateOf(sparse), StateOf(dense), tolerance()));

  const Tensor expected = dense.Predict(Halves(Full(Rows(1)), Full(Rows(2))));
  EXPECT_TRUE(Near(sparse.Predict({Full(Rows(1)), Rows(2)}), expected, tolerance()));
  const Net loaded = LoadNetFromBytes(SaveNetToBytes(sparse), {.device = device()}).net;
  EXPECT_TRUE(Near(loaded.Predict({SliceRows(Rows(1), 1, 3), SliceRows(Rows(2), 1, 3)}),
                   SliceRows(expected, 1, 3), tolerance()));
}

TEST_P(Incremental, ALayerStacksSparseAndDenseForwards) {
  const auto layer = MakeLayer("diff_dense", {kFeatures}, "dense_conf { num_output: 3 }");
  const Tensor y = layer->Forward(kTrain, Full(Rows(1)).AsType(type()).To(device()));
  EXPECT_TRUE(Near(layer->Forward(kTrain, Rows(1)), y, tolerance()));
  const Gradients of_sparse = layer->Backward(kTrain, y);
  EXPECT_TRUE(of_sparse.first.empty());
  EXPECT_TRUE(AllNear(of_sparse.second, layer->Backward(kTrain, y).second, tolerance()));
}

TEST_P(Incremental, SparseRowsThatCannotWorkAreRefusedByLayer) {
  Net net = RandomNet(kOneHalf);
  CompileWith(net, "");
  const SparseRows outside = {{{49}}, {{50}}};
  const auto about_the_index = IsAboutUs("sparse row 1: the index 50 is outside the input");
  EXPECT_THAT(Rejection([&] { net.Predict(outside); }), about_the_index);
  EXPECT_THAT(Rejection([&] { net.Step(outside, Labels({0, 1})); }), about_the_index);
  EXPECT_THAT(Rejection([&] { net.Accumulate("us", outside); }), about_the_index);

  const Tensor y = net.Forward(kTrain, Rows(1));
  EXPECT_THAT(Rejection([&] { net.Backward(y, true); }), IsAboutUs("no gradient for input 1"));

  net.Add(Parse<LayerConf>("name: 'other' type: 'relu' input: 'data'"));
  EXPECT_THAT(Rejection([&] { net.Predict(Rows(1)); }),
              AllOf(StartsWith("layer \"other\""), HasSubstr("only diff_dense can read")));
}

TEST_P(Incremental, AnUpdateAddsRowsOfTheWeight) {
  const Net net = MakeNet(R"(input { shape: 3 }
    layer { name: "us" type: "diff_dense" dense_conf { num_output: 2 } })");
  net.params()[0].value.CopyData(Make({3, 2}, {1, 2, 3, 4, 5, 6}));
  net.params()[1].value.CopyData(Make({2}, {10, 20}));
  const Accumulator parent = net.Accumulate("us", SparseRows{{{0}}});
  const Accumulator children = net.Accumulate(parent, SparseRows{{{0, -1}, {2, 2}}, {}});
  EXPECT_TRUE(Near(net.PredictFrom({children}), {20, 32, 11, 22}));
  EXPECT_TRUE(Near(parent.value(), {11, 22}));
}

TEST_P(Incremental, TheRestOfTheNetRunsOnAccumulatorsInEitherOrder) {
  const Net net = RandomNet(kTwoHalves);
  const Accumulator white = net.Accumulate(net.Accumulate("us", Rows(1)), Full(Rows(2)));
  const Accumulator black = net.Accumulate(net.Accumulate("them", Full(Rows(3))), Rows(4));
  const Tensor x = Full(Rows(1)) + Full(Rows(2));
  const Tensor z = Full(Rows(3)) + Full(Rows(4));
  EXPECT_TRUE(Near(net.PredictFrom({white, black}), net.Predict(Halves(x, z)), tolerance()));
  EXPECT_TRUE(Near(net.PredictFrom({black, white}), net.Predict(Halves(z, x)), tolerance()));

  EXPECT_THAT(Rejection([&] { net.PredictFrom({white}); }), HasSubstr("each of the 2"));
  EXPECT_THAT(Rejection([&] { net.PredictFrom({white, net.Accumulate("us", Rows(1, 2))}); }),
              HasSubstr("has 2 samples, but the first has 4"));
  EXPECT_THAT(Rejection([&] { net.Accumulate(white, Rows(1, 2)); }), IsAboutUs("4 samples"));
  EXPECT_THAT(Rejection([&] { net.Accumulate("out", Rows(1)); }), StartsWith("layer \"out\""));
  EXPECT_THROW(net.Accumulate(Accumulator(), Rows(1)), InputError);
  EXPECT_THROW(net.PredictFrom({Accumulator(), black}), InputError);
}

TEST_P(Incremental, TheRestOfTheNetMayReadOtherInputs) {
  const Net net = RandomNet(R"(input { name: "extra" shape: 21 } input { shape: 50 }
    layer { name: "us" type: "diff_dense" input: "data" dense_conf { num_output: 21 } }
    layer { name: "sum" type: "add" input: ["us", "extra"] })");
  const Tensor extra = Random({4, 21});
  const Accumulator us = net.Accumulate("us", Rows(1));
  EXPECT_TRUE(Near(net.PredictFrom({us}, {extra}), net.Predict({extra, Rows(1)})));
  EXPECT_THAT(Rejection([&] { net.PredictFrom({us}); }), HasSubstr("the input \"extra\""));
  EXPECT_THROW(net.PredictFrom({us}, {extra, extra}), InputError);
  EXPECT_THAT(Rejection([&] { Evaluator{net}; }),
              StartsWith(device()->is_host() ? "layer \"sum\"" : "layer \"us\""));
}

TEST_P(Incremental, AStaleAccumulatorIsRefused) {
  Net net = RandomNet(kOneHalf);
  CompileWith(net, "");
  const auto expect_refusal = [&](const std::string& why, const std::function<void()>& change) {
    const Accumulator old = net.Accumulate("us", Rows(1));
    change();
    EXPECT_THAT(Rejection([&] { net.Accumulate(old, Rows(2)); }), IsAboutUs(why));
    EXPECT_THAT(Rejection([&] { net.PredictFrom({old}); }), IsAboutUs(why));
  };
  for (int step = 0; step < 5; ++step) {
    expect_refusal("stale", [&] { net.TrainOnBatch(Rows(1), Labels({0, 1, 2, 3})); });
  }
  expect_refusal("stale", [&] { net.params()[1].value.SetValue(1); });
  expect_refusal("converted", [&] { net.AsType(type() == kFloat32 ? kFloat64 : kFloat32); });
  expect_refusal("not from this layer's", [&] { net = net.Clone(); });
}

class Evaluators : public Incremental {
 protected:
  void SetUp() override {
    Incremental::SetUp();
    if (!IsSkipped() && !device()->is_host()) GTEST_SKIP() << "an Evaluator runs on the CPU";
  }
  static Tensor Outputs(Evaluator& evaluator, const std::vector<const Evaluator::State*>& states,
                        size_t count) {
    std::vector<double> outputs(count);
    evaluator.Evaluate(states, outputs);
    return Tensor::From({1, count}, outputs);
  }
};
SINGA_DEVICE_SUITE(Evaluators);

TEST_P(Evaluators, RunEachLayerAsTheNetDoes) {
  for (const std::string rest : {
           "",
           "layer { type: 'relu' } layer { type: 'dense' dense_conf { num_output: 1 } }",
           "layer { type: 'relu' relu_conf { negative_slope: 0.1 } } layer { type: 'dropout' }",
           "layer { type: 'sigmoid' } layer { type: 'flatten' } layer { type: 'identity' }",
           "layer { type: 'tanh' } layer { type: 'diff_dense' dense_conf { num_output: 250 } }",
           "layer { type: 'dense' dense_conf { num_output: 32 bias_term: false } }",
           "layer { type: 'swish' } layer { type: 'softmax' }",
           "layer { type: 'batchnorm' batchnorm_conf { epsilon: 0.1 } }",
           "layer { type: 'scale' } layer { type: 'bias' } layer { type: 'prelu' }",
           "layer { type: 'prelu' prelu_conf { channel_shared: true } }",
           "layer { type: 'clip' clip_conf { min: 0.2 } }",
           "layer { type: 'clip' clip_conf { max: 0.2 } }",
           R"(layer { name: 's' type: 'slice' slice_conf { slice_point: [4, 9] } }
              layer { type: 'concat' input: ['s:2', 's', 'us', 's:1'] })",
           "layer { name: 's' type: 'split' } layer { type: 'add' input: ['s', 's:1', 'us'] }",
       }) {
    SCOPED_TRACE(rest);
    const Net net = RandomNet(kOneHalf + rest);
    Evaluator evaluator(net);
    Evaluator::State state = evaluator.NewState();
    evaluator.Refresh(Rows(1).row(0), &state);
    EXPECT_TRUE(Near(Outputs(evaluator, {&state}, Product(net.output_shape())),
                     net.Predict(Rows(1, 1)), tolerance()));
  }
}

TEST_P(Evaluators, UpdateAChildAndLeaveTheParentOnAnyThread) {
  const Net net = RandomNet(kTwoHalves);
  const Evaluator first(net);
  Evaluator::State parent = first.NewState("them");
  first.Refresh(Rows(1).row(0), &parent);

  std::vector<Tensor> results(3);
  std::vector<std::jthread> threads;
  threads.reserve(results.size());
  for (unsigned i = 0; i < results.size(); ++i) {
    threads.emplace_back([&, i] {
      Evaluator evaluator(net);
      Evaluator::State child = evaluator.NewState();
      evaluator.Update(parent, Rows(i).row(0), &child);
      evaluator.Update(child, Rows(9).row(0), &child);
      results[i] = Outputs(evaluator, {&parent, &child}, 3);
    });
  }
  threads.clear();
  for (unsigned i = 0; i < results.size(); ++i) {
    const Tensor x = Full(Rows(1, 1));
    const Tensor changed = x + Full(Rows(i, 1)) + Full(Rows(9, 1));
    EXPECT_TRUE(Near(results[i], net.Predict(Halves(x, changed)), tolerance()));
  }
}

TEST_P(Evaluators, KeepTheStatesOfUnsharedLayersApart) {
  const Net net = RandomNet(R"(input { name: "a" shape: 50 } input { name: "b" shape: 9 }
    layer { name: "us" type: "diff_dense" input: "a" dense_conf { num_output: 2 } }
    layer { name: "them" type: "diff_dense" input: "b"
            dense_conf { num_output: 70 bias_term: false } }
    layer { type: "concat" input: ["us", "them"] })");
  Evaluator evaluator(net);
  Evaluator::State us = evaluator.NewState("us");
  Evaluator::State them = evaluator.NewState("them");
  evaluator.Refresh({{40}}, &us);
  evaluator.Refresh({{8}}, &them);
  EXPECT_THAT(Rejection([&] { evaluator.Update(them, {{9}}, &them); }),
              StartsWith("layer \"them\" (diff_dense): the index 9 is outside"));
  EXPECT_THAT(Rejection([&] { evaluator.Update(us, {}, &them); }), IsAboutUs("NewState"));
  EXPECT_THAT(Rejection([&] { Outputs(evaluator, {&them, &us}, 72); }), IsAboutUs("not from"));
  EXPECT_THAT(Rejection([&] { evaluator.Evaluate(us); }), HasSubstr("each of the 2"));
  EXPECT_THAT(Rejection([&] { evaluator.Evaluate(us, them); }), HasSubstr("has 72 outputs"));
  EXPECT_THROW(evaluator.NewState("concat1"), InputError);
  EXPECT_TRUE(Near(Outputs(evaluator, {&us, &them}, 72),
                   net.Predict({SparseRows{{{40}}}, SparseRows{{{8}}}}), tolerance()));
}

TEST_P(Evaluators, RefuseAStateUntilItIsRefreshed) {
  Net net =
      RandomNet(kOneHalf + std::string("layer { type: 'dense' dense_conf { num_output: 1 } }"));
  Evaluator evaluator(net);
  Evaluator::State unsized;
  EXPECT_THAT(Rejection([&] { evaluator.Refresh({}, &unsized); }), IsAboutUs("NewState"));
  Evaluator::State state = evaluator.NewState();
  EXPECT_THAT(Rejection([&] { evaluator.Refresh({{-1}}, &state); }), IsAboutUs("index -1"));
  EXPECT_THAT(Rejection([&] { evaluator.Evaluate(state); }), IsAboutUs("call Refresh first"));

  evaluator.Refresh({{7}}, &state);
  for (NetParam& param : net.params()) param.value.CopyData(Random(param.value.shape()));
  EXPECT_THAT(Rejection([&] { evaluator.Evaluate(state); }), IsAboutUs("stale"));
  EXPECT_THAT(Rejection([&] { evaluator.Update(state, {}, &state); }), IsAboutUs("stale"));
  evaluator.Refresh({{7}}, &state);
  EXPECT_NEAR(evaluator.Evaluate(state), net.Predict(SparseRows{{{7}}}).Item(), tolerance());

  Evaluator of_a_clone(net.Clone());
  EXPECT_THAT(Rejection([&] { of_a_clone.Evaluate(state); }), IsAboutUs("not from"));
  net.AsType(type() == kFloat32 ? kFloat64 : kFloat32);
  EXPECT_THAT(Rejection([&] { evaluator.Refresh({}, &state); }), IsAboutUs("make a new one"));
}

TEST_P(Evaluators, RefuseANetThatTheyCannotRun) {
  struct OwnRelu : ::singa::Activation {};
  Net net = MakeNet(kOneHalf);
  net.Add(std::make_shared<OwnRelu>(), Parse<LayerConf>("name: 'mine' type: 'relu'"));
  EXPECT_THAT(Rejection([&] { Evaluator{net}; }),
              StartsWith("layer \"mine\" (relu): an Evaluator cannot run a layer of your own"));
  EXPECT_THAT(Rejection([&] { Evaluator{MakeNet("input { shape: 2 } layer { type: 'relu' }")}; }),
              HasSubstr("needs a diff_dense layer"));
  for (const std::string rest : {"type: 'slice' slice_conf { axis: 0 slice_point: 1 }",
                                 "type: 'concat' input: ['us', 'us'] concat_conf { axis: 0 }"}) {
    EXPECT_THAT(
        Rejection([&] { Evaluator{MakeNet(kOneHalf + ("layer { name: 'x' " + rest + "}"))}; }),
        StartsWith("layer \"x\""));
  }
}

}  // namespace
}  // namespace singa::test
