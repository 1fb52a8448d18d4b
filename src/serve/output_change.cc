#include "serve/output_change.h"

#include <algorithm>
#include <cmath>

#include "model/loss/reading.h"
#include "serve/output_kind.h"
#include "serve/part_size.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

OutputChange CompareOutputs(const Model& before, const Model& after,
                            const std::vector<Tensor>& inputs) {
  const size_t samples = inputs[0].shape(0);
  const size_t step = PartSize(before.net());
  const OutputKind kind = OutputKindOf(before.net(), before.info());
  const bool classes = kind == OutputKind::kClasses || kind == OutputKind::kMasks;
  double errors = 0;
  double squares = 0;
  double same = 0;
  for (size_t begin = 0; begin < samples; begin += step) {
    std::vector<Tensor> part = inputs;
    for (Tensor& x : part) x = SliceRows(x, begin, std::min(samples, begin + step));
    const Tensor was = before.Predict(part);
    const Tensor is = after.Predict(part);
    errors += Sum(Square(is - was.AsType(is.data_type())));
    squares += Sum(Square(was));
    const auto chosen = [&](const Model& model, const Tensor& y) {
      if (kind == OutputKind::kMasks) return ReadMasks(model.net(), y).ToHost();
      // One output may stand for two classes.
      return ArgMax(
          y.shape().back() > 1 ? y : ProbabilitiesOf(model.net(), model.info(), y).ToHost(), -1);
    };
    if (!classes) continue;
    const Tensor agrees = Equal(chosen(before, was), chosen(after, is));
    same += Sum(agrees.AsType(kFloat64)) * static_cast<double>(was.shape(0)) /
            static_cast<double>(agrees.Size());
  }
  return {samples, errors == 0 ? 0 : std::sqrt(errors / squares),
          classes ? std::optional(same / static_cast<double>(samples)) : std::nullopt};
}

void WarnIfFar(const OutputChange& change) {
  if (change.agreement.value_or(1) < 0.8) {
    Warn(fmt::format(
        "in int8, {:.0f}% of the samples get another prediction; check the model with eval",
        100 * (1 - *change.agreement)));
  } else if (change.relative_error > 0.25) {
    Warn(fmt::format("in int8, the outputs change by {:.0f}%; check the model with eval",
                     100 * change.relative_error));
  }
}

}  // namespace singa
