// Any function of tensors as ONNX's nodes, by tracing it.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "convert/onnx/export_graph.h"
#include "convert/onnx/export_samples.h"

namespace singa::onnx {

struct FunctionToWrite {
  TensorFunction run;
  /// By their names, as model files hold them.
  std::vector<std::pair<std::string, Tensor>> params;
  /// Each holds the inputs, and then what `run` gives for them.
  Samples samples;
  /// The values' names, which have been claimed.
  NameList inputs, outputs;
};

/// Whether every window in it that slides along an axis which varies takes three or more numbers of
/// positions in these samples. If not, what follows from that number would be taken for a constant.
bool VariesThroughout(const FunctionToWrite& function, const Samples& samples);

/// Gives it samples, for inputs of these kinds.
void DrawSamplesFor(const SampleKinds& inputs, FunctionToWrite* function);

/// Adds the nodes, and runs them on the samples that are to be checked. What they would not compute
/// as the function does is an InputError that gives the cause.
void WriteTraced(const FunctionToWrite& function, GraphWriter* graph);

}  // namespace singa::onnx
