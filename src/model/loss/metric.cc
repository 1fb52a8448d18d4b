#include "singa-like/model/metric.h"

#include <cmath>

#include "model/loss/targets.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

std::optional<double> Metrics::perplexity() const {
  return of_tokens ? std::optional(std::exp(loss)) : std::nullopt;
}

Metrics& Metrics::operator+=(const Metrics& more) {
  of_tokens = of_tokens || more.of_tokens;
  if (more.samples == 0) return *this;
  if (samples == 0) return *this = more;
  const auto mean = [&](double mine, double theirs) {
    return (mine * samples + theirs * more.samples) / (samples + more.samples);
  };
  loss = mean(loss, more.loss);
  // From whole hits, so that equal counts give equal accuracies however the samples were parted.
  const auto hits = [](double share, size_t count) {
    const double whole = std::round(share * count);
    return whole / count == share ? whole : share * count;
  };
  if (accuracy && more.accuracy)
    accuracy =
        (hits(*accuracy, samples) + hits(*more.accuracy, more.samples)) / (samples + more.samples);
  if (rmse && more.rmse) rmse = std::sqrt(mean(*rmse * *rmse, *more.rmse * *more.rmse));
  samples += more.samples;
  return *this;
}

double Metric::Evaluate(const Tensor& prediction, const Tensor& target) {
  const Tensor scores = Forward(prediction, target);
  return scores.Size() == 0 ? 0 : Sum(scores) / scores.Size();
}

Accuracy::Accuracy(size_t top_k) : top_k_(top_k) { Require(top_k > 0, "top_k must be above 0"); }

Tensor Accuracy::Forward(const Tensor& prediction, const Tensor& target) {
  const Tensor rows = AsRows(prediction);
  const TargetForm form = {rows.shape(), rows.data_type(), rows.device()};
  return CountHits(rows, ConformTarget(target, form, {}), top_k_, std::nullopt);
}

}  // namespace singa
