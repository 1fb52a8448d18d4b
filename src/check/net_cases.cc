// Training steps of small nets. There are enough of them for a GPU to record one and replay it.
#include "check/op_case.h"
#include "io/proto_text.h"
#include "singa-like/model/net.h"

namespace singa::check {
namespace {

struct SmallNet {
  const char* name;
  const char* layers;
};

// Their functions are smooth where they can be, so that no rounding tips a ReLU or a maximum.
constexpr SmallNet kSmallNets[] = {
    {"a perceptron", R"(
       input { name: "data" shape: 19 }
       layer { type: "dense" dense_conf { num_output: 24 } } layer { type: "tanh" }
       layer { type: "dropout" }
       layer { type: "dense" dense_conf { num_output: 5 } })"},
    {"a residual net", R"(
       input { name: "data" shape: [3, 7, 6] }
       layer { type: "convolution" convolution_conf { num_output: 8 kernel_size: 3 pad: 1 } }
       layer { type: "batchnorm" } layer { name: "stem" type: "tanh" }
       layer { type: "convolution" convolution_conf { num_output: 8 kernel_size: 3 pad: 1 } }
       layer { name: "branch" type: "batchnorm" }
       layer { type: "add" input: ["branch", "stem"] } layer { type: "tanh" }
       layer { type: "pooling" pooling_conf { pool: AVE global_pooling: true } }
       layer { type: "dense" dense_conf { num_output: 5 } })"},
    {"an LSTM", R"(
       input { name: "data" shape: [4, 6] }
       layer { type: "rnn" rnn_conf { hidden_size: 9 rnn_mode: "lstm" } }
       layer { type: "dense" dense_conf { num_output: 5 } })"},
    {"a transformer", R"(
       input { name: "data" shape: 7 }
       layer { name: "tokens" type: "embedding"
               embedding_conf { vocabulary: 5 num_output: 8 positions: 7 } }
       layer { type: "transformer" transformer_conf { num_layers: 1 num_heads: 2 num_kv_heads: 1
               causal: true rotary: true dropout: 0.25 epsilon: 0.01 weight_std: 0.2 } }
       layer { type: "dense" dense_conf { axis: -1 tie: "tokens" } })"},
};

template <class Conf>
Conf Parsed(const char* text) {
  Conf conf;
  ParseProtoText(text, &conf);
  return conf;
}

std::vector<Tensor> Steps(const SmallNet& small, Operands& make) {
  constexpr size_t kBatch = 11;
  constexpr int kSteps = 6;
  Net net(Parsed<NetConf>(small.layers));
  net.AsType(make.type());
  net.ToDevice(make.device());
  net.Compile(
      CreateOptimizer(Parsed<OptimizerConf>(R"(type: "sgd" learning_rate: 0.1 momentum: 0.9)")),
      CreateLoss(LossConf()));
  const Shape batch = WithBatch(kBatch, net.input_shape());
  const size_t classes = net.output_shape().back();
  Shape labels = WithBatch(kBatch, net.output_shape());
  labels.pop_back();
  const auto draw = [&] {
    return IsFloating(net.input_types()[0]) ? make.Random(batch) : make.Indices(batch, classes);
  };
  for (int step = 0; step < kSteps; ++step) {
    const Tensor x = draw();
    net.Step(x, make.Indices(labels, classes));
  }
  std::vector<Tensor> results = {make.Of({1}, {net.TakeMetrics().loss}), net.Predict(draw())};
  for (const NetParam& param : net.params()) results.push_back(param.value);
  return results;
}

}  // namespace

void AddNetCases(std::vector<OpCase>& cases) {
  for (const SmallNet& small : kSmallNets)
    cases.push_back({"training steps", small.name, Rounding::kTraining,
                     [&](Operands& make) { return Steps(small, make); }});
}

}  // namespace singa::check
