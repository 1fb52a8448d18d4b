// Random tensors. A value is a function (Philox4x32-10) of a key and the element's row-major index,
// so it is the same on every device and layout, and there is no state to save.
#pragma once

#include <cstdint>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

struct RandomKey {
  uint64_t seed = 0;
  /// Tells apart the users of one seed: a layer, and each of its calls within a step.
  uint32_t stream = 0;
  /// One float64 on the tensor's device, or empty for 0. It is a tensor so that a recorded training
  /// step draws new values each time.
  Tensor step = {};
  /// Where the tensor's first sample stands in the whole batch.
  uint64_t first_sample = 0;
};

namespace internal {
/// The next key of the sequence that SetRandSeed starts.
RandomKey NextGlobalKey();
}  // namespace internal

/// Fills `out` from [low, high).
void Uniform(double low, double high, Tensor* out, const RandomKey& key);
void Gaussian(double mean, double deviation, Tensor* out, const RandomKey& key);
/// A tensor like x that holds `value` with probability p, else 0.
Tensor BernoulliLike(const Tensor& x, double p, const RandomKey& key, double value = 1);

/// 0 to count - 1 in a random order, the same with every compiler and standard library.
std::vector<int32_t> Permutation(size_t count, uint64_t seed, uint32_t stream);

}  // namespace singa
