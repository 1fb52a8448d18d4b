#include "singa-like/core/random.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "core/device/scalar_formulas.h"
#include "core/memory.h"
#include "core/tensor/dispatch.h"

namespace singa {
namespace {

void FillRandom(Distribution distribution, double a, double b, const RandomKey& key, Tensor* out) {
  RequireWritable("random fill", out);
  RequireFloating("random fill", {{"the tensor", *out}});
  RequireSameDevice("random fill", {{"the tensor", *out}, {"the key's step", key.step, kOptional}});
  Require(key.step.empty() || (key.step.Size() == 1 && key.step.data_type() == kFloat64),
          "random fill: the key's step must be one float64");
  const size_t row = out->nDim() == 0 ? 1 : Product(SampleShape(out->shape()));
  const auto fill = [&](Tensor part, size_t first_row) {
    const uint64_t first = (key.first_sample + first_row) * row;
    Tensor values = part.is_contiguous() ? part : NewResult(part, part.shape());
    Run("random", values, [&](Backend& be) { be.Random(distribution, a, b, key, first, values); });
    if (!values.SharesMemoryWith(part)) part.CopyData(values);
  };
  if (out->is_contiguous() || out->MemSize() < kNotableBytes) return fill(*out, 0);
  // In parts, so that a large weight does not need its memory twice.
  constexpr size_t kParts = 16;
  const size_t rows = out->shape(0);
  const size_t step = DivideUp(rows, kParts);
  for (size_t at = 0; at < rows; at += step)
    fill(SliceRows(*out, at, std::min(at + step, rows)), at);
}

}  // namespace

void Uniform(double low, double high, Tensor* out, const RandomKey& key) {
  Require(low <= high, "uniform: the minimum {} is above the maximum {}", low, high);
  FillRandom(Distribution::kUniform, low, high, key, out);
}

void Gaussian(double mean, double deviation, Tensor* out, const RandomKey& key) {
  Require(deviation >= 0, "gaussian: the deviation must not be negative, got {}", deviation);
  FillRandom(Distribution::kGaussian, mean, deviation, key, out);
}

Tensor BernoulliLike(const Tensor& x, double p, const RandomKey& key, double value) {
  RequireFloating("BernoulliLike", {{"x", x.Detach()}});
  Require(0 <= p && p <= 1, "BernoulliLike: the probability must be in [0, 1], got {}", p);
  Tensor out = Tensor::UninitializedLike(x);
  FillRandom(Distribution::kBernoulli, p, value, key, &out);
  return out;
}

// Fisher and Yates's shuffle.
std::vector<int32_t> Permutation(size_t count, uint64_t seed, uint32_t stream) {
  Require(count <= std::numeric_limits<int32_t>::max(), "cannot shuffle {} samples", count);
  constexpr uint32_t kShuffleStep = UINT32_MAX;  // Apart from the tensors drawn with this seed.
  std::vector<int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = count; i > 1; --i) {
    const RandomWords words = Philox(seed, stream, kShuffleStep, i);
    std::swap(order[i - 1], order[(uint64_t{words.word[0]} << 32 | words.word[1]) % i]);
  }
  return order;
}

}  // namespace singa
