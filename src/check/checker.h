#pragma once

#include <array>
#include <memory>
#include <set>
#include <string>

#include "check/op_case.h"

namespace singa::check {

/// A way for a device to compute, by the name that a job's `precision` has for it.
struct Mode {
  const char* name;
  DataType type;
  Precision precision;
};
inline constexpr std::array<Mode, 4> kModes = {{{"float64", kFloat64, Precision::kStrict},
                                                {"float32", kFloat32, Precision::kStrict},
                                                {"tf32", kFloat32, Precision::kTf32},
                                                {"bfloat16", kFloat32, Precision::kBfloat16}}};

/// Runs cases on a device, beside one thread of the CPU in float64. There, all but the large cases
/// use no fused kernel, but each operation's composition from the core ones.
class Checker {
 public:
  /// `device` was created with the mode's precision.
  Checker(std::shared_ptr<Device> device, const Mode& mode);

  /// What is wrong, or nothing. The case runs once an operation at a time, and once more as it
  /// would in use, where training steps become a graph. Both must give the same bits. It throws no
  /// Error.
  std::string Check(const OpCase& op_case);

  /// Whether the device still works at all. Some faults of a GPU last until the process ends.
  bool DeviceAnswers() const;
  /// The device's operations that the cases have reached, by their names in a profile.
  const std::set<std::string>& reached() const { return reached_; }

 private:
  std::vector<Tensor> RunOnDevice(const OpCase& op_case) const;

  std::shared_ptr<Device> device_, reference_, composed_;
  Mode mode_;
  std::set<std::string> reached_;
};

}  // namespace singa::check
