#pragma once

#include "core/device/op_types.h"
#include "singa-like/core/shape.h"

namespace singa {

class Tensor;

/// A walk over an output and three inputs of its shape, in the order of the output's memory. Axes
/// that continue each other in all four are joined, so tensors that are laid out alike have
/// rank 1.
struct StridedWalk {
  struct Offsets {
    size_t out, x, y, z;
  };

  /// An input may be empty; its strides are then 0.
  static StridedWalk Over(const Tensor& out, const Tensor& x, const Tensor& y, const Tensor& z);

  Offsets At(size_t index) const { return At(index, size); }
  /// `divisors` stand for the sizes.
  template <class Size>
  SINGA_HOST_DEVICE Offsets At(size_t index, const Size* divisors) const {
    Offsets at = {0, 0, 0, 0};
    for (size_t axis = 0; axis < rank; ++axis) {
      const size_t outer = axis + 1 == rank ? 0 : index / divisors[axis];
      const size_t position = index - (outer * size[axis]);
      index = outer;
      at.out += position * stride[axis].out;
      at.x += position * stride[axis].x;
      at.y += position * stride[axis].y;
      at.z += position * stride[axis].z;
    }
    return at;
  }

  size_t rank;            ///< At least 1.
  size_t size[kMaxRank];  ///< Innermost first.
  Offsets stride[kMaxRank];
};

}  // namespace singa
