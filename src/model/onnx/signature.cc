#include "model/onnx/signature.h"

#include <algorithm>
#include <array>

#include "core/device/dry_device.h"
#include "core/tensor/integers.h"
#include "core/varying_axes.h"
#include "singa-like/core/autograd.h"

namespace singa::onnx {
namespace {

// The first output's shape, where the first axes that are open have the size `batch`, and the
// others `length`.
Shape Rehearse(const Program& program, size_t batch, size_t length) {
  const NoGrad untracked;
  const std::shared_ptr<Device> dry = NewDryDevice();
  std::vector<Value> given;
  for (const ValueInfoProto& input : program.graph().input()) {
    std::optional<Shape> shape = StatedShape(input);
    if (!shape) throw NeedsValues();  // NOLINT(*-exception-baseclass)
    if (!shape->empty() && shape->front() == kVaries) shape->front() = batch;
    given.push_back({Tensor(WithVarying(*shape, length), dry, Working(TypeOf(input)))});
  }
  for (const Weight& weight : program.weights())
    given.push_back({Tensor(weight.shape, dry, weight.type)});
  return program.Run(std::move(given), dry).at(0).shape();
}

// Whether a recurrent op or a softmax runs along the inputs' first axis, which is then no batch.
bool MixesRows(const GraphProto& graph) {
  constexpr std::array kMovers = {"Einsum", "Expand",  "Flatten",   "Reshape",
                                  "Shape",  "Squeeze", "Transpose", "Unsqueeze"};
  std::set<std::string> by_rows;
  for (const ValueInfoProto& input : graph.input()) by_rows.insert(input.name());
  const auto has_rows = [&](const std::string& name) { return by_rows.contains(name); };
  for (const NodeProto& node : graph.node()) {
    const std::string& op = node.op_type();
    if (std::ranges::count(kMovers, op) > 0 || std::ranges::none_of(node.input(), has_rows))
      continue;
    const Call c = {.node = node};
    const bool recurs = op == "RNN" || op == "GRU" || op == "LSTM";
    if (has_rows(node.input(0)) &&
        (recurs ? c.Int("layout") == 0 : op.ends_with("Softmax") && c.Int("axis", 1) == 0))
      return true;
    by_rows.insert(node.output().begin(), node.output().end());
    by_rows.erase("");
  }
  return false;
}

}  // namespace

DataType TypeOf(const ValueInfoProto& value) {
  const std::optional<DataType> type = TypeFor(value.type().tensor_type().elem_type());
  if (!type) Reject("\"{}\" is not a tensor of a supported type", value.name());
  return *type;
}

std::optional<Shape> StatedShape(const ValueInfoProto& value) {
  if (!value.type().tensor_type().has_shape()) return std::nullopt;
  Shape shape;
  for (const auto& dim : value.type().tensor_type().shape().dim())
    shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value() : kVaries);
  return shape;
}

std::vector<Value> Conformed(const GraphProto& graph, const Tensors& inputs,
                             const std::shared_ptr<Device>& device) {
  std::vector<Value> values;
  for (const ValueInfoProto& input : graph.input()) {
    const Tensor& x = inputs.at(values.size());
    At(fmt::format("input \"{}\"", input.name()), [&] {
      const Shape stated = StatedShape(input).value_or(x.shape());
      Require(!x.empty() && Matches(x.shape(), stated), "expected the shape {}, got {}", stated,
              x.shape());
      const DataType type = Working(TypeOf(input));
      values.push_back({(IsFloating(type) ? x.AsType(type) : AsExactly(x, type)).To(device)});
    });
  }
  return values;
}

std::optional<size_t> BatchOf(const GraphProto& graph) {
  std::optional<size_t> batch;
  for (const ValueInfoProto& input : graph.input()) {
    const Shape shape = StatedShape(input).value_or(Shape());
    if (shape.size() < 2 || shape.size() > kMaxRank || std::ranges::count(shape, 0) > 0 ||
        batch.value_or(shape[0]) != shape[0])
      return std::nullopt;
    batch = shape[0];
  }
  return batch;
}

std::optional<Shape> OutputSampleOf(const Program& program) try {
  const size_t batch = BatchOf(program.graph()).value_or(0);
  const bool independent = batch == 1 || (batch > 0 && !MixesRows(program.graph()));
  const auto has_rows = [&](const Shape& y, size_t open) {
    return independent && !y.empty() && y[0] == (batch == kVaries ? open : batch) && Product(y) > 0;
  };
  const auto varies = [](const auto& input) {
    return Varies(StatedShape(input).value_or(Shape()));
  };
  if (std::ranges::none_of(program.graph().input(), varies)) {
    const Shape y = Rehearse(program, 0, 0);
    return has_rows(y, 0) ? std::optional(SampleShape(y)) : std::nullopt;
  }
  // Only short axes suit a table of positions, and only long ones outlast many strides.
  std::optional<Shape> sample;
  size_t rows = 2;
  for (const size_t length : {256, 96, 32, 8, 2}) {
    Shape y;
    try {
      y = Rehearse(program, rows, length);
    } catch (const InputError&) {
      continue;
    }
    if (!has_rows(y, rows++) || (sample && sample->size() + 1 != y.size())) return std::nullopt;
    sample = WhereAlike(sample.value_or(SampleShape(y)), SampleShape(y));
  }
  return rows > 3 ? sample : std::nullopt;
} catch (const NeedsValues&) {
  return std::nullopt;
}

}  // namespace singa::onnx
