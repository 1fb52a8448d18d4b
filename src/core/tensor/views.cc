#include <algorithm>
#include <numeric>
#include <optional>

#include "core/tensor/dispatch.h"
#include "core/tensor/layout.h"
#include "core/tensor/selection.h"

namespace singa {
namespace {

// Walks both shapes from the innermost axis. `run` elements that lie evenly spaced have been
// gathered from x's axes, and the new axes are cut from them.
std::optional<Strides> StridesForReshape(const Tensor& x, const Shape& shape) {
  Strides strides(shape.size());
  size_t from = x.nDim();
  size_t run = 1;
  size_t spacing = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    while (run % shape[axis] != 0) {
      if (x.shape()[--from] == 1) continue;
      if (run == 1) spacing = x.stride()[from];
      if (x.stride()[from] != run * spacing) return std::nullopt;
      run *= x.shape()[from];
    }
    strides[axis] = spacing;
    run /= shape[axis];
    spacing *= shape[axis];
  }
  return strides;
}

Tensor Reshaped(const Tensor& x, const Shape& shape) {
  if (x.Size() > 0) {
    if (const auto strides = StridesForReshape(x, shape)) return x.View(shape, *strides);
  }
  return Contiguous(x).View(shape, RowMajorStrides(shape));
}

}  // namespace

Tensor Selected(const char* op, const Tensor& x, const Selector& select) {
  Operation operation(op, {x});
  return operation.Result(select(x), [op, select, shape = x.shape()](const Tensor& dy) {
    return Replaced(op, Repeated(0, shape, dy), select, dy);
  });
}

Tensor Replaced(const char* op, const Tensor& x, const Selector& select, const Tensor& values) {
  Operation operation(op, {x, values});
  // An image stays channels-last when it is padded.
  const bool as_image = IsBroadcast(x) && x.nDim() == 4 && values.nDim() == 4 &&
                        !values.is_contiguous() && values.stride()[1] == 1;
  Tensor y = as_image ? NewImage(x, x.shape()) : Tensor::UninitializedLike(x);
  y.CopyData(x);
  select(y).CopyData(values);
  return operation.Result(y, [op, select, part = values.shape()](const Tensor& dy, size_t input) {
    return input == 1 ? Selected(op, dy, select) : Replaced(op, dy, select, Repeated(0, part, dy));
  });
}

Tensor Reshape(const Tensor& x, const Shape& shape) {
  if (IsTracing() && !x.empty()) return Noted({"Reshape", {x}}, [&] { return Reshape(x, shape); });
  if (shape == x.shape()) return x;
  Require(Product(shape) == x.Size(), "cannot reshape {} to {}", x.shape(), shape);
  Operation op("Reshape", {x});
  return op.Result(Reshaped(x, shape),
                   [before = x.shape()](const Tensor& dy) { return Reshape(dy, before); });
}

Tensor WithStrides(const Tensor& x, const Strides& strides) {
  if (IsTracing() && !x.empty())
    return Noted({"Copy", {x}}, [&] { return WithStrides(x, strides); });
  if (x.empty() || x.stride() == strides) return x;
  Operation op("WithStrides", {x});
  if (x.has_strides(strides)) return op.Result(x.View(x.shape(), strides), std::identity());
  Tensor copy = NewResult(x, x.shape(), strides);
  copy.CopyData(x);
  return op.Result(copy, std::identity());
}

Tensor Contiguous(const Tensor& x) { return WithStrides(x, RowMajorStrides(x.shape())); }

Tensor ChannelsLast(const Tensor& x) { return WithStrides(x, ChannelsLastStrides(x.shape())); }

Tensor Transpose(const Tensor& x, const std::vector<size_t>& axes) {
  if (IsTracing())
    return Noted({"Transpose", {x}, {IntsOf(axes)}}, [&] { return Transpose(x, axes); });
  std::vector<size_t> all(x.nDim());
  std::iota(all.begin(), all.end(), 0);
  Require(std::ranges::is_permutation(axes, all), "Transpose: {} is no order of the axes of {}",
          axes, x.shape());
  Shape shape;
  Strides strides;
  for (const size_t axis : axes) {
    shape.push_back(x.shape()[axis]);
    strides.push_back(x.stride()[axis]);
  }
  Operation op("Transpose", {x});
  return op.Result(x.View(shape, strides),
                   [axes](const Tensor& dy) { return TransposeBack(dy, axes); });
}

Tensor Transpose(const Tensor& x) {
  if (IsTracing()) {
    const std::vector<size_t> axes = Axes().In(x.nDim());
    return Transpose(x, {axes.rbegin(), axes.rend()});
  }
  Operation op("Transpose", {x});
  return op.Result(
      x.View({x.shape().rbegin(), x.shape().rend()}, {x.stride().rbegin(), x.stride().rend()}),
      [](const Tensor& dy) { return Transpose(dy); });
}

Tensor SliceOn(const Tensor& x, size_t begin, size_t end, size_t axis) {
  Require(begin <= end && end <= x.shape(axis), "cannot slice [{}, {}) from axis {} of {}", begin,
          end, axis, x.shape());
  if (IsTracing()) {
    std::vector<IndexKey> keys(axis, Range{});
    keys.emplace_back(Range{begin, end});
    return Index(x, keys);
  }
  if (IsTracked(x))
    return Selected("SliceOn", x, [=](const Tensor& t) { return SliceOn(t, begin, end, axis); });
  Shape shape = x.shape();
  shape[axis] = end - begin;
  return x.View(shape, x.stride(), begin * x.stride()[axis]);
}

Tensor Broadcast(const Tensor& x, const Shape& shape) {
  if (IsTracing()) return Noted({"Broadcast", {x}}, [&] { return Broadcast(x, shape); });
  if (shape == x.shape()) return x;
  Require(x.nDim() <= shape.size(), "cannot broadcast {} to {}", x.shape(), shape);
  Strides strides(shape.size(), 0);
  const size_t added = shape.size() - x.nDim();
  for (size_t axis = 0; axis < x.nDim(); ++axis) {
    if (x.shape()[axis] == shape[added + axis]) {
      strides[added + axis] = x.stride()[axis];
    } else {
      Require(x.shape()[axis] == 1, "cannot broadcast {} to {}", x.shape(), shape);
    }
  }
  Operation op("Broadcast", {x});
  return op.Result(x.View(shape, strides),
                   [before = x.shape()](const Tensor& dy) { return SumTo(dy, before); });
}

}  // namespace singa
