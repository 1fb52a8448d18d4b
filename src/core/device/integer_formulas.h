// Exact element-wise arithmetic on int64, on both back ends.
#pragma once

#include <cstdint>

#include "core/device/op_types.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

constexpr bool IsComparison(MapOp op) { return MapOp::kLess <= op && op <= MapOp::kNotEqual; }

/// Whether IntegerValue computes it.
constexpr bool HasIntegerForm(MapOp op) {
  using enum MapOp;
  return op <= kNotEqual || op == kAbs || op == kSign || op == kRelu ||
         (kFloor <= op && op <= kRemainder);
}

struct IntegerResult {
  int64_t value;
  bool overflowed = false;
};

SINGA_HOST_DEVICE inline IntegerResult Saturated(bool negative) {
  return {negative ? INT64_MIN : INT64_MAX, true};
}

SINGA_HOST_DEVICE inline IntegerResult IntegerProduct(int64_t x, int64_t y) {
  const auto wide = static_cast<__int128_t>(x) * y;
  const auto narrow = static_cast<int64_t>(wide);
  return wide == narrow ? IntegerResult{narrow} : Saturated(wide < 0);
}

SINGA_HOST_DEVICE inline IntegerResult IntegerQuotient(int64_t x, int64_t y, bool floor) {
  if (y == 0) return x == 0 ? IntegerResult{0, true} : Saturated(x < 0);
  if (y == -1) return IntegerProduct(x, -1);
  return {(x / y) - (floor && x % y != 0 && (x < 0) != (y < 0) ? 1 : 0)};
}

SINGA_HOST_DEVICE inline IntegerResult IntegerPower(int64_t x, int64_t y) {
  const bool negative = x < 0 && (y & 1) != 0;
  if (y == 0 || x == 1 || x == -1) return {negative ? -1 : 1};
  if (y < 0) return x == 0 ? Saturated(false) : IntegerResult{0};
  IntegerResult power = {x};
  for (int64_t i = 1; i < y && x != 0 && !power.overflowed; ++i)
    power = IntegerProduct(power.value, x);
  return power.overflowed ? Saturated(negative) : power;
}

/// Division rounds towards 0. Sums are taken without a sign, where they may wrap around.
SINGA_HOST_DEVICE inline IntegerResult IntegerValue(MapOp op, int64_t x, int64_t y) {
  const auto sum = static_cast<int64_t>(static_cast<uint64_t>(x) + static_cast<uint64_t>(y));
  const auto difference = static_cast<int64_t>(static_cast<uint64_t>(x) - static_cast<uint64_t>(y));
  switch (op) {
      // clang-format off
    case MapOp::kAdd: return ((x ^ sum) & (y ^ sum)) < 0 ? Saturated(x < 0) : IntegerResult{sum};
    case MapOp::kSubtract: return ((x ^ y) & (x ^ difference)) < 0 ? Saturated(x < 0) : IntegerResult{difference};
    case MapOp::kMultiply: return IntegerProduct(x, y);
    case MapOp::kDivide: return IntegerQuotient(x, y, false);
    case MapOp::kFloorDivide: return IntegerQuotient(x, y, true);
    case MapOp::kPow: return IntegerPower(x, y);
    case MapOp::kMaximum: return {x < y ? y : x};
    case MapOp::kMinimum: return {y < x ? y : x};
    case MapOp::kLess: return {x < y ? 1 : 0};
    case MapOp::kLessEqual: return {x <= y ? 1 : 0};
    case MapOp::kEqual: return {x == y ? 1 : 0};
    case MapOp::kNotEqual: return {x != y ? 1 : 0};
    case MapOp::kAbs: return IntegerProduct(x, x < 0 ? -1 : 1);
    case MapOp::kSign: return {x < 0 ? -1 : x > 0 ? 1 : 0};
    case MapOp::kRelu: return IntegerProduct(x, x < 0 ? y : 1);
    // clang-format on
    case MapOp::kRemainder: {
      if (y == 0 || y == -1) return {0, y == 0};
      const int64_t rest = x % y;
      return {rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest};
    }
    default:  // kFloor and kRound.
      return {x};
  }
}

}  // namespace singa
