// Vec<T>: one register of floats or doubles, with the operators that the shared formulas use.
#if defined(SINGA_VEC_INL_H) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_VEC_INL_H
#undef SINGA_VEC_INL_H
#else
#define SINGA_VEC_INL_H
#endif

#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

// Only x86 processors without AVX2 run the baseline, which is compiled last. For speed it would
// take half a megabyte more.
#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX2 && HWY_COMPILER_GCC_ACTUAL && defined(__OPTIMIZE__)
#pragma GCC optimize("Os")
#endif

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
inline constexpr size_t kLanes = HWY_LANES(T);

template <class T>
struct Vec {
  using Tag = hn::ScalableTag<T>;
  using Raw = hn::Vec<Tag>;
  using Mask = hn::Mask<Tag>;

  Vec() = default;
  HWY_INLINE Vec(Raw value) : raw(value) {}  // NOLINT(google-explicit-constructor)
  template <class Number>
    requires std::is_arithmetic_v<Number>
  HWY_INLINE explicit Vec(Number value) : raw(hn::Set(Tag(), static_cast<T>(value))) {}

  /// 0, 1, 2...
  static HWY_INLINE Vec Indices() { return hn::Iota(Tag(), 0); }
  /// `inside` in the first `count` lanes and `outside` in the rest.
  static HWY_INLINE Vec First(size_t count, Vec inside, Vec outside) {
    if (count >= kLanes<T>) return inside;
    return hn::IfThenElse(hn::FirstN(Tag(), count), inside.raw, outside.raw);
  }

  Raw raw;
};

/// Reads `count` values, at most a vector's, and nothing beyond. The other lanes are 0.
template <class T>
HWY_INLINE Vec<T> Load(const T* from, size_t count = kLanes<T>) {
  const typename Vec<T>::Tag tag;
  if (HWY_LIKELY(count >= kLanes<T>)) return hn::LoadU(tag, from);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !HWY_IS_ASAN
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
#else
  T lanes[kLanes<T>] = {};
  std::copy_n(from, count, lanes);
  return hn::LoadU(tag, lanes);
#endif
}

#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
/// Stores fewer lanes than `tag` has, by halves.
template <class Tag, class T>
HWY_INLINE void StorePart(Tag /*tag*/, hn::Vec<Tag> v, T* to, size_t count) {
  if constexpr (constexpr size_t kHalf = hn::MaxLanes(Tag()) / 2; kHalf > 0) {
    const hn::Half<Tag> half;
    if (count < kHalf) return StorePart(half, hn::LowerHalf(half, v), to, count);
    hn::StoreU(hn::LowerHalf(half, v), half, to);
    if (count > kHalf) StorePart(half, hn::UpperHalf(half, v), to + kHalf, count - kHalf);
  }
}
#endif

template <class T>
HWY_INLINE void Store(Vec<T> v, T* to, size_t count = kLanes<T>) {
  const typename Vec<T>::Tag tag;
  if (HWY_LIKELY(count >= kLanes<T>)) return hn::StoreU(v.raw, tag, to);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3 && !HWY_IS_ASAN
  hn::BlendedStore(v.raw, hn::FirstN(tag, count), tag, to);
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2  // Its masked store is microcode on AMD's processors.
  StorePart(tag, v.raw, to, count);
#else
  T lanes[kLanes<T>];
  hn::StoreU(v.raw, tag, lanes);
  std::copy_n(lanes, count, to);
#endif
}

/// Asks for from[distance], which need not exist, to be brought into the cache.
template <int kLocality = 2, class T>
HWY_INLINE void Prefetch(const T* from, size_t distance) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(from) + distance * sizeof(T);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not be moved past its array
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, kLocality);
}

/// Calls visit(i, count) for the vectors that cover [0, size); only the last may be short.
template <class T, class Visitor>
HWY_INLINE HWY_FLATTEN void ForVectors(size_t size, Visitor visit) {
  size_t i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) visit(i, kLanes<T>);
  if (i < size) visit(i, size - i);
}

#define SINGA_FORMULA HWY_INLINE

// clang-format off
template <class T> HWY_INLINE Vec<T> operator+(Vec<T> x, Vec<T> y) { return hn::Add(x.raw, y.raw); }
template <class T> HWY_INLINE Vec<T> operator-(Vec<T> x, Vec<T> y) { return hn::Sub(x.raw, y.raw); }
template <class T> HWY_INLINE Vec<T> operator*(Vec<T> x, Vec<T> y) { return hn::Mul(x.raw, y.raw); }
template <class T> HWY_INLINE Vec<T> operator/(Vec<T> x, Vec<T> y) { return hn::Div(x.raw, y.raw); }
template <class T> HWY_INLINE auto operator<(Vec<T> x, Vec<T> y) { return hn::Lt(x.raw, y.raw); }
template <class T> HWY_INLINE auto operator<=(Vec<T> x, Vec<T> y) { return hn::Le(x.raw, y.raw); }
template <class T> HWY_INLINE auto operator==(Vec<T> x, Vec<T> y) { return hn::Eq(x.raw, y.raw); }
template <class T> HWY_INLINE auto IsNan(Vec<T> x) { return hn::Not(hn::Eq(x.raw, x.raw)); }
template <class T> HWY_INLINE Vec<T> Abs(Vec<T> x) { return hn::Abs(x.raw); }
template <class T> HWY_INLINE Vec<T> Sqrt(Vec<T> x) { return hn::Sqrt(x.raw); }
template <class T> HWY_INLINE Vec<T> Floor(Vec<T> x) { return hn::Floor(x.raw); }
template <class T> HWY_INLINE Vec<T> Round(Vec<T> x) { return hn::Round(x.raw); }
// clang-format on

template <class T>
HWY_INLINE Vec<T> Where(typename Vec<T>::Mask mask, Vec<T> yes, Vec<T> no) {
  return hn::IfThenElse(mask, yes.raw, no.raw);
}

/// x within [low, high]. NaN passes.
template <class T>
HWY_INLINE Vec<T> Clamp(Vec<T> x, Vec<T> low, Vec<T> high) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2  // For a NaN these give their second operand.
  return hn::Min(high.raw, hn::Max(low.raw, x.raw));
#else
  return Where(x < low, low, Where(high < x, high, x));
#endif
}

/// x·y + z
template <class T>
HWY_INLINE Vec<T> MulAdd(Vec<T> x, Vec<T> y, Vec<T> z) {
  return hn::MulAdd(x.raw, y.raw, z.raw);
}

template <class T>
HWY_INLINE std::array<T, kLanes<T>> Lanes(Vec<T> v) {
  std::array<T, kLanes<T>> lanes;
  Store(v, lanes.data());
  return lanes;
}

template <class T>
HWY_INLINE double SumOfLanes(Vec<T> v) {
  double sum = 0;
  for (const T lane : Lanes(v)) sum += lane;
  return sum;
}

/// Σ term(i, count) over a row. Short runs are summed in lanes, and those sums in float64.
template <class T, class Term>
HWY_INLINE HWY_FLATTEN double SumOver(size_t size, const Term& term) {
  constexpr size_t kRun = 32 * kLanes<T>;
  double total = 0;
  for (size_t begin = 0; begin < size; begin += kRun) {
    Vec<T> sums(0);
    ForVectors<T>(std::min(kRun, size - begin), [&](size_t i, size_t n) {
      sums = sums + Vec<T>::First(n, term(begin + i, n), Vec<T>(0));
    });
    total += hn::GetLane(hn::SumOfLanes(typename Vec<T>::Tag(), sums.raw));
  }
  return total;
}

/// The polynomial with these coefficients, the highest first.
template <class T>
HWY_INLINE Vec<T> Polynomial(Vec<T> x, double first, auto... rest) {
  Vec<T> sum(first);
  ((sum = MulAdd(sum, x, Vec<T>(rest))), ...);
  return sum;
}

/// exp(x)/2ⁿ to float32's precision, where n is x/log 2, rounded.
template <class T>
HWY_INLINE Vec<T> ExpOfRest(Vec<T> x, Vec<T> n) {
  // NOLINTNEXTLINE(modernize-use-std-numbers): log 2 in two parts
  const Vec<T> r = MulAdd(n, Vec<T>(2.12194440e-4), MulAdd(n, Vec<T>(-0.693359375), x));
  return Polynomial(r, 0.00138146099, 0.00836871792, 0.041668388, 0.166665206, 0.499999934, 1, 1);
}

// Highway's functions are exact to a few units in the last place within their domains. These add
// the ends of those domains, and NaN.

template <class T>
HWY_INLINE Vec<T> Exp(Vec<T> x) {
  using V = Vec<T>;
  const V low(sizeof(T) == 4 ? -104 : -746);
  const V high(sizeof(T) == 4 ? 89 : 710);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // In about half of Highway's instructions.
  if constexpr (sizeof(T) == 4) {
    const V held = Clamp(x, low, high);
    const V n = Round(held * V(std::numbers::log2e));
    const V y = ExpOfRest(held, n);
#if HWY_TARGET == HWY_AVX2  // 2ⁿ as two factors, since it may lie beyond either end of float32.
    const __m256i both = _mm256_add_epi32(_mm256_cvtps_epi32(n.raw.raw), _mm256_set1_epi32(254));
    const __m256i half = _mm256_srli_epi32(both, 1);
    const V first = typename V::Raw{_mm256_castsi256_ps(_mm256_slli_epi32(half, 23))};
    const V second =
        typename V::Raw{_mm256_castsi256_ps(_mm256_slli_epi32(_mm256_sub_epi32(both, half), 23))};
    return y * first * second;
#else
    return typename V::Raw{_mm512_maskz_scalef_ps(0xFFFF, y.raw.raw, n.raw.raw)};
#endif
  }
#endif
  const V y = hn::Exp(typename V::Tag(), Where(low < x, Where(x < high, x, high), low).raw);
  return Where(low < x, y, Where(IsNan(x), x, V(0)));
}

/// A softmax's exp(x − max). What is far too small to count becomes 0, because it would turn into
/// subnormal numbers, which slow every product that reads them.
template <class T>
HWY_INLINE Vec<T> ExpOrZero(Vec<T> x) {
  const Vec<T> least(sizeof(T) == 4 ? -60 : -600);
  const auto negligible = x < least;
  return Where(negligible, Vec<T>(0), Exp(Where(negligible, least, x)));
}

template <class T>
HWY_INLINE Vec<T> Log(Vec<T> x) {
  using V = Vec<T>;
  const V y = Where(x < V(HUGE_VAL), V(hn::Log(typename V::Tag(), x.raw)), x);
  return Where(V(0) < x, y, Where(x == V(0), V(-HUGE_VAL), V(NAN)));
}

/// log(1 + x). The quotient undoes the rounding of the sum.
template <class T>
HWY_INLINE Vec<T> Log1p(Vec<T> x) {
  const Vec<T> one(1);
  const Vec<T> sum = one + x;
  return Where(sum == one, x, Where(sum == Vec<T>(HUGE_VAL), sum, Log(sum) * (x / (sum - one))));
}

template <class T>
HWY_INLINE Vec<T> Tanh(Vec<T> x) {
  using V = Vec<T>;
  return Where(IsNan(x), x, V(hn::Tanh(typename V::Tag(), Where(IsNan(x), V(0), x).raw)));
}

/// For a function that is too rare to be worth vector code.
template <class T, class Function>
HWY_INLINE Vec<T> EachLane(Vec<T> x, Function function) {
  auto lanes = Lanes(x);
  for (T& lane : lanes) lane = function(lane);
  return Load(lanes.data());
}
template <class T, class Function>
HWY_INLINE Vec<T> EachLane(Vec<T> x, Vec<T> y, Function function) {
  auto lanes = Lanes(x);
  const auto others = Lanes(y);
  for (size_t i = 0; i < kLanes<T>; ++i) lanes[i] = function(lanes[i], others[i]);
  return Load(lanes.data());
}

/// `quick` where `served` is true, and otherwise slow(), which is only called if a lane needs it.
template <class T, class Slow>
HWY_INLINE Vec<T> QuickOr(typename Vec<T>::Mask served, Vec<T> quick, const Slow& slow) {
  return hn::AllTrue(typename Vec<T>::Tag(), served) ? quick : Where(served, quick, slow());
}

/// Squares and cubes are products.
template <class T>
HWY_INLINE Vec<T> Pow(Vec<T> x, Vec<T> y) {
  using V = Vec<T>;
  const V square = x * x;
  const V quick = Where(y == V(3), square * x, Where(y == V(2), square, Where(y == V(1), x, V(1))));
  const auto served = hn::And(y == Floor(y), hn::And(V(0) <= y, y <= V(3)));
  return QuickOr(served, quick,
                 [&] { return EachLane(x, y, [](T a, T b) { return std::pow(a, b); }); });
}

// Highway's sine and cosine hold up to 39,000.
template <class T>
HWY_INLINE Vec<T> Sin(Vec<T> x) {
  const auto served = Abs(x) < Vec<T>(39000);
  return QuickOr(served, Vec<T>(hn::Sin(typename Vec<T>::Tag(), Where(served, x, Vec<T>(0)).raw)),
                 [&] { return EachLane(x, [](T v) { return std::sin(v); }); });
}
template <class T>
HWY_INLINE Vec<T> Cos(Vec<T> x) {
  const auto served = Abs(x) < Vec<T>(39000);
  return QuickOr(served, Vec<T>(hn::Cos(typename Vec<T>::Tag(), Where(served, x, Vec<T>(0)).raw)),
                 [&] { return EachLane(x, [](T v) { return std::cos(v); }); });
}

/// In float32, two Chebyshev interpolants: of erf(x)/x in x² up to 1, and of log erfc(x) in x − 1
/// up to 4, beyond which erf rounds to 1. The relative error is below 2e-7.
template <class T>
HWY_INLINE Vec<T> Erf(Vec<T> x) {
  using V = Vec<T>;
  if constexpr (sizeof(T) == 8) return EachLane(x, [](T v) { return std::erf(v); });
  const V size = Clamp(Abs(x), V(0), V(4));
  const V near = x * Polynomial(x * x, 7.87587508e-05, -0.000801686429, 0.00518908742, -0.026854212,
                                0.112835947, -0.376126267, 1.12837917);
  const V far = V(1) - Exp(Polynomial(size - V(1), 1.63715145e-06, -3.29608318e-05, 0.000320239568,
                                      -0.00205430096, 0.010077808, -0.0415757404, -0.843104742,
                                      -2.6389677, -1.84960551));
  return Where(V(1) <= size, V(hn::CopySign(far.raw, x.raw)), near);
}

// In float32, the two formulas that activations spend most time in have shorter forms.

/// Adding this rounds a number to a whole n, and leaves the exponent of 2ⁿ in the lowest bits.
inline constexpr double kRounder = 0x1.8p23 + 127;
/// 2ⁿ from n + kRounder, for n from −126 to 128, which gives infinity.
HWY_INLINE Vec<float> PowerOfTwo(Vec<float> rounded) {
  const Vec<float>::Tag tag;
  const hn::RebindToSigned<Vec<float>::Tag> bits;
  return hn::BitCast(tag, hn::ShiftLeft<23>(hn::BitCast(bits, rounded.raw)));
}

HWY_INLINE Vec<float> Logistic(Vec<float> x) {
  using V = Vec<float>;
  const V held = Clamp(V(0) - x, V(-87), V(89));
  const V rounded = MulAdd(held, V(std::numbers::log2e), V(kRounder));
  const V rest = ExpOfRest(held, rounded - V(kRounder));
  return V(1) / MulAdd(rest, PowerOfTwo(rounded), V(1));
}

/// From minimax polynomials for log₂ Φ(−|x|) and for 2ʳ. The absolute error is about 1e-7.
HWY_INLINE Vec<float> NormalShare(Vec<float> x) {
  using V = Vec<float>;
  const V last(5.75);
  const V size = Clamp(Abs(x), V(0), last);
  const V power =
      Polynomial(size, 1.72515797e-07, -4.20991e-06, 4.07424704e-05, -0.000169449529,
                 -0.000202786468, 0.00716498727, -0.0525698774, -0.459184647, -1.15110767, -1);
  const V rounded = power + V(kRounder);
  const V rest = Polynomial(power - (rounded - V(kRounder)), 0.00132186725, 0.00967169794,
                            0.0555089295, 0.24022238, 0.693146856, 1);  // NOLINT(*-std-numbers)
  const V tail = Where(size == last, V(0), rest * PowerOfTwo(rounded));
  return Where(x < V(0), tail, V(1) - tail);
}

#include "core/device/formulas-inl.h"

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
