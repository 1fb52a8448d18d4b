
#include "core/tensor/dispatch.h"
#include "core/tensor/layout.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

constexpr const char* kMapName = "element-wise operation";

Shape BroadcastShape(const Shape& x, const Shape& y) {
  Shape shape = x.size() < y.size() ? y : x;
  const Shape& other = x.size() < y.size() ? x : y;
  for (size_t i = 0; i < other.size(); ++i) {
    size_t& size = shape[shape.size() - other.size() + i];
    Require(size == other[i] || size == 1 || other[i] == 1, "the shapes {} and {} do not broadcast",
            x, y);
    if (size == 1) size = other[i];
  }
  return shape;
}

Operand InFloat64(const Operand& x) { return x.is_tensor ? x.tensor.AsType(kFloat64) : x; }

Operand Spread(const Operand& x, const Tensor& out) {
  return x.is_tensor ? Broadcast(SafeToRead(x.tensor, out), out.shape()) : x;
}

}  // namespace

Tensor Map(MapOp op, const Operand& x, const Operand& y, double a, double b) {
  const Tensor& first = x.is_tensor ? x.tensor : y.tensor;
  RequireAlike(kMapName, {{"an operand", first}});
  const Shape shape = BroadcastShape(x.tensor.shape(), y.tensor.shape());
  const Tensor& model = first.shape() == shape ? first : y.tensor;
  Tensor out = NewResult(first, shape, model.shape() == shape ? DenseStrides(model) : Strides{});
  MapInto(&out, op, x, y, a, b);
  return out;
}

void MapInto(Tensor* out, MapOp op, const Operand& x, const Operand& y, double a, double b) {
  RequireWritable(kMapName, out);
  RequireAlike(kMapName, {{"one operand", *out},
                          {"another", x.tensor, !x.is_tensor},
                          {"the other", y.tensor, !y.is_tensor}});
  if (!IsFloating(out->data_type())) {  // float64 holds every integer exactly.
    Tensor wide = Tensor::Uninitialized(out->shape(), out->device(), kFloat64);
    MapInto(&wide, op, InFloat64(x), InFloat64(y), a, b);
    return out->CopyData(wide);
  }
  const Operand left = Spread(x, *out);
  const Operand right = Spread(y, *out);
  Run("element-wise", *out, [&](Backend& backend) { backend.Map(op, left, right, a, b, *out); });
}

Tensor& operator+=(Tensor& x, const Operand& y) { return MapInto(&x, MapOp::kAdd, x, y), x; }
Tensor& operator-=(Tensor& x, const Operand& y) { return MapInto(&x, MapOp::kSubtract, x, y), x; }
Tensor& operator*=(Tensor& x, const Operand& y) { return MapInto(&x, MapOp::kMultiply, x, y), x; }
Tensor& operator/=(Tensor& x, const Operand& y) { return MapInto(&x, MapOp::kDivide, x, y), x; }

}  // namespace singa
