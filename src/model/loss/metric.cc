#include "singa-like/model/metric.h"

#include <algorithm>
#include <cmath>

#include "model/loss/targets.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

std::optional<double> Metrics::perplexity() const {
  return of_tokens ? std::optional(std::exp(loss)) : std::nullopt;
}

std::optional<double> Overlap::iou() const {
  const size_t either = labelled + predicted - both;
  if (either == 0) return std::nullopt;
  return static_cast<double>(both) / static_cast<double>(either);
}

std::optional<double> Metrics::iou() const {
  if (overlaps.empty()) return std::nullopt;
  double sum = 0;
  double classes = 0;
  for (const Overlap& overlap : overlaps) {
    sum += overlap.iou().value_or(0);
    classes += overlap.iou() ? 1 : 0;
  }
  return sum / std::max(classes, 1.0);
}

Metrics& Metrics::operator+=(const Metrics& more) {
  of_tokens = of_tokens || more.of_tokens;
  if (more.samples == 0) return *this;
  if (samples == 0) return *this = more;
  const size_t own = pixels.value_or(samples);
  const size_t added = more.pixels.value_or(more.samples);
  const size_t total = std::max<size_t>(own + added, 1);
  const auto mean = [&](double mine, double theirs) {
    return (mine * own + theirs * added) / total;
  };
  loss = mean(loss, more.loss);
  // From whole hits, so that equal counts give equal accuracies however the samples were parted.
  const auto hits = [](double share, size_t count) {
    const double whole = std::round(share * count);
    return whole / count == share ? whole : share * count;
  };
  if (accuracy && more.accuracy)
    accuracy = (hits(*accuracy, own) + hits(*more.accuracy, added)) / total;
  if (rmse && more.rmse) rmse = std::sqrt(mean(*rmse * *rmse, *more.rmse * *more.rmse));
  mae = mae && more.mae ? std::optional(mean(*mae, *more.mae)) : std::nullopt;
  auc = f1 = r2 = std::nullopt;
  targets.clear();
  samples += more.samples;
  if (pixels) pixels = own + added;
  overlaps.resize(std::max(overlaps.size(), more.overlaps.size()));
  for (size_t i = 0; i < more.overlaps.size(); ++i) {
    overlaps[i].labelled += more.overlaps[i].labelled;
    overlaps[i].predicted += more.overlaps[i].predicted;
    overlaps[i].both += more.overlaps[i].both;
  }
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
