#pragma once

#include <memory>

#include "data/sample_source.h"

namespace singa {

/// The rows of a matrix in compressed sparse row form, which are then read as LIBSVM rows are:
/// sparse for diff_dense layers, and else dense, a batch at a time. Row r has the entries
/// [starts[r], starts[r + 1]) of `columns` and `values`, by rising column.
std::shared_ptr<const SampleSource> SparseMatrixSamples(const Tensor& starts, const Tensor& columns,
                                                        const Tensor& values, size_t width);

}  // namespace singa
