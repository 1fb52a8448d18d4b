#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "singa-like/io/model.h"

namespace singa {

/// What a set scores if all its samples get the training set's MeanPrediction.
struct Baseline {
  std::vector<double> prediction;
  Metrics metrics;
};

/// Those of a run's sets, each of which is computed once.
class Baselines {
 public:
  explicit Baselines(Dataset train) : train_(std::move(train)) {}

  /// Nothing unless the model answers with classes, labels or values.
  std::optional<Baseline> For(const Model& model, const std::string& name, const Dataset& set);

 private:
  Dataset train_;
  std::vector<double> prediction_;
  std::map<std::string, std::optional<Baseline>> known_;
};

}  // namespace singa
