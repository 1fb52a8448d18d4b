#include "core/tensor/integers.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/dispatch.h"
#include "core/tensor/promotion.h"

namespace singa {
namespace {

/// The first number above the type's values.
double LimitOf(DataType type) {
  const bool is_signed = KindOf(type) == TypeKind::kSigned;
  return std::ldexp(1, static_cast<int>(8 * SizeOf(type)) - (is_signed ? 1 : 0));
}

}  // namespace

std::pair<double, double> RangeOf(const Tensor& x) {
  const Tensor wide = x.Detach().AsType(kFloat64);
  const Tensor low = Reduce(ReduceOp::kMin, wide);
  const Tensor high = Reduce(ReduceOp::kMax, wide);
  if (x.device()->is_host()) return {low.Item(), high.Item()};
  const std::vector<double> both = Stack({low, high}).ToVector<double>();  // One wait.
  return {both[0], both[1]};
}

double MagnitudeBound(const Tensor& x) {
  if (x.Size() == 0 || !CanRead(x)) return LimitOf(x.data_type());
  const auto [low, high] = RangeOf(x);
  return std::max(-low, high);
}

void RequireFits(double low, double high, DataType type) {
  const double lowest = KindOf(type) == TypeKind::kSigned ? -LimitOf(type) : 0;
  Require(std::trunc(low) >= lowest && high < LimitOf(type),
          "values from {} to {} do not fit {}; convert them to {}", low, high, Name(type),
          type == kInt64 ? "float64" : "int64 or float64");
}

Tensor AsExactly(const Tensor& x, DataType type) {
  if (x.data_type() == type) return x;
  Tensor converted = AsTypeChecked(x.Detach(), type);
  const bool may_differ = IsFloating(x.data_type()) || type == kBool;
  Require(!may_differ || !CanRead(x) || Any(NotEqual(x, converted)).Item() == 0,
          "it holds {}, but got {}", Name(type),
          type == kBool ? "a value that is neither 0 nor 1" : "a value that is not a whole number");
  return converted;
}

Tensor ExactSums(const Tensor& x, size_t terms,
                 const std::function<Tensor(const Tensor&)>& add_up) {
  const auto sums_of = [&](const Tensor& part) {
    return add_up(part.AsType(kFloat64)).AsType(kInt64);
  };
  const auto is_exact = [&](double bound) { return bound * static_cast<double>(terms) < 0x1p53; };
  if (is_exact(LimitOf(x.data_type())) || is_exact(MagnitudeBound(x))) return sums_of(x);

  // In three digits of 21 bits, with carries, so that only the true sum can overflow.
  constexpr int64_t kBase = int64_t{1} << 21U;
  const auto digit = [](const Tensor& t) { return Map(MapOp::kRemainder, t, kBase); };
  const auto carry = [](const Tensor& t) { return Map(MapOp::kFloorDivide, t, kBase); };
  const Tensor wide = x.AsType(kInt64);
  const Tensor low = sums_of(digit(wide));
  const Tensor middle = sums_of(digit(carry(wide))) + carry(low);
  const Tensor high = sums_of(carry(carry(wide))) + carry(middle);
  return At("a sum of integers",
            [&] { return (high * kBase + digit(middle)) * kBase + digit(low); });
}

}  // namespace singa
