// Each operation that notes itself in a trace, as ONNX's nodes. Element-wise functions and windows
// have files of their own.
#include <algorithm>
#include <array>

#include "convert/onnx/export_step.h"
#include "model/onnx/op.h"

namespace singa::onnx {
namespace {

// 16-bit values are held in float32, but are rounded.
std::string WriteCopy(StepWriter& w) {
  const DataType type = w.step().type;
  if (Working(type) == type || w.operand(0).type == type) return w[0];
  return w.Node("Cast", {w[0]}, type).Int("to", CodeOf(type)).output();
}

std::string WriteFull(StepWriter& w) {
  const std::string number = w.OwnNumber();
  return w.step().shape.empty() ? number : w.Apply("Expand", {number, w.Sizes(w.Dims())});
}

std::string WriteArange(StepWriter& w) {
  w.WorkIn(kInt64);
  return w.Apply("Range", {w.Number(0), w.Apply("Squeeze", {w.Sizes(w.Dims())}), w.Number(1)});
}

// 0 keeps a size, and one -1 takes what is left, so that most shapes are constants.
std::string WriteReshape(StepWriter& w) {
  std::vector<Series> dims = w.Dims();
  const std::vector<Series> before = w.DimsOf(0);
  if (dims == before) return w[0];
  for (size_t axis = 0; axis < std::min(dims.size(), before.size()); ++axis) {
    if (!IsFixed(dims[axis]) && dims[axis] == before[axis]) dims[axis] = w.Fixed(0);
  }
  auto rest = std::ranges::find_if_not(dims, IsFixed<int64_t>);
  for (auto other = rest; other != dims.end(); ++other) {
    if (other != rest && !w.CanCompute(*other)) rest = other;
  }
  if (rest != dims.end()) *rest = w.Fixed(-1);
  return w.Apply("Reshape", {w[0], w.Sizes(dims)});
}

std::string WriteBroadcast(StepWriter& w) {
  return w.Dims() == w.DimsOf(0) ? w[0] : w.Apply("Expand", {w[0], w.Sizes(w.Dims())});
}

std::string WriteTranspose(StepWriter& w) {
  const IntList order = w.Settings(0, w.step().shape.size());
  return std::ranges::is_sorted(order) ? w[0]
                                       : w.Node("Transpose", {w[0]}).Ints("perm", order).output();
}

std::string WriteIndex(StepWriter& w) {
  std::vector<Series> begins;
  std::vector<Series> ends;
  std::vector<Series> steps;
  IntList cut;
  IntList dropped;
  IntList added;
  for (int64_t i = 0, axis = 0, out = 0; std::cmp_less(i, w.step().settings.ints.size()); i += 3) {
    const Series step = w.Int(i + 2);
    if (step[0] == kNewAxis) {
      added.push_back(out++);
      continue;
    }
    if (w.Int(i) != w.Fixed(0) || w.Int(i + 1) != w.Fixed(INT64_MAX) || step != w.Fixed(1)) {
      begins.push_back(w.Int(i));
      ends.push_back(w.Int(i + 1));
      steps.push_back(step[0] == kOnePlace ? w.Fixed(1) : step);
      cut.push_back(axis);
    }
    if (step[0] == kOnePlace) dropped.push_back(axis);
    out += step[0] == kOnePlace ? 0 : 1;
    ++axis;
  }
  std::string y = w[0];
  if (!cut.empty())
    y = w.Apply("Slice", {y, w.Sizes(begins), w.Sizes(ends), w.Integers(cut), w.Sizes(steps)});
  if (!dropped.empty()) y = w.Apply("Squeeze", {y, w.Integers(dropped)});
  return added.empty() ? y : w.Apply("Unsqueeze", {y, w.Integers(added)});
}

std::string WriteJoined(StepWriter& w) {
  return w.Node("Concat", w.Operands()).Int("axis", w.Setting(0)).output();
}

// Our amounts come in pairs, from the last axis on.
std::string WritePad(StepWriter& w) {
  w.WorkInNumbersLike(w.step().type);
  const size_t rank = w.step().shape.size();
  std::vector<Series> pads(2 * rank, w.Fixed(0));
  for (size_t i = 0; i < w.step().settings.ints.size(); ++i)
    pads[(i % 2 * rank) + rank - 1 - (i / 2)] = w.Int(i);
  return w.Apply("Pad", {w[0], w.Sizes(pads), w[1]});
}

std::string WriteGather(StepWriter& w) {
  return w.Node(w.step().op == "Take" ? "Gather" : "GatherElements", {w[0], w.As(1, kInt64)})
      .Int("axis", w.Setting(0))
      .output();
}

std::string WriteScatter(StepWriter& w) {
  w.WorkInNumbersLike(w.step().type);
  WrittenNode node =
      w.Node("ScatterElements", {w[0], w.As(1, kInt64), w[2]}).Int("axis", w.Setting(0));
  if (w.Setting(1) != 0) node.Text("reduction", "add");
  return node.output();
}

std::string WriteWhere(StepWriter& w) {
  w.WorkInNumbersLike(w.step().type);
  return w.Apply("Where", {w.As(0, kBool), w[1], w[2]});
}

std::string WriteAsNamed(StepWriter& w) {
  return w.Apply(std::string(w.step().op).c_str(), w.Operands());
}

std::string WriteProduct(StepWriter& w) {
  w.WorkInNumbersLike(w.step().type);
  if (w.operand(0).shape.size() != 2 || w.operand(1).shape.size() != 2 ||
      !IsFloating(w.step().type)) {
    const std::string product = w.Apply("MatMul", {w[0], w[1]});
    return w.Has(2) ? w.Apply("Add", {product, w[2]}) : product;
  }
  NameList inputs = w.Operands();
  const std::string by_outputs = w.Untransposed(1);
  if (by_outputs.empty()) return w.Apply("Gemm", inputs);
  inputs[1] = by_outputs;
  return w.Node("Gemm", inputs).Int("transB", 1).output();
}

// To ONNX, no axes are all axes.
std::string WriteReduction(StepWriter& w) {
  w.WorkInNumbersLike(w.step().type);
  const std::string op(w.step().op);
  const IntList axes = w.Settings(0, w.step().settings.ints.size());
  if (axes.empty())
    return w.Reduce(op.c_str(), w.Apply("Unsqueeze", {w[0], w.Integers({0})}), {0}, false);
  return w.Reduce(op.c_str(), w[0], axes, w.step().shape.size() == w.operand(0).shape.size());
}

std::string WriteArgMax(StepWriter& w) {
  w.WorkIn(IsFloating(w.operand(0).type) ? w.operand(0).type : kFloat64);
  return w.Node("ArgMax", {w[0]}, kInt64).Int("axis", w.Setting(0)).Int("keepdims", 0).output();
}

std::string WriteTopK(StepWriter& w) {
  w.WorkInNumbersLike(w.operand(0).type);
  const NameList inputs = {w[0], w.Sizes({w.Int(0)})};
  const std::string values = w.NewValue("TopK");
  w.WorkIn(kInt64);
  return w.graph()
      .Node("TopK", inputs, {values, w.NewValue("places")})
      .Int("axis", w.Setting(1))
      .Int("largest", w.Setting(2))
      .output();
}

std::string WriteCumSum(StepWriter& w) {
  w.WorkIn(kInt64);
  const std::string axis = w.Number(w.Setting(0));
  w.WorkInNumbersLike(w.step().type);
  return w.Apply("CumSum", {w[0], axis});
}

std::string WriteShares(StepWriter& w) {
  return w.Node(w.Setting(1) != 0 ? "LogSoftmax" : "Softmax", {w[0]})
      .Int("axis", w.Setting(0))
      .output();
}

double EpsilonIn(const StepWriter& w) { return w.step().settings.reals.at(0); }

std::string WriteLayerNorm(StepWriter& w) {
  NameList inputs = w.Operands();
  if (!w.Has(1))
    inputs.insert(inputs.begin() + 1, w.Apply("Expand", {w.Number(1), w.Sizes({w.Dims().back()})}));
  return w.Node("LayerNormalization", inputs)
      .Int("axis", -1)
      .Float("epsilon", EpsilonIn(w))
      .output();
}

std::string WriteRmsNorm(StepWriter& w) {
  const std::string square = w.Reduce("ReduceMean", w.Apply("Mul", {w[0], w[0]}), {-1}, true);
  const std::string y =
      w.Apply("Div", {w[0], w.Apply("Sqrt", {w.Apply("Add", {square, w.Number(EpsilonIn(w))})})});
  return w.Has(1) ? w.Apply("Mul", {y, w[1]}) : y;
}

std::string WriteByStatistics(StepWriter& w) {
  return w.Node("BatchNormalization", w.Operands()).Float("epsilon", EpsilonIn(w)).output();
}

std::string WriteInstanceNorm(StepWriter& w) {
  w.WorkInFloat32();
  return w.Node("InstanceNormalization", w.Operands()).Float("epsilon", EpsilonIn(w)).output();
}

// A child that has a writer. One of its parameters comes before its inputs, and tells its name.
std::string WriteChild(StepWriter& w) {
  Layer& layer = *static_cast<Layer*>(w.step().settings.subject);
  LayerConf conf;
  layer.ToProto(&conf);
  w.WorkIn(w.graph().type());
  if (!RunsInDouble(layer)) w.WorkInFloat32();
  const std::string& param = w.operand(0).name;
  const std::string owner = param.empty() ? w.NewValue("child") : param.substr(0, param.rfind('.'));
  const NameList operands = w.Operands();
  w.results.resize(layer.output_count());
  for (std::string& name : w.results) name = w.NewValue(layer.name());
  const GraphWriter::InType in_type(&w.graph(), w.working_type());
  WriteLayer({layer, conf, owner, {operands.begin() + 1, operands.end()}, w.results}, &w.graph());
  return w.results[0];
}

struct OperationWriter {
  std::string_view op;
  std::string (*write)(StepWriter& w);
};

constexpr auto kOperationWriters = std::to_array<OperationWriter>({
    {"And", WriteAsNamed},
    {"Arange", WriteArange},
    {"ArgMax", WriteArgMax},
    {"BatchNorm", WriteByStatistics},
    {"Broadcast", WriteBroadcast},
    {"Concat", WriteJoined},
    {"Conv", WriteConvolved},
    {"ConvTranspose", WriteConvolved},
    {"Copy", WriteCopy},
    {"CumSum", WriteCumSum},
    {"Full", WriteFull},
    {"Gather", WriteGather},
    {"Index", WriteIndex},
    {"InstanceNorm", WriteInstanceNorm},
    {"Layer", WriteChild},
    {"LayerNorm", WriteLayerNorm},
    {"Map", WriteMap},
    {"MatMul", WriteProduct},
    {"Not", WriteAsNamed},
    {"Or", WriteAsNamed},
    {"Pad", WritePad},
    {"Pool", WritePooled},
    {"ReduceL1", WriteReduction},
    {"ReduceMax", WriteReduction},
    {"ReduceMean", WriteReduction},
    {"ReduceMin", WriteReduction},
    {"ReduceProd", WriteReduction},
    {"ReduceSum", WriteReduction},
    {"ReduceSumSquare", WriteReduction},
    {"Reshape", WriteReshape},
    {"Resize", WriteResized},
    {"Result", [](StepWriter& w) { return w.results.at(w.Setting(0)); }},
    {"RmsNorm", WriteRmsNorm},
    {"Scatter", WriteScatter},
    {"Softmax", WriteShares},
    {"Take", WriteGather},
    {"TopK", WriteTopK},
    {"Transpose", WriteTranspose},
    {"Where", WriteWhere},
    {"Xor", WriteAsNamed},
});

}  // namespace

std::string WriteOperation(StepWriter& w) {
  const auto* writer = std::ranges::find(kOperationWriters, w.step().op, &OperationWriter::op);
  Require(writer != kOperationWriters.end(), "ONNX has no op for its operation {}", w.step().op);
  return writer->write(w);
}

}  // namespace singa::onnx
