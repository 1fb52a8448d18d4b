#pragma once

#include "core/device/divisor.h"
#include "core/device/strided.h"

namespace singa::cuda {

/// A StridedWalk that needs no division.
struct Walk : StridedWalk {
  Walk(const Tensor& out, const Tensor& x, const Tensor& y, const Tensor& z = {})
      : StridedWalk(Over(out, x, y, z)) {
    for (size_t axis = 0; axis < rank; ++axis) divisors[axis] = Divisor(size[axis]);
  }
  SINGA_HOST_DEVICE Offsets At(size_t index) const { return StridedWalk::At(index, divisors); }

  Divisor<size_t> divisors[kMaxRank];
};

}  // namespace singa::cuda
