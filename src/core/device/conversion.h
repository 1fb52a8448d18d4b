// Conversion between the types of tensors, on both back ends.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/device/op_types.h"
#include "singa-like/core/data_type.h"

namespace singa {

SINGA_HOST_DEVICE inline float FloatFromBits(uint32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

SINGA_HOST_DEVICE inline float Widened(Bfloat16 x) {
  return FloatFromBits(uint32_t{x.bits} << 16U);
}

SINGA_HOST_DEVICE inline float Widened(Float16 x) {
  const uint32_t exponent = (x.bits >> 10U) & 0x1FU;
  const uint32_t fraction = x.bits & 0x3FFU;
  // The exponent's bias goes from 15 to 127; all ones stay all ones.
  const uint32_t wide_exponent = exponent == 0x1FU ? 0xFFU : exponent + 112;
  const float magnitude = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                        : FloatFromBits((wide_exponent << 23U) | (fraction << 13U));
  return (x.bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

/// The nearest 16-bit number with this many bits of fraction. Ties go to the even one.
template <int kFraction>
SINGA_HOST_DEVICE uint16_t NearestBits(double x) {
  constexpr int kLowest = 2 - (1 << (14 - kFraction));  // The exponent of the subnormal numbers.
  constexpr int kInfinity = 0x7FFF >> kFraction << kFraction;
  if (x != x) return 0x7FFF;
  const double size = fmin(fabs(x), ldexp(1.0, 2 - kLowest));
  const int exponent = size < ldexp(1.0, kLowest) ? kLowest : ilogb(size);
  const int bits = ((exponent - kLowest) << kFraction) +
                   static_cast<int>(rint(ldexp(size, kFraction - exponent)));
  return static_cast<uint16_t>((bits < kInfinity ? bits : kInfinity) +
                               (copysign(1.0, x) < 0 ? 0x8000 : 0));
}

/// The same from float32, whose upper half a bfloat16 is.
SINGA_HOST_DEVICE inline Bfloat16 NearestBfloat16(float x) {
  uint32_t bits = 0;
  std::memcpy(&bits, &x, sizeof bits);
  return {static_cast<uint16_t>(x != x ? 0x7FFFU : (bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U)};
}

/// Conversion to an integer rounds towards 0 and saturates, and NaN gives 0.
template <class To, class From>
SINGA_HOST_DEVICE To Convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_class_v<From>) {
    return Convert<To>(Widened(value));
  } else if constexpr (std::is_same_v<To, Bfloat16> && std::is_same_v<From, float>) {
    return NearestBfloat16(value);
  } else if constexpr (std::is_class_v<To>) {
    return {NearestBits<std::is_same_v<To, Float16> ? 10 : 7>(static_cast<double>(value))};
  } else if constexpr (std::is_floating_point_v<To> || std::is_same_v<To, bool> ||
                       std::is_same_v<From, bool>) {
    return static_cast<To>(value);
  } else {
    constexpr int kBits = (8 * sizeof(To)) - (std::is_signed_v<To> ? 1 : 0);
    constexpr auto kHigh = static_cast<int64_t>((uint64_t{1} << kBits) - 1);
    constexpr int64_t kLow = std::is_signed_v<To> ? -kHigh - 1 : 0;
    using Wide = std::conditional_t<std::is_integral_v<From>, int64_t, double>;
    const auto x = static_cast<Wide>(value);  // NOLINT(*-signed-char-misuse): int8 is a number
    if (x >= static_cast<Wide>(kHigh)) return static_cast<To>(kHigh);
    return x >= static_cast<Wide>(kLow) ? static_cast<To>(x) : static_cast<To>(x < 0 ? kLow : 0);
  }
}

}  // namespace singa
