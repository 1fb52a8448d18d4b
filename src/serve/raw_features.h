// Dense layers that read features as they come. One scale for an output's weights suits only
// features of like size: the rounding error of a large feature's weight drowns the small features.
#pragma once

#include <map>
#include <set>
#include <string>

#include "singa-like/model/net.h"

namespace singa {

/// The dense and diff_dense layers that no layer with parameters separates from an input of
/// floating features. Images are not such an input.
std::set<std::string> ReadersOfRawFeatures(const Net& net);

/// The largest magnitude of each feature, among those that were not always 0.
class FeatureSizes {
 public:
  /// `x` is a batch, or sparse rows.
  void Add(const Tensor& x);
  /// Whether any were seen, and nine in ten are within a factor of 16 of the largest.
  bool AreAlike() const;

 private:
  std::map<size_t, double> largest_;
};

}  // namespace singa
