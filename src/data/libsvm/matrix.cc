#include "data/libsvm/matrix.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/libsvm/source.h"

namespace singa {

std::shared_ptr<const SampleSource> SparseMatrixSamples(const Tensor& starts, const Tensor& columns,
                                                        const Tensor& values, size_t width) {
  Require(width > 0 && width <= INT32_MAX, "a sparse matrix has from 1 to {} columns, got {}",
          INT32_MAX, width);
  const auto bounds = starts.ToVector<int64_t>();
  const auto indices = columns.ToVector<int64_t>();
  auto rows = std::make_shared<LibsvmRows>();
  rows->values = values.ToVector<double>();
  Require(!bounds.empty() && bounds.front() == 0 && std::ranges::is_sorted(bounds) &&
              bounds.back() == std::ssize(indices) && indices.size() == rows->values.size(),
          "the sparse matrix is damaged: its rows' starts do not fit its entries");
  rows->starts.assign(bounds.begin(), bounds.end());
  rows->indices.assign(indices.begin(), indices.end());
  for (size_t row = 1; row < bounds.size(); ++row) {
    rows->lines.push_back(row);
    for (int64_t i = bounds[row - 1], before = -1; i < bounds[row]; before = indices[i++]) {
      Require(before < indices[i] && std::cmp_less(indices[i], width),
              "row {}: expected rising column indices below {}, got {}", row, width, indices[i]);
      Require(std::isfinite(rows->values[i]), "row {}: expected finite numbers, but value {} is {}",
              row, indices[i] + 1, std::isnan(rows->values[i]) ? "NaN" : "infinite");
    }
  }
  LibsvmConf conf;
  conf.set_index_base(0);
  InputConf input;
  input.add_shape(width);
  return std::make_shared<LibsvmSource>(std::move(rows), conf, std::vector{input});
}

}  // namespace singa
