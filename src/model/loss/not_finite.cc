#include "model/loss/not_finite.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "singa-like/core/tensor_math.h"

namespace singa {

size_t FirstNotFinite(const Tensor& batch) {
  const size_t samples = batch.shape(0);
  if (batch.Size() == 0 || std::isfinite(Sum(batch))) return samples;
  const std::vector<double> values = batch.ToVector<double>();
  const auto bad = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
  return static_cast<size_t>(bad - values.begin()) / (values.size() / samples);
}

NotFiniteError::NotFiniteError(size_t sample, const std::string& name)
    : InputError(fmt::format(
          "{}: the model's output or loss is not finite, so no metric can be computed; correct or "
          "remove any value there that is far outside the range of the training data, such as a "
          "code for missing data",
          name.empty() ? fmt::format("row {}", sample + 1) : name)),
      sample_(sample) {}

void RequireFiniteScores(const Tensor& outputs, const Tensor& losses) {
  const size_t first = std::min(FirstNotFinite(outputs), FirstNotFinite(losses));
  if (first < outputs.shape(0)) throw NotFiniteError(first);
}

}  // namespace singa
