#pragma once

#include <string>
#include <vector>

namespace singa {

/// What standardises some values: (x − mean)/deviation.
struct Standardizer {
  double mean;
  /// The population's. It is 1 if the values are all the same.
  double deviation;
};

/// Of at least one value. `what` names them for the error that they are too large.
Standardizer StandardizerOf(const std::vector<double>& values, const std::string& what);

}  // namespace singa
