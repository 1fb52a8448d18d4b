// Made-up inputs of several sizes, on which a net or a module is traced and then checked.
#pragma once

#include <functional>
#include <vector>

#include "singa-like/model/net.h"

namespace singa::onnx {

using Tensors = std::vector<Tensor>;
using TensorFunction = std::function<Tensors(const Tensors&)>;

/// What a function gave, for each set of inputs.
struct Samples {
  std::vector<Tensors> to_trace, to_check;
};

/// Calls `run` on inputs like the net's. It finds out by trying which sizes and values `run`
/// accepts, and which of the axes that vary must have one size.
Samples DrawSamples(const Net& net, const TensorFunction& run);

}  // namespace singa::onnx
