#include "property/random_net.h"

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>

#include "io/proto_text.h"
#include "property/net_builder.h"
#include "support/confs.h"

namespace singa::test {
namespace {

// A large δ keeps adaptive steps from blowing up the rounding error of a gradient that is 0.
constexpr std::array kRandomOptimizers = {
    "type: 'sgd' <|momentum: 0.8>",
    "type: 'nesterov' <|momentum: 0.5>",
    "type: 'adagrad' delta: 0.01",
    "type: 'rmsprop' delta: 0.01 rho: 0.9 <|momentum: 0.5>",
    "type: 'adam' delta: 0.01 <|beta_1: 0.5 beta_2: 0.9>",
    "type: 'amsgrad' delta: 0.01 beta_2: 0.5",
    "type: 'adamw' delta: 0.01",
};
constexpr const char* kOptimizerExtras =
    " learning_rate: <0.002|0.01> <|weight_decay: 0.05> <||clip_norm: 0.5>"
    " <|||regularizer { type: '<l1|l2>' coefficient: 0.01 }> <||||constraint { threshold: 0.3 }>";

struct RandomLoss {
  const char* settings;
  const char* link;  // The last layer that it needs, if any.
  TargetKind targets;
};
constexpr std::array<RandomLoss, 11> kRandomLosses = {{
    {"type: 'softmax_cross_entropy' <|label_smoothing: 0.1>", nullptr, TargetKind::kClass},
    {"type: 'cross_entropy'", "softmax", TargetKind::kClass},
    {"type: 'focal' <|gamma: 0.5>", nullptr, TargetKind::kClass},
    {"type: 'kl_divergence'", nullptr, TargetKind::kDistribution},
    {"type: 'sigmoid_cross_entropy' <|label_smoothing: 0.1>", nullptr, TargetKind::kLabels},
    {"type: 'binary_cross_entropy'", "sigmoid", TargetKind::kLabels},
    {"type: 'sigmoid_focal' <|gamma: 1>", nullptr, TargetKind::kLabels},
    {"type: 'mse'", nullptr, TargetKind::kValues},
    {"type: 'mae'", nullptr, TargetKind::kValues},
    {"type: 'huber' <|delta: 0.25>", nullptr, TargetKind::kValues},
    {"type: 'quantile' <|quantile: 0.9>", nullptr, TargetKind::kValues},
}};

uint64_t FromEnvironment(const char* name, uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoull(value) : otherwise;
}

}  // namespace

std::string RandomNet::Text() const {
  std::string text = fmt::format("SINGA_PROPERTY_SEED={} SINGA_PROPERTY_CASES=1, batches of {}\n",
                                 seed, fmt::join(batch_sizes, ", "));
  const auto add = [&](const char* field, const auto& conf) {
    text += fmt::format("{} {{\n{}}}\n", field, ToProtoText(conf));
  };
  for (const InputConf& input : net.input()) add("input", input);
  for (const LayerConf& layer : net.layer()) add("layer", layer);
  for (const std::string& name : net.freeze()) text += fmt::format("freeze: \"{}\"\n", name);
  add("loss", loss);
  add("optimizer", optimizer);
  return text;
}

RandomNet DrawNet(uint64_t seed) {
  Dice dice(seed);
  RandomNet drawn;
  drawn.seed = seed;
  // 11 and 7 have no common factor, so any 77 seeds in a row pair each loss with each optimizer.
  const RandomLoss& loss = kRandomLosses[seed % kRandomLosses.size()];
  drawn.loss = Parse<LossConf>(dice.Expand(loss.settings));
  drawn.targets = loss.targets;
  drawn.optimizer = Parse<OptimizerConf>(dice.Expand(
      std::string(kRandomOptimizers[seed % kRandomOptimizers.size()]) + kOptimizerExtras));

  NetBuilder builder(&dice);
  for (size_t blocks = dice.Between(2, 6); blocks > 0; --blocks) builder.AddBlock();
  const bool one_class = loss.targets == TargetKind::kClass;
  const size_t outputs =
      dice.Between(one_class || loss.targets == TargetKind::kDistribution ? 2 : 1, 11);
  drawn.net = builder.Finish(outputs, loss.targets == TargetKind::kValues, loss.link);
  if (one_class && dice.OneIn(3)) drawn.loss.set_ignore_label(1);
  if (one_class && dice.OneIn(3)) {
    for (size_t i = 0; i < outputs; ++i) drawn.loss.add_class_weight(0.25 * dice.Between(1, 8));
  }

  const std::vector<size_t> sizes = {1, 2, 3, 4, 5, 8, 13};
  const size_t usual = dice.Pick(sizes);
  drawn.batch_sizes = {usual, usual, usual, dice.Pick(sizes), usual};
  return drawn;
}

void ForEachNet(const std::function<void(const RandomNet&)>& check, uint64_t count) {
  const uint64_t first = FromEnvironment("SINGA_PROPERTY_SEED", 0);
  const uint64_t end = first + FromEnvironment("SINGA_PROPERTY_CASES", count);
  for (uint64_t seed = first; seed < end && !testing::Test::HasFailure(); ++seed) {
    RandomNet drawn;
    ASSERT_NO_THROW(drawn = DrawNet(seed)) << "with seed " << seed;
    SCOPED_TRACE(drawn.Text());
    ASSERT_NO_THROW(check(drawn));
  }
}

}  // namespace singa::test
