// What tests of kernels share: awkward inputs, and comparisons with a float64 reference.
#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "check/sizes.h"
#include "support/testing.h"

namespace singa::test {

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInf = std::numeric_limits<double>::infinity();

using check::kAwkwardSizes;

/// A tensor's elements in row-major order.
using Values = std::vector<double>;
Values ValuesOf(const Tensor& x);
/// 0, 1, 2...
Values Counting(size_t count);

/// Random values from [−1, 1), channels-last.
Tensor UniformImages(const Shape& shape, uint64_t seed);

/// Copies of x: row-major, channels-last (from three axes on), with its axes reversed in memory,
/// and as a view that has an offset and gaps, which hold NaN.
std::vector<Tensor> Layouts(const Tensor& x);

/// Leaves NaNs in the device's cache where the next result of this size is likely to lie, so that a
/// kernel that adds to its output, or skips part of it, fails.
void LeaveNaNs(const Shape& shape, const std::shared_ptr<Device>& device, DataType type);

/// ‖actual − exact‖ / ‖exact‖, where `exact` is float64.
double RelativeError(const Tensor& actual, const Tensor& exact);

/// Whether ‖actual − expected‖ ≤ limit·‖expected‖, with a limit of 5e-6 for float32 and 1e-13 for
/// float64. Long sums are judged so, since single ones may cancel.
testing::AssertionResult NearInNorm(const Tensor& actual, const Values& expected);

/// Whether shapes, types and every bit are equal.
testing::AssertionResult SameBits(const Tensor& actual, const Tensor& expected);

}  // namespace singa::test
