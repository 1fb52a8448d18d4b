#include "singa-like/model/layer.h"

#include "singa-like/core/platform.h"
#include "singa-like/model/registry.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Layers : public ModelTest {};
SINGA_DEVICE_SUITE(Layers);

TEST_P(Layers, ActivationsHaveTheirFormulas) {
  const Tensor x = Make({1, 4}, {-2, 0, 1, kNaN});
  const auto of = [&](const char* layer, const char* settings = "") {
    return MakeLayer(layer, {4}, settings)->Forward(kEval, x);
  };
  EXPECT_TRUE(Near(of("relu"), {0, 0, 1, kNaN}));
  EXPECT_TRUE(Near(of("relu", "relu_conf { negative_slope: 0.25 }"), {-0.5, 0, 1, kNaN}));
  EXPECT_TRUE(Near(of("sigmoid"), {0.119203, 0.5, 0.731059, kNaN}, 1e-6));
  EXPECT_TRUE(Near(of("tanh"), {-0.964028, 0, 0.761594, kNaN}, 1e-6));
  EXPECT_TRUE(Near(of("swish"), {-0.238406, 0, 0.731059, kNaN}, 1e-6));
  EXPECT_TRUE(Near(of("identity"), x));
  EXPECT_TRUE(Near(MakeLayer("softmax", {2})->Forward(kEval, Make({1, 2}, {3, 4})),
                   {0.268941, 0.731059}, 1e-6));
}

TEST_P(Layers, FlattenAndDenseCountImagesInNchwOrder) {
  const Tensor x = ChannelsLast(Make({1, 2, 1, 2}, {1, 2, 3, 4}));
  EXPECT_TRUE(Near(MakeLayer("flatten", {2, 1, 2})->Forward(kEval, x), Make({1, 4}, {1, 2, 3, 4})));
  const auto dense =
      MakeLayer("dense", {2, 1, 2}, "dense_conf { num_output: 2 bias_filler { value: 0.5 } }");
  Tensor weight = dense->param_values()[0];
  ASSERT_EQ(weight.shape(), (Shape{4, 2}));
  weight.CopyData(Make({4, 2}, {1, 0, 10, 0, 100, 0, 1000, 1}));
  EXPECT_TRUE(Near(dense->Forward(kEval, x), {4321.5, 4.5}));
  EXPECT_EQ(dense->param_info(0).OnDisk(weight).shape(), (Shape{2, 4}));
  EXPECT_EQ(dense->flops(), 16);
}

TEST_P(Layers, WeightsStartByHeAndBiasesAtZero) {
  // Each output has 100 inputs, so 5,000 squares sum to 100, with a standard error of 2.
  for (const auto& layer :
       {MakeLayer("dense", {100}, "dense_conf { num_output: 50 }"),
        MakeLayer("convolution", {8, 5, 5},
                  "convolution_conf { num_output: 50 kernel_size: 5 group: 2 }")}) {
    EXPECT_NEAR(Sum(Square(layer->param_values()[0])), 100, 10);
    EXPECT_TRUE(Near(layer->param_values()[1], Values(50, 0)));
  }
}

TEST_P(Layers, ParamSpecsNameAndFill) {
  const auto dense = MakeLayer("dense", {2}, R"(
    name: "fc" dense_conf { num_output: 1 } param { filler { value: 3 } } param { name: "b" lr_mult: 2 })");
  EXPECT_EQ(dense->name(), "fc");
  EXPECT_THAT(dense->param_names(), ElementsAre("fc.weight", "b"));
  EXPECT_EQ(dense->param_specs()[1].lr_mult(), 2);
  EXPECT_TRUE(Near(dense->param_values()[0], {3, 3}));
}

TEST_P(Layers, MoveAndConvertTheirParameters) {
  const auto dense = SetUpLayer("dense", "dense_conf { num_output: 2 }", {{3}},
                                Platform::GetDefaultDevice(), kFloat32);
  const Tensor weight = dense->param_values()[0].Clone();
  dense->ToDevice(device());
  dense->AsType(type());
  EXPECT_EQ(dense->param_values()[0].device(), device());
  EXPECT_EQ(dense->Forward(kEval, Random({1, 3})).data_type(), type());
  EXPECT_TRUE(Near(dense->param_values()[0], weight));
  EXPECT_THROW(dense->AsType(kInt), InputError);
}

TEST_P(Layers, ConvolutionReadsEachFormOfItsSizes) {
  for (const char* sizes : {"kernel_size: [3, 2] stride: [2, 1] pad: [1, 0]",
                            "kernel_h: 3 kernel_w: 2 stride_h: 2 stride_w: 1 pad_h: 1 pad_w: 0"}) {
    const auto conv =
        MakeLayer("convolution", {4, 9, 7},
                  fmt::format("convolution_conf {{ num_output: 6 group: 2 {} }}", sizes));
    EXPECT_EQ(conv->GetOutputSampleShape(), (Shape{6, 5, 6}));
    EXPECT_EQ(conv->param_values()[0].shape(), (Shape{6, 2, 3, 2}));
    EXPECT_EQ(conv->flops(), 2 * 180 * 12);
  }
  const auto dilated =
      MakeLayer("convolution", {1, 9, 7},
                "convolution_conf { num_output: 1 kernel_size: 3 dilation: 2 bias_term: false }");
  EXPECT_EQ(dilated->GetOutputSampleShape(), (Shape{1, 5, 3}));
  EXPECT_EQ(dilated->param_values().size(), 1);
}

TEST_P(Layers, PoolingRoundsDownUnlessAsked) {
  const auto pooling = [&](const Shape& sample, const std::string& settings) {
    return MakeLayer("pooling", sample, "pooling_conf { " + settings + " }");
  };
  const std::string window = "kernel_size: 3 stride: 2 pad: 1 ";
  EXPECT_EQ(pooling({1, 28, 28}, window)->GetOutputSampleShape(), (Shape{1, 14, 14}));
  EXPECT_EQ(pooling({1, 28, 28}, window + "ceil: true")->GetOutputSampleShape(),
            (Shape{1, 15, 15}));
  EXPECT_EQ(pooling({1, 6, 7}, "kernel_size: 1 stride: 2 ceil: true")->GetOutputSampleShape(),
            (Shape{1, 3, 4}));
  EXPECT_EQ(pooling({1, 6, 7}, "kernel_size: 2")->GetOutputSampleShape(), (Shape{1, 5, 6}));

  const Tensor x = Make({1, 1, 1, 5}, {1, 2, 3, 4, 5});
  const auto of = [&](const char* settings) {
    return pooling({1, 1, 5}, settings)->Forward(kEval, x);
  };
  EXPECT_TRUE(Near(of("pool: AVE kernel_h: 1 kernel_w: 2 stride: 2 ceil: true"), {1.5, 3.5, 5}));
  EXPECT_TRUE(Near(of("pool: AVE global_pooling: true"), Make({1, 1, 1, 1}, {3}), tolerance()));
  EXPECT_TRUE(Near(of("global_pooling: true"), Make({1, 1, 1, 1}, {5})));
}

TEST_P(Layers, DropoutZeroesAndScalesOnlyInTraining) {
  const auto dropout = MakeLayer("dropout", {1000}, "dropout_conf { dropout_ratio: 0.75 }");
  const Tensor ones = Make({4, 1000}, Values(4000, 1));
  const Tensor y = dropout->Forward(kTrain, ones);
  EXPECT_NEAR(Sum(y == 4), 1000, 137);  // Five standard errors.
  EXPECT_EQ(Sum(y == 4) + Sum(y == 0), 4000);
  EXPECT_FALSE(Near(dropout->Forward(kTrain, ones), y));
  EXPECT_TRUE(Near(dropout->Forward(kEval, ones), ones));
  EXPECT_TRUE(
      Near(MakeLayer("dropout", {1000}, "dropout_conf { dropout_ratio: 0 }")->Forward(kTrain, ones),
           ones));
}

TEST_P(Layers, AddSumsInputsOfOneShape) {
  const auto add = SetUpLayer("merge", "", {{2}, {2}, {2}}, device(), type());
  const Tensor x = Make({1, 2}, {1, 2});
  EXPECT_TRUE(Near(add->Forward(kEval, {x, x * 10, x * 100})[0], {111, 222}));
  EXPECT_THROW(add->Forward(kEval, {x, x, Random({3, 2})}), InputError);
  EXPECT_THROW(SetUpLayer("add", "", {{2}, {1}}, device(), type()), InputError);
  EXPECT_THROW(MakeLayer("relu", {2})->Forward(kEval, {x, x}), InputError);
}

TEST_P(Layers, RefuseBadSettingsByName) {
  struct Mistake {
    const char* type;
    const char* settings;
    const char* named;
  };
  const std::vector<Mistake> mistakes = {
      {"dense", "", "num_output"},
      {"dense", "num_output: 0", "num_output"},
      {"dense", "num_output: 2 weight_filler { type: 'xaver' }", "xavier"},
      {"dense", "num_output: 2 bias_term: false bias_filler { value: 1 }", "bias_filler"},
      {"convolution", "kernel_size: 3", "num_output"},
      {"convolution", "num_output: 2", "kernel"},
      {"convolution", "num_output: 2 kernel_size: 0", "kernel"},
      {"convolution", "num_output: 2 kernel_size: [1, 1, 1]", "kernel"},
      {"convolution", "num_output: 2 kernel_size: 3 kernel_h: 2 kernel_w: 2", "kernel"},
      {"convolution", "num_output: 2 kernel_size: 6", "6"},
      {"convolution", "num_output: 2 kernel_size: 3 stride: 0", "stride"},
      {"convolution", "num_output: 2 kernel_size: 3 dilation: 0", "dilation"},
      {"convolution", "num_output: 2 kernel_size: 3 group: 0", "group"},
      {"convolution", "num_output: 3 kernel_size: 3 group: 3", "group"},
      {"convolution", "num_output: 3 kernel_size: 3 group: 2", "group"},
      {"pooling", "", "kernel"},
      {"pooling", "kernel_size: 2 stride: 0", "stride"},
      {"pooling", "kernel_size: 2 pad: 2", "pad"},
      {"pooling", "global_pooling: true kernel_size: 2", "kernel_size"},
      {"dropout", "dropout_ratio: 1", "dropout_ratio"},
      {"dropout", "dropout_ratio: -0.1", "dropout_ratio"},
      {"relu", "negative_slope: nan", "negative_slope"},
      {"batchnorm", "momentum: 0.9 factor: 0.1", "factor"},
      {"batchnorm", "momentum: 1.5", "momentum"},
      {"batchnorm", "factor: -0.1", "factor"},
      {"batchnorm", "epsilon: -1", "epsilon"},
      {"batchnorm", "epsilon: inf", "epsilon"}};
  for (const auto& [layer, settings, named] : mistakes) {
    EXPECT_THAT(SetupError(layer, {4, 5, 5}, fmt::format("{}_conf {{ {} }}", layer, settings)),
                HasSubstr(named));
  }
  EXPECT_THAT(SetupError("convolution", {25}, "convolution_conf { num_output: 1 kernel_size: 1 }"),
              HasSubstr("[25]"));
  EXPECT_THAT(SetupError("pooling", {25}, "pooling_conf { global_pooling: true }"),
              HasSubstr("[25]"));
}

TEST_P(Layers, RefuseBatchesThatDoNotFit) {
  const auto dense = MakeLayer("dense", {3}, "dense_conf { num_output: 2 }");
  EXPECT_THROW(dense->Forward(kEval, Random({2, 4})), InputError);
  EXPECT_THROW(dense->Forward(kEval, Tensor()), InputError);
  EXPECT_THROW(dense->Backward(kTrain, Random({2, 2})), InputError);
  dense->Forward(kTrain, Random({2, 3}));
  EXPECT_THROW(dense->Backward(kTrain, Random({5, 2})), InputError);
  const auto relu = MakeLayer("relu", {3});
  relu->Forward(kTrain, Random({2, 3}));
  relu->ClearSaved();
  EXPECT_THAT(Rejection([&] { relu->Backward(kTrain, Random({2, 3})); }), HasSubstr("Forward"));
}

TEST_P(Layers, RefuseToRunBeforeSetup) {
  for (const char* layer : {"dense", "convolution", "batchnorm"}) {
    EXPECT_THROW(CreateLayer(layer)->Forward(kEval, Random({2, 3, 4, 4})), InputError) << layer;
  }
}

TEST(Registry, IgnoresCaseAndSingasPrefixes) {
  for (const char* name : {"BatchNorm", "singa_batchnorm", "singacpp_batchnorm",
                           "singacuda_batchnorm", "CUDNN_BatchNorm"}) {
    EXPECT_EQ(CreateLayer(name)->layer_type(), CreateLayer("batchnorm")->layer_type());
  }
  for (const std::string& name : GetRegisteredLayers()) EXPECT_NE(CreateLayer(name), nullptr);
  EXPECT_THAT(GetRegisteredLayers(), testing::Contains("merge"));
  EXPECT_THAT(GetRegisteredLayers(false), testing::Not(testing::Contains("merge")));
}

TEST(Registry, SuggestsANameAndKeepsBuiltInLayers) {
  EXPECT_THAT(Rejection([] { CreateLayer("convolutoin"); }), HasSubstr("\"convolution\""));
  for (const char* name : {"ReLU", "cudnn_relu", "merge", ""}) {
    EXPECT_THROW(RegisterLayer<Layer>(name), InputError) << name;
  }
}

}  // namespace
}  // namespace singa::test
