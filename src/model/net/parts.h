#pragma once

#include <memory>

#include "model/net/gradient_state.h"
#include "model/net/step_runner.h"
#include "singa-like/model/net.h"

namespace singa {

/// All that a Net holds. Each part refers only to those above it.
struct Net::Parts {
  Layer& Add(std::shared_ptr<Layer> layer, const LayerConf& conf, bool blank);
  /// Drops what depends on the layers, the device or the type.
  void Invalidate();

  NetOptions options;
  Graph graph;
  Predictor predictor{graph, options};
  Updater updater{graph};
  TrainingClock clock{options};
  GradientState gradients{predictor, updater, clock};
  StepRunner steps{predictor, updater, clock};
};

}  // namespace singa
