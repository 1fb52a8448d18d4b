// Exact sums of integers by way of float64, which holds every whole number up to 2^53.
#pragma once

#include <functional>
#include <utility>

#include "singa-like/core/tensor.h"

namespace singa {

/// The smallest and the largest of x's elements, of which there is at least one. It waits for the
/// device.
std::pair<double, double> RangeOf(const Tensor& x);
/// At least the largest |x|, for integers. Where the host cannot read, that of their type.
double MagnitudeBound(const Tensor& x);
/// Rejects values that, rounded towards 0, are not all of the integer type.
void RequireFits(double low, double high, DataType type);

/// x in an integer or boolean type. Where the host can read, a value that would change is refused.
Tensor AsExactly(const Tensor& x, DataType type);

/// add_up(x) as int64, without rounding. `add_up` takes float64, and each of its results is a sum
/// of at most `terms` elements.
Tensor ExactSums(const Tensor& x, size_t terms, const std::function<Tensor(const Tensor&)>& add_up);

}  // namespace singa
