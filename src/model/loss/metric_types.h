// The metrics by name, for whatever lists, writes or compares them.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string_view>

#include "singa-like/model/metric.h"

namespace singa {

struct MetricType {
  enum Best { kLowest, kHighest };

  /// As in JSON, metrics.csv and a job's `monitor`.
  const char* name;
  /// As in text for people.
  const char* title;
  Best best;
  std::optional<double> (*of)(const Metrics&);
  /// Whether a Scorecard alone gives it, so that training steps do not.
  bool of_scorecard = false;
};

template <auto Member>
std::optional<double> ReadMetric(const Metrics& metrics) {
  return std::invoke(Member, metrics);
}

inline constexpr auto kMetricTypes = std::to_array<MetricType>({
    {"loss", "Loss", MetricType::kLowest, ReadMetric<&Metrics::loss>},
    {"accuracy", "Accuracy", MetricType::kHighest, ReadMetric<&Metrics::accuracy>},
    {"iou", "IoU", MetricType::kHighest, ReadMetric<&Metrics::iou>},
    {"rmse", "RMSE", MetricType::kLowest, ReadMetric<&Metrics::rmse>},
    {"perplexity", "Perplexity", MetricType::kLowest, ReadMetric<&Metrics::perplexity>},
    {"auc", "AUC", MetricType::kHighest, ReadMetric<&Metrics::auc>, true},
    {"f1", "F1", MetricType::kHighest, ReadMetric<&Metrics::f1>, true},
    {"mae", "MAE", MetricType::kLowest, ReadMetric<&Metrics::mae>, true},
    {"r2", "R²", MetricType::kHighest, ReadMetric<&Metrics::r2>, true},
});

/// Null if there is none of that name.
inline const MetricType* FindMetric(std::string_view name) {
  const auto* found = std::ranges::find(kMetricTypes, name, &MetricType::name);
  return found == kMetricTypes.end() ? nullptr : found;
}

}  // namespace singa
