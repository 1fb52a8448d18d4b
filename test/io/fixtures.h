// Small nets and hand-made files for the tests of data and io.
#pragma once

#include <string>
#include <vector>

#include "singa-like/model/net.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// The bytes of `values`, little-endian.
template <class T>
std::string BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline std::string Copies(const std::string& text, size_t count) {
  std::string all;
  for (size_t i = 0; i < count; ++i) all += text;
  return all;
}

/// 0, 1, 2... in row-major order.
inline Tensor Counting(const Shape& shape, DataType type = kFloat32) {
  std::vector<double> values(Product(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i);
  return Tensor::From(shape, values).AsType(type);
}

/// One dense layer, "fc", with the default loss and no optimizer.
inline Net LinearNet(const Shape& input, unsigned outputs, const NetOptions& options = {}) {
  Net net(input, options);
  auto conf = Parse<LayerConf>("name: 'fc' type: 'dense'");
  conf.mutable_dense_conf()->set_num_output(outputs);
  net.Add(conf);
  net.Compile(nullptr, CreateLoss());
  return net;
}

/// From [2, 4, 4] to 3 classes, with statistics, randomness and a square dense layer.
inline Net ImageNet(const NetOptions& options = {}, const std::string& optimizer = "") {
  Net net(Parse<NetConf>(R"(
    input { shape: [2, 4, 4] }
    layer { name: "conv" type: "convolution" convolution_conf { num_output: 3 kernel_size: 3 } }
    layer { name: "bn" type: "batchnorm" }
    layer { type: "relu" }
    layer { type: "dropout" dropout_conf { dropout_ratio: 0.3 } }
    layer { name: "square" type: "dense" dense_conf { num_output: 12 } }
    layer { name: "out" type: "dense" dense_conf { num_output: 3 } })"),
          options);
  net.Compile(CreateOptimizer(Parse<OptimizerConf>(optimizer)), CreateLoss());
  return net;
}

inline std::string SafetensorsFile(const std::string& header, const std::string& data) {
  return BytesOf<uint64_t>({header.size()}) + header + data;
}

}  // namespace singa::test
