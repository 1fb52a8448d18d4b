// What an ONNX graph states about its inputs, and what follows from that.
#pragma once

#include "model/onnx/program.h"

namespace singa::onnx {

DataType TypeOf(const ValueInfoProto& value);
/// With kVaries for each size that is left open, or nothing if even the rank is.
std::optional<Shape> StatedShape(const ValueInfoProto& value);

/// The inputs in the graph's order and working types, on `device`. Rejects those that do not have
/// the stated shapes, or whose values do not fit the stated types.
std::vector<Value> Conformed(const GraphProto& graph, const Tensors& inputs,
                             const std::shared_ptr<Device>& device);

/// The size that all inputs state for their first axis, which may be kVaries. Nothing if there is
/// no such axis.
std::optional<size_t> BatchOf(const GraphProto& graph);

/// The shape of a sample of the first output, if that has a row for each row of the inputs and
/// its shape does not depend on their values. Rejects a graph that cannot run on the shapes that it
/// states.
std::optional<Shape> OutputSampleOf(const Program& program);

}  // namespace singa::onnx
