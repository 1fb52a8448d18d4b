// No metric is computed from NaN or an infinity.
#pragma once

#include <cstddef>
#include <string>

#include "singa-like/core/error.h"
#include "singa-like/core/tensor.h"

namespace singa {

/// A sample whose output or loss is not finite.
class NotFiniteError : public InputError {
 public:
  /// `sample` is counted from 0. Without a `name`, the message calls it by its row, from 1.
  explicit NotFiniteError(size_t sample, const std::string& name = "");

  size_t sample() const { return sample_; }

 private:
  size_t sample_;
};

/// The first sample that has such a value, or else the number of samples.
size_t FirstNotFinite(const Tensor& batch);

/// Throws a NotFiniteError for the first sample that has such a value in `outputs` or `losses`.
void RequireFiniteScores(const Tensor& outputs, const Tensor& losses);

}  // namespace singa
