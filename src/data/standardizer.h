#pragma once

#include <string>
#include <vector>

namespace singa {

/// What stands for the deviation of an input that never varies. The net learns nothing of its
/// weights for that input, so it must go on seeing 0 there when the input does change.
inline constexpr double kDeviationOfConstant = 1e30;

/// What standardises some values: (x − mean)/deviation.
struct Standardizer {
  double mean;
  /// The population's. It is 1 if the values are all the same.
  double deviation;
  bool constant;
};

/// Of at least one value. `what` names them for the error that they are too large.
Standardizer StandardizerOf(const std::vector<double>& values, const std::string& what);

}  // namespace singa
