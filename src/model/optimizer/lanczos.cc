// Golub-Kahan-Lanczos bidiagonalisation. From a random unit vector q₀, it applies A and Aᵀ in turn:
//
//     e₁·q₁ = A·q₀,   e₂·q₂ = Aᵀ·q₁ − e₁·q₀,   e₃·q₃ = A·q₂ − e₂·q₁, ...
//
// where each e gives its q the length 1. In the basis of the q, A is the bidiagonal matrix of the
// e, whose largest singular value rises quickly to that of A. Rounding makes the q lose their
// orthogonality, which repeats values that have converged but leaves the largest right (Paige), so
// only the last two are kept.
#include "model/optimizer/lanczos.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "singa-like/core/random.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

// The bidiagonal matrix's singular values are eigenvalues of the symmetric tridiagonal T that has
// the entries beside a diagonal of zeros. x is above them all if x·I − T has only positive pivots.
double NormOfBidiagonal(const std::vector<double>& entries) {
  const auto is_above = [&](double x) {
    double pivot = x;
    for (const double entry : entries) {
      pivot = x - entry * (entry / pivot);
      if (pivot <= 0) return false;
    }
    return true;
  };
  double low = std::ranges::max(entries);
  double high = 2 * low;  // No row of T has a larger sum.
  for (int bit = 0; bit < 53; ++bit) {
    const double middle = std::lerp(low, high, 0.5);
    (is_above(middle) ? high : low) = middle;
  }
  return low;
}

}  // namespace

double LargestSingularValue(const LinearMap& map, const Tensor& like) {
  constexpr double kTolerance = 1e-6;
  constexpr size_t kProductsCompared = 10;  // A step has two.
  constexpr size_t kMaxProducts = 1000;

  Tensor current = Tensor::Uninitialized(map.input, like.device(), like.data_type());
  Gaussian(0, 1, &current, {});
  current /= Length(current);
  Tensor previous;
  std::vector<double> entries;
  std::vector<double> norms;  // After each product.
  for (size_t i = 0; i < kMaxProducts; ++i) {
    Tensor next = i % 2 == 0 ? map.apply(current) : map.transpose(current);
    if (i > 0) next = Map(MapOp::kAxpby, next, previous, 1, -entries.back());
    const double length = Length(next).Item();
    if (!std::isfinite(length) || (i == 0 && length == 0)) return length;
    entries.push_back(length);
    const double norm = norms.emplace_back(NormOfBidiagonal(entries));
    const bool exhausted = length <= kTolerance * norm;  // No new direction is left.
    const bool settled =
        i >= kProductsCompared && norm - norms[i - kProductsCompared] <= kTolerance * norm;
    if (exhausted || settled) break;
    previous = std::exchange(current, next / length);
  }
  return norms.back();
}

}  // namespace singa
