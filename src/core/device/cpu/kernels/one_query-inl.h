// Attention of a single query to all keys, as in generating a token, where a panel of queries would
// leave most lanes empty.
#if defined(SINGA_ONE_QUERY_INL_H) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_ONE_QUERY_INL_H
#undef SINGA_ONE_QUERY_INL_H
#else
#define SINGA_ONE_QUERY_INL_H
#endif

#include "core/device/cpu/kernels/gemv-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

/// k [keys, size] and v [keys, outputs] have unbroken rows. `scores` has room for the keys. Gives
/// log Σ exp(score).
template <class T>
T AttendOneQuery(const T* query, T scale, Matrix<T> k, Matrix<T> v, size_t keys, size_t size,
                 size_t outputs, T* scores, T* y) {
  using V = Vec<T>;
  DotAllColumns(query, k.Transposed(), size, keys, scores);
  T top = std::numeric_limits<T>::lowest();
  for (size_t i = 0; i < keys; ++i) top = std::max(top, scores[i] *= scale);
  const auto total = static_cast<T>(SumOver<T>(keys, [=](size_t i, size_t n) {
    const V weight = ExpOrZero(Load(scores + i, n) - V(top));
    Store(weight, scores + i, n);
    return weight;
  }));
  MultiplyRow(
      Product<T>{1, outputs, keys, {scores, keys, 1}, v, y, outputs, total == 0 ? 0 : 1 / total});
  return total == 0 ? std::numeric_limits<T>::infinity() : top + std::log(total);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
