// The types of results, where operands have several.
#include "core/tensor/promotion.h"

#include "core/device/integer_formulas.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/integers.h"

namespace singa {
namespace {

DataType WiderOf(DataType a, DataType b) {
  if (a == b) return a;
  if (IsFloating(a) != IsFloating(b)) return IsFloating(a) ? a : b;
  if (IsFloating(a)) return a == kFloat64 || b == kFloat64 ? kFloat64 : kFloat32;
  if (SizeOf(a) == SizeOf(b) && a != kBool && b != kBool) return kInt;  // int8 and uint8.
  return a == kBool || SizeOf(a) < SizeOf(b) ? b : a;
}

}  // namespace

DataType CommonType(const std::vector<Operand>& operands) {
  DataType type = kBool;
  for (const Operand& x : operands) {
    if (x.is_tensor) type = WiderOf(type, x.tensor.data_type());
  }
  for (const Operand& x : operands) {
    if (x.is_tensor || IsFloating(type)) continue;
    type = !x.is_integer ? kFloat32 : type == kBool ? kInt64 : type;
  }
  return type;
}

std::vector<Tensor> Promoted(std::vector<Tensor> tensors) {
  const DataType type = CommonType({tensors.begin(), tensors.end()});
  for (Tensor& x : tensors) x = x.AsType(type);
  return tensors;
}

Tensor AsTensor(const Operand& x, DataType type, const std::shared_ptr<Device>& device) {
  if (x.is_tensor) return AsTypeChecked(x.tensor, type);
  if (!IsFloating(type) && type != kBool && (type != kInt64 || !x.is_integer))
    RequireFits(x.number, x.number, type);
  return Full({}, x, device, type);
}

Tensor AsTypeChecked(const Tensor& x, DataType type) {
  const bool may_not_fit =
      !IsFloating(type) && type != kBool && WiderOf(x.data_type(), type) != type;
  if (may_not_fit && x.Size() > 0 && CanRead(x)) {
    const auto [low, high] = RangeOf(x);
    RequireFits(low, high, type);
  }
  return x.AsType(type);
}

Tensor MapPromoted(MapOp op, const Operand& x, const Operand& y) {
  const DataType first = (x.is_tensor ? x : y).tensor.data_type();
  if (IsFloating(first) && (!y.is_tensor || y.tensor.data_type() == first)) return Map(op, x, y);

  const auto map_in = [&](DataType type) {
    const auto as = [&](const Operand& each) {
      return each.is_tensor ? each.tensor.AsType(type) : each;
    };
    return Map(op, as(x), as(y));
  };
  const DataType common = CommonType({x, y});
  const bool whole = !IsFloating(common) && HasIntegerForm(op) && op != MapOp::kDivide &&
                     (op != MapOp::kPow || common == kInt64);
  if (whole) {
    if (op == MapOp::kPow) {
      Require(y.is_tensor
                  ? y.tensor.Size() == 0 || !CanRead(y.tensor) || RangeOf(y.tensor).first >= 0
                  : y.integer >= 0,
              "pow: integers have no negative powers; convert them to a floating type");
    }
    const Tensor exact = map_in(kInt64);
    return IsComparison(op) ? exact.AsType(kFloat32) : AsTypeChecked(exact, WiderOf(common, kInt));
  }
  // float32 would round an int32.
  const auto is_wide = [](const Operand& each) {
    return each.is_tensor && KindOf(each.tensor.data_type()) == TypeKind::kSigned;
  };
  const DataType result = IsFloating(common) ? common : kFloat32;
  return map_in(is_wide(x) || is_wide(y) ? kFloat64 : result).AsType(result);
}

void MapPromotedInPlace(MapOp op, Tensor* x, const Operand& y) {
  const auto compute = [&] {
    const Tensor result = MapPromoted(op, *x, y);
    Require(result.shape() == x->shape() &&
                (IsFloating(x->data_type()) || !IsFloating(result.data_type())),
            "a result of {} {} does not fit in place of {} {}", Name(result.data_type()),
            result.shape(), Name(x->data_type()), x->shape());
    return AsTypeChecked(result, x->data_type());
  };
  if (IsTracked(*x) || IsTracked(y.tensor)) return Overwrite(Name(op), x, 0, compute);
  // Two tensors around one array do not know that they overlap.
  const bool direct =
      IsFloating(x->data_type()) &&
      (!y.is_tensor || (y.tensor.data_type() == x->data_type() && y.tensor.shape() == x->shape() &&
                        !TensorAccess::IsWrapped(y.tensor) && !TensorAccess::IsWrapped(*x)));
  direct ? MapInto(x, op, *x, y) : x->CopyData(compute());
}

}  // namespace singa
