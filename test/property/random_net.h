// Random valid nets, with all that training them needs.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "singa-like/proto/layer.pb.h"

namespace singa::test {

/// What a loss takes for a sample: one class, probabilities that add up to 1, a probability for
/// each label, or any values.
enum class TargetKind { kClass, kDistribution, kLabels, kValues };

struct RandomNet {
  uint64_t seed = 0;
  NetConf net;
  LossConf loss;
  TargetKind targets = TargetKind::kValues;
  OptimizerConf optimizer;
  /// Those of its training steps. One comes often enough for a GPU to record and replay the step.
  std::vector<size_t> batch_sizes;

  /// The seed and the settings, as a job has them.
  std::string Text() const;
};

RandomNet DrawNet(uint64_t seed);

/// This many nets, from seed 0 on, hold every feature that the generator knows.
constexpr uint64_t kUsualNets = 77;

/// Runs `check` on the nets of `count` seeds from 0 on, up to the first that fails, whose text is
/// printed. SINGA_PROPERTY_CASES and SINGA_PROPERTY_SEED replace the count and the first seed.
void ForEachNet(const std::function<void(const RandomNet&)>& check, uint64_t count = kUsualNets);

}  // namespace singa::test
