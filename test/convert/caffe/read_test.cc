#include <cmath>

#include "convert/foreign_net.h"
#include "singa-like/proto/caffe.pb.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Caffe : public testing::Test {
 protected:
  static std::string Input(const std::string& dims) {
    return "input: 'data' input_shape { dim: [1, " + dims + "] }\n";
  }
  static std::string Line(const std::string& name, const std::string& type,
                          const std::string& bottom, const std::string& top,
                          const std::string& rest = "") {
    return fmt::format("layer {{ name: '{}' type: '{}' bottom: '{}' top: '{}' {} }}\n", name, type,
                       bottom, top, rest);
  }
  void Store(const std::string& name,
             const std::vector<std::pair<Shape, std::vector<float>>>& blobs) {
    auto& layer = *weights_.add_layer();
    layer.set_name(name);
    for (const auto& [shape, values] : blobs) {
      caffe::Blob& blob = *layer.add_blobs();
      blob.mutable_shape()->mutable_dim()->Add(shape.begin(), shape.end());
      blob.mutable_data()->Add(values.begin(), values.end());
    }
  }
  LoadedNet Load(const std::string& text, const Shape& shape = {}) const {
    const std::string bytes = weights_.SerializeAsString();
    return Realize(ReadCaffe(folder_.Write("net.prototxt", text),
                             bytes.empty() ? "" : folder_.Write("net.caffemodel", bytes), shape));
  }
  std::string Refusal(const std::string& text, const Shape& shape = {}) const {
    return Rejection([&] { Load(text, shape); });
  }
  static Tensor Output(const Net& net, const std::vector<float>& x, const std::string& layer = "") {
    return net.Predict(Tensor::From(WithBatch(1, net.input_shape()), x), layer);
  }

  TempDir folder_;
  Warnings warnings_;
  caffe::Weights weights_;
};

TEST_F(Caffe, ABlobsNameGivesItsLastValueAndALayersNameItsOwn) {
  Store("unused", {{{1}, {9}}});
  Store("fc", {{{2, 2}, {1, 2, -3, -4}}, {{2}, {1, 0}}});
  const Net net =
      Load(Input("2") +
           Line("fc", "InnerProduct", "data", "x", "inner_product_param { num_output: 2 }") +
           Line("leak", "ReLU", "x", "x", "relu_param { negative_slope: 0.5 }") +
           Line("clip", "Clip", "x", "x", "clip_param { min: -9 max: 3 }") +
           Line("soft", "Softmax", "x", "prob"))
          .net;
  EXPECT_TRUE(Near(Output(net, {1, 1}, "fc"), {4, -7}));
  EXPECT_TRUE(Near(Output(net, {1, 1}, "leak"), {4, -3.5}));
  EXPECT_TRUE(Near(Output(net, {1, 1}, "x"), {3, -3.5}));
  EXPECT_TRUE(Near(Output(net, {1, 1}, "soft"), Output(net, {1, 1}, "prob")));
  EXPECT_NE(net.canonical_link(), nullptr);
}

TEST_F(Caffe, BatchNormTakesItsScaleAndDividesItsStatistics) {
  Store("bn", {{{2}, {2, 4}}, {{2}, {6, 30}}, {{1}, {2}}});
  Store("scale", {{{2}, {2, 8}}, {{2}, {1, -9}}});
  const std::string text =
      Input("2") + Line("bn", "BatchNorm", "data", "x", "batch_norm_param { eps: 1 }");
  const std::string shift = "scale_param { bias_term: true }";
  const Net pair =
      Load(text + Line("scale", "Scale", "x", "x", shift) + Line("relu", "ReLU", "x", "x")).net;
  EXPECT_TRUE(Near(Output(pair, {5, 6}, "scale"), {5, -1}, 1e-6));
  EXPECT_TRUE(Near(Output(pair, {5, 6}), {5, 0}, 1e-6));
  LayerConf relu;
  pair.layer("relu").ToProto(&relu);
  EXPECT_EQ(pair.layer(relu.input(0)).layer_type(), "batchnorm");  // So they fuse.

  const Net apart = Load(text + Line("scale", "Scale", "x", "y", shift)).net;
  EXPECT_TRUE(Near(Output(apart, {5, 6}, "x"), {2, 1}, 1e-6));
  EXPECT_TRUE(Near(Output(apart, {5, 6}), {5, -1}, 1e-6));
  EXPECT_EQ(apart.layer("bn").param_specs(0).lr_mult(), 0);

  weights_.mutable_layer(0)->mutable_blobs(2)->set_data(0, 0);
  EXPECT_TRUE(Near(Output(Load(text).net, {5, 6}), {5, 6}, 1e-6));
}

TEST_F(Caffe, BranchesAreCutSummedAndJoined) {
  const Net net =
      Load(Input("4, 1, 1") + Line("cut", "Slice", "data", "a", "top: 'b'") +
           Line("fork", "Split", "a", "a1", "top: 'a2'") +
           Line("diff", "Eltwise", "a1", "diff", "bottom: 'b' eltwise_param { coeff: [1, -2] }") +
           Line("join", "Concat", "diff", "join", "bottom: 'a2'") +
           Line("rows", "Reshape", "join", "rows", "reshape_param { shape { dim: [0, -1] } }"))
          .net;
  EXPECT_EQ(net.output_shape(), Shape{4});
  EXPECT_TRUE(Near(Output(net, {1, 2, 3, 4}), {-5, -6, 1, 2}));
  EXPECT_TRUE(Near(Output(net, {1, 2, 3, 4}, "b"), {3, 4}));
}

TEST_F(Caffe, ConvolutionHasGroupsAndDilation) {
  Store("conv", {{{2, 1, 1, 2}, {1, 10, 100, 1000}}});
  const Net net =
      Load(Input("2, 1, 3") + Line("conv", "Convolution", "data", "conv",
                                   "convolution_param { num_output: 2 group: 2 kernel_h: 1 "
                                   "kernel_w: 2 dilation: 2 bias_term: false engine: CUDNN }"))
          .net;
  EXPECT_TRUE(Near(Output(net, {1, 2, 3, 4, 5, 6}), {31, 6400}));
}

TEST_F(Caffe, PoolingRoundsAsCaffeDoes) {
  const auto pool = [](const std::string& settings) {
    return Input("1, 1, 5") + Line("pool", "Pooling", "data", "pool",
                                   "pooling_param { kernel_h: 1 " + settings + " }");
  };
  const auto run = [&](const std::string& settings) {
    return Output(Load(pool(settings)).net, {2, 4, 6, 8, 10});
  };
  EXPECT_TRUE(Near(run("kernel_w: 2 stride: 2 pool: AVE"), {3, 7, 10}));
  EXPECT_TRUE(Near(run("kernel_w: 2 stride: 2 round_mode: FLOOR"), {4, 8}));
  EXPECT_TRUE(Near(run("kernel_w: 2 stride: 2 pad_h: 0 pad_w: 1 pool: AVE"), {1, 5, 9}));
  EXPECT_THAT(Refusal(pool("kernel_w: 1 stride: 3")), HasSubstr("wholly outside"));
}

TEST_F(Caffe, NamedParametersAreShared) {
  Store("a", {{{2, 2}, {1, 2, 3, 4}}});
  const std::string settings =
      "param { name: 'w' } inner_product_param { num_output: 2 transpose: true bias_term: ";
  const auto text = [&](const std::string& bias) {
    return Input("2") + Line("a", "InnerProduct", "data", "a", settings + bias) +
           Line("b", "InnerProduct", "a", "b", settings + bias);
  };
  const Net net = Load(text("false }")).net;
  EXPECT_EQ(net.params().size(), 1);
  EXPECT_TRUE(Near(Output(net, {1, 0}), {7, 10}));
  EXPECT_THAT(Refusal(text("true }")), HasSubstr("share all of their parameters"));
}

TEST_F(Caffe, ReadsTheOldFormWithAMarkAndCrlf) {
  auto& layer = *weights_.add_layers();
  layer.set_name("fc");
  caffe::Blob& blob = *layer.add_blobs();
  blob.set_num(1);
  blob.set_channels(1);
  blob.set_height(1);
  blob.set_width(2);
  blob.add_data(3);
  blob.add_data(4);
  const std::string text =
      "\xEF\xBB\xBFinput: 'data' # A comment\r\ninput_dim: [1, 2, 1, 1]\r\n"
      "layers { name: 'fc' type: INNER_PRODUCT bottom: 'data' top: 'fc' blobs_lr: 2 weight_decay: "
      "0\r\n"
      "inner_product_param { num_output: 1 bias_term: false } }\r\n";
  EXPECT_TRUE(LooksLikeCaffe(folder_.Write("net", text)));
  EXPECT_FALSE(
      LooksLikeCaffe(folder_.Write("job", "# top\nlayer { name: 'bottom' type: 'relu' }")));
  const Net net = Load(text).net;
  EXPECT_TRUE(Near(Output(net, {1, 2}), std::vector{11.0}));
  EXPECT_EQ(net.layer("fc").param_specs(0).lr_mult(), 2);
  EXPECT_EQ(net.layer("fc").param_specs(0).decay_mult(), 0);
}

TEST_F(Caffe, ATrainingNetGivesItsPreprocessingFillersAndLoss) {
  const std::string text =
      R"(
    state { stage: "wide" }
    layer { name: "in" type: "Data" top: "data" top: "label" include { phase: TRAIN }
            transform_param { mirror: true } }
    layer { name: "in" type: "Data" top: "data" top: "label" include { phase: TEST }
            transform_param { scale: 0.25 mean_value: 8 } data_param { source: "db" backend: LMDB } })" +
      Line("fc", "InnerProduct", "data", "fc",
           "exclude { stage: 'wide' } inner_product_param { num_output: 2 }") +
      Line("fc", "InnerProduct", "data", "fc",
           "include { stage: 'wide' } inner_product_param { num_output: 50 weight_filler { type: "
           "'xavier' std: 9 } }") +
      Line("drop", "Dropout", "fc", "fc", "include { phase: TRAIN }") +
      Line("loss", "SoftmaxWithLoss", "fc", "loss",
           "bottom: 'label' loss_param { ignore_label: 7 }") +
      Line("right", "Accuracy", "fc", "right", "bottom: 'label' accuracy_param { top_k: 5 }");
  const LoadedNet loaded = Load(text, {300});
  EXPECT_THAT(warnings_.messages(), ElementsAre(HasSubstr("data.augment")));
  EXPECT_EQ(loaded.net.output_shape(), Shape{50});
  EXPECT_EQ(loaded.net.layer("drop").layer_type(), "dropout");
  EXPECT_EQ(loaded.net.loss()->conf().ignore_label(), 7);
  EXPECT_THAT(loaded.info.preprocessing().mean(), ElementsAre(8));
  EXPECT_THAT(loaded.info.preprocessing().std(), ElementsAre(4));
  double largest = 0;
  for (const double value : loaded.net.params()[0].value.ToVector<double>())
    largest = std::max(largest, std::abs(value));
  EXPECT_NEAR(largest, std::sqrt(3.0 / 300), 1e-3);
  EXPECT_THAT(Refusal(text), HasSubstr("--set input_shape="));
}

TEST_F(Caffe, AMeanFileAndASideLossAreWarnedOf) {
  Load("layer { type: 'Data' top: 'data' top: 'y' transform_param { mean_file: 'm.bin' } }" +
           Line("a", "TanH", "data", "a") +
           Line("side", "EuclideanLoss", "a", "side", "bottom: 'y'") +
           Line("b", "Sigmoid", "a", "b"),
       {2});
  EXPECT_THAT(warnings_.messages(), ElementsAre(AllOf(HasSubstr("m.bin"), HasSubstr("data.mean")),
                                                HasSubstr("\"side\" (line 2) is left out")));
}

TEST_F(Caffe, OneMessageListsEveryObstacle) {
  EXPECT_THAT(
      Refusal(
          Input("2, 4, 4") + Line("up", "Deconvolution", "data", "a", "odd_param { x: 1 }") +
          Line("pool", "Pooling", "a", "b", "pooling_param { kernel_size: 2 ceil_mode: false }") +
          Line("norm", "LRN", "b", "c", "lrn_param { norm_region: WITHIN_CHANNEL }") +
          Line("times", "Eltwise", "c", "d", "bottom: 'lost' eltwise_param { operation: PROD }") +
          Line("big", "Convolution", "data", "e",
               "convolution_param { num_output: 1 kernel_size: 9 }") +
          "novel: 1"),
      AllOf(HasSubstr("\"up\" (line 2): the type \"Deconvolution\""), Not(HasSubstr("odd_param")),
            HasSubstr("\"pool\" (line 3): the setting ceil_mode"),
            HasSubstr("\"norm\" (line 4): norm_region"), HasSubstr("operation: PROD"),
            HasSubstr("gives \"lost\""), HasSubstr("\"big\" (line 6)"),
            HasSubstr("novel is not supported (line 7)")));
  EXPECT_THAT(Refusal("\nlayer { name: 3 }"), HasSubstr("net.prototxt:2:"));
}

TEST_F(Caffe, WeightsThatAreMissingMisshapenOrCutAreRefused) {
  const std::string text =
      Input("2") + Line("a", "PReLU", "data", "a") + Line("b", "Bias", "a", "b");
  Store("a", {{{2}, {0.5, 2}}});
  EXPECT_THAT(Refusal(text), HasSubstr("\"b\" (line 3): the caffemodel has no weights"));
  Store("b", {{{3}, {1, 2, 3}}});
  EXPECT_THAT(Refusal(text), HasSubstr("the caffemodel's is [3]"));
  weights_.mutable_layer(1)->mutable_blobs(0)->mutable_shape()->set_dim(0, 2);
  EXPECT_THAT(Refusal(text), HasSubstr("has 3 values"));
  weights_.mutable_layer(1)->mutable_blobs(0)->mutable_data()->RemoveLast();
  EXPECT_TRUE(Near(Output(Load(text).net, {-2, -2}), {0, -2}));

  const std::string bytes = weights_.SerializeAsString();
  for (size_t size = 0; size < bytes.size(); ++size) {
    const std::string cut = folder_.Write("cut.caffemodel", bytes.substr(0, size));
    EXPECT_THAT(Rejection([&] { ReadCaffe(folder_ / "net.prototxt", cut, {}); }),
                HasSubstr("cut short"));
  }
}

}  // namespace
}  // namespace singa::test
