// The transforms of Winograd's F(4×4, 3×3) (Lavin and Gray 2016).
//
// In one dimension, four outputs of a filter g over six inputs d are
//
//     y = Aᵀ·[(G·g) ⊙ (Bᵀ·d)],
//
// which takes 6 products for the usual 12. In two dimensions each matrix is applied to the columns
// and then to the rows: 36 products for 144. Summed over channels, each of the 36 is a matrix
// product. Read with the roles exchanged, the same identity gives the filter's gradient:
//
//     dg = Gᵀ·[(A·dy) ⊙ (Bᵀ·d)].
//
// The matrices come from interpolating polynomials at the points 0, a, −a, b, −b and ∞. With
// P(x) = x·(x² − a²)·(x² − b²) and Pₚ(x) = P(x)/(x − p), the rows for a point p are
//
//     Bᵀ  the coefficients of Pₚ     (for ∞, of P)
//     G   [1, p, p²] / Pₚ(p)         (for ∞, [0, 0, 1])
//     A   [1, p, p², p³]             (for ∞, [0, 0, 0, 1])
//
// The usual a = 1 and b = 2 give entries from 1/24 to 8. With a = 5/8 and b = 3/2 they stay nearer
// to 1, which loses fewer digits, and those of A and B are still exact in binary.
#if defined(SINGA_WINOGRAD_TRANSFORMS_INL_H) == \
    defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_WINOGRAD_TRANSFORMS_INL_H
#undef SINGA_WINOGRAD_TRANSFORMS_INL_H
#else
#define SINGA_WINOGRAD_TRANSFORMS_INL_H
#endif

#include "core/device/cpu/kernels/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE::winograd {

using V = Vec<float>;
template <size_t kSize>
using Line = std::array<V, kSize>;

inline constexpr double kA = 0.625;
inline constexpr double kB = 1.5;
inline constexpr double kAA = kA * kA;
inline constexpr double kBB = kB * kB;
// 1/Pₚ(p) for 0, ±a and ±b.
inline constexpr double kOverZero = 1 / (kAA * kBB);
inline constexpr double kOverA = 1 / (2 * kAA * (kAA - kBB));
inline constexpr double kOverB = 1 / (2 * kBB * (kBB - kAA));

/// factor·x + y
HWY_INLINE V Scaled(double factor, V x, V y) { return MulAdd(V(factor), x, y); }
/// y − factor·x, which needs no second constant.
HWY_INLINE V Less(double factor, V x, V y) { return hn::NegMulAdd(V(factor).raw, x.raw, y.raw); }

// The rows for p and −p share their even and odd halves.

/// Bᵀ·d
struct Input {
  static constexpr size_t kIn = 6, kOut = 6;
  static HWY_INLINE Line<6> Apply(const Line<6>& d) {
    const V even_a = Less(kBB, d[2], d[4]);
    const V odd_a = Less(kBB, d[1], d[3]);
    const V even_b = Less(kAA, d[2], d[4]);
    const V odd_b = Less(kAA, d[1], d[3]);
    return {Less(kAA, Less(kBB, d[0], d[2]), even_a),
            Scaled(kA, odd_a, even_a),
            Less(kA, odd_a, even_a),
            Scaled(kB, odd_b, even_b),
            Less(kB, odd_b, even_b),
            Less(kAA, odd_a, Less(kBB, d[3], d[5]))};
  }
};

/// G·g
struct Filter {
  static constexpr size_t kIn = 3, kOut = 6;
  static HWY_INLINE Line<6> Apply(const Line<3>& g) {
    const V even_a = Scaled(kAA, g[2], g[0]) * V(kOverA);
    const V even_b = Scaled(kBB, g[2], g[0]) * V(kOverB);
    return {g[0] * V(kOverZero),
            Scaled(kA * kOverA, g[1], even_a),
            Less(kA * kOverA, g[1], even_a),
            Scaled(kB * kOverB, g[1], even_b),
            Less(kB * kOverB, g[1], even_b),
            g[2]};
  }
};

/// Aᵀ·m
struct Output {
  static constexpr size_t kIn = 6, kOut = 4;
  static HWY_INLINE Line<4> Apply(const Line<6>& m) {
    const V even_a = m[1] + m[2];
    const V even_b = m[3] + m[4];
    const V odd_a = m[1] - m[2];
    const V odd_b = m[3] - m[4];
    return {m[0] + even_a + even_b, Scaled(kA, odd_a, odd_b * V(kB)),
            Scaled(kAA, even_a, even_b * V(kBB)),
            Scaled(kA * kAA, odd_a, Scaled(kB * kBB, odd_b, m[5]))};
  }
};

/// A·dy
struct OutputGradient {
  static constexpr size_t kIn = 4, kOut = 6;
  static HWY_INLINE Line<6> Apply(const Line<4>& y) {
    const V even_a = Scaled(kAA, y[2], y[0]);
    const V odd_a = Scaled(kAA, y[3], y[1]);
    const V even_b = Scaled(kBB, y[2], y[0]);
    const V odd_b = Scaled(kBB, y[3], y[1]);
    return {y[0],
            Scaled(kA, odd_a, even_a),
            Less(kA, odd_a, even_a),
            Scaled(kB, odd_b, even_b),
            Less(kB, odd_b, even_b),
            y[3]};
  }
};

/// Gᵀ·m
struct FilterGradient {
  static constexpr size_t kIn = 6, kOut = 3;
  static HWY_INLINE Line<3> Apply(const Line<6>& m) {
    const V even_a = (m[1] + m[2]) * V(kOverA);
    const V even_b = (m[3] + m[4]) * V(kOverB);
    return {Scaled(kOverZero, m[0], even_a + even_b),
            Scaled(kA * kOverA, m[1] - m[2], (m[3] - m[4]) * V(kB * kOverB)),
            Scaled(kAA, even_a, Scaled(kBB, even_b, m[5]))};
  }
};

/// Applies a transform to the columns of the square read(i, j), then to the rows, and gives each
/// result to write(i, j, value). Lanes are channels. A column that is not inside(j) is 0.
template <class Transform, class Reader, class Writer, class Inside>
HWY_INLINE HWY_FLATTEN void Apply(Reader read, Writer write, Inside inside) {
  Line<Transform::kIn> half[Transform::kOut];
#pragma GCC unroll 6
  for (size_t j = 0; j < Transform::kIn; ++j) {
    Line<Transform::kOut> result;
    if (HWY_LIKELY(inside(j))) {
      Line<Transform::kIn> column;
#pragma GCC unroll 6
      for (size_t i = 0; i < Transform::kIn; ++i) column[i] = read(i, j);
      result = Transform::Apply(column);
    } else {
      result.fill(V(0));
    }
#pragma GCC unroll 6
    for (size_t i = 0; i < Transform::kOut; ++i) half[i][j] = result[i];
  }
#pragma GCC unroll 6
  for (size_t i = 0; i < Transform::kOut; ++i) {
    const auto result = Transform::Apply(half[i]);
#pragma GCC unroll 6
    for (size_t j = 0; j < Transform::kOut; ++j) write(i, j, result[j]);
  }
}
template <class Transform, class Reader, class Writer>
HWY_INLINE void Apply(Reader read, Writer write) {
  Apply<Transform>(read, write, [](size_t) { return true; });
}

}  // namespace singa::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
