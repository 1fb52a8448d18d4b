#include "core/tensor/trace.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/element_types.h"
#include "core/tensor/dispatch.h"

namespace singa {
namespace {

// The value that all elements have. Such a tensor may then have another size in another trace.
std::optional<double> SoleValue(const Tensor& x) {
  if (x.Size() == 0) return std::nullopt;
  const Tensor wide = x.AsType(kFloat64);
  const double value = Max(wide).Item();
  const bool exact = IsFloating(x.data_type()) || std::abs(value) < 0x1p53;
  return exact && value == Min(wide).Item() ? std::optional(value) : std::nullopt;
}

}  // namespace

size_t Tracer::Append(TraceStep step) {
  follows_inputs_.push_back(step.op == "Input" ||
                            std::ranges::any_of(step.operands, [&](size_t operand) {
                              return operand != TraceStep::kLeftOut && follows_inputs_[operand];
                            }));
  steps_.push_back(std::move(step));
  return steps_.size() - 1;
}

size_t Tracer::Bind(const Tensor& x, size_t step, size_t parent) {
  const size_t handle = handles_.size();
  handles_.push_back({step, parent, parent == kNone ? handle : handles_[parent].root});
  blocks_[TensorAccess::BlockOf(x)]
         [{TensorAccess::OffsetOf(x), x.shape(), x.stride(), x.data_type()}] = handle;
  return handle;
}

bool Tracer::FollowsInputs(const Layouts& layouts) const {
  return std::ranges::any_of(
      layouts, [&](const auto& each) { return follows_inputs_[handles_[each.second].step]; });
}

// What no noted operation has made is a constant.
size_t Tracer::HandleOf(const Tensor& x) {
  const Layouts& known = blocks_[TensorAccess::BlockOf(x)];
  const auto found = known.find({TensorAccess::OffsetOf(x), x.shape(), x.stride(), x.data_type()});
  if (found != known.end()) return found->second;
  if (FollowsInputs(known))
    Refuse("it takes a raw view of a value that depends on its inputs; use Reshape or Index");
  const Untraced hidden;
  TraceStep step = {.op = "Full", .shape = x.shape(), .type = x.data_type()};
  if (const std::optional<double> value = SoleValue(x.Detach())) {
    step.settings.number = *value;
  } else {
    step.op = "Constant";
    step.values = x.Detach().Clone();
  }
  return Bind(x, Append(std::move(step)));
}

Tensor Tracer::AddInput(const Tensor& x) {
  Tensor input = TensorAccess::Alias(x);
  Bind(input, Append({.op = "Input", .shape = x.shape(), .type = x.data_type()}));
  return input;
}

void Tracer::AddParameter(const std::string& name, const Tensor& values) {
  const Untraced hidden;
  const DataType type = values.data_type();
  const size_t step = Append({"Parameter", {}, {}, values.shape(), type, values, name});
  const size_t handle = Bind(values, step);
  if (values.nDim() != 2) return;
  const Tensor turned = Transpose(values);
  Bind(turned, Append({"Transpose", {step}, {{1, 0}}, turned.shape(), type}), handle);
}

Tensor Tracer::Add(const Note& note, Tensor result) {
  TraceStep step = {note.op, {}, note.settings, result.shape(), result.data_type()};
  size_t parent = kNone;
  for (const Tensor& x : note.operands) {
    step.operands.push_back(x.empty() ? TraceStep::kLeftOut : handles_[HandleOf(x)].step);
    if (parent == kNone && result.SharesMemoryWith(x)) parent = HandleOf(x);
  }
  if (parent != kNone) result = TensorAccess::Alias(result);
  Bind(result, Append(std::move(step)), parent);
  return result;
}

size_t Tracer::Redo(size_t step, size_t operand) {
  TraceStep again = steps_[step];
  again.operands.at(0) = operand;
  again.type = steps_[operand].type;
  return Append(std::move(again));
}

// The same view of the elements' numbers tells where the values go.
size_t Tracer::Inserted(size_t view, size_t values) {
  const size_t whole = handles_[handles_[view].root].step;
  const Shape shape = steps_[whole].shape;
  const auto reshaped = [&](size_t step, const Shape& to) {
    return Append({"Reshape", {step}, {}, to, steps_[step].type});
  };
  const auto flat = [&](size_t step) { return reshaped(step, {Product(steps_[step].shape)}); };
  std::vector<size_t> chain;
  for (; handles_[view].parent != kNone; view = handles_[view].parent)
    chain.insert(chain.begin(), handles_[view].step);
  size_t places = reshaped(Append({"Arange", {}, {}, {Product(shape)}, kInt64}), shape);
  for (const size_t step : chain) places = Redo(step, places);
  const std::vector<size_t> operands = {flat(whole), flat(places), flat(values)};
  return reshaped(Append({"Scatter", operands, {{0, 0}}, {Product(shape)}, steps_[whole].type}),
                  shape);
}

void Tracer::Write(const Tensor& out, const Tensor& values) {
  const size_t written = HandleOf(out);
  const size_t root = handles_[written].root;
  const std::string_view origin = steps_[handles_[root].step].op;
  if (origin == "Input" || origin == "Parameter")
    Refuse("it writes in place to an input or a parameter; compute a new tensor instead");
  const size_t given = handles_[HandleOf(values)].step;
  handles_[root].step = written == root ? given : Inserted(written, given);
  for (size_t i = root + 1; i < handles_.size(); ++i) {
    if (handles_[i].root == root)
      handles_[i].step = Redo(handles_[i].step, handles_[handles_[i].parent].step);
  }
}

void Tracer::Expose(const Tensor& x, bool writes) {
  const auto found = blocks_.find(TensorAccess::BlockOf(x));
  if (found == blocks_.end()) return;
  if (FollowsInputs(found->second)) {
    Refuse(
        "it reaches for a value that depends on its inputs from outside tensor operations, as "
        "Item, a NumPy array, a condition on a tensor and indexing by a mask do; stay with tensor "
        "operations, such as Where");
  }
  if (!writes || found->second.empty()) return;
  // It and its views become new constants.
  const size_t root = handles_[found->second.begin()->second].root;
  for (auto& [block, layouts] : blocks_)
    std::erase_if(layouts, [&](const auto& each) { return handles_[each.second].root == root; });
}

void Tracer::Refuse(const std::string& cause) {
  if (refusal_.empty()) refusal_ = cause;
  throw InputError(cause);
}

void Tracer::RepeatRefusal() const {
  if (!refusal_.empty()) throw InputError(refusal_);
}

Trace Tracer::Finish(const std::vector<Tensor>& outputs) {
  RepeatRefusal();
  Trace trace;
  for (const Tensor& y : outputs) trace.outputs.push_back(handles_[HandleOf(y)].step);
  std::vector<bool> needed(steps_.size());
  for (const size_t output : trace.outputs) needed[output] = true;
  for (size_t i = steps_.size(); i-- > 0;) {
    for (const size_t operand : steps_[i].operands) {
      if (needed[i] && operand != TraceStep::kLeftOut) needed[operand] = true;
    }
  }
  std::vector<size_t> places(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (!needed[i] && steps_[i].op != "Input") continue;
    places[i] = trace.steps.size();
    for (size_t& operand : trace.steps.emplace_back(steps_[i]).operands) {
      if (operand != TraceStep::kLeftOut) operand = places[operand];
    }
  }
  for (size_t& output : trace.outputs) output = places[output];
  return trace;
}

Tensor Noted(const Note& note, const std::function<Tensor()>& compute) {
  Tracer& tracer = *Tracer::Active();
  const Untraced hidden;
  return tracer.Add(note, compute());
}

std::vector<Tensor> NotedAll(const Note& note,
                             const std::function<std::vector<Tensor>()>& compute) {
  Tracer& tracer = *Tracer::Active();
  const Untraced hidden;
  std::vector<Tensor> results = compute();
  const Tensor all = tracer.Add(note, Tensor(Shape{}));
  for (int64_t k = 0; Tensor & y : results) y = tracer.Add({"Result", {all}, {{k++}}}, y.Clone());
  return results;
}

void NotedWrite(Tensor* out, const Tensor& values) {
  RequireWritable("CopyData", out);
  const Tensor fitted = Reshape(values.Detach(), out->shape()).AsType(out->data_type()).Clone();
  Tracer::Active()->Write(*out, fitted);
  const Untraced hidden;
  out->CopyData(fitted);
}

void NotedAccess(const Tensor& x, bool writes, const std::function<void()>& access) {
  Tracer::Active()->Expose(x, writes);
  const Untraced hidden;
  access();
}

void RefuseKernel(const char* op) {
  Tracer::Active()->Refuse(fmt::format("it uses the operation \"{}\", which cannot be traced", op));
}

Tensor NotedOperand(const Operand& x, const Tensor& other) {
  if (x.is_tensor) return x.tensor;
  const bool whole =
      x.is_integer || (x.number == std::trunc(x.number) && std::abs(x.number) < 0x1p63);
  const DataType type = other.data_type();
  if (!IsFloating(type)) return Full({}, x, other.device(), whole ? kInt64 : kFloat64);
  return Full({}, x, other.device(), IsComputing(type) ? type : kFloat32);
}

}  // namespace singa
