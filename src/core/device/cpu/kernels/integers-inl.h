// Integer products. A 32-bit word holds four bytes or two int16s that are neighbours along the
// depth, and one step adds all their products to an int32 sum. Sums are exact, so every instruction
// set gives the same bits.
#if defined(SINGA_INTEGERS_INL_H) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_INTEGERS_INL_H
#undef SINGA_INTEGERS_INL_H
#else
#define SINGA_INTEGERS_INL_H
#endif

#include "core/device/cpu/kernels/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

using WordTag = hn::ScalableTag<int32_t>;
using Words = hn::Vec<WordTag>;
inline constexpr size_t kWords = kLanes<int32_t>;

/// Unsigned bytes times signed ones, or int16s times int16s.
enum class Word { kBytes, kShorts };

HWY_INLINE Words LoadWords(const void* from) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return hn::LoadU(WordTag(), static_cast<const int32_t*>(from));
#else
  int32_t lanes[kWords];
  std::memcpy(lanes, from, sizeof lanes);
  return hn::LoadU(WordTag(), lanes);
#endif
}

/// The word at `from` in every lane.
HWY_INLINE Words RepeatWord(const void* from) {
  int32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return hn::Set(WordTag(), word);
}

/// Arm multiplies signed bytes only, so products there take this much off each unsigned one.
inline constexpr int32_t kByteOffset = SINGA_NEON ? 128 : 0;

/// Calls work.operator()<kVnni>(). On Arm, the dot product instructions stand for VNNI.
template <class Work>
void WithVnni([[maybe_unused]] bool vnni, const Work& work) {
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || SINGA_NEON
  if (vnni) return work.template operator()<true>();
#endif
  work.template operator()<false>();
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

#if HWY_TARGET == HWY_AVX2
#define SINGA_INTRINSIC(name) _mm256_##name
#define SINGA_VNNI(name) "%{vex%} " name " %2, %1, %0"
#else
#define SINGA_INTRINSIC(name) _mm512_##name
#define SINGA_VNNI(name) name " %2, %1, %0"
#endif

/// VNNI's vpdpbusd or vpdpwssd. Without VNNI, bytes need weights within LargestPairSums's limit.
template <Word kWord, bool kVnni>
HWY_INLINE Words AddWordProducts(Words a, Words weights, Words sums) {
  // In assembly, because the kernels are not compiled for VNNI.
  if constexpr (kVnni && kWord == Word::kBytes) {
    asm(SINGA_VNNI("vpdpbusd") : "+v"(sums.raw) : "v"(a.raw), "v"(weights.raw));
  } else if constexpr (kVnni) {
    asm(SINGA_VNNI("vpdpwssd") : "+v"(sums.raw) : "v"(a.raw), "v"(weights.raw));
  } else {
    if constexpr (kWord == Word::kBytes) {
      a.raw = SINGA_INTRINSIC(maddubs_epi16)(a.raw, weights.raw);
      weights.raw = SINGA_INTRINSIC(set1_epi16)(1);
    }
    // In assembly too, so that the sum stays in its register.
    asm("vpaddd %1, %0, %0"
        : "+v"(sums.raw)
        : "v"(SINGA_INTRINSIC(madd_epi16)(a.raw, weights.raw)));
  }
  return sums;
}

/// 2·kWords signed bytes as int16s.
HWY_INLINE Words LoadAsShorts(const int8_t* from) {
  const hn::Rebind<int8_t, hn::ScalableTag<int16_t>> bytes;
  return {SINGA_INTRINSIC(cvtepi8_epi16)(hn::LoadU(bytes, from).raw)};
}

/// Ties go to the even number. x is within int32's range.
HWY_INLINE Words NearestWords(Vec<float> x) { return {SINGA_INTRINSIC(cvtps_epi32)(x.raw.raw)}; }

#undef SINGA_INTRINSIC
#undef SINGA_VNNI

#elif SINGA_NEON

template <Word kWord, bool kVnni>
HWY_INLINE Words AddWordProducts(Words a, Words weights, Words sums) {
  if constexpr (kWord == Word::kShorts) {
    const int16x8_t x = vreinterpretq_s16_s32(a.raw);
    const int16x8_t w = vreinterpretq_s16_s32(weights.raw);
    const int32x4_t low = vmull_s16(vget_low_s16(x), vget_low_s16(w));
    return Words(vaddq_s32(sums.raw, vpaddq_s32(low, vmull_high_s16(x, w))));
  }
  const int8x16_t x = veorq_s8(vreinterpretq_s8_s32(a.raw), vdupq_n_s8(-kByteOffset));
  const int8x16_t w = vreinterpretq_s8_s32(weights.raw);
  if constexpr (kVnni) {
    // In assembly, because the kernels are compiled for Armv8.0.
    asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(x), "w"(w));
    return sums;
  }
  const int16x8_t low = vmull_s8(vget_low_s8(x), vget_low_s8(w));
  return Words(vpadalq_s16(sums.raw, vpaddq_s16(low, vmull_high_s8(x, w))));
}

HWY_INLINE Words LoadAsShorts(const int8_t* from) {
  return Words(vreinterpretq_s32_s16(vmovl_s8(vld1_s8(from))));
}

HWY_INLINE Words NearestWords(Vec<float> x) { return Words(vcvtnq_s32_f32(x.raw.raw)); }

#else  // The same, lane by lane.

template <Word kWord, bool kVnni>
HWY_INLINE Words AddWordProducts(Words a, Words weights, Words sums) {
  constexpr bool kBytes = kWord == Word::kBytes;
  constexpr size_t kCount = kBytes ? 4 : 2;
  const auto split = [](auto element, Words words) {
    std::array<int32_t, kWords> lanes;
    hn::StoreU(words, WordTag(), lanes.data());
    return std::bit_cast<std::array<decltype(element), kCount * kWords>>(lanes);
  };
  const auto left = split(std::conditional_t<kBytes, uint8_t, int16_t>{}, a);
  const auto right = split(std::conditional_t<kBytes, int8_t, int16_t>{}, weights);
  int32_t products[kWords] = {};
  for (size_t i = 0; i < left.size(); ++i) products[i / kCount] += left[i] * right[i];
  return hn::Add(sums, LoadWords(products));
}

HWY_INLINE Words LoadAsShorts(const int8_t* from) {
  int16_t shorts[2 * kWords];
  std::copy_n(from, 2 * kWords, shorts);
  return LoadWords(shorts);
}

HWY_INLINE Words NearestWords(Vec<float> x) {
  return hn::ConvertTo(WordTag(), EachLane(x, [](float v) { return std::rint(v); }).raw);
}

#endif

HWY_INLINE Vec<float> AsFloats(Words x) { return hn::ConvertTo(Vec<float>::Tag(), x); }

/// Rounds `count` values, which are within the range of T, and stores them.
template <class T>
HWY_INLINE void StoreRounded(Vec<float> x, T* to, size_t count = kWords) {
  const hn::Rebind<T, WordTag> narrow;
  const auto values = hn::DemoteTo(narrow, NearestWords(x));
  if (HWY_LIKELY(count >= kWords)) return hn::StoreU(values, narrow, to);
  T lanes[kWords];
  hn::StoreU(values, narrow, lanes);
  std::copy_n(lanes, count, to);
}

/// The same for two whole vectors of bytes.
HWY_INLINE void StoreRounded(Vec<float> first, Vec<float> second, uint8_t* to) {
#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  const __m256i shorts = _mm256_packs_epi32(NearestWords(first).raw, NearestWords(second).raw);
  const __m128i bytes =
      _mm_packus_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm_shuffle_epi32(bytes, 0b11011000));
#elif HWY_ARCH_X86 && HWY_TARGET < HWY_AVX2  // Packing works within each 128 bits.
  const __m512i shorts = _mm512_packs_epi32(NearestWords(first).raw, NearestWords(second).raw);
  const __m512i order = _mm512_zextsi256_si512(_mm256_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13));
  const __m512i bytes = _mm512_permutexvar_epi32(order, _mm512_packus_epi16(shorts, shorts));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_castsi512_si256(bytes));
#else
  StoreRounded(first, to);
  StoreRounded(second, to + kWords);
#endif
}

/// A tile of sums stays in registers. The baseline takes AVX-512's shape, which tests that shape on
/// any processor. Only VNNI's slow sums need a tile as tall as the registers allow. Without it,
/// AVX2 and NEON need registers for the products too.
inline constexpr size_t kWordVectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;
inline constexpr size_t kWordColumns = kWordVectors * kWords;
template <bool kVnni>
inline constexpr size_t kWordRows = (HWY_TARGET == HWY_AVX2 || SINGA_NEON) && !kVnni ? 4 : 6;
inline constexpr size_t kWordRowUnit = 12;

/// Rows times a panel [words][kWordColumns]. A row is made of runs of `run_words` words each, which
/// lie at the offsets `runs` from its start, in bytes.
struct WordProduct {
  /// sums[i·kWordColumns + j] = start[j] + the product of row i and column j. `rows` has entries
  /// up to a multiple of kWordRowUnit, and `sums` has room for them.
  template <Word kWord>
  void Run(const uint8_t* const* rows, size_t count, size_t columns, int32_t* sums) const;

  std::span<const size_t> runs;
  size_t run_words;
  const int32_t* panel;
  const int32_t* start;
  bool vnni;
};

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
