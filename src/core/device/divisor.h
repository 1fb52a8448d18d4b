#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/device/op_types.h"

namespace singa {

/// Divides by multiplying (Granlund and Montgomery, 1994). A GPU has no instruction that divides
/// integers: it takes some 20 for 32 bits, and calls a routine of about 100 for 64.
///
/// With 2^s the least power of two that is at least d, and m = ⌊2^N·(2^s − d)/d⌋ + 1, the quotient
/// of any n is (⌊m·n/2^N⌋ + n)/2^s. That sum fits N bits since n and d must be below 2^(N − 1).
template <class Unsigned>
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(Unsigned divisor)
      : value_(divisor),
        shift_(std::bit_width(divisor - 1)),
        multiplier_(static_cast<Unsigned>((((Wide{1} << shift_) - divisor) << kBits) / divisor) +
                    1) {}

  SINGA_HOST_DEVICE Unsigned value() const { return value_; }
  SINGA_HOST_DEVICE friend Unsigned operator/(Unsigned n, const Divisor& d) {
    return (static_cast<Unsigned>((Wide{d.multiplier_} * n) >> kBits) + n) >> d.shift_;
  }
  SINGA_HOST_DEVICE friend Unsigned operator%(Unsigned n, const Divisor& d) {
    return n - (n / d * d.value_);
  }

 private:
  static constexpr unsigned kBits = 8 * sizeof(Unsigned);
  using Wide = std::conditional_t<kBits == 32, uint64_t, __uint128_t>;

  Unsigned value_ = 1;
  unsigned shift_ = 0;
  Unsigned multiplier_ = 1;
};

}  // namespace singa
