// Comparisons, logic, and choosing by a mask.
#include <cmath>

#include "core/tensor/dispatch.h"
#include "core/tensor/layout.h"
#include "core/tensor/promotion.h"

namespace singa {

Tensor Less(const Operand& x, const Operand& y) {
  return MapPromoted(MapOp::kLess, x, y).AsType(kBool);
}
Tensor LessEqual(const Operand& x, const Operand& y) {
  return MapPromoted(MapOp::kLessEqual, x, y).AsType(kBool);
}
Tensor Equal(const Operand& x, const Operand& y) {
  return MapPromoted(MapOp::kEqual, x, y).AsType(kBool);
}
Tensor NotEqual(const Operand& x, const Operand& y) {
  return MapPromoted(MapOp::kNotEqual, x, y).AsType(kBool);
}

Tensor AsMask(const Tensor& x) {
  if (x.data_type() == kBool) return x;
  Tensor mask = x.AsType(kBool);
  const bool is_mask = KindOf(x.data_type()) != TypeKind::kSigned &&
                       (!CanRead(x) || Sum(x != mask.AsType(x.data_type())) == 0);
  if (!is_mask) {
    throw IndexError(
        fmt::format("this tensor of {} is no mask, which holds bool, or only ones and zeros in "
                    "uint8 or a floating type; compare it with a number for a mask, or convert it "
                    "to int64 for indices",
                    Name(x.data_type())));
  }
  return mask;
}

Tensor LogicalAnd(const Tensor& x, const Tensor& y) {
  if (IsTracing()) return Noted({"And", {x, y}}, [&] { return LogicalAnd(x, y); });
  return Where(x, y.AsType(kBool), x.AsType(kBool));
}
Tensor LogicalOr(const Tensor& x, const Tensor& y) {
  if (IsTracing()) return Noted({"Or", {x, y}}, [&] { return LogicalOr(x, y); });
  return Where(x, x.AsType(kBool), y.AsType(kBool));
}
Tensor LogicalXor(const Tensor& x, const Tensor& y) {
  if (IsTracing()) return Noted({"Xor", {x, y}}, [&] { return LogicalXor(x, y); });
  return Where(x, LogicalNot(y), y.AsType(kBool));
}
Tensor LogicalNot(const Tensor& x) {
  if (IsTracing()) return Noted({"Not", {x}}, [&] { return LogicalNot(x); });
  return Where(x, Full({}, 0, x.device(), kBool), Full({}, 1, x.device(), kBool));
}

Tensor Where(const Tensor& condition, const Operand& x, const Operand& y) {
  const DataType type = CommonType({x, y});
  const Tensor mask = condition.AsType(kBool);
  const Tensor yes = AsTensor(x, type, mask.device());
  const Tensor no = AsTensor(y, type, mask.device());
  if (IsTracing()) return Noted({"Where", {mask, yes, no}}, [&] { return Where(mask, yes, no); });
  Operation op("Where", {yes, no});
  RequireSameDevice("Where", {{"the condition", mask}, {"x", yes}, {"y", no}});
  const Shape shape = BroadcastShape(mask.shape(), BroadcastShape(yes.shape(), no.shape()));
  Tensor out = NewResult(x.is_tensor ? yes : no, shape, StridesLike(shape, {&yes, &no, &mask}));
  Run("select", out, [&](Backend& backend) {
    backend.Select(Broadcast(mask, shape), Broadcast(yes, shape), Broadcast(no, shape), out);
  });
  return op.Result(out, [mask = op.Save(mask), first = yes.shape(), second = no.shape()](
                            const Tensor& dy, size_t input) {
    return input == 0 ? SumTo(Where(*mask, dy, 0), first) : SumTo(Where(*mask, 0, dy), second);
  });
}

Tensor Clip(const Tensor& x, const Operand& low, const Operand& high) {
  if (IsFloating(x.data_type()) && !low.is_tensor && !high.is_tensor && low.number <= high.number)
    return Clip(x, low.number, high.number);
  const auto binds = [](const Operand& bound, double nowhere) {
    return bound.is_tensor || bound.number != nowhere;
  };
  if (!binds(low, -HUGE_VAL) && !binds(high, HUGE_VAL)) return x.Clone();
  // The values are those of the maximum and the minimum, but on a bound the gradient is all x's.
  const auto hold = [](MapOp op, const Tensor& values, const Operand& bound, const Tensor& within) {
    const Tensor held = MapPromoted(op, values, bound);
    return held.requires_grad() ? Where(within, values, held) : held;
  };
  const Tensor raised =
      binds(low, -HUGE_VAL) ? hold(MapOp::kMaximum, x, low, LessEqual(low, x)) : x;
  return binds(high, HUGE_VAL) ? hold(MapOp::kMinimum, raised, high, LessEqual(raised, high))
                               : raised;
}

}  // namespace singa
