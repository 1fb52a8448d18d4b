// The name and the derivatives of each element-wise function. Where a function has a corner, its
// derivative there is PyTorch's.
#include "core/tensor/map_rules.h"

#include <array>
#include <cmath>
#include <numbers>
#include <optional>

#include "core/device/op_types.h"
#include "singa-like/core/tensor_compat.h"

namespace singa {
namespace {

/// z = op(x, y) with the settings a and b, and dz, the gradient of z.
struct MapPoint {
  const Tensor& X() const { return x.tensor; }
  const Tensor& Y() const { return y.tensor; }

  Operand x, y;
  Tensor z;
  const Tensor& dz;
  double a, b;
};

enum MapReads : unsigned { kReadsX = 1, kReadsY = 2, kReadsZ = 4 };

/// The gradient of one operand, before any broadcast is summed, and what it is computed from.
struct Slope {
  unsigned reads = 0;
  Tensor (*gradient)(const MapPoint&) = nullptr;  // Null where it is 0.
};

struct MapRule {
  MapOp op;
  const char* name;
  Slope x = {}, y = {};
};

Tensor Times(const Tensor& x, const Operand& y) { return Map(MapOp::kMultiply, x, y); }
Tensor Over(const Tensor& x, const Operand& y) { return Map(MapOp::kDivide, x, y); }

// y·x^(y − 1), which is 0 for y = 0 even at x = 0.
Tensor SlopeOfBase(const MapPoint& p) {
  if (p.y.is_tensor)
    return p.dz * p.Y() * Pow(p.x, Where(Map(MapOp::kEqual, p.x, 0) * (p.Y() == 0), 1, p.Y() - 1));
  if (p.y.number == 0) return {};
  return p.dz * (p.y.number * (p.y.number == 2 ? p.X() : Pow(p.x, p.y.number - 1)));
}

// z·log x, which is 0 at x = 0.
Tensor SlopeOfExponent(const MapPoint& p) {
  if (!p.x.is_tensor) return p.dz * p.z * (p.x.number == 0 ? 0 : std::log(p.x.number));
  return p.dz * p.z * Log(Where(p.X() == 0, 1, p.X()));
}

// The gradient of the operand that is to be the `larger`. Equal ones share it.
Tensor ShareOfLarger(const Tensor& dz, const Operand& larger, const Operand& smaller) {
  return Where(Map(MapOp::kLess, larger, smaller), 0,
               dz * (1 - 0.5 * Map(MapOp::kEqual, larger, smaller)));
}

Tensor SlopeOfRelu(const MapPoint& p) {
  if (p.y.is_tensor) return Where(Map(MapOp::kLess, 0, p.x), p.dz, p.dz * p.Y());
  return Map(MapOp::kReluGradient, p.dz, p.x, p.y.number);
}

// The second derivative of x·s(x) is s·(1 − s)·(2 + x·(1 − 2s)).
Tensor CurvatureOfSwish(const MapPoint& p) {
  const Tensor s = Sigmoid(p.Y());
  return Times(p.dz, p.x) * s * (1 - s) * (2 + p.Y() * (1 - 2 * s));
}

// The second derivative of x·Φ(x) is φ(x)·(2 − x²).
Tensor CurvatureOfGelu(const MapPoint& p) {
  const Tensor square = Square(p.Y());
  return Times(p.dz, p.x) * kNormalPeak * Exp(-0.5 * square) * (2 - square);
}

// That of x·s(u), for u = a·x + b·x³, is s·(1 − s)·(2u′ + x·u″ + x·u′²·(1 − 2s)).
Tensor CurvatureOfTanhGelu(const MapPoint& p) {
  const Tensor cubic = kGeluCubic * Square(p.Y());
  const Tensor s = Sigmoid(p.Y() * (kGeluLinear + cubic));
  const Tensor slope = kGeluLinear + 3 * cubic;
  return Times(p.dz, p.x) * s * (1 - s) *
         (2 * slope + 6 * cubic + p.Y() * Square(slope) * (1 - 2 * s));
}

// That of x·t, for t = tanh(softplus(x)) and s = sigmoid(x), is (1 − t²)·s·(2 + x·(1 − s − 2ts)).
Tensor CurvatureOfMish(const MapPoint& p) {
  const Tensor s = Sigmoid(p.Y());
  const Tensor t = Tanh(SoftPlus(p.Y()));
  return Times(p.dz, p.x) * (1 - Square(t)) * s * (2 + p.Y() * (1 - s - 2 * t * s));
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SINGA_SLOPE(reads, formula)                            \
  Slope {                                                      \
    reads, [](const MapPoint& p) -> Tensor { return formula; } \
  }

constexpr unsigned kReadsBoth = kReadsX | kReadsY;

// clang-format off
constexpr auto kMapRules = [] { using enum MapOp; return std::to_array<MapRule>({
  {kAdd, "add", SINGA_SLOPE(0, p.dz), SINGA_SLOPE(0, p.dz)},
  {kSubtract, "subtract", SINGA_SLOPE(0, p.dz), SINGA_SLOPE(0, -p.dz)},
  {kMultiply, "multiply", SINGA_SLOPE(kReadsY, Times(p.dz, p.y)), SINGA_SLOPE(kReadsX, Times(p.dz, p.x))},
  {kDivide, "divide", SINGA_SLOPE(kReadsY, Over(p.dz, p.y)),
                      SINGA_SLOPE(kReadsBoth, -p.dz * (Map(kDivide, p.x, p.y) / p.Y()))},
  {kPow, "pow", {kReadsBoth, SlopeOfBase}, {kReadsX | kReadsZ, SlopeOfExponent}},
  {kMaximum, "maximum", SINGA_SLOPE(kReadsBoth, ShareOfLarger(p.dz, p.x, p.y)),
                        SINGA_SLOPE(kReadsBoth, ShareOfLarger(p.dz, p.y, p.x))},
  {kMinimum, "minimum", SINGA_SLOPE(kReadsBoth, ShareOfLarger(p.dz, p.y, p.x)),
                        SINGA_SLOPE(kReadsBoth, ShareOfLarger(p.dz, p.x, p.y))},
  {kLess, "less"},
  {kLessEqual, "less or equal"},
  {kEqual, "equal"},
  {kNotEqual, "not equal"},
  {kAxpby, "axpby", SINGA_SLOPE(0, p.a * p.dz), SINGA_SLOPE(0, p.b * p.dz)},
  {kAbs, "abs", SINGA_SLOPE(kReadsX, p.dz * Sign(p.X()))},
  {kSign, "sign"},
  {kSqrt, "sqrt", SINGA_SLOPE(kReadsZ, p.dz / (2 * p.z))},
  {kExp, "exp", SINGA_SLOPE(kReadsZ, p.dz * p.z)},
  {kLog, "log", SINGA_SLOPE(kReadsX, p.dz / p.X())},
  {kSin, "sin", SINGA_SLOPE(kReadsX, p.dz * Cos(p.X()))},
  {kCos, "cos", SINGA_SLOPE(kReadsX, -p.dz * Sin(p.X()))},
  {kTan, "tan", SINGA_SLOPE(kReadsZ, p.dz * (1 + Square(p.z)))},
  {kAsin, "asin", SINGA_SLOPE(kReadsX, p.dz * Rsqrt(1 - Square(p.X())))},
  {kAcos, "acos", SINGA_SLOPE(kReadsX, -p.dz * Rsqrt(1 - Square(p.X())))},
  {kAtan, "atan", SINGA_SLOPE(kReadsX, p.dz / (1 + Square(p.X())))},
  {kSinh, "sinh", SINGA_SLOPE(kReadsX, p.dz * Cosh(p.X()))},
  {kCosh, "cosh", SINGA_SLOPE(kReadsX, p.dz * Sinh(p.X()))},
  {kAsinh, "asinh", SINGA_SLOPE(kReadsX, p.dz * Rsqrt(Square(p.X()) + 1))},
  {kAcosh, "acosh", SINGA_SLOPE(kReadsX, p.dz * Rsqrt(Square(p.X()) - 1))},
  {kAtanh, "atanh", SINGA_SLOPE(kReadsX, p.dz / (1 - Square(p.X())))},
  {kSigmoid, "sigmoid", SINGA_SLOPE(kReadsZ, Map(kSigmoidGradient, p.dz, p.z))},
  {kTanh, "tanh", SINGA_SLOPE(kReadsZ, Map(kTanhGradient, p.dz, p.z))},
  {kSwish, "swish", SINGA_SLOPE(kReadsX, Map(kSwishGradient, p.dz, p.x))},
  {kRelu, "relu", {kReadsBoth, SlopeOfRelu}, SINGA_SLOPE(kReadsX, Where(Map(kLess, 0, p.x), 0, Times(p.dz, p.x)))},
  {kClip, "clip", SINGA_SLOPE(kReadsX, Map(kClipGradient, p.dz, p.x, p.a, p.b))},
  {kReluGradient, "relu gradient", SINGA_SLOPE(kReadsY, Map(kReluGradient, p.dz, p.y, p.a))},
  {kSigmoidGradient, "sigmoid gradient", SINGA_SLOPE(kReadsY, Map(kSigmoidGradient, p.dz, p.y)),
                                         SINGA_SLOPE(kReadsBoth, Times(p.dz, p.x) * (1 - 2 * p.Y()))},
  {kTanhGradient, "tanh gradient", SINGA_SLOPE(kReadsY, Map(kTanhGradient, p.dz, p.y)),
                                   SINGA_SLOPE(kReadsBoth, Times(p.dz, p.x) * (-2 * p.Y()))},
  {kSwishGradient, "swish gradient", SINGA_SLOPE(kReadsY, Map(kSwishGradient, p.dz, p.y)),
                                     {kReadsBoth, CurvatureOfSwish}},
  {kClipGradient, "clip gradient", SINGA_SLOPE(kReadsY, Map(kClipGradient, p.dz, p.y, p.a, p.b))},
  {kLog1p, "log1p", SINGA_SLOPE(kReadsX, p.dz / (1 + p.X()))},
  {kRsqrt, "rsqrt", SINGA_SLOPE(kReadsZ, -0.5 * p.dz * Pow(p.z, 3))},
  {kErf, "erf", SINGA_SLOPE(kReadsX, 2 * std::numbers::inv_sqrtpi * Exp(-Square(p.X())) * p.dz)},
  {kFloor, "floor"},
  {kRound, "round"},
  {kFloorDivide, "floor divide"},
  {kRemainder, "remainder", SINGA_SLOPE(0, p.dz), SINGA_SLOPE(kReadsBoth, -p.dz * Map(kFloorDivide, p.x, p.y))},
  {kGelu, "gelu", SINGA_SLOPE(kReadsX, Map(kGeluGradient, p.dz, p.x))},
  {kTanhGelu, "gelu by tanh", SINGA_SLOPE(kReadsX, Map(kTanhGeluGradient, p.dz, p.x))},
  {kGeluGradient, "gelu gradient", SINGA_SLOPE(kReadsY, Map(kGeluGradient, p.dz, p.y)),
                                   {kReadsBoth, CurvatureOfGelu}},
  {kTanhGeluGradient, "gelu by tanh gradient", SINGA_SLOPE(kReadsY, Map(kTanhGeluGradient, p.dz, p.y)),
                                               {kReadsBoth, CurvatureOfTanhGelu}},
  {kHardSwish, "hard swish", SINGA_SLOPE(kReadsX, Map(kHardSwishGradient, p.dz, p.x))},
  {kHardSigmoid, "hard sigmoid", SINGA_SLOPE(kReadsX, Map(kHardSigmoidGradient, p.dz, p.x, p.a, p.b))},
  {kElu, "elu", SINGA_SLOPE(kReadsX, Map(kEluGradient, p.dz, p.x, p.a, p.b))},
  {kSoftplus, "softplus", SINGA_SLOPE(kReadsX, Map(kSoftplusGradient, p.dz, p.x))},
  {kMish, "mish", SINGA_SLOPE(kReadsX, Map(kMishGradient, p.dz, p.x))},
  {kHardSwishGradient, "hard swish gradient", SINGA_SLOPE(kReadsY, Map(kHardSwishGradient, p.dz, p.y)),
                       SINGA_SLOPE(kReadsBoth, Where(Abs(p.Y()) < 3, Times(p.dz, p.x) / 3, 0))},
  {kHardSigmoidGradient, "hard sigmoid gradient", SINGA_SLOPE(kReadsY, Map(kHardSigmoidGradient, p.dz, p.y, p.a, p.b))},
  {kEluGradient, "elu gradient", SINGA_SLOPE(kReadsY, Map(kEluGradient, p.dz, p.y, p.a, p.b)),
                                 SINGA_SLOPE(kReadsBoth, Map(kEluGradient, Times(p.dz, p.x), p.y, p.a, 0))},
  {kSoftplusGradient, "softplus gradient", SINGA_SLOPE(kReadsY, Map(kSoftplusGradient, p.dz, p.y)),
                      SINGA_SLOPE(kReadsBoth, Map(kSigmoidGradient, Times(p.dz, p.x), Sigmoid(p.Y())))},
  {kMishGradient, "mish gradient", SINGA_SLOPE(kReadsY, Map(kMishGradient, p.dz, p.y)),
                                   {kReadsBoth, CurvatureOfMish}},
}); }();
// clang-format on
#undef SINGA_SLOPE

consteval bool RowsAreInOrder() {
  for (size_t i = 0; i < kMapRules.size(); ++i) {
    if (kMapRules[i].op != static_cast<MapOp>(i)) return false;
  }
  return kMapRules.size() == static_cast<size_t>(MapOp::kCount);
}
static_assert(RowsAreInOrder(), "each MapOp needs a row, in their order");

const MapRule& RuleOf(MapOp op) {
  const auto row = static_cast<size_t>(op);
  Require(row < kMapRules.size(), "there is no element-wise function number {}", row);
  return kMapRules[row];
}

/// What a derivative keeps of an operand.
struct SavedOperand {
  Operand operator*() const { return is_tensor ? Operand(*tensor) : Operand(number); }

  SavedTensor tensor;
  double number;
  bool is_tensor;
  std::optional<Shape> broadcast_from;
};

}  // namespace

const char* Name(MapOp op) { return RuleOf(op).name; }

Tensor WithMapDerivative(Operation& operation, MapOp op, const Operand& x, const Operand& y,
                         double a, double b, Tensor z) {
  const MapRule& rule = RuleOf(op);
  const unsigned reads =
      (operation.wants(0) ? rule.x.reads : 0) | (operation.wants(1) ? rule.y.reads : 0);
  const auto save = [&](const Operand& operand, bool read) -> SavedOperand {
    const bool broadcast = operand.is_tensor && operand.tensor.shape() != z.shape();
    return {operation.Save(operand.tensor, read && operand.is_tensor), operand.number,
            operand.is_tensor, broadcast ? std::optional(operand.tensor.shape()) : std::nullopt};
  };
  // A ReLU's output has its input's sign, and the next operation most likely keeps it anyway.
  const bool by_output = op == MapOp::kRelu && !y.is_tensor && y.number >= 0;
  SavedOperand left = save(x, (reads & kReadsX) != 0 && !by_output);
  if (by_output) left.tensor = operation.SaveOutput(z);
  auto derivative = [&rule, a, b, left = std::move(left), right = save(y, (reads & kReadsY) != 0),
                     result = (reads & kReadsZ) != 0 ? operation.SaveOutput(z) : SavedTensor()](
                        const Tensor& dz, size_t input) -> Tensor {
    const Slope& slope = input == 0 ? rule.x : rule.y;
    if (slope.gradient == nullptr) return {};
    Tensor gradient = slope.gradient({*left, *right, *result, dz, a, b});
    const std::optional<Shape>& shape = (input == 0 ? left : right).broadcast_from;
    return shape && !gradient.empty() ? SumTo(gradient, *shape) : gradient;
  };
  return operation.Result(std::move(z), std::move(derivative));
}

}  // namespace singa
