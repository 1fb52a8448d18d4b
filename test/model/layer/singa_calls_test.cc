// Layers, called and set as programs for SINGA do.
#include <cmath>

#include "singa-like/singa.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

class SingaCalls : public ModelTest {
 protected:
  template <class T>
  T& OnTarget(T& layer) const {
    layer.ToDevice(device());
    layer.AsType(type());
    return layer;
  }
  std::string NetError(const std::string& layer) const {
    return Rejection([&] { MakeNet("input { shape: [2, 3] } layer { " + layer + " }"); });
  }
};
SINGA_DEVICE_SUITE(SingaCalls);

TEST_P(SingaCalls, BracesChooseTheFormThatTheLayerNeeds) {
  const Tensor whole = Make({1, 5}, {1, 2, 3, 4, 5});
  const std::vector parts = {Make({1, 2}, {1, 2}), Make({1, 3}, {3, 4, 5})};
  const size_t three = 3;
  Concat concat;
  concat.Setup({{2}, {three}}, {});
  EXPECT_EQ(concat.GetOutputSampleShape(), Shape{5});
  concat.Forward(kTrain, {parts[0], parts[1]});
  EXPECT_TRUE(AllNear(concat.Backward(kTrain, {whole}).first, parts));

  Slice slice;
  slice.Setup({5}, Parse<LayerConf>("slice_conf { slice_point: 2 }"));
  EXPECT_TRUE(AllNear(slice.Forward(kEval, {whole}), parts));
  EXPECT_TRUE(AllNear(slice.Backward(kTrain, {parts[0], parts[1]}).first, {whole}));
  EXPECT_THROW(slice.Backward(kTrain, {parts[1], parts[0]}), InputError);
  EXPECT_THROW(slice.Backward(kTrain, {parts[0], parts[0]}), InputError);

  Split split;
  split.Setup({5}, {});
  Merge merge;
  merge.Setup({{5}, {5}}, {});
  EXPECT_TRUE(AllNear(merge.Forward(kTrain, split.Forward(kEval, {whole})), {whole * 2}));
  EXPECT_TRUE(AllNear(merge.Backward(kTrain, {whole}).first, {whole, whole}));

  Flatten flatten;  // A layer of one tensor still gives one.
  flatten.Setup({5}, {});
  EXPECT_TRUE(Near(flatten.Forward(kEval, {whole}), whole));
}

TEST_P(SingaCalls, ValuesSetBeforeSetupAreTheStartingOnes) {
  const auto conf = Parse<LayerConf>("convolution_conf { num_output: 1 kernel_h: 1 kernel_w: 2 }");
  Tensor rows = Tensor::From<float>({1, 4}, {1, 10, 100, 1000});
  Convolution convolution;
  convolution.set_weight(rows);
  convolution.set_bias(Tensor::From<float>({1}, {0.5}));
  rows.SetValue(0);
  OnTarget(convolution).Setup({2, 1, 2}, conf);
  const Tensor x = Make({1, 2, 1, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(Near(convolution.Forward(kEval, x), {4321.5}));
  convolution.set_weight(rows);
  EXPECT_TRUE(Near(convolution.Forward(kEval, x), {0.5}));
  EXPECT_THROW(convolution.set_weight(Transpose(rows)), InputError);

  Dense misfit;
  misfit.set_weight(rows);
  EXPECT_THAT(
      Rejection([&] { misfit.Setup({4}, Parse<LayerConf>("dense_conf { num_output: 1 }")); }),
      HasSubstr("[4, 1], got [1, 4]"));
  Dense unbiased;
  unbiased.set_bias(Tensor({1}));
  OnTarget(unbiased).Setup({4}, Parse<LayerConf>("dense_conf { num_output: 1 bias_term: false }"));
  EXPECT_THAT(Rejection([&] { unbiased.Forward(kEval, x); }), HasSubstr("before Setup"));
}

TEST(SingaWindows, GiveTheirSizesBySingasNames) {
  const auto sizes = [](const auto& layer) {
    return Shape{layer.channels(), layer.height(),   layer.width(),
                 layer.kernel_h(), layer.kernel_w(), layer.pad_h(),
                 layer.pad_w(),    layer.stride_h(), layer.stride_w()};
  };
  Convolution convolution;
  EXPECT_THAT(Rejection([&] { convolution.kernel_h(); }), HasSubstr("Setup"));
  convolution.Setup({9, 8, 7}, Parse<LayerConf>(R"(convolution_conf {
      num_output: 10 kernel_size: [6, 5] pad: [4, 3] stride: [2, 1] bias_term: false })"));
  EXPECT_EQ(sizes(convolution), (Shape{9, 8, 7, 6, 5, 4, 3, 2, 1}));
  EXPECT_EQ(convolution.num_filters(), 10);
  EXPECT_FALSE(convolution.bias_term());

  Pooling pooling;
  pooling.Setup({9, 7}, Parse<LayerConf>("pooling_conf { pool: AVE global_pooling: true }"));
  EXPECT_EQ(sizes(pooling), (Shape{9, 1, 7, 1, 7, 0, 0, 1, 1}));
  EXPECT_EQ(pooling.pool_method(), PoolingConf::AVE);
}

TEST_P(SingaCalls, ATransposedDenseLayerKeepsItsWeightByOutputs) {
  Dense dense;
  OnTarget(dense).Setup({3}, Parse<LayerConf>("dense_conf { num_output: 2 transpose: true }"));
  dense.set_weight(Make({2, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(dense.num_input(), 3);
  EXPECT_TRUE(Near(dense.Forward(kTrain, Make({1, 3}, {1, 10, 100})), {321, 654}));
  const Tensor gradient = dense.Backward(kTrain, Make({1, 2}, {1, 2})).second[0];
  EXPECT_TRUE(Near(gradient, Make({2, 3}, {1, 10, 100, 2, 20, 200})));
  EXPECT_TRUE(gradient.is_contiguous());
  EXPECT_THAT(SetupError("diff_dense", {3}, "dense_conf { num_output: 2 transpose: true }"),
              HasSubstr("transpose"));
}

// Square weights, so that no shape would show a mistake.
TEST_P(SingaCalls, TransposeChangesNothingInWhatANetComputes) {
  const auto trained = [&](bool transpose, const Tensor& x, const Tensor& labels) {
    Net net = MakeNet(fmt::format(R"(input {{ shape: [2, 3] }}
        layer {{ type: "dense" dense_conf {{ num_output: 6 transpose: {0} }}
                 lipschitz {{ bound: 1 p: 1 }} param {{ projection {{ type: "max_norm" max: 0.3 }} }} }}
        layer {{ type: "batchnorm" }} layer {{ type: "relu" }}
        layer {{ type: "dense" dense_conf {{ num_output: 6 transpose: {0} }} }})",
                                  transpose));
    CompileWith(net, "type: 'sgd' learning_rate: 0.1 momentum: 0.5");
    for (int step = 0; step < 2; ++step) net.TrainOnBatch(x, labels);
    return net;
  };
  const Tensor x = Random({4, 2, 3});
  const Net plain = trained(false, x, Labels({0, 5, 2, 1}));
  const Net turned = trained(true, x, Labels({0, 5, 2, 1}));
  EXPECT_TRUE(Near(turned.Predict(x), plain.Predict(x), 10 * tolerance()));
  EXPECT_TRUE(Near(turned.params()[0].value, plain.params()[0].value.T(), tolerance()));
  EXPECT_TRUE(Near(LoadNetFromBytes(SaveNetToBytes(turned)).net.Predict(x), plain.Predict(x),
                   10 * tolerance()));
}

TEST(SingaDense, IsQuantisedAlikeEitherWayRound) {
  const auto quantised = [](bool transpose) {
    const Net net(
        Parse<NetConf>(fmt::format("input {{ shape: 3 }} layer {{ type: 'dense' dense_conf {{ "
                                   "num_output: 3 transpose: {} }} }}",
                                   transpose)));
    const Tensor x = Tensor::From<float>({1, 3}, {1, -2, 0.5});
    return Model::Snapshot(net).Quantize({x}).Predict(x);
  };
  EXPECT_TRUE(Near(quantised(true), quantised(false)));
}

TEST_P(SingaCalls, FlattenMakesAMatrixAtItsAxis) {
  const Tensor x = Make({2, 3, 2}, Counting(12));
  for (const auto& [axis, shape] :
       std::map<int, Shape>{{0, {12}}, {1, {2, 6}}, {2, {6, 2}}, {-1, {6, 2}}}) {
    const auto layer =
        MakeLayer("flatten", {3, 2}, fmt::format("flatten_conf {{ axis: {} }}", axis));
    const Tensor y = layer->Forward(kTrain, x);
    EXPECT_TRUE(Near(y, Reshape(x, shape)));
    EXPECT_EQ(layer->GetOutputSampleShape(), SampleShape(shape));
    EXPECT_TRUE(Near(layer->Backward(kTrain, y).first, x));
  }
  EXPECT_THAT(SetupError("flatten", {3, 2}, "flatten_conf { axis: 3 }"), HasSubstr("axis"));
  EXPECT_THAT(NetError("type: 'flatten' flatten_conf { axis: 2 }"), HasSubstr("batch's size"));
}

TEST_P(SingaCalls, SoftmaxWorksAlongItsAxis) {
  const Tensor x = Log(Make({2, 1, 2}, {1, 3, 4, 1}));
  const auto along = [&](int axis) {
    return MakeLayer("softmax", {1, 2}, fmt::format("softmax_conf {{ axis: {} }}", axis));
  };
  EXPECT_TRUE(Near(along(0)->Forward(kEval, x), {0.2, 0.75, 0.8, 0.25}, tolerance()));
  EXPECT_TRUE(Near(along(-1)->Forward(kEval, x), {0.25, 0.75, 0.8, 0.2}, tolerance()));
  EXPECT_TRUE(along(-2)->IsCanonicalLinkOf(CrossEntropy()));
  EXPECT_FALSE(along(-1)->IsCanonicalLinkOf(CrossEntropy()));
  EXPECT_THAT(NetError("type: 'softmax' softmax_conf { axis: 0 }"), HasSubstr("batch"));
  EXPECT_THAT(NetError("type: 'softmax' softmax_conf { axis: 3 }"), HasSubstr("axis"));
  EXPECT_THAT(NetError("type: 'softmax' softmax_conf { algorithm: 'log' }"), HasSubstr("accurate"));
}

TEST_P(SingaCalls, PReluTakesChannelsLast) {
  PReLU prelu;
  prelu.Set_a(Make({2}, {0.5, 2}));
  OnTarget(prelu).Setup({2, 1, 2}, Parse<LayerConf>("prelu_conf { format: 'NHWC' }"));
  EXPECT_TRUE(Near(prelu.Forward(kEval, Make({1, 2, 1, 2}, {-2, -2, -4, 3})), {-1, -4, -2, 3}));
  EXPECT_THROW(prelu.Forward(kEval, Random({1, 2, 2, 1})), InputError);
}

TEST_P(SingaCalls, DropoutShowsItsMaskUnlessANetRunsIt) {
  Dropout dropout;
  dropout.Setup({40}, {});
  const Tensor x = Random({1, 40});
  const Tensor y = dropout.Forward(kTrain, x);
  dropout.Backward(kTrain, x);
  EXPECT_TRUE(Near(y, x * dropout.mask()));
  Net net = MakeNet("input { shape: 40 } layer { name: 'drop' type: 'dropout' }");
  net.Forward(kTrain, x);
  EXPECT_TRUE(dynamic_cast<Dropout&>(net.layer("drop")).mask().empty());
}

TEST_P(SingaCalls, MomentumFollowsItsGenerator) {
  const auto generator = [](int step) { return step < 2 ? 0.5 : 0.25; };
  const auto sgd = std::make_shared<SGD>();
  sgd->SetMomentumGenerator(generator);
  Tensor value = Make({1}, {0});
  Tensor gradient = Make({1}, {1});
  for (int step = 0; step < 3; ++step) sgd->Apply(0, 1, "w", gradient, value, step);
  EXPECT_TRUE(Near(value, {-(1 + 1.5 + 1.375)}));

  Net net = MakeNet("input { shape: 1 } layer { type: 'bias' }");
  sgd->Setup(Parse<OptimizerConf>("learning_rate: 1"));
  net.Compile(sgd, nullptr);
  for (int step = 0; step < 3; ++step) {
    net.Forward(kTrain, Make({1, 1}, {0}));
    net.Backward(Make({1, 1}, {1}));
    net.Update();
  }
  EXPECT_TRUE(Near(net.params()[0].value, value));
  EXPECT_THROW(Adam().SetMomentumGenerator(generator), InputError);
  EXPECT_THROW(SGD().SetMomentumGenerator([](int /*step*/) { return 1; }), InputError);
}

}  // namespace
}  // namespace singa::test
