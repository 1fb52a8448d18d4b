// One use of a device's operations, whose results can be compared between devices and precisions.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa::check {

/// Makes a case's operands. They have the same values on every device and in every type.
class Operands {
 public:
  /// Random values are those that `drawn_as` holds exactly.
  Operands(std::shared_ptr<Device> device, DataType type, DataType drawn_as = kFloat32);

  const std::shared_ptr<Device>& device() const { return device_; }
  DataType type() const { return type_; }

  Tensor Of(const Shape& shape, const std::vector<double>& values) const;
  /// Values from `low` to `high`. Each call gives others.
  Tensor Random(const Shape& shape, double low = -1, double high = 1);
  /// Multiples of 1/64 from [−1, 1). They tie often, and what is computed from them is never so
  /// near a threshold that rounding could decide a comparison.
  Tensor Coarse(const Shape& shape);
  /// Random values, as a leaf by which the case's results are differentiated.
  Tensor Variable(const Shape& shape, double low = -1, double high = 1);
  const std::vector<Tensor>& variables() const { return variables_; }
  /// For numerical derivatives: later variables lie `step` along their directions().
  void set_step(double step) { step_ = step; }
  const std::vector<Tensor>& directions() const { return directions_; }
  /// int32 values from [0, count).
  Tensor Indices(const Shape& shape, size_t count);

 private:
  std::vector<double> Draw(size_t count, double low, double high);

  std::shared_ptr<Device> device_;
  DataType type_, drawn_as_;
  unsigned calls_ = 0;
  double step_ = 0;
  std::vector<Tensor> variables_, directions_;
};

/// How far rounding may move a case's results.
enum class Rounding {
  kNone,         ///< It only moves or compares values.
  kFew,          ///< A few roundings of the type.
  kProducts,     ///< Sums of products, whose operands tf32 and bfloat16 round further.
  kDerivatives,  ///< Chains of those, as in a second derivative.
  kTraining,     ///< Several steps, each of which starts from the errors of the one before.
};

struct OpCase {
  std::string op;
  /// The shapes and settings, for people.
  std::string shape;
  Rounding rounding;
  std::function<std::vector<Tensor>(Operands&)> run;
  /// Whether it is there to outgrow a large GPU. The device tests leave it to `devices --check`.
  bool large = false;
};

/// A case's results and, if it has variables, their first and second derivatives.
struct Outcome {
  /// All of them, for a comparison.
  std::vector<Tensor> All() const;

  std::vector<Tensor> results;
  /// A weighted sum over the results, and its gradient for each variable.
  Tensor first_sum = {};
  std::vector<Tensor> first = {};
  /// The same over those gradients.
  Tensor second_sum = {};
  std::vector<Tensor> second = {};
};
Outcome RunCase(const OpCase& op_case, Operands& make);

/// The cases of every device operation, op by op, and then a few nets' training steps. `devices
/// --check`, the device tests and the numerical check of derivatives all run this list, so a new
/// operation needs only a row in one of its parts.
const std::vector<OpCase>& AllCases();

// The parts, one in each file of this folder.
void AddElementCases(std::vector<OpCase>& cases);
void AddTensorCases(std::vector<OpCase>& cases);
void AddProductCases(std::vector<OpCase>& cases);
void AddImageCases(std::vector<OpCase>& cases);
void AddLearningCases(std::vector<OpCase>& cases);
void AddTokenCases(std::vector<OpCase>& cases);
void AddLargeCases(std::vector<OpCase>& cases);
void AddNetCases(std::vector<OpCase>& cases);

}  // namespace singa::check
