#include "support/layer_cases.h"

#include <algorithm>

#include "singa-like/model/registry.h"

namespace singa::test {
namespace {

// A layer without a row is checked with LayerCase's defaults.
std::vector<LayerCase> SpecialCases() {
  return {
      {"add", "", {{2, 3, 2, 2}, {2, 3, 2, 2}}},
      {"add", "", {{2, 5}, {2, 5}, {2, 5}}},
      {"attention", "attention_conf { num_heads: 2 causal: true rotary: true }", {{2, 3, 4}}},
      {"attention",
       "attention_conf { num_heads: 2 num_kv_heads: 1 head_size: 3 dropout: 0.3 bias_term: false }",
       {{2, 3, 2}, {2, 4, 3}}},
      {"batchnorm"},
      {"batchnorm", "batchnorm_conf { epsilon: 0.1 }", {{5, 3}}},
      {"batchnorm", "", {{1, 3}}},
      {"batchnorm", "", {{1, 2, 2, 2}}},
      {"bias"},
      {"bias", "", {{3, 7}}},
      {"clip", "clip_conf { min: -0.3 max: 0.6 }"},
      {"clip", "clip_conf { max: 0.2 }", {{3, 7}}},
      {"concat", "", {{2, 3, 2, 2}, {2, 1, 2, 2}, {2, 2, 2, 2}}},
      {"concat", "concat_conf { axis: -1 }", {{2, 3, 2}, {2, 3, 1}}},
      {"concat", "", {{3, 4}}},
      {"convolution", "convolution_conf { num_output: 4 kernel_size: 3 pad: 1 }"},
      {"convolution",
       "convolution_conf { num_output: 6 group: 2 kernel_size: [2, 3] stride: [2, 1] pad: [0, 1] "
       "dilation: [1, 2] bias_term: false }",
       {{2, 4, 5, 4}}},
      {"convolution",
       "convolution_conf { num_output: 2 kernel_size: 3 stride: 2 pad: 1 }",
       {{2, 3, 6}}},
      {"convolution", "convolution_conf { num_output: 2 kernel_size: 2 pad_end: [1, 2] }"},
      {"convolution",
       "convolution_conf { num_output: 4 group: 2 kernel_size: [3, 2, 1] pad: [1, 0, 0] stride: "
       "[2, 1, 1] }",
       {{2, 4, 3, 3, 2}}},
      {"deconvolution",
       "convolution_conf { num_output: 2 kernel_size: 3 stride: 2 pad: 1 output_pad: 1 }",
       {{2, 3, 2, 3}}},
      {"deconvolution",
       "convolution_conf { num_output: 2 kernel_size: 4 stride: 2 pad_end: 1 }",
       {{2, 3, 4}}},
      {"deconvolution",
       "convolution_conf { num_output: 2 kernel_size: 2 stride: 2 }",
       {{2, 2, 2, 1, 2}}},
      {"elu", "elu_conf { alpha: 0.5 }"},
      {"groupnorm", "groupnorm_conf { num_groups: 2 }", {{2, 4, 3, 2}}},
      {"instancenorm"},
      {"instancenorm", "instancenorm_conf { affine: true }", {{2, 3, 5}}},
      {"logsoftmax"},
      {"logsoftmax", "logsoftmax_conf { axis: -1 }", {{2, 3, 4}}},
      {"pad", "pad_conf { pad: [1, 2, -1, 0] value: 0.5 }"},
      {"pad", R"(pad_conf { pad: [2, 1] mode: "reflect" })", {{2, 3, 4}}},
      {"reduce"},
      {"reduce", R"(reduce_conf { op: "max" axis: [1, -1] keep_axes: true })"},
      {"reshape", "reshape_conf { shape: [0, -1, 2] }"},
      {"transpose"},
      {"transpose", "transpose_conf { axes: [0, 2, 3, 1] }"},
      {"upsample"},
      {"upsample", R"(upsample_conf { size: [5, 3] mode: "linear" })"},
      {"pooling", "pooling_conf { kernel_size: 2 stride: 2 pad_end: 1 }", {{2, 3, 5}}},
      {"pooling", "pooling_conf { pool: AVE kernel_size: 3 pad: 1 count_pad: false }"},
      {"pooling", "pooling_conf { kernel_size: 2 stride: 2 ceil: true }", {{2, 2, 3, 4, 2}}},
      {"batchnorm", "", {{2, 2, 2, 2, 2}}},
      {"rnn",
       R"(rnn_conf { hidden_size: 2 rnn_mode: "lstm" num_stacks: 2 direction: "bidirectional" return_state: true })",
       {{2, 3, 1}, {2, 4, 2}, {2, 4, 2}}},
      {"rnn",
       R"(rnn_conf { hidden_size: 2 rnn_mode: "gru" channels_first: true })",
       {{2, 3, 4}, {2, 2}}},
      {"rnn",
       R"(rnn_conf { hidden_size: 2 rnn_mode: "gru" return_sequences: false return_state: true })",
       {{2, 3, 4}}},
      {"dense", "dense_conf { num_output: 4 }", {{2, 3, 2, 2}}},
      {"dense", "dense_conf { num_output: 1 bias_term: false }", {{3, 7}}},
      {"dense", "dense_conf { num_output: 4 axis: -1 }", {{2, 3, 2, 2}}},
      {"dense", "dense_conf { num_output: 2 axis: 2 }", {{2, 3, 2, 2}}},
      {"dense", "dense_conf { num_output: 4 transpose: true }", {{2, 3, 2, 2}}},
      {"dense", "dense_conf { num_output: 2 transpose: true axis: -1 }", {{2, 3, 2}}},
      {"diff_dense", "dense_conf { num_output: 4 }", {{2, 3, 2, 2}}},
      {"embedding", "embedding_conf { vocabulary: 4 num_output: 3 positions: 6 }", {{2, 5}}, 4},
      {"embedding", "embedding_conf { vocabulary: 3 num_output: 2 }", {{2, 2, 3}}, 3},
      {"columns", "columns_conf { bins: 4 number_width: 2 plain: 1 }", {{3, 4}}},
      {"ensemble", "ensemble_conf { num_output: 2 hidden: [4, 3] members: 3 }", {{3, 4}}},
      {"ensemble", "ensemble_conf { num_output: 1 hidden: 4 members: 1 dropout: 0.2 }", {{3, 4}}},
      {"gelu"},
      {"gelu", R"(gelu_conf { approximate: "tanh" })"},
      {"lrn", "", {{2, 7, 2, 3}}},
      {"lrn", "lrn_conf { local_size: 4 alpha: 2 beta: 0.6 k: 0.5 }", {{3, 6}}},
      {"multiply", "", {{2, 3, 2, 2}, {2, 3, 1, 1}, {2, 3, 2, 2}}},
      {"pooling", "pooling_conf { kernel_size: 3 stride: 2 pad: 1 }"},
      {"pooling",
       "pooling_conf { pool: AVE kernel_h: 3 kernel_w: 2 stride: 2 pad_h: 1 ceil: true }"},
      {"pooling", "pooling_conf { pool: AVE global_pooling: true }"},
      {"pooling", "pooling_conf { global_pooling: true }"},
      {"prelu"},
      {"prelu", "prelu_conf { channel_shared: true }", {{3, 7}}},
      {"prelu", R"(prelu_conf { format: "NHWC" })", {{2, 3, 2, 4}}},
      {"relu"},
      {"relu", "relu_conf { negative_slope: 0.1 }"},
      {"relu", "relu_conf { negative_slope: -0.5 }"},
      {"rnn", "rnn_conf { hidden_size: 3 }", {{2, 3, 2}}},
      {"rnn", R"(rnn_conf { hidden_size: 2 rnn_mode: "gru" })", {{1, 1, 2}}},
      {"rnn",
       R"(rnn_conf { hidden_size: 2 rnn_mode: "tanh" num_stacks: 3 dropout: 0.3
                     return_sequences: false })",
       {{3, 1, 3, 2}}},
      {"rnn",
       R"(rnn_conf { hidden_size: 2 rnn_mode: "lstm" num_stacks: 2 dropout: 0.3
                     direction: "bidirectional" })",
       {{2, 3, 1}}},
      {"rnn",
       R"(rnn_conf { hidden_size: 2 rnn_mode: "gru" direction: "bidirectional"
                     return_sequences: false })",
       {{2, 4, 3}}},
      {"scale"},
      {"scale", "", {{3, 7}}},
      {"slice", "slice_conf { slice_point: 1 }"},
      {"slice", "slice_conf { axis: -1 slice_point: [2, 3] }"},
      {"softmax"},
      {"softmax", "", {{3, 7}}},
      {"softmax", "softmax_conf { axis: -1 }", {{2, 3, 4}}},
      {"softmax", "softmax_conf { axis: 2 }", {{2, 3, 4, 2}}},
      {"split", "split_conf { output_size: 3 }", {{2, 3, 2}}},
      {"patch_tokens", "", {{2, 3, 2, 2}}},
      {"token_pooling", "", {{2, 3, 2}}},
      {"token_pooling", R"(token_pooling_conf { pool: "max" })", {{2, 3, 2}}},
      {"token_pooling", R"(token_pooling_conf { pool: "last" })", {{2, 3, 2}}},
      {"transformer",
       "transformer_conf { num_layers: 1 num_heads: 1 hidden: 2 causal: true epsilon: 0.1 }",
       {{2, 3, 3}}},
      {"transformer",
       R"(transformer_conf { num_layers: 1 num_heads: 1 hidden: 2 norm: "rmsnorm" epsilon: 0.1
                             post_norm: true gated: true activation: "swish" bias_term: false
                             dropout: 0.2 })",
       {{2, 2, 2}, {2, 3, 1}}},
  };
}

// Read before any test registers a layer of its own.
const std::vector<std::string> kBuiltInLayers = GetRegisteredLayers(false);

}  // namespace

std::vector<LayerCase> AllLayerCases() {
  std::vector<LayerCase> cases = SpecialCases();
  for (const std::string& type : kBuiltInLayers) {
    if (std::ranges::count(cases, type, &LayerCase::type) == 0) cases.push_back({type});
  }
  return cases;
}

}  // namespace singa::test
