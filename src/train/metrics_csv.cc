#include "train/metrics_csv.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "model/loss/metric_types.h"

namespace singa {
namespace {

/// A set's metrics in each epoch, or null where it has none.
struct SetHistory {
  const char* name;
  std::vector<const Metrics*> epochs = {};
};

/// Adds a column to the header and the rows, unless all its cells would be empty.
void AddColumn(const SetHistory& set, const MetricType& type, std::vector<std::string>& lines) {
  const auto has = [&](const Metrics* metrics) { return metrics != nullptr && type.of(*metrics); };
  if (std::ranges::none_of(set.epochs, has)) return;
  lines[0] += fmt::format(",{}_{}", set.name, type.name);
  for (size_t line = 1; const Metrics* metrics : set.epochs)
    lines[line++] += has(metrics) ? fmt::format(",{}", *type.of(*metrics)) : ",";
}

}  // namespace

std::string MetricsCsv(std::span<const EpochResult> epochs, const Metrics* test,
                       uint32_t kept_epoch) {
  std::vector<std::string> lines = {"epoch,learning_rate"};
  std::array<SetHistory, 3> sets = {{{"train"}, {"validation"}, {"test"}}};
  for (const EpochResult& epoch : epochs) {
    lines.push_back(fmt::format("{},{:.9g}", epoch.epoch, epoch.learning_rate));
    sets[0].epochs.push_back(&epoch.train);
    sets[1].epochs.push_back(epoch.validation ? &*epoch.validation : nullptr);
    sets[2].epochs.push_back(epoch.epoch == kept_epoch ? test : nullptr);
  }
  // The scorecard's metrics follow those of all sets, so that 0.1.0's columns keep their places.
  for (const bool of_scorecard : {false, true}) {
    for (const SetHistory& set : sets) {
      for (const MetricType& type : kMetricTypes) {
        if (type.of_scorecard == of_scorecard) AddColumn(set, type, lines);
      }
    }
  }
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

}  // namespace singa
