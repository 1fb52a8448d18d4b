#include "core/tensor/resize_ops.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/dispatch.h"
#include "core/tensor/gather.h"
#include "core/tensor/layout.h"
#include "singa-like/core/grid_ops.h"

namespace singa {
namespace {

// y[o, j, i] = Σₜ weights[j, t]·x[o, places[j, t], i]. If `transposed`, x has the j, and y has
// `length` places. Each of the two is the other's derivative.
Tensor Resample(const Tensor& x, const Tensor& places, const Tensor& weights, size_t length,
                bool transposed) {
  if (IsTracing() && !transposed) return Sum(TakeAlong(x, 1, places) * Unsqueeze(weights, 2), 2);
  Operation op("Resample", {x});
  RequireFloating("resize", {{"x", x}, {"the weights", weights}});
  Tensor y = NewResult(x, {x.shape(0), length, x.shape(2)});
  Run(transposed ? "resize gradient" : "resize", y, [&](Backend& backend) {
    (backend.*(transposed ? &Backend::ResampleGradient : &Backend::Resample))(
        Contiguous(x), Contiguous(places), Contiguous(weights), y);
  });
  return op.Result(y, [=, length = x.shape(1)](const Tensor& dy) {
    return Resample(dy, places, weights, length, !transposed);
  });
}

Tensor FilterWeights(const Tensor& distance, const ResizeFilter& filter) {
  if (filter.kind == ResizeFilter::kLinear) return Maximum(1 - distance, 0);
  const double a = filter.cubic_a;
  const Tensor d = Minimum(distance, 2);
  return Where(d <= 1, ((((a + 2) * d) - (a + 3)) * d * d) + 1,
               a * (((((d - 5) * d) + 8) * d) - 4));
}

// The tables are computed on the device, so that a GPU can record the step.
Tensor ResizeAxis(const Tensor& x, size_t axis, const Stretch& s, const ResizeFilter& filter) {
  const Tensor at = (Arange(s.size, x.device(), kFloat64) * s.step) + s.origin;
  const auto inside = [&](const Tensor& places) {
    return Clip(places, 0.0, static_cast<double>(x.shape(axis)) - 1);
  };
  if (filter.kind == ResizeFilter::kFloor) {
    return TakeAlong(x, axis, inside(at + kPositionSlack).AsType(kInt64));
  }
  const double reach = std::ceil((filter.kind == ResizeFilter::kCubic ? 2 : 1) * s.widening);
  const Tensor places = Unsqueeze(Map(MapOp::kFloor, at) + (1 - reach), 1) +
                        Arange(static_cast<size_t>(2 * reach), x.device(), kFloat64);
  Tensor weights = FilterWeights(Abs(places - Unsqueeze(at, 1)) / s.widening, filter);
  if (filter.only_inside) weights *= places == inside(places);
  weights /= Sum(weights, 1, kKeepAxes);
  Shape shape = x.shape();
  shape[axis] = s.size;
  return Reshape(Resample(Reshape(x, AroundAxis(x.shape(), axis)), inside(places).AsType(kInt64),
                          weights.AsType(x.data_type()), s.size, false),
                 shape);
}

ResizeFilter FilterOf(const Interpolation& how) {
  const std::string& mode = how.mode;
  if (mode == "linear" || mode == "bilinear" || mode == "trilinear") return {ResizeFilter::kLinear};
  if (mode == "cubic" || mode == "bicubic") return {ResizeFilter::kCubic};
  Require(mode == "nearest", R"(the mode is "nearest", "linear" or "cubic", not "{}")", mode);
  Require(!how.align_corners, R"(align_corners has no effect on the mode "nearest")");
  return {};
}

}  // namespace

void Backend::Resample(const Tensor& x, const Tensor& places, const Tensor& weights, Tensor& y) {
  y.SetValue(0);
  for (int64_t tap = 0; std::cmp_less(tap, places.shape(1)); ++tap) {
    y += TakeAlong(x, 1, Index(places, {Range{}, tap})) *
         Index(weights, {Range{}, Range{tap, tap + 1}});
  }
}

void Backend::ResampleGradient(const Tensor& dy, const Tensor& places, const Tensor& weights,
                               Tensor& dx) {
  const Tensor shares = FlattenAxes(Unsqueeze(dy, 2) * Unsqueeze(weights, 2), 1, 2);
  dx.SetValue(0);
  Scatter(Contiguous(shares), Broadcast(Reshape(places, {places.Size(), 1}), shares.shape()), true,
          dx);
}

// It works in the order of memory, so that channels stay last. The innermost axis goes first, while
// the tensor is small, because its runs are the shortest.
Tensor ResizeAxes(const Tensor& x, const std::vector<std::optional<Stretch>>& stretches,
                  const ResizeFilter& filter) {
  const std::vector<size_t> order = MemoryOrder(x);
  Tensor y = Transpose(x, order);
  for (size_t axis = order.size(); axis-- > 0;) {
    const std::optional<Stretch>& stretch = stretches.at(order[axis]);
    if (!stretch) continue;
    Require(y.shape(axis) > 0, "it cannot resize an empty axis of {}", x.shape());
    y = ResizeAxis(y, axis, *stretch, filter);
  }
  return TransposeBack(y, order);
}

Shape InterpolatedShape(const Shape& x, const Interpolation& how) {
  FilterOf(how);
  Require(x.size() > 2,
          "resizing needs a batch [N, C, ...] with an axis after the channels, got {}", x);
  const size_t count = how.size.size() + how.scale.size();
  Require(how.size.empty() != how.scale.empty() && (count == 1 || count == x.size() - 2),
          "give either a size or a scale, with one value or one for each of the {} axes",
          x.size() - 2);
  Shape shape = x;
  for (size_t i = 0; i + 2 < x.size(); ++i) {
    const double size = how.scale.empty()
                            ? static_cast<double>(how.size[i % count])
                            : std::floor(how.scale[i % count] * static_cast<double>(x[2 + i]));
    Require(size >= 1 && size <= INT32_MAX, "it cannot resize an axis of {} to {}", x[2 + i], size);
    shape[2 + i] = static_cast<size_t>(size);
  }
  return shape;
}

Tensor Interpolate(const Tensor& x, const Interpolation& how) {
  const Shape shape = InterpolatedShape(x.shape(), how);
  const ResizeFilter filter = FilterOf(how);
  // Other programs have cubic filters for images alone.
  if (IsTracing() && (filter.kind != ResizeFilter::kCubic || x.nDim() == 4)) {
    const auto ints = IntsOf(filter.kind == ResizeFilter::kFloor,
                             filter.kind == ResizeFilter::kCubic, how.align_corners);
    return Noted({"Resize", {x}, {ints, how.scale}}, [&] { return Interpolate(x, how); });
  }
  std::vector<std::optional<Stretch>> stretches(shape.size());
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    const auto from = static_cast<double>(x.shape(axis));
    const auto to = static_cast<double>(shape[axis]);
    const double step = how.align_corners   ? (from - 1) / std::max(to - 1, 1.0)
                        : how.scale.empty() ? from / to
                                            : 1 / how.scale[(axis - 2) % how.scale.size()];
    if (step == 1 && shape[axis] == x.shape(axis)) continue;
    const bool centred = filter.kind != ResizeFilter::kFloor && !how.align_corners;
    stretches[axis] = {shape[axis], centred ? (step - 1) / 2 : 0, step};
  }
  const Tensor y = ResizeAxes(ChannelsLast(x), stretches, filter);
  return y.SharesMemoryWith(x) ? y.Clone() : y;
}

}  // namespace singa
