#include "data/standardizer.h"

#include <cmath>

#include "singa-like/core/error.h"

namespace singa {

Standardizer StandardizerOf(const std::vector<double>& values, const std::string& what) {
  const auto count = static_cast<double>(values.size());
  double offset = 0;  // From the first value, so that a constant's mean is exact.
  for (const double value : values) offset += value - values.front();
  const double mean = values.front() + offset / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  Require(std::isfinite(squares), "{} are too large to normalise", what);
  const double deviation = std::sqrt(squares / count);
  return {mean, deviation > 0 ? deviation : 1, deviation == 0};
}

}  // namespace singa
