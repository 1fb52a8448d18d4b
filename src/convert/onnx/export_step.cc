#include "convert/onnx/export_step.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/element_types.h"
#include "model/onnx/op.h"

namespace singa::onnx {
namespace {

constexpr const char* kNoFormula =
    "a number in it depends on the size of its inputs in a way that cannot be worked out; give "
    "the inputs a fixed shape, or compute that number with tensor operations";

}  // namespace

NameList StepWriter::WriteAll(const NameList& inputs) {
  for (; at_ < traces_[0].steps.size(); ++at_) {
    WorkIn(step().type);
    if (step().op == "Input") types_[inputs.at(at_)] = working_;
    names_.push_back(Cast(step().op == "Input" ? inputs[at_] : WriteStep(), step().type));
    for (int64_t axis = 0; const Series& size : Dims()) {
      if (!IsFixed(size) && std::ranges::count(axes_, size) == 0) {
        axes_.push_back(size);
        axis_places_.emplace_back(names_.back(), axis);
      }
      ++axis;
    }
  }
  NameList outputs;
  for (const size_t output : traces_[0].outputs) outputs.push_back(names_[output]);
  return outputs;
}

std::string StepWriter::WriteStep() {
  if (step().values.empty()) return WriteOperation(*this);
  const bool learns = step().op == "Parameter" && IsFloating(step().type);
  std::string name =
      learns ? graph_.Constant(step().name, step().values)
             : graph_.Values(
                   step().name.empty() ? fmt::format("{}/constant{}", prefix_, at_) : step().name,
                   step().values, working_);
  types_[name] = learns ? graph_.type() : working_;
  return name;
}

DataType StepWriter::InFile(DataType type) const {
  return type == kFloat64 && graph_.narrows() ? kFloat32 : Working(type);
}

void StepWriter::WorkInFloat32() {
  if (graph_.type() == kFloat64 && working_ == kFloat64) graph_.NoteRounding(prefix_);
  working_ = kFloat32;
}

bool StepWriter::Has(size_t i) const {
  return i < step().operands.size() && step().operands[i] != TraceStep::kLeftOut;
}

NameList StepWriter::Operands() {
  NameList names;
  for (size_t i = 0; i < step().operands.size(); ++i) {
    if (Has(i)) names.push_back((*this)[i]);
  }
  return names;
}

std::string StepWriter::Untransposed(size_t i) {
  const std::vector<TraceStep>& steps = traces_[0].steps;
  const TraceStep* source = &operand(i);
  while (source->op == "Copy" && InFile(source->type) == working_ && IsComputing(source->type))
    source = &steps[source->operands[0]];
  const bool turns = source->op == "Transpose" && source->settings.ints == IntList{1, 0};
  return turns ? Cast(names_[source->operands[0]], working_) : "";
}

std::optional<double> StepWriter::NumberIn(size_t i) const {
  const double value = operand(i).settings.number.number;
  const auto holds = [&](const Trace& trace) {
    const TraceStep& full = trace.steps[step().operands[i]];
    return full.op == "Full" && full.shape.empty() && full.settings.number.number == value;
  };
  return std::ranges::all_of(traces_, holds) ? std::optional(value) : std::nullopt;
}

Series StepWriter::Int(size_t i) const {
  Series series;
  for (const Trace& trace : traces_) series.push_back(trace.steps[at_].settings.ints.at(i));
  return series;
}

IntList StepWriter::Settings(size_t first, size_t count) const {
  IntList settings;
  for (size_t i = first; i < first + count; ++i) {
    Require(
        IsFixed(Int(i)),
        "the settings of a {} in it depend on the size of its inputs, but ONNX needs fixed ones",
        step().op);
    settings.push_back(Int(i)[0]);
  }
  return settings;
}

std::vector<Series> StepWriter::DimsAt(size_t step) const {
  std::vector<Series> dims(traces_[0].steps[step].shape.size());
  for (const Trace& trace : traces_) {
    for (size_t axis = 0; const size_t size : trace.steps[step].shape)
      dims[axis++].push_back(static_cast<int64_t>(size));
  }
  return dims;
}

bool StepWriter::CanCompute(const Series& size) const {
  return IsFixed(size) || sizes_.contains(size) || FindSizeFormula(size, axes_);
}

std::string StepWriter::NewValue(const std::string& role) {
  std::string name = graph_.Claim(fmt::format("{}/{}{}", prefix_, role, types_.size()));
  types_[name] = working_;
  return name;
}

WrittenNode StepWriter::Node(const char* op, const NameList& inputs, DataType result) {
  const std::string name = NewValue(op);
  types_[name] = result;
  return graph_.Node(op, inputs, {name});
}

// Our comparisons give numbers, which often become booleans again at once.
std::string StepWriter::Cast(const std::string& x, DataType type) {
  type = InFile(type);
  if (types_.at(x) == type) return x;
  if (booleans_.contains(x)) return Cast(booleans_.at(x), type);
  std::string y = Node("Cast", {x}, type).Int("to", CodeOf(type)).output();
  if (types_.at(x) == kBool) booleans_[y] = x;
  return y;
}

std::string StepWriter::NumberOf(const Operand& value, DataType type) {
  std::string& name = numbers_[fmt::format("{} {} {}", Name(type), value.number, value.integer)];
  if (name.empty()) {
    name = graph_.Values(fmt::format("{}/{}", prefix_, value.number),
                         Full({}, value, nullptr, type), type);
    types_[name] = type;
  }
  return name;
}

std::string StepWriter::OwnNumber() {
  std::vector<double> values;
  values.reserve(traces_.size());
  for (const Trace& trace : traces_) values.push_back(trace.steps[at_].settings.number.number);
  if (IsFixed(values) || std::isnan(values[0])) return Number(step().settings.number);
  const auto scalar = [&](const Series& size) {
    return Node("Squeeze", {Size(size)}, kInt64).output();
  };
  if (std::ranges::all_of(values,
                          [](double v) { return v == std::trunc(v) && std::abs(v) < 0x1p53; }))
    return Cast(scalar(Series(values.begin(), values.end())), working_);
  const std::optional<RealFormula> formula = FindRealFormula(values, axes_);
  if (!formula) Reject("{}", kNoFormula);
  const DataType wide = InFile(kFloat64);
  const auto with = [&](const char* op, const std::string& x, double number) {
    return Node(op, {x, NumberOf(number, wide)}, wide).output();
  };
  const std::string power = with("Pow", Cast(scalar(formula->size), wide), formula->power);
  return Cast(with("Add", with("Mul", power, formula->factor), formula->offset), working_);
}

std::string StepWriter::Integers(const IntList& values) {
  std::string& name = lists_[values];
  if (name.empty())
    name = graph_.Integers(fmt::format("{}/list{}", prefix_, lists_.size()), values);
  return name;
}

std::string StepWriter::Sizes(const std::vector<Series>& sizes) {
  if (std::ranges::all_of(sizes, IsFixed<int64_t>)) {
    IntList values;
    for (const Series& size : sizes) values.push_back(size[0]);
    return Integers(values);
  }
  NameList parts;
  for (const Series& size : sizes) parts.push_back(Size(size));
  return parts.size() == 1 ? parts[0] : Node("Concat", parts, kInt64).Int("axis", 0).output();
}

std::string StepWriter::Size(const Series& size) {
  if (IsFixed(size)) return Integers({size[0]});
  if (sizes_.contains(size)) return sizes_.at(size);
  if (const auto found = std::ranges::find(axes_, size); found != axes_.end()) {
    const auto& [value, axis] = axis_places_[found - axes_.begin()];
    return sizes_[size] =
               Node("Shape", {value}, kInt64).Int("start", axis).Int("end", axis + 1).output();
  }
  const std::optional<SizeFormula> formula = FindSizeFormula(size, axes_);
  if (!formula) Reject("{}", kNoFormula);
  return sizes_[size] = Computed(*formula);
}

std::string StepWriter::Computed(const SizeFormula& formula) {
  const auto join = [&](const char* op, const std::string& x, const std::string& y) {
    return x.empty() ? y : Node(op, {x, y}, kInt64).output();
  };
  std::string sum = formula.offset == 0 ? "" : Integers({formula.offset});
  for (const auto& [factor, axes] : formula.terms) {
    std::string product = factor == 1 ? "" : Integers({factor});
    for (const size_t axis : axes) product = join("Mul", product, Size(axes_[axis]));
    sum = join("Add", sum, product);
  }
  if (formula.divisor == 1) return sum;
  return join(formula.remainder ? "Mod" : "Div", sum, Integers({formula.divisor}));
}

std::string StepWriter::Reduce(const char* op, const std::string& x, const IntList& axes,
                               bool keep) {
  const bool as_input = graph_.opset() >= 18 || std::string_view(op) == "ReduceSum";
  WrittenNode node = as_input ? Node(op, {x, Integers(axes)}) : Node(op, {x}).Ints("axes", axes);
  return node.Int("keepdims", keep ? 1 : 0).output();
}

}  // namespace singa::onnx
