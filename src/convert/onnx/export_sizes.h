// How a number that differs between traces follows from the sizes of axes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace singa::onnx {

/// A number's value in each trace.
using Series = std::vector<int64_t>;

template <class T>
bool IsFixed(const std::vector<T>& series) {
  return std::ranges::count(series, series[0]) == std::ssize(series);
}

/// The sum of the terms and the offset, or its quotient or its remainder by the divisor.
struct SizeFormula {
  /// The factor times the sizes of these axes.
  struct Term {
    int64_t factor;
    std::vector<size_t> axes;
  };

  std::vector<Term> terms;
  int64_t offset = 0;
  int64_t divisor = 1;
  bool remainder = false;
};

/// factor·size^power + offset
struct RealFormula {
  Series size;
  double factor, power, offset;
};

/// The simplest that gives `wanted` in every trace. Of equal axes it takes the first.
std::optional<SizeFormula> FindSizeFormula(const Series& wanted, const std::vector<Series>& axes);
/// Its size is a product of the axes.
std::optional<RealFormula> FindRealFormula(const std::vector<double>& wanted,
                                           const std::vector<Series>& axes);

}  // namespace singa::onnx
