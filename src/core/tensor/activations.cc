// Softmax and the activations.
#include <algorithm>

#include "core/element_types.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/layout.h"
#include "core/tensor/promotion.h"
#include "singa-like/core/nn_ops.h"

namespace singa {
namespace {

void RequireChannels(const Tensor& x) {
  RequireFloating("softmax", {{"x", x}});
  Require(x.nDim() >= 2, "softmax: expected a batch [N, C, ...], got {}", x.shape());
}

Tensor SoftMaxOfChannels(const Tensor& x, bool logarithm) {
  if (IsTracing())
    return Noted({"Softmax", {x}, {IntsOf(1, logarithm)}},
                 [&] { return SoftMaxOfChannels(x, logarithm); });
  Operation op("softmax", {x});
  RequireChannels(x);
  Tensor y = NewImage(x, x.shape());
  Run("softmax", y, [&](Backend& backend) { backend.SoftMax(ChannelsLast(x), logarithm, y); });
  return op.Result(y, [logarithm, y = op.SaveOutput(y)](const Tensor& dy) {
    return logarithm ? dy - Exp(*y) * Sum(dy, 1, kKeepAxes) : SoftMaxGradient(*y, dy);
  });
}

// The kernel wants the axis innermost. The others keep their order in memory.
Tensor SoftMaxOfAxis(const Tensor& x, int64_t axis, bool logarithm) {
  if (x.nDim() == 0) return Reshape(SoftMaxOfAxis(Reshape(x, {1}), axis, logarithm), {});
  if (IsTracing())
    return Noted({"Softmax", {x}, {IntsOf(axis, logarithm)}},
                 [&] { return SoftMaxOfAxis(x, axis, logarithm); });
  if (!IsComputing(x.data_type()))
    return AsResultOf(x, SoftMaxOfAxis(x.AsType(kFloat64), axis, logarithm));
  std::vector<size_t> order = MemoryOrder(x);
  const auto along = std::ranges::find(order, AxisIn(axis, x.nDim()));
  std::rotate(along, along + 1, order.end());
  const Tensor lines = Transpose(x, order);
  const Shape around = AroundAxis(lines.shape(), x.nDim() - 1);
  return TransposeBack(
      Reshape(SoftMaxOfChannels(Reshape(lines, {around[0], around[1]}), logarithm), lines.shape()),
      order);
}

// dx = y·(dy − Σ dy·y)
Tensor ThroughSoftMax(const Tensor& y, const Tensor& dy) {
  return y * (dy - Sum(dy * y, 1, kKeepAxes));
}

}  // namespace

void Backend::SoftMax(const Tensor& x, bool logarithm, Tensor& y) {
  const Tensor shifted = x - Max(x, 1, kKeepAxes);
  const Tensor sum = Sum(Exp(shifted), 1, kKeepAxes);
  y.CopyData(logarithm ? shifted - Log(sum) : Exp(shifted) / sum);
}

void Backend::SoftMaxGradient(const Tensor& y, const Tensor& dy, Tensor& dx) {
  dx.CopyData(ThroughSoftMax(y, dy));
}

Tensor SoftMax(const Tensor& x) {
  return x.nDim() == 1 ? SoftmaxAlong(x, 0) : SoftMaxOfChannels(x, false);
}
Tensor SoftmaxAlong(const Tensor& x, int64_t axis) { return SoftMaxOfAxis(x, axis, false); }
Tensor LogSoftmax(const Tensor& x, int64_t axis) { return SoftMaxOfAxis(x, axis, true); }

Tensor SoftMaxGradient(const Tensor& y, const Tensor& dy) {
  RequireShape("softmax", {"the gradient", dy}, y.shape());
  if (IsTracked(y) || IsTracked(dy)) return ThroughSoftMax(y, dy);
  RequireChannels(y);
  RequireAlike("softmax", {{"x", y}, {"the gradient", dy}});
  Tensor dx = NewImage(y, y.shape());
  Run("softmax gradient", dx,
      [&](Backend& b) { b.SoftMaxGradient(ChannelsLast(y), ChannelsLast(dy), dx); });
  return dx;
}

Tensor Pointwise::operator()(const Tensor& x) const {
  return AsResultOf(x, Map(op, AsReal(x), 0.0, a, b));
}

Tensor Gelu(const Tensor& x, bool by_tanh) {
  return Pointwise{by_tanh ? MapOp::kTanhGelu : MapOp::kGelu}(x);
}
Tensor Hardswish(const Tensor& x) { return Pointwise{MapOp::kHardSwish}(x); }
Tensor Hardsigmoid(const Tensor& x) { return kHardSigmoidFunction(x); }
Tensor Elu(const Tensor& x, double alpha) { return Pointwise{MapOp::kElu, alpha, 1}(x); }
Tensor Selu(const Tensor& x) { return kSeluFunction(x); }
Tensor Mish(const Tensor& x) { return Pointwise{MapOp::kMish}(x); }

}  // namespace singa
