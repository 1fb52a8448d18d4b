#include "singa-like/core/shape.h"

#include <algorithm>

#include "core/varying_axes.h"
#include "singa-like/core/error.h"

namespace singa {

size_t Product(const Shape& shape) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  size_t product = 1;
  for (const size_t size : shape) {
    Require(size != kVaries, "the shape {} has an axis that varies, but this needs fixed sizes",
            shape);
    Require(!__builtin_mul_overflow(product, size, &product), "the shape {} is too large", shape);
  }
  return product;
}

std::string ToString(const Shape& shape) {
  std::string text;
  for (const size_t size : shape)
    text += (text.empty() ? "" : ", ") + (size == kVaries ? "-1" : std::to_string(size));
  return '[' + text + ']';
}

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

bool Varies(const Shape& sample) { return std::ranges::count(sample, kVaries) > 0; }

Shape WithVarying(Shape sample, size_t size) {
  std::ranges::replace(sample, kVaries, size);
  return sample;
}

Shape WhereAlike(Shape a, const Shape& b) {
  Require(a.size() == b.size(), "the number of axes cannot vary, got {} and {}", a, b);
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] != b[axis]) a[axis] = kVaries;
  }
  return a;
}

bool Matches(const Shape& shape, const Shape& sample) {
  return std::ranges::equal(shape, sample,
                            [](size_t a, size_t b) { return b == kVaries || a == b; });
}

Shape WithBatch(size_t batch, const Shape& sample) {
  Shape shape(sample.size() + 1, batch);
  std::ranges::copy(sample, shape.begin() + 1);
  return shape;
}

Shape SampleShape(const Shape& shape) {
  Require(!shape.empty(), "expected a batch, [N, ...], got a tensor without axes");
  return {shape.begin() + 1, shape.end()};
}

Strides RowMajorStrides(const Shape& shape) {
  Strides strides(shape.size());
  size_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<size_t>(shape[axis], 1);
  }
  return strides;
}

Strides ChannelsLastStrides(const Shape& shape) {
  if (shape.size() < 3) return RowMajorStrides(shape);
  Shape stored = shape;
  std::rotate(stored.begin() + 1, stored.begin() + 2, stored.end());
  Strides strides = RowMajorStrides(stored);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return strides;
}

}  // namespace singa
