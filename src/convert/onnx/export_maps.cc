// Element-wise functions as ONNX's nodes.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "convert/onnx/export_step.h"
#include "core/device/integer_formulas.h"

namespace singa::onnx {
namespace {

/// A function that is one op.
struct PlainMap {
  MapOp function;
  const char* op;
  size_t operands = 1;
  /// Whether ONNX Runtime has it for float64.
  bool has_double = true;
};

// clang-format off
constexpr auto kPlainMaps = std::to_array<PlainMap>({
    {MapOp::kAdd, "Add", 2}, {MapOp::kSubtract, "Sub", 2}, {MapOp::kMultiply, "Mul", 2},
    {MapOp::kDivide, "Div", 2}, {MapOp::kPow, "Pow", 2}, {MapOp::kMaximum, "Max", 2},
    {MapOp::kMinimum, "Min", 2}, {MapOp::kLess, "Less", 2}, {MapOp::kLessEqual, "LessOrEqual", 2},
    {MapOp::kEqual, "Equal", 2},
    {MapOp::kAbs, "Abs"}, {MapOp::kSign, "Sign"}, {MapOp::kSqrt, "Sqrt"}, {MapOp::kExp, "Exp"},
    {MapOp::kLog, "Log"}, {MapOp::kSin, "Sin"}, {MapOp::kSigmoid, "Sigmoid"}, {MapOp::kTanh, "Tanh"},
    {MapOp::kFloor, "Floor"}, {MapOp::kRound, "Round"},
    {MapOp::kCos, "Cos", 1, false}, {MapOp::kTan, "Tan", 1, false}, {MapOp::kAsin, "Asin", 1, false},
    {MapOp::kAcos, "Acos", 1, false}, {MapOp::kAtan, "Atan", 1, false}, {MapOp::kSinh, "Sinh", 1, false},
    {MapOp::kCosh, "Cosh", 1, false}, {MapOp::kAsinh, "Asinh", 1, false}, {MapOp::kAcosh, "Acosh", 1, false},
    {MapOp::kAtanh, "Atanh", 1, false}, {MapOp::kErf, "Erf", 1, false}, {MapOp::kHardSwish, "HardSwish", 1, false},
    {MapOp::kSoftplus, "Softplus", 1, false},
});
// clang-format on

std::string With(StepWriter& w, const char* op, const std::string& x, double number) {
  return w.Apply(op, {x, w.Number(number)});
}

std::string Rectified(StepWriter& w) {
  const std::optional<double> slope = IsFloating(w.working_type()) ? w.NumberIn(1) : std::nullopt;
  if (slope == 0) return w.Apply("Relu", {w[0]});
  if (slope && w.working_type() == kFloat32)
    return w.Node("LeakyRelu", {w[0]}).Float("alpha", *slope).output();
  const std::string negative = w.Node("Less", {w[0], w.Number(0)}, kBool).output();
  return w.Apply("Where", {negative, w.Apply("Mul", {w[0], w[1]}), w[0]});
}

// The quotient is rounded down, so the remainder has the divisor's sign.
std::string FloorDivided(StepWriter& w, bool remainder) {
  if (IsFloating(w.working_type())) {
    const std::string quotient = w.Apply("Floor", {w.Apply("Div", {w[0], w[1]})});
    return remainder ? w.Apply("Sub", {w[0], w.Apply("Mul", {quotient, w[1]})}) : quotient;
  }
  const std::string rest = w.Apply("Mod", {w[0], w[1]});
  return remainder ? rest : w.Apply("Div", {w.Apply("Sub", {w[0], rest}), w[1]});
}

// In the forms that runtimes know, and run as one kernel.
std::string Gelu(StepWriter& w, bool by_tanh) {
  if (!by_tanh) w.WorkInFloat32();
  const std::string x = w[0];
  std::string odd;
  if (by_tanh) {
    const std::string cubic = w.Apply("Add", {x, With(w, "Mul", With(w, "Pow", x, 3), 0.044715)});
    odd = w.Apply("Tanh", {With(w, "Mul", cubic, std::sqrt(2 / std::numbers::pi))});
  } else {
    odd = w.Apply("Erf", {With(w, "Div", x, std::numbers::sqrt2)});
  }
  return w.Apply("Mul", {With(w, "Mul", x, 0.5), With(w, "Add", odd, 1)});
}

std::string WritePlainMap(StepWriter& w, MapOp function) {
  const auto* plain = std::ranges::find(kPlainMaps, function, &PlainMap::function);
  Require(plain != kPlainMaps.end(), "ONNX has no op for its function {}", Name(function));
  if (!plain->has_double) w.WorkInFloat32();
  const NameList inputs = plain->operands == 1 ? NameList{w[0]} : w.Operands();
  return w.Node(plain->op, inputs, IsComparison(function) ? kBool : w.working_type()).output();
}

// Near 0, the second term undoes the rounding of 1 + x.
std::string Log1p(StepWriter& w) {
  const std::string near = w.Apply("Clip", {w[0], w.Number(-0.5), w.Number(1)});
  const std::string sum = With(w, "Add", near, 1);
  const std::string error = w.Apply("Sub", {With(w, "Sub", sum, 1), near});
  return w.Apply("Sub", {w.Apply("Log", {With(w, "Add", w[0], 1)}), w.Apply("Div", {error, sum})});
}

}  // namespace

std::string WriteMap(StepWriter& w) {
  using enum MapOp;
  const auto function = static_cast<MapOp>(w.Setting(0));
  const double a = w.step().settings.reals.at(0);
  const double b = w.step().settings.reals.at(1);
  if (!IsFloating(w.step().type)) {
    if (function == kFloor || function == kRound) return w[0];
    const bool whole = !IsFloating(w.operand(0).type) && !IsFloating(w.operand(1).type);
    w.WorkIn(whole && HasIntegerForm(function) ? kInt64 : kFloat64);
  }
  switch (function) {
    case kNotEqual:
      return w.Node("Not", {WritePlainMap(w, kEqual)}, kBool).output();
    case kAxpby:
      return w.Apply("Add", {With(w, "Mul", w[0], a), With(w, "Mul", w[1], b)});
    case kCos:  // Rotary positions need all of their angles' digits.
      if (w.working_type() != kFloat64) return WritePlainMap(w, kCos);
      return w.Apply("Sin", {With(w, "Add", w[0], std::numbers::pi / 2)});
    case kSwish:
      return w.Apply("Mul", {w[0], w.Apply("Sigmoid", {w[0]})});
    case kMish: {
      const std::string gate = w.Apply("Tanh", {WritePlainMap(w, kSoftplus)});
      return w.Apply("Mul", {w[0], gate});
    }
    case kHardSigmoid:
      w.WorkInFloat32();
      return w.Node("HardSigmoid", {w[0]}).Float("alpha", a).Float("beta", b).output();
    case kElu:
      w.WorkInFloat32();
      if (b == 1) return w.Node("Elu", {w[0]}).Float("alpha", a).output();
      return w.Node("Selu", {w[0]}).Float("alpha", a / b).Float("gamma", b).output();
    case kRelu:
      return Rectified(w);
    case kClip:
      return w.Apply("Clip", w.Operands());
    case kLog1p:
      return Log1p(w);
    case kRsqrt:
      return w.Apply("Reciprocal", {w.Apply("Sqrt", {w[0]})});
    case kFloorDivide:
    case kRemainder:
      return FloorDivided(w, function == kRemainder);
    case kGelu:
    case kTanhGelu:
      return Gelu(w, function == kTanhGelu);
    default:
      return WritePlainMap(w, function);
  }
}

}  // namespace singa::onnx
