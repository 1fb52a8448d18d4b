// Reading narrow values as a vector of wider ones.
#if defined(SINGA_WIDENING_INL_H) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_WIDENING_INL_H
#undef SINGA_WIDENING_INL_H
#else
#define SINGA_WIDENING_INL_H
#endif

#include "core/device/cpu/kernels/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

/// Load, from memory that holds T itself or, for floats, bytes or a 16-bit floating type.
template <class T, class Stored>
HWY_INLINE Vec<T> LoadAs(const Stored* from, size_t count = kLanes<T>) {
  if constexpr (std::is_same_v<Stored, T>) {
    return Load(from, count);
  } else {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    if (HWY_LIKELY(count >= kLanes<T>)) {
      const typename Vec<T>::Tag tag;
      if constexpr (std::is_integral_v<Stored>) {
        const auto bytes = hn::LoadU(hn::Rebind<Stored, decltype(tag)>(), from);
        return hn::ConvertTo(tag, hn::PromoteTo(hn::ScalableTag<int32_t>(), bytes));
      } else {
        using Half =
            std::conditional_t<std::is_same_v<Stored, Float16>, hwy::float16_t, hwy::bfloat16_t>;
        return hn::PromoteTo(
            tag, hn::LoadU(hn::Rebind<Half, decltype(tag)>(), reinterpret_cast<const Half*>(from)));
      }
    }
#endif
    T lanes[kLanes<T>] = {};
    for (size_t i = 0; i < std::min(count, kLanes<T>); ++i) lanes[i] = Convert<T>(from[i]);
    return Load(lanes);
  }
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
