#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "io/file.h"
#include "io/fixtures.h"
#include "io/proto_text.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/io/model.h"
#include "singa-like/model/filler.h"
#include "singa-like/model/layer/activation.h"
#include "singa-like/model/layer/dense.h"
#include "singa-like/model/module.h"
#include "singa-like/model/registry.h"
#include "singa-like/proto/onnx.pb.h"
#include "singa-like/train/interchange.h"

namespace singa::test {
namespace {

class OnnxExportTest : public testing::Test {
 protected:
  /// Parameters get values from [0.1, 0.9] or its negative, so that no two can be swapped unseen.
  Net MakeNet(const std::string& text, DataType type = kFloat32) {
    Net net(Parse<NetConf>(text), {.data_type = type});
    for (NetParam& param : net.params()) {
      std::vector<double> values = Next(param.value.Size());
      for (double& v : values) v = (0.8 * v) + std::copysign(0.1, v);
      const Tensor drawn = Tensor::From(param.value.shape(), values);
      param.value.CopyData(param.info.role == "running_var" ? Abs(drawn) : drawn);
    }
    net.Compile(nullptr, CreateLoss(Parse<LossConf>("type: 'mse'")));
    return net;
  }

  onnx::ModelProto Written(const Net& net, const ModelInfo& info = {}) const {
    Export(net, info, path());
    onnx::ModelProto model;
    EXPECT_TRUE(model.ParseFromString(ReadFile(path())));
    return model;
  }

  LoadedNet ExpectRoundTrip(const Net& net, const ModelInfo& info = {}, double tolerance = 1e-5) {
    Export(net, info, path());
    LoadedNet again = Import(path());
    std::vector<Tensor> inputs;
    inputs.reserve(net.input_shapes().size());
    for (const Shape& sample : net.input_shapes()) {
      inputs.push_back(
          Tensor::From(WithBatch(3, sample), Next(3 * Product(sample))).AsType(net.data_type()));
    }
    EXPECT_TRUE(Near(Model::View(again.net, again.info).Predict(inputs),
                     Model::View(net, info).Predict(inputs), tolerance));
    return again;
  }

  /// Of a net that has only this layer.
  void ExpectLayerRoundTrip(const std::string& shape, const std::string& layer) {
    const std::string text = fmt::format("input {{ shape: [{}] }} layer {{ {} }}", shape, layer);
    SCOPED_TRACE(text);
    EXPECT_NO_THROW(ExpectRoundTrip(MakeNet(text)));
  }

  std::string path() const { return folder_ / "net.onnx"; }

 private:
  std::vector<double> Next(size_t count) {
    std::vector<double> values(count);
    for (double& value : values) value = std::sin(++drawn_ * 1.7);
    return values;
  }

  TempDir folder_;
  int drawn_ = 0;
};

template <class Named>
std::vector<std::string> WrittenNames(const google::protobuf::RepeatedPtrField<Named>& all) {
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Named& each : all) names.push_back(each.name());
  return names;
}

TEST_F(OnnxExportTest, EveryLayerComesBack) {
  const std::map<std::string, std::string> needed = {
      {"add", "input: ['data', 'data']"},
      {"clip", "clip_conf { min: -0.5 max: 0.25 }"},
      {"concat", "input: ['data', 'data']"},
      {"convolution", "convolution_conf { num_output: 2 kernel_size: 3 }"},
      {"dense", "dense_conf { num_output: 3 }"},
      {"diff_dense", "dense_conf { num_output: 3 }"},
      {"ensemble", "ensemble_conf { num_output: 2 hidden: [4, 3] }"},
      {"pooling", "pooling_conf { kernel_size: 2 }"},
      {"rnn", "rnn_conf { hidden_size: 3 }"},
      {"slice", "slice_conf { slice_point: 1 }"},
      {"attention", "attention_conf { num_heads: 2 }"},
      {"deconvolution", "convolution_conf { num_output: 2 kernel_size: 3 }"},
      {"groupnorm", "groupnorm_conf { num_groups: 1 }"},
      {"multiply", "input: ['data', 'data']"},
      {"pad", "pad_conf { pad: [1, 2] }"},
      {"reshape", "reshape_conf { shape: [0, -1] }"},
      {"transformer", "transformer_conf { num_layers: 1 num_heads: 2 }"}};
  const std::set<std::string> of_sequences = {"attention", "rnn", "token_pooling", "transformer"};
  const std::vector<std::string> with_aliases = GetRegisteredLayers();
  for (const std::string& type : GetRegisteredLayers(false)) {
    if (std::ranges::count(with_aliases, "singa_" + type) == 0) continue;  // Another test's own.
    if (type == "embedding") continue;  // It takes ids, which the Python tests give it.
    const auto settings = needed.find(type);
    const char* shape = of_sequences.contains(type) ? "5, 4" : "3, 5, 4";
    ExpectLayerRoundTrip(
        type == "columns" || type == "ensemble" ? "5" : shape,
        fmt::format("type: '{}' {}", type, settings == needed.end() ? "" : settings->second));
  }
}

TEST_F(OnnxExportTest, LayersOfAnyRankComeBack) {
  for (const char* shape : {"6", "6, 3", "6, 3, 2", "6, 2, 3, 2"}) {
    for (const char* layer :
         {"type: 'bias'", "type: 'scale'", "type: 'prelu'", "type: 'softmax'", "type: 'flatten'",
          "type: 'prelu' prelu_conf { channel_shared: true }",
          "type: 'relu' relu_conf { negative_slope: 0.1 }", "type: 'clip' clip_conf { min: 0 }",
          "type: 'clip' clip_conf { max: 0 }", "type: 'add'", "type: 'concat'",
          "type: 'add' input: ['data', 'data', 'data']",
          "type: 'concat' input: ['data', 'data'] concat_conf { axis: -1 }",
          "type: 'slice' slice_conf { axis: -1 slice_point: 1 }",
          "type: 'dense' dense_conf { num_output: 2 bias_term: false }",
          "type: 'lrn' lrn_conf { local_size: 3 }", "type: 'lrn' lrn_conf { alpha: 0 k: 2 }",
          "type: 'lrn' lrn_conf { local_size: 4 alpha: 2 beta: 0.6 k: 1.5 }"}) {
      ExpectLayerRoundTrip(shape, layer);
    }
  }
  for (const char* shape : {"6", "6, 3"})
    ExpectLayerRoundTrip(shape, "type: 'batchnorm' batchnorm_conf { epsilon: 0.01 }");
}

TEST_F(OnnxExportTest, WindowsComeBack) {
  ExpectLayerRoundTrip("4, 9, 8", R"(type: 'convolution' convolution_conf { num_output: 6 group: 2
      kernel_size: [3, 2] stride: [2, 1] pad: [1, 0] dilation: [1, 2] bias_term: false })");
  for (const char* pool : {"MAX", "AVE"}) {
    for (const char* window :
         {"global_pooling: true", "kernel_size: 3 stride: 2 pad: 1",
          "kernel_size: 3 stride: 2 ceil: true", "kernel_size: 3 stride: 2 pad: 1 ceil: true",
          "kernel_size: 2 stride: 3 ceil: true", "kernel_size: 2 stride: 2 pad: 1 ceil: true"}) {
      for (const char* shape : {"2, 6, 6", "2, 6, 7"}) {
        ExpectLayerRoundTrip(
            shape, fmt::format("type: 'pooling' pooling_conf {{ pool: {} {} }}", pool, window));
      }
    }
  }
}

TEST_F(OnnxExportTest, RecurrentLayersComeBack) {
  for (const char* mode : {"relu", "tanh", "lstm", "gru"}) {
    for (const char* direction : {"unidirectional", "bidirectional"}) {
      for (const bool sequences : {true, false}) {
        for (const int stacks : {1, 2}) {
          ExpectLayerRoundTrip(
              stacks == 1 ? "1, 4, 2" : "4, 2",
              fmt::format("type: 'rnn' rnn_conf {{ hidden_size: 3 rnn_mode: '{}' direction: '{}' "
                          "return_sequences: {} num_stacks: {} }}",
                          mode, direction, sequences, stacks));
        }
      }
    }
  }
}

constexpr const char* kExportedBranches = R"(
  input { name: "left" shape: [2, 2] }
  input { name: "right" shape: 4 }
  layer { name: "a" type: "dense" input: "left" dense_conf { num_output: 6 } }
  layer { name: "b" type: "dense" input: "right" dense_conf { num_output: 6 } share: "a" }
  layer { name: "head" type: "tanh" }
  layer { name: "cut" type: "slice" input: "a" slice_conf { slice_point: [1, 3] } }
  layer { name: "fork" type: "split" input: "b" }
  layer { name: "out" type: "concat" input: ["cut:1", "fork:1"] })";

TEST_F(OnnxExportTest, SharedParametersAreWrittenOnceAndFurtherHeadsAreOutputs) {
  const onnx::GraphProto graph = Written(MakeNet(kExportedBranches)).graph();
  EXPECT_THAT(WrittenNames(graph.input()), ElementsAre("left", "right"));
  EXPECT_THAT(WrittenNames(graph.output()), ElementsAre("out", "head"));
  EXPECT_THAT(WrittenNames(graph.initializer()), ElementsAre("a.weight", "a.bias", "cut/sizes"));
}

TEST_F(OnnxExportTest, BranchesComeBack) {
  const Net net = MakeNet(kExportedBranches);
  EXPECT_EQ(ExpectRoundTrip(net).net.params().size(), 2);
  ExpectRoundTrip(net, Parse<ModelInfo>("preprocessing { mean: [1, 2, 3, 4, 5, 6, 7, 8] std: 3 }"));
}

TEST_F(OnnxExportTest, WhatSurroundsTheNetComesBack) {
  for (const char* text : {
           R"(preprocessing { mean: [0.1, 0.2] std: [2, 3] } class_name: ['a', '"b"', '\377'])",
           "preprocessing { std: 255 } resize: 'crop'",
           "preprocessing { mean: 0.5 } target_mean: 10 target_std: 3",
           "target_mean: 10",
       }) {
    SCOPED_TRACE(text);
    const auto info = Parse<ModelInfo>(text);
    const Net net = MakeNet(R"(input { shape: [2, 3, 3] }
                               layer { name: "fc" type: "dense" dense_conf { num_output: 3 } })");
    const LoadedNet again = ExpectRoundTrip(net, info);
    EXPECT_EQ(again.info.SerializeAsString(), info.SerializeAsString());
    EXPECT_EQ(again.net.loss()->conf().type(), "mse");
  }
}

TEST_F(OnnxExportTest, AHuberLossOnScaledTargetsComesBack) {
  const auto info = Parse<ModelInfo>("target_mean: 10 target_std: 30");
  const Tensor x = Tensor::From<float>({3, 1}, {-1, 0.5, 2});
  const Tensor targets = Tensor::From<float>({3, 2}, {-90, 0, 10, 20, 30, 200});
  for (const std::string activation : {"relu", "gelu"}) {
    SCOPED_TRACE(activation);
    Net net = MakeNet("input { shape: 1 } layer { type: '" + activation +
                      "' } layer { type: 'dense' dense_conf { num_output: 2 } }");
    net.Compile(nullptr, std::make_shared<Huber>(0.5));
    const LoadedNet again = ExpectRoundTrip(net, info, 1e-4);
    const bool one_layer = again.net.layers()[0]->layer_type() == "onnx";
    EXPECT_EQ(one_layer, activation == "gelu");
    const double loss = Model::View(net, info).Evaluate(x, targets).loss;
    EXPECT_NEAR(Model::View(again.net, again.info).Evaluate(x, targets).loss, loss, 1e-4 * loss);

    // No one delta stands for two standard deviations.
    const Warnings warnings;
    Export(net, Parse<ModelInfo>("target_means: [0, 0] target_stds: [2, 3]"), path());
    Import(path());
    EXPECT_EQ(testing::Value(warnings.messages(), testing::Contains(HasSubstr("Huber"))),
              one_layer);
  }
}

TEST_F(OnnxExportTest, NamesAreValidAndUnique) {
  const Net net = MakeNet(R"(
    input { name: "" shape: [2, 2] }
    layer { name: "fc" type: "dense" dense_conf { num_output: 3 } }
    layer { name: "fc.weight" type: "tanh" }
    layer { name: "fc/flatten" type: "tanh" }
    layer { name: "preprocess/mean" type: "bias" }
    layer { name: "\377" type: "tanh" })");
  const onnx::GraphProto graph = Written(net).graph();
  EXPECT_THAT(WrittenNames(graph.input()), ElementsAre("unnamed"));
  EXPECT_THAT(WrittenNames(graph.node()), ElementsAre("fc/flatten_2", "fc", "fc.weight",
                                                      "fc/flatten", "preprocess/mean_2", "\\xff"));
  EXPECT_EQ(graph.initializer(0).name(), "fc.weight_2");
  ExpectRoundTrip(net);
}

TEST_F(OnnxExportTest, Float64StaysWhereOnnxRuntimeHasIt) {
  const Warnings warnings;
  const Net dense = MakeNet(kExportedBranches, kFloat64);
  EXPECT_EQ(ExpectRoundTrip(dense, {}, 1e-14).net.data_type(), kFloat64);
  EXPECT_THAT(warnings.messages(), testing::Not(testing::Contains(HasSubstr("float32"))));

  const onnx::ModelProto model = Written(ImageNet({.data_type = kFloat64}));
  for (const onnx::TensorProto& tensor : model.graph().initializer())
    EXPECT_EQ(tensor.data_type(), onnx::TensorProto::FLOAT);
  EXPECT_THAT(warnings.messages(),
              testing::Contains(AllOf(HasSubstr("to float32"), HasSubstr("\"conv\""))));
}

TEST_F(OnnxExportTest, WarnsOfATableAndOfAMeanThatEatsDigits) {
  const Warnings warnings;
  Written(LinearNet({2}, 2), Parse<ModelInfo>(R"(preprocessing { mean: [0, 1.7e9] std: [1, 60] }
      table { column { name: "size" } column { name: "time" } })"));
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("loses digits"), HasSubstr("table")));
}

class GatedResidual : public Module {
  void Build(const Shape& in) override {
    inner_ = Child("inner", Dense(in[0]));
    AddParam({"gain"}, in, ConstantFiller(0.5));
  }
  Tensor Compute(const Tensor& x) override {
    Tensor y = inner_(ReLU(inner_(x)));
    y *= param("gain");
    return x + y;
  }
  ChildLayer inner_;
};

class FunctionModule : public Module {
 public:
  explicit FunctionModule(std::function<Tensor(const Tensor&)> function)
      : function_(std::move(function)) {}

 private:
  Tensor Compute(const Tensor& x) override { return function_(x); }
  std::function<Tensor(const Tensor&)> function_;
};

TEST_F(OnnxExportTest, AModuleIsTracedAndItsParametersKeepTheirNames) {
  Net net(Shape{3});
  net.Add(std::make_shared<GatedResidual>(), Parse<LayerConf>("name: 'block'"));
  ExpectRoundTrip(net);
  const onnx::GraphProto graph = Written(net).graph();
  EXPECT_THAT(
      WrittenNames(graph.initializer()),
      testing::UnorderedElementsAre("block.gain", "block.inner.weight", "block.inner.bias"));
  EXPECT_EQ(graph.node_size(), 5);
}

TEST_F(OnnxExportTest, AModuleByItself) {
  GatedResidual module;
  const Tensor x = Reshape(Arange(21, nullptr, kFloat32), {7, 3}) / 10 - 1;
  const Tensor y = module.Call(kEval, {x})[0].Detach();
  ExportModule(module, {SliceRows(x, 0, 1)}, path());
  EXPECT_TRUE(Near(Import(path()).net.Predict(x), y, 1e-5));
}

TEST_F(OnnxExportTest, AnImportedGraphIsSplicedBeforeAHead) {
  Net first(Shape{3});
  first.Add(std::make_shared<GatedResidual>(), Parse<LayerConf>("name: 'block'"));
  first.Add(std::make_shared<FunctionModule>([](const Tensor& x) { return Erf(x); }),
            Parse<LayerConf>("name: 'erf'"));
  const NetConf imported = ExpectRoundTrip(first).net.conf();
  ASSERT_EQ(imported.layer(0).type(), "onnx");
  ExpectRoundTrip(MakeNet(ToProtoText(imported) + "layer { type: 'layernorm' }"));
}

TEST_F(OnnxExportTest, ASubclassIsTracedAndNotTakenForItsBase) {
  struct OwnTanh : Activation {
    OwnTanh() : Activation("tanh") {}
    using Activation::Forward;
    const Tensor Forward(int flag, const Tensor& x) override {
      return 2 * Activation::Forward(flag, x);
    }
  };
  Net net(Shape{2});
  net.Add(std::make_shared<OwnTanh>(), Parse<LayerConf>("name: 'own'"));
  ExpectRoundTrip(net);
}

TEST_F(OnnxExportTest, RefusesAllLayersThatCannotBeTracedAtOnce) {
  Net net(Shape{2});
  const auto add = [&](const char* name, const std::function<Tensor(const Tensor&)>& function) {
    LayerConf conf;
    conf.set_name(name);
    net.Add(std::make_shared<FunctionModule>(function), conf);
  };
  add("reads", [](const Tensor& x) { return x * Contiguous(x).data<float>()[0]; });
  add("views", [](const Tensor& x) { return x.View({x.shape(0), 1}, x.stride()); });
  add("writes", [](Tensor x) { return x += 1; });
  EXPECT_THAT(Rejection([&] { Written(net); }),
              AllOf(testing::ContainsRegex("\"reads\"[^\n]*outside tensor operations"),
                    testing::ContainsRegex("\"views\"[^\n]*raw view"),
                    testing::ContainsRegex("\"writes\"[^\n]*in place")));
  EXPECT_FALSE(std::filesystem::exists(path()));
}

}  // namespace
}  // namespace singa::test
