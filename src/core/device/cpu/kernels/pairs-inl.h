// Products in bfloat16. Two neighbours along the depth are rounded and share the place of one
// float32, and one instruction adds both their products to a float32 sum. So a product of pairs is
// a float32 product of half the depth, and uses the same packing, tiles and epilogues.
#if defined(SINGA_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_PAIRS_INL_H
#undef SINGA_PAIRS_INL_H
#else
#define SINGA_PAIRS_INL_H
#endif

#include "core/device/cpu/kernels/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

/// AVX2 emulates the instructions, so that tests can take this path on other processors.
template <class T>
inline constexpr bool kCanPair =
    (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2) && std::is_same_v<T, float>;

/// Whether a product of this size wins back the time that rounding its operands takes.
inline bool PairsPay(size_t rows, size_t columns, size_t depth) {
  return rows >= 32 && columns >= 64 && depth >= 64;
}

/// Calls work.operator()<kPaired>().
template <class T, class Work>
void WithPairing(bool paired, const Work& work) {
  if constexpr (kCanPair<T>) {
    if (paired) return work.template operator()<true>();
  }
  work.template operator()<false>();
}

// These are written in assembly because Highway compiles the kernels for plain AVX-512, under which
// a compiler refuses the intrinsics of AVX-512 BF16.

/// sums + a·b, where each lane of a and of b is a number, or a pair.
template <bool kPaired, class T>
HWY_INLINE Vec<T> AddProducts(Vec<T> a, Vec<T> b, Vec<T> sums) {
  if constexpr (!kPaired) return MulAdd(a, b, sums);
#if HWY_TARGET == HWY_AVX3
  if constexpr (kPaired)
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums.raw.raw) : "v"(a.raw.raw), "v"(b.raw.raw));
#elif HWY_TARGET == HWY_AVX2
  if constexpr (kPaired) {
    const hn::ScalableTag<uint32_t> words;
    const auto upper = [&](Vec<T> x) {
      return Vec<T>(hn::And(x.raw, hn::BitCast(Vec<float>::Tag(), hn::Set(words, 0xFFFF0000U))));
    };
    const auto lower = [&](Vec<T> x) {
      return Vec<T>(hn::BitCast(Vec<float>::Tag(), hn::ShiftLeft<16>(hn::BitCast(words, x.raw))));
    };
    sums = MulAdd(lower(a), lower(b), MulAdd(upper(a), upper(b), sums));
  }
#endif
  return sums;
}

/// The values of `first` and then of `second`, rounded. With kZip they alternate.
template <bool kZip, class T>
HWY_INLINE Vec<T> Rounded(Vec<T> first, Vec<T> second) {
  static_assert(kCanPair<T>);
#if HWY_TARGET == HWY_AVX3
  asm("vcvtne2ps2bf16 %0, %1, %0" : "+v"(first.raw.raw) : "v"(second.raw.raw));
  if constexpr (kZip) {
    const hn::ScalableTag<uint32_t> words;
    const auto lane = hn::Iota(words, 0);
    const auto order = hn::Or(lane, hn::ShiftLeft<16>(hn::Add(lane, hn::Set(words, 16))));
    asm("vpermw %0, %1, %0" : "+v"(first.raw.raw) : "v"(order.raw));
  }
  return first;
#else
  std::array<Bfloat16, 2 * kLanes<T>> halves;
  for (size_t i = 0; i < kLanes<T>; ++i) {
    halves[kZip ? 2 * i : i] = NearestBfloat16(Lanes(first)[i]);
    halves[kZip ? 2 * i + 1 : kLanes<T> + i] = NearestBfloat16(Lanes(second)[i]);
  }
  return Load(std::bit_cast<std::array<T, kLanes<T>>>(halves).data());
#endif
}

/// Pairs `count` neighbours, the last with 0 if it has no other.
template <class T>
HWY_INLINE void PairNeighbours(const T* from, size_t count, T* to) {
  constexpr size_t kAll = kLanes<T>;
  size_t i = 0;
  for (; i + 2 * kAll <= count; i += 2 * kAll)
    Store(Rounded<false>(Load(from + i), Load(from + i + kAll)), to + i / 2);
  if (const size_t rest = count - i; rest > 0) {
    const Vec<T> second = rest > kAll ? Load(from + i + kAll, rest - kAll) : Vec<T>(0);
    Store(Rounded<false>(Load(from + i, rest), second), to + i / 2, DivideUp(rest, 2));
  }
}

/// Pairs each value of `first` with that of `second`, or with 0 if that is null.
template <class T>
HWY_INLINE void PairRows(const T* first, const T* second, size_t count, T* to) {
  ForVectors<T>(count, [=](size_t i, size_t n) {
    const Vec<T> other = second != nullptr ? Load(second + i, n) : Vec<T>(0);
    Store(Rounded<true>(Load(first + i, n), other), to + i, n);
  });
}

/// x's memory as a matrix with rows of `width` values, of which each two become one row of pairs.
/// With a width of 1 these are neighbours.
template <class T>
Tensor InPairs(const Team& team, const Tensor& x, size_t width) {
  Tensor pairs = Tensor::Uninitialized({x.Size() / 2}, x.device(), x.data_type());
  if constexpr (kCanPair<T>) {
    team.For(pairs.Size() / width, width, [&, from = In<T>(x), to = Out<T>(pairs)](Part part) {
      if (width == 1)
        return PairNeighbours(from + 2 * part.begin, 2 * (part.end - part.begin), to + part.begin);
      for (size_t i = part.begin * width; i < part.end * width; i += width)
        PairRows(from + 2 * i, from + 2 * i + width, width, to + i);
    });
  }
  return pairs;
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
