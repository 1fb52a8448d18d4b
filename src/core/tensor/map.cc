// Element-wise functions. Their derivatives are in map_rules.cc.
#include <cmath>
#include <optional>

#include "core/device/conversion.h"
#include "core/device/integer_formulas.h"
#include "core/element_types.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/layout.h"
#include "core/tensor/map_rules.h"

namespace singa {
namespace {

constexpr const char* kMapName = "element-wise operation";

Operand Converted(const Operand& x, DataType type) {
  return x.is_tensor ? x.tensor.AsType(type) : x;
}

// x as a kernel reads it beside `out`. If it is not that already, the result is kept in `changed`.
const Operand& Spread(const Operand& x, const Tensor& out, std::optional<Operand>& changed) {
  if (!x.is_tensor || (x.tensor.shape() == out.shape() && !x.tensor.SharesMemoryWith(out)))
    return x;  // NOLINT(bugprone-return-const-ref-from-parameter): callers pass named operands.
  return changed.emplace(Broadcast(SafeToRead(x.tensor, out), out.shape()));
}

// As an operand of MapIntegers, unless it is a number that int64 does not hold.
std::optional<Operand> AsIntegers(const Operand& x) {
  if (x.is_tensor || x.is_integer) return Converted(x, kInt64);
  if (x.number != std::trunc(x.number) || std::abs(x.number) >= 0x1p63) return std::nullopt;
  return static_cast<int64_t>(x.number);
}

void MapIntegers(MapOp op, const Operand& x, const Operand& y, Tensor* out) {
  Tensor wide = Tensor::Uninitialized(out->shape(), out->device(), kInt64, DenseStrides(*out));
  Tensor overflowed({}, out->device(), kBool);
  std::optional<Operand> left;
  std::optional<Operand> right;
  Run("element-wise on integers", wide, [&](Backend& backend) {
    backend.MapIntegers(op, Spread(x, wide, left), Spread(y, wide, right), wide, overflowed);
  });
  if (out->data_type() == kInt64 && !IsComparison(op) && CanRead(wide)) {
    Require(overflowed.Item() == 0,
            "{}: a result does not fit int64, or is a division by zero; "
            "convert the operands to float64",
            Name(op));
  }
  out->CopyData(wide);
}

void ComputeMap(MapOp op, const Operand& x, const Operand& y, double a, double b, Tensor* out) {
  RequireAlike(kMapName, {{"one operand", *out},
                          {"another", x.tensor, !x.is_tensor},
                          {"the other", y.tensor, !y.is_tensor}});
  const DataType type = out->data_type();
  if (IsComputing(type) || (type == kBfloat16 && TakesBfloat16(*out->device()))) {
    std::optional<Operand> left;
    std::optional<Operand> right;
    const Operand& first = Spread(x, *out, left);
    const Operand& second = Spread(y, *out, right);
    return Run("element-wise", *out,
               [&](Backend& backend) { backend.Map(op, first, second, a, b, *out); });
  }
  if (type == kInt64 && op == MapOp::kClip && x.is_tensor) {
    const auto bound = [](double value) { return Convert<int64_t>(value); };
    return MapIntegers(MapOp::kMinimum, Maximum(x, bound(a)), bound(b), out);
  }
  if (!IsFloating(type) && HasIntegerForm(op)) {
    const std::optional<Operand> left = AsIntegers(x);
    const std::optional<Operand> right = AsIntegers(y);
    if (left && right) return MapIntegers(op, *left, *right, out);
  }
  const DataType working = IsFloating(type) ? kFloat32 : kFloat64;
  Tensor wide = Tensor::Uninitialized(out->shape(), out->device(), working);
  ComputeMap(op, Converted(x, working), Converted(y, working), a, b, &wide);
  out->CopyData(wide);
}

// Numbers that are operands may follow from the sizes of axes, and so may a clip's bounds.
Note MapNote(MapOp op, const Operand& x, const Operand& y, double a, double b) {
  const auto operand = [&](const Operand& each) {
    return NotedOperand(each, x.is_tensor ? x.tensor : y.tensor);
  };
  if (op == MapOp::kClip)
    return {"Map", {operand(x), operand(a), operand(b)}, {IntsOf(op), {0, 0}}};
  return {"Map", {operand(x), operand(y)}, {IntsOf(op), {a, b}}};
}

}  // namespace

Tensor Map(MapOp op, const Operand& x, const Operand& y, double a, double b) {
  std::optional<NoGrad> untracked;
  if (IsComparison(op)) untracked.emplace();
  Operation operation(Name(op), {x.tensor, y.tensor});
  const Tensor& first = x.is_tensor ? x.tensor : y.tensor;
  Require(!first.empty(), "{}: an operand is an empty tensor", kMapName);
  if (IsTracing()) return Noted(MapNote(op, x, y, a, b), [&] { return Map(op, x, y, a, b); });
  const bool alike = !x.is_tensor || !y.is_tensor || x.tensor.shape() == y.tensor.shape();
  const Shape joint = alike ? Shape() : BroadcastShape(x.tensor.shape(), y.tensor.shape());
  const Shape& shape = alike ? first.shape() : joint;
  Tensor out = NewResult(first, shape, StridesLike(shape, {&x.tensor, &y.tensor}));
  ComputeMap(op, x, y, a, b, &out);
  if (operation) return WithMapDerivative(operation, op, x, y, a, b, std::move(out));
  return out;
}

void MapInto(Tensor* out, MapOp op, const Operand& x, const Operand& y, double a, double b) {
  if (out != nullptr && !out->empty() && (IsTracked(x.tensor) || IsTracked(y.tensor))) {
    const size_t own =
        (x.tensor.SharesMemoryWith(*out) ? 1 : 0) + (y.tensor.SharesMemoryWith(*out) ? 1 : 0);
    return Overwrite(kMapName, out, own,
                     [&] { return Broadcast(Map(op, x, y, a, b), out->shape()); });
  }
  RequireWritable(kMapName, out);
  if (IsTracing()) {
    const Operand first = x.is_tensor || y.is_tensor ? x : FullLike(*out, x);
    return NotedWrite(out, Broadcast(Map(op, first, y, a, b), out->shape()));
  }
  ComputeMap(op, x, y, a, b, out);
}

Tensor& operator+=(Tensor& x, const Operand& y) { return MapInto(&x, MapOp::kAdd, x, y), x; }
Tensor& operator-=(Tensor& x, const Operand& y) { return MapInto(&x, MapOp::kSubtract, x, y), x; }
Tensor& operator*=(Tensor& x, const Operand& y) { return MapInto(&x, MapOp::kMultiply, x, y), x; }
Tensor& operator/=(Tensor& x, const Operand& y) { return MapInto(&x, MapOp::kDivide, x, y), x; }

}  // namespace singa
