#include "check/checker.h"

#include "check/composed_device.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <tuple>
#include <utility>

namespace singa::check {
namespace {

/// An element may be off by `error` times the largest of its own size, the mean size of its
/// tensor's elements, and `floor`. The last two allow for sums that cancel.
struct Allowance {
  double error, floor;
};

Allowance AllowanceFor(Rounding rounding, const Mode& mode) {
  if (rounding == Rounding::kNone) return {0, 1};
  const double floor = rounding == Rounding::kFew ? 0.05 : 1;
  if (rounding == Rounding::kDerivatives && mode.type == kFloat64) return {1e-11, floor};
  if (mode.type == kFloat64) return {rounding == Rounding::kTraining ? 1e-10 : 1e-12, floor};
  if (rounding == Rounding::kFew) return {2e-5, floor};
  // These round each operand to 11 and 8 bits. A GPU's tf32 may truncate, which doubles the error.
  if (mode.precision == Precision::kTf32) return {1e-2, floor};
  if (mode.precision == Precision::kBfloat16) return {4e-2, floor};
  return {1e-4, floor};
}

/// Where the device rounds a product's operands, it and the reference start from rounded ones. The
/// error of a long sum would otherwise outgrow any allowance that suits a result near 0.
DataType DrawnAs(const OpCase& op_case, const Mode& mode) {
  const bool rounds = mode.precision != Precision::kStrict;
  return rounds && op_case.rounding == Rounding::kProducts ? kBfloat16 : kFloat32;
}

std::string Difference(const Tensor& result, const Tensor& reference, Allowance allowance) {
  if (result.shape() != reference.shape())
    return fmt::format("has the shape {}, not {}", ToString(result.shape()),
                       ToString(reference.shape()));
  const std::vector<double> got = result.ToVector<double>();
  const std::vector<double> wanted = reference.ToVector<double>();
  double total = 0;
  for (const double value : wanted) total += std::isfinite(value) ? std::abs(value) : 0;
  const double scale =
      std::max(allowance.floor, total / static_cast<double>(std::max<size_t>(wanted.size(), 1)));

  size_t wrong = 0;
  size_t worst = 0;
  double largest = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    const bool finite = std::isfinite(got[i]) && std::isfinite(wanted[i]);
    const double error =
        finite ? std::abs(got[i] - wanted[i]) / std::max(scale, std::abs(wanted[i])) : HUGE_VAL;
    wrong += error > allowance.error ? 1 : 0;
    if (error > largest) std::tie(largest, worst) = std::pair(error, i);
  }
  if (wrong == 0) return "";
  return fmt::format(
      "has an error of {:.2g} where {:.2g} is allowed: element {} is {:.9g}, not {:.9g} ({} of {} "
      "are wrong)",
      largest, allowance.error, worst, got[worst], wanted[worst], wrong, got.size());
}

bool SameBytes(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() &&
         (a.Size() == 0 || std::memcmp(a.address(), b.address(), a.MemSize()) == 0);
}

}  // namespace

Checker::Checker(std::shared_ptr<Device> device, const Mode& mode)
    : device_(std::move(device)),
      reference_(std::make_shared<CppCPU>(DeviceOptions{.threads = 1})),
      composed_(NewComposedDevice()),
      mode_(mode) {}

std::vector<Tensor> Checker::RunOnDevice(const OpCase& op_case) const {
  // The case's tensors will lie here, so a result that is added to or left unwritten shows as NaN.
  constexpr size_t kSpoiled = size_t{1} << 14U;
  Tensor::From({kSpoiled}, std::vector(kSpoiled, std::bit_cast<float>(~uint32_t{0})), device_);
  Operands make(device_, mode_.type, DrawnAs(op_case, mode_));
  std::vector<Tensor> results = RunCase(op_case, make).All();
  for (Tensor& result : results) result = Contiguous(result.ToHost());
  return results;
}

std::string Checker::Check(const OpCase& op_case) {
  try {
    Operands make(op_case.large ? reference_ : composed_, kFloat64, DrawnAs(op_case, mode_));
    const std::vector<Tensor> wanted = RunCase(op_case, make).All();
    device_->StartProfile();  // A profile waits for each operation, and records no graph.
    const std::vector<Tensor> first = RunOnDevice(op_case);
    for (const OpTime& time : device_->StopProfile()) reached_.insert(time.op);
    const std::vector<Tensor> second = RunOnDevice(op_case);

    for (size_t i = 0; i < wanted.size(); ++i) {
      std::string fault = Difference(first.at(i), wanted[i], AllowanceFor(op_case.rounding, mode_));
      if (fault.empty() && !SameBytes(first[i], second.at(i))) {
        fault = fmt::format(
            "changes when it is {}, and then {}",
            op_case.rounding == Rounding::kTraining ? "replayed as a graph" : "computed again",
            Difference(second[i], first[i], {0, 1e-30}));
      }
      if (!fault.empty()) return fmt::format("result {} of {} {}", i + 1, wanted.size(), fault);
    }
    return "";
  } catch (const Error& error) {
    device_->StopProfile();
    return error.what();
  }
}

bool Checker::DeviceAnswers() const {
  try {
    return Tensor({1}, device_).Item() == 0;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace singa::check
