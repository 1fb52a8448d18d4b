#pragma once

#include <optional>
#include <vector>

#include "singa-like/model/net.h"

namespace singa {

/// How much a change of input can grow, in the p-norm, while a net predicts.
struct LipschitzBounds {
  double p = 2;
  /// For each layer; none for lrn, rnn and a user's own. A weighted layer's is the n of its
  /// `lipschitz` setting, which for p = 2 is an iterative estimate from below.
  std::vector<std::optional<double>> layers;
  /// From the net's inputs to its output, if every layer between them has one.
  std::optional<double> net;
};

/// `p` is 1, 2 or infinity. Default: that of the net's first `lipschitz` setting, else 2.
LipschitzBounds BoundLipschitz(const Net& net, std::optional<double> p = std::nullopt);

}  // namespace singa
