#include "core/tensor/pooling_ops.h"

#include <limits>
#include <utility>

#include "core/tensor/dispatch.h"
#include "core/tensor/windows.h"

namespace singa {
namespace {

constexpr const char* kPooling = "pooling";

// What each window's average divides by: the places within the image and its padding.
Tensor WindowAreas(Geometry g, const Tensor& like) {
  g.height += 2 * std::exchange(g.pad_h, 0);
  g.width += 2 * std::exchange(g.pad_w, 0);
  return Sum(Unfold(g, Repeated(1, {1, 1, g.height, g.width}, like), 0), 4);
}

// x at the place that each window has chosen.
Tensor ValuesAt(const Geometry& g, const Tensor& x, const Tensor& choice) {
  return Squeeze(Gather(Unfold(g, x, 0), 4, Unsqueeze(choice.AsType(kInt64), 4)), 4);
}

// The same with a derivative. It is that of the maximum's gradient.
Tensor PoolChosen(const PoolingSpec& spec, const Tensor& x, const Tensor& choice) {
  Operation op("Pool", {x});
  return op.Result(ValuesAt(PoolingGeometry(spec, x.shape()), x, choice),
                   [spec, shape = x.shape(), choice = op.Save(choice)](const Tensor& dy) {
                     return PoolGradient(spec, dy, *choice, shape);
                   });
}

}  // namespace

void Backend::Pool(const Geometry& g, bool maximum, const Tensor& x, Tensor& y, Tensor& choice) {
  if (!maximum) return y.CopyData(Sum(Unfold(g, x, 0), 4) / WindowAreas(g, x));
  y.CopyData(Max(Unfold(g, x, -HUGE_VAL), 4));
  if (choice.empty()) return;
  // Even −∞ must win against the padding.
  const Tensor finite = Maximum(x.AsType(kFloat64), std::numeric_limits<double>::lowest());
  choice.CopyData(ArgMax(Unfold(g, finite, -HUGE_VAL), 4));
}

void Backend::PoolGradient(const Geometry& g, const Tensor& dy, const Tensor& choice, Tensor& dx) {
  const Tensor taps = Arange(g.kernel_h * g.kernel_w, dy.device(), dy.data_type());
  if (!choice.empty())
    return dx.CopyData(Fold(g, Where(Unsqueeze(choice, 4) == taps, Unsqueeze(dy, 4), 0)));
  dx.CopyData(Fold(g, Expand(Unsqueeze(dy / WindowAreas(g, dy), 4),
                             {-1, -1, -1, -1, static_cast<int64_t>(taps.Size())})));
}

void Backend::NormalizeAndPool(const Normalization& norm, const Geometry& g, const Tensor& x,
                               Tensor& y, Tensor& choice, Tensor& chosen) {
  Pool(g, true, singa::Normalize(norm, x), y, choice);
  if (!chosen.empty()) chosen.CopyData(ValuesAt(g, x, choice));
}

void Backend::NormalizeAndPoolGradient(const Normalization& norm, const Geometry& g,
                                       const Tensor& x, const Tensor& dy, const Tensor& choice,
                                       const NormalizationSums& sums, size_t count, Tensor& dx) {
  Tensor unpooled = NewImage(x, x.shape());
  PoolGradient(g, dy, choice, unpooled);
  NormalizeGradient(norm, x, unpooled, sums, count, dx);
}

Shape PoolingShape(const PoolingSpec& spec, const Shape& x) {
  const Window& window = spec.window;
  Require(Pair(window.dilation) == Shape{1, 1}, "pooling: dilation is not supported");
  Shape y = x;
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t travel = Travel(kPooling, window, x, axis);
    const size_t stride = window.stride[axis];
    Require(window.pad[axis] < window.kernel[axis],
            "pooling: pad {} must be less than the kernel {}", Pair(window.pad),
            Pair(window.kernel));
    size_t moves = spec.ceil ? DivideUp(travel, stride) : travel / stride;
    if (moves * stride >= x[2 + axis] + window.pad[axis]) --moves;
    y[2 + axis] = moves + 1;
  }
  // A place in the window is kept as a floating number.
  Require(!spec.maximum || Product(Pair(window.kernel)) <= 1U << 24,
          "pooling: the kernel {} has more than 2^24 places", Pair(window.kernel));
  return y;
}

Geometry PoolingGeometry(const PoolingSpec& spec, const Shape& x) {
  return MakeGeometry(spec.window, x, PoolingShape(spec, x), 1);
}

Tensor Pool(const PoolingSpec& spec, const Tensor& x, Tensor* choice) {
  if (IsTracing() && choice == nullptr) {
    return Noted({"Pool", {x}, {IntsOf(NotedWindow(spec.window), spec.maximum, spec.ceil, true)}},
                 [&] { return Pool(spec, x); });
  }
  if (NeedsWidening(x)) return Pool(spec, x.AsType(kFloat32), choice).AsType(kBfloat16);
  Operation op("Pool", {x});
  RequireImages(kPooling, {{"x", x}});
  Tensor y = NewImage(x, PoolingShape(spec, x.shape()));
  Tensor places = (choice != nullptr || op) && spec.maximum ? NewWideImage(x, y.shape()) : Tensor();
  const Geometry geometry = PoolingGeometry(spec, x.shape());
  Run("pooling", y,
      [&](Backend& backend) { backend.Pool(geometry, spec.maximum, ChannelsLast(x), y, places); });
  if (choice != nullptr) *choice = places;
  return op.Result(y, [spec, shape = x.shape(), places = op.Save(places)](const Tensor& dy) {
    return PoolGradient(spec, dy, *places, shape);
  });
}

Tensor PoolGradient(const PoolingSpec& spec, const Tensor& dy, const Tensor& choice,
                    const Shape& x_shape) {
  Operation op("PoolGradient", {dy});
  const Tensor places = spec.maximum ? choice : Tensor();
  RequireImages(kPooling, {{"the gradient", dy}});
  RequireBeside(kPooling, {{"the gradient", dy}, {"the choice", places, !spec.maximum}});
  RequireShape(kPooling, {"the gradient", dy}, PoolingShape(spec, x_shape));
  RequireShape(kPooling, {"the choice", places, kOptional}, dy.shape());
  Tensor dx = NewImage(dy, x_shape);
  const Geometry geometry = PoolingGeometry(spec, x_shape);
  Run("pooling gradient", dx, [&](Backend& backend) {
    backend.PoolGradient(geometry, ChannelsLast(dy), ChannelsLast(places), dx);
  });
  return op.Result(dx, [spec, places = op.Save(places)](const Tensor& g) {
    return spec.maximum ? PoolChosen(spec, g, *places) : Pool(spec, g);
  });
}

}  // namespace singa
