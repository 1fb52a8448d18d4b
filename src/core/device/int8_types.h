// The operands of int8 kernels.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "singa-like/core/tensor.h"

namespace singa {

/// The most products in one int8 sum, which then fits an int32.
inline constexpr size_t kMaxInt8Depth = 65536;

/// How bytes stand for real values: value = step·(byte − zero).
struct ByteScale {
  /// The finest one for a range, which is widened to hold 0.
  static ByteScale Covering(double low, double high) {
    low = std::min(low, 0.0);
    const auto step = static_cast<float>(std::max((std::max(high, 0.0) - low) / 255, 1e-30));
    return {step, static_cast<uint8_t>(std::min(std::round(-low / step), 255.0))};
  }
  bool operator==(const ByteScale&) const = default;

  float step = 1;
  uint8_t zero = 0;
};

/// What becomes of an int8 convolution's sums, in float32 with each operation rounded by itself:
/// y = clip(sums·scale + bias + residual·residual_gain, low, high). A y of bytes is then rounded to
/// the nearest, and its bounds lie within [0, 255].
struct Int8Epilogue {
  Tensor scale, bias;    ///< [K]
  Tensor residual = {};  ///< Of y's shape, in float32 or bytes; or empty.
  float residual_gain = 1;
  float low = -HUGE_VALF, high = HUGE_VALF;
};

}  // namespace singa
