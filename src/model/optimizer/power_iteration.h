#pragma once

#include "singa-like/model/layer_traits.h"

namespace singa {

/// A weight as the matrix [first axis, all others].
LinearMap AsLinearMap(const Tensor& weight);

/// The L2 norm of all elements, as a tensor without axes.
Tensor Length(const Tensor& x);

/// Follows the largest singular value of a map that changes slowly, by v ← AᵀA·v/‖AᵀA·v‖.
class PowerIteration {
 public:
  /// The kept v: zeros until the first estimate. It follows the device and type of `like`.
  const Tensor& Vector(const Shape& shape, const Tensor& like);

  struct Estimate {
    Tensor vector;  ///< The new v, of length 1.
    Tensor image;   ///< A·v, whose length is the singular value.
  };
  /// Takes a few steps from the kept v, and keeps the result unless `halted` is set. The first call
  /// waits for the device, and if v is still zeros iterates until the estimate has settled.
  Estimate Advance(const LinearMap& map, const Tensor& like, const Tensor& halted);

 private:
  Tensor vector_;
  bool started_ = false;
};

}  // namespace singa
