#pragma once

namespace singa::test {

/// For [N, 2, 4, 4] images of three classes. It has a fork, each kind of fusion, and dropout.
inline constexpr const char* kResidualNet = R"(
  input { shape: [2, 4, 4] }
  layer { name: "conv1" type: "convolution" convolution_conf { num_output: 5 kernel_size: 3 pad: 1 bias_term: false } }
  layer { name: "bn1" type: "batchnorm" }
  layer { name: "relu1" type: "relu" }
  layer { name: "conv2" type: "convolution" convolution_conf { num_output: 5 kernel_size: 1 bias_term: false } }
  layer { name: "bn2" type: "batchnorm" }
  layer { name: "sum" type: "add" input: ["bn2", "relu1"] }
  layer { name: "relu2" type: "relu" }
  layer { name: "pool" type: "pooling" pooling_conf { kernel_size: 2 stride: 2 } }
  layer { name: "drop" type: "dropout" dropout_conf { dropout_ratio: 0.25 } }
  layer { name: "fc" type: "dense" dense_conf { num_output: 3 } })";

/// For [N, 2] points of two classes.
inline constexpr const char* kPlainNet = R"(
  input { shape: 2 }
  layer { name: "hidden" type: "dense" dense_conf { num_output: 12 } }
  layer { type: "tanh" }
  layer { name: "fc" type: "dense" dense_conf { num_output: 2 } })";

}  // namespace singa::test
