#include "singa-like/core/shape.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "singa-like/core/error.h"

namespace singa {

size_t Product(const Shape& shape) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  size_t product = 1;
  for (const size_t size : shape) {
    Require(!__builtin_mul_overflow(product, size, &product), "the shape {} is too large", shape);
  }
  return product;
}

std::string ToString(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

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
