// Sparse rows for tests, and the dense batches that they stand for.
#pragma once

#include <random>
#include <vector>

#include "singa-like/core/sparse_rows.h"

namespace singa::test {

/// Rows of 0 to `longest` features, in which indices may repeat. Values are multiples of 1/8.
inline SparseRows RandomRows(size_t batch, size_t inputs, size_t longest, unsigned seed = 0) {
  std::mt19937 random(seed);
  SparseRows rows;
  for (size_t n = 0; n < batch; ++n) {
    std::vector<Feature> features(longest - n % (longest + 1));
    for (Feature& feature : features) {
      feature = {static_cast<int32_t>(random() % inputs),
                 static_cast<double>(random() % 17) / 8 - 1};
    }
    rows.AddRow(features);
  }
  return rows;
}

/// float64 on the host.
inline Tensor MadeDense(const SparseRows& rows, size_t inputs) {
  std::vector<double> values(rows.size() * inputs);
  for (size_t n = 0; n < rows.size(); ++n) {
    for (const Feature& feature : rows.row(n)) values[n * inputs + feature.index] += feature.value;
  }
  return Tensor::From({rows.size(), inputs}, values);
}

}  // namespace singa::test
