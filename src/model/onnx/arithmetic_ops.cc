// Element-wise ops.
#include <array>

#include "core/tensor/promotion.h"
#include "model/onnx/op.h"
#include "singa-like/core/nn_ops.h"

namespace singa::onnx {
namespace {

using enum MapOp;

template <MapOp kOp>
Tensors Unary(const Call& c) {
  return {IsFloating(c[0].data_type())
              ? Map(kOp, c[0])
              : CastTo(MapPromoted(kOp, c[0].AsType(kInt64)), c[0].data_type())};
}

template <MapOp kOp>
Tensors Folded(const Call& c) {
  Tensor y = c[0];
  for (size_t i = 1; i < c.inputs.size(); ++i) y = Arithmetic(kOp, y, c[i]);
  return {y};
}

// The quotient of integers is rounded towards 0.
Tensor Quotient(const Tensor& x, const Tensor& y) {
  if (IsFloating(x.data_type())) return x / y;
  const Tensor a = x.AsType(kInt64);
  const Tensor b = y.AsType(kInt64);
  const Tensor size = MapPromoted(kFloorDivide, Abs(a), Abs(b));
  return CastTo(Where(LogicalXor(Less(a, 0), Less(b, 0)), -size, size), x.data_type());
}

// With fmod, the result has x's sign, and otherwise y's.
Tensor Modulo(const Call& c) {
  if (c.Int("fmod") == 0) return Arithmetic(kRemainder, c[0], c[1]);
  const DataType type = IsFloating(c[0].data_type()) ? c[0].data_type() : kInt64;
  const Tensor size = MapPromoted(kRemainder, Abs(c[0].AsType(type)), Abs(c[1].AsType(type)));
  return Where(Less(c[0], 0), -size, size).AsType(c[0].data_type());
}

Tensor Power(const Tensor& x, const Tensor& y) {
  if (IsFloating(x.data_type())) return Pow(x, y.AsType(x.data_type()));
  if (!IsFloating(y.data_type())) return Arithmetic(kPow, x, y.AsType(x.data_type()));
  return Pow(x.AsType(kFloat64), y.AsType(kFloat64)).AsType(x.data_type());
}

Tensor Clipped(const Call& c) {
  Tensor y = c[0];
  if (c.opset < 11) return Clip(y, c.Real("min", -HUGE_VAL), c.Real("max", HUGE_VAL));
  if (c.Has(1)) y = Arithmetic(kMaximum, y, c[1]);
  return c.Has(2) ? Arithmetic(kMinimum, y, c[2]) : y;
}

Tensors Activated(const Call& c) { return {ActivationOf(c.node.op_type(), c).value()(c[0])}; }

Tensor Celu(const Tensor& x, double alpha) {
  Require(alpha > 0, "alpha must be above 0");
  return Elu(x / alpha) * alpha;
}

Tensor Shrunk(const Call& c) {
  const double bias = c.Real("bias", 0);
  const double lambda = c.Real("lambd", 0.5);
  const Tensor x = IsFloating(c[0].data_type()) ? c[0] : c[0].AsType(kFloat64);
  return Where(Less(x, -lambda), x + bias, Where(Greater(x, lambda), x - bias, 0))
      .AsType(c[0].data_type());
}

Tensor Infinite(const Call& c) {
  const auto equal = [&](const char* wanted, double value) {
    return Equal(c[0], c.Int(wanted, 1) != 0 ? value : NAN);
  };
  return LogicalOr(equal("detect_positive", HUGE_VAL), equal("detect_negative", -HUGE_VAL));
}

Tensor Converted(const Tensor& x, int64_t code) {
  const std::optional<DataType> type = TypeFor(code);
  if (!type) Reject("the element type number {} is not supported", code);
  return CastTo(x, *type).AsType(Working(*type));
}

// A scale or a zero point, for the whole tensor, for each position along an axis or for each block.
Tensor ForQuantized(const Call& c, size_t input, DataType type) {
  Tensor values = c[input].AsType(type);
  if (values.Size() == 1) return Reshape(values, {});
  const size_t axis = c.Axis(1);
  const int64_t block = c.Int("block_size");
  Require(block != 0 ? values.nDim() == c[0].nDim() : values.Size() == c[0].shape(axis),
          "input {} of shape {} does not suit {}", input + 1, values.shape(), c[0].shape());
  if (block == 0) return Along(values, axis, c[0].nDim());
  return Broadcast(
      IndexSelect(values, static_cast<int64_t>(axis),
                  MapPromoted(kFloorDivide, Arange(c[0].shape(axis), c.device), block)),
      c[0].shape());
}

Tensor Quantized(const Call& c) {
  const DataType type =
      c.Has(2) ? c[2].data_type() : TypeFor(c.Int("output_dtype")).value_or(kUChar);
  const DataType real = c[1].data_type();
  const Tensor steps = Map(kRound, c[0].AsType(real) / ForQuantized(c, 1, real));
  return (c.Has(2) ? steps + ForQuantized(c, 2, real) : steps).AsType(type);
}

Tensor Dequantized(const Call& c) {
  const DataType real = c[1].data_type();
  const Tensor x = c[0].AsType(real);
  return (c.Has(2) ? x - ForQuantized(c, 2, real) : x) * ForQuantized(c, 1, real);
}

Tensors QuantizedByRange(const Call& c) {
  const Tensor low = Minimum(Min(c[0]), 0);
  const Tensor range = Maximum(Max(c[0]), 0) - low;
  const Tensor scale = Where(Equal(range, 0), 1, range) / 255;
  const Tensor zero = Map(kRound, Clip(-low / scale, 0, 255));
  return {(Map(kRound, c[0] / scale) + zero).AsType(kUChar), scale, zero.AsType(kUChar)};
}

Tensors Dropout(const Call& c) {
  Require(c.Number(2, 0) == 0 || c.Number(1, 0.5) == 0,
          "dropout in training mode is not supported; export the model in evaluation mode");
  if (!c.Wants(1)) return {c[0]};
  return {c[0], Full(c[0].shape(), 1, c.device, c.opset < 10 ? c[0].data_type() : kBool)};
}

// clang-format off
constexpr auto kArithmeticOps = std::to_array<Op>({
    {"Abs", Unary<kAbs>}, {"Acos", Unary<kAcos>}, {"Acosh", Unary<kAcosh>}, {"Asin", Unary<kAsin>},
    {"Asinh", Unary<kAsinh>}, {"Atan", Unary<kAtan>}, {"Atanh", Unary<kAtanh>}, {"Cos", Unary<kCos>},
    {"Cosh", Unary<kCosh>}, {"Erf", Unary<kErf>}, {"Exp", Unary<kExp>}, {"Floor", Unary<kFloor>},
    {"HardSwish", Unary<kHardSwish>}, {"Log", Unary<kLog>}, {"Relu", Unary<kRelu>},
    {"Round", Unary<kRound>}, {"Sigmoid", Unary<kSigmoid>}, {"Sign", Unary<kSign>},
    {"Sin", Unary<kSin>}, {"Sinh", Unary<kSinh>}, {"Sqrt", Unary<kSqrt>}, {"Tan", Unary<kTan>},
    {"Tanh", Unary<kTanh>},
    {"Add", Folded<kAdd>, "", "xx"},
    {"Sub", Folded<kSubtract>, "", "xx"},
    {"Mul", Folded<kMultiply>, "", "xx"},
    {"Div", SINGA_ONNX(Quotient(c[0], c[1])), "", "xx"},
    {"Mod", SINGA_ONNX(Modulo(c)), "fmod", "xx"},
    {"Pow", SINGA_ONNX(Power(c[0], c[1])), "", "xs"},
    {"Sum", Folded<kAdd>, "", "x*"},
    {"Max", Folded<kMaximum>, "", "x*"},
    {"Min", Folded<kMinimum>, "", "x*"},
    {"Mean", SINGA_ONNX(Folded<kAdd>(c)[0] / c.inputs.size()), "", "x*"},
    {"Neg", SINGA_ONNX(Arithmetic(kMultiply, c[0], Full({}, -1, c.device, c[0].data_type())))},
    {"Ceil", SINGA_ONNX(-Map(kFloor, -c[0]))},
    {"Reciprocal", SINGA_ONNX(1 / c[0])},
    {"Clip", SINGA_ONNX(Clipped(c)), "min max", "xSS"},
    {"Identity", SINGA_ONNX(c[0])},
    {"Dropout", Dropout, "ratio seed", "xSS", 2},

    {"Celu", SINGA_ONNX(Celu(c[0], c.Real("alpha", 1))), "alpha"},
    {"Elu", Activated, "alpha"},
    {"Selu", Activated, "alpha gamma"},
    {"Gelu", SINGA_ONNX(Gelu(c[0], c.Choice("approximate", {"none", "tanh"}) == "tanh")), "approximate"},
    {"HardSigmoid", Activated, "alpha beta"},
    {"LeakyRelu", SINGA_ONNX(Map(kRelu, c[0], c.Real("alpha", 0.01))), "alpha"},
    {"Mish", Activated},
    {"PRelu", SINGA_ONNX(Map(kRelu, c[0], c[1])), "", "xx"},
    {"Shrink", SINGA_ONNX(Shrunk(c)), "bias lambd"},
    {"Softplus", Activated},
    {"Softsign", SINGA_ONNX(c[0] / (1 + Abs(c[0])))},
    {"Swish", SINGA_ONNX(c.Real("alpha", 1) == 1 ? Map(kSwish, c[0]) : c[0] * Sigmoid(c[0] * c.Real("alpha", 1))), "alpha"},
    {"ThresholdedRelu", SINGA_ONNX(Where(Greater(c[0], c.Real("alpha", 1)), c[0], 0)), "alpha"},

    {"Equal", SINGA_ONNX(Equal(c[0], c[1])), "", "ss"},
    {"Greater", SINGA_ONNX(Greater(c[0], c[1])), "", "ss"},
    {"GreaterOrEqual", SINGA_ONNX(GreaterEqual(c[0], c[1])), "", "ss"},
    {"Less", SINGA_ONNX(Less(c[0], c[1])), "", "ss"},
    {"LessOrEqual", SINGA_ONNX(LessEqual(c[0], c[1])), "", "ss"},
    {"IsInf", SINGA_ONNX(Infinite(c)), "detect_negative detect_positive"},
    {"IsNaN", SINGA_ONNX(NotEqual(c[0], c[0]))},
    {"And", SINGA_ONNX(LogicalAnd(c[0], c[1])), "", "ss"},
    {"Or", SINGA_ONNX(LogicalOr(c[0], c[1])), "", "ss"},
    {"Xor", SINGA_ONNX(LogicalXor(c[0], c[1])), "", "ss"},
    {"Not", SINGA_ONNX(LogicalNot(c[0]))},
    {"Where", SINGA_ONNX(Where(c[0], c[1], c[2]).AsType(c[1].data_type())), "", "sxx"},

    {"Cast", SINGA_ONNX(Converted(c[0], c.Int("to"))), "to saturate round_mode"},
    {"CastLike", SINGA_ONNX(CastTo(c[0], c[1].data_type())), "saturate round_mode", "xx"},
    {"QuantizeLinear", SINGA_ONNX(Quantized(c)), "axis block_size output_dtype saturate", "xsS"},
    {"DequantizeLinear", SINGA_ONNX(Dequantized(c)), "axis block_size", "ssS"},
    {"DynamicQuantizeLinear", QuantizedByRange, "", "x", 3},
});
// clang-format on

}  // namespace

std::optional<Pointwise> ActivationOf(std::string_view op, const Call& c) {
  if (op == "Sigmoid") return Pointwise{kSigmoid};
  if (op == "Tanh") return Pointwise{kTanh};
  if (op == "HardSwish") return Pointwise{kHardSwish};
  if (op == "Mish") return Pointwise{kMish};
  if (op == "Softplus") return Pointwise{kSoftplus};
  if (op == "Swish" && c.Real("alpha", 1) == 1) return Pointwise{kSwish};
  if (op == "Elu") return Pointwise{kElu, c.Real("alpha", 1), 1};
  if (op == "HardSigmoid")
    return Pointwise{kHardSigmoid, c.Real("alpha", 0.2), c.Real("beta", 0.5)};
  if (op == "Gelu")
    return Pointwise{c.Choice("approximate", {"none", "tanh"}) == "tanh" ? kTanhGelu : kGelu};
  if (op != "Selu") return std::nullopt;
  const double gamma = c.Real("gamma", kSeluFunction.b);
  return Pointwise{kElu, gamma * c.Real("alpha", kSeluFunction.a / kSeluFunction.b), gamma};
}

std::span<const Op> ArithmeticOps() { return kArithmeticOps; }

Tensor CastTo(const Tensor& x, DataType type) {
  const DataType from = x.data_type();
  if (from == type || IsFloating(from) || IsFloating(type) || type == kBool || type == kInt64)
    return x.AsType(type);
  const int64_t count = int64_t{1} << (8 * SizeOf(type));
  const int64_t least = KindOf(type) == TypeKind::kSigned ? -count / 2 : 0;
  const Tensor within = MapPromoted(MapOp::kRemainder, x.AsType(kInt64), count);
  return Where(Less(within, count + least), within, within - count).AsType(type);
}

Tensor Arithmetic(MapOp op, const Tensor& x, const Tensor& y) {
  Require(x.data_type() == y.data_type(), "its inputs hold {} and {}, but must have one type",
          Name(x.data_type()), Name(y.data_type()));
  if (IsFloating(x.data_type())) return Map(op, x, y);
  return CastTo(MapPromoted(op, x.AsType(kInt64), y.AsType(kInt64)), x.data_type());
}

}  // namespace singa::onnx
