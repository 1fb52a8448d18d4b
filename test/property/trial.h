#pragma once

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "property/dice.h"
#include "property/random_net.h"
#include "singa-like/model/net.h"

namespace singa::test {

/// What a net gave: named copies on the host.
class Results {
 public:
  /// Leaves out an empty tensor.
  void Add(const std::string& name, const Tensor& tensor);
  /// The parameters, running statistics and training state.
  void AddStateOf(const Net& net);

  /// Whether ‖a − e‖ ≤ tolerance·max(1, ‖e‖) for each tensor a and its counterpart e.
  testing::AssertionResult Match(const Results& expected, double tolerance) const;
  testing::AssertionResult MatchBitForBit(const Results& expected) const;

 private:
  template <class Compare>
  testing::AssertionResult MatchEach(const Results& expected, const Compare& compare) const;

  std::vector<std::pair<std::string, Tensor>> tensors_;
};

/// Multiplies every starting value and input by its own factor within 1 ± size.
struct Nudge {
  double size = 0;
  uint64_t seed = 0;
};

/// A random net at work. Its starting values and its data follow from its seed alone, so trials on
/// any device and in either type can be compared.
class Trial {
 public:
  Trial(const RandomNet& drawn, NetOptions options, Nudge nudge = {});

  /// It may be replaced by a copy.
  Net& net() { return net_; }
  /// The next batch for each input.
  std::vector<Tensor> Inputs(size_t samples);

  // Each of these takes new data, and adds what it finds to `results`.

  /// The output and the loss in evaluation, and some layer's output.
  void Predict(Results* results);
  /// Forward, Backward and Update.
  void StepInParts(Results* results);
  /// A whole step for each batch size.
  void Train(Results* results);

 private:
  Tensor Nudged(const Tensor& values);
  Tensor Ids(const Shape& shape, size_t end);
  Tensor Targets(size_t samples);

  const RandomNet& drawn_;
  Net net_;
  Dice dice_;
  double nudge_;
  Dice nudge_dice_;
};

}  // namespace singa::test
