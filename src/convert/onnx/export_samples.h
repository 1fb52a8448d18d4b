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

/// The samples of each input, and their device.
struct SampleKinds {
  std::vector<Shape> shapes;
  std::vector<DataType> types;
  std::shared_ptr<Device> device;
};
SampleKinds InputsOf(const Net& net);

/// Calls `run` on such inputs. It finds out by trying which sizes and values `run` accepts, and
/// which of the axes that vary must have one size. `suffice` says whether those are long enough.
Samples DrawSamples(const SampleKinds& inputs, const TensorFunction& run,
                    const std::function<bool(const Samples&)>& suffice);

}  // namespace singa::onnx
