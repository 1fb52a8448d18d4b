#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/table/cell.h"
#include "data/table/table.h"
#include "singa-like/core/tensor.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// The names of a layout's columns.
std::vector<std::string> InputNames(const TableLayout& layout);

inline MissingWords MissingWordsOf(const TableLayout& layout) {
  return MissingWords(layout.missing(), layout.missing_by_value());
}

/// The cells of a layout's column of text.
std::vector<std::string> TextsOf(const TableLayout& layout, const Table& table);

/// Removes the units from a table that is to be read by `layout`, and returns the positions of the
/// layout's columns of numbers.
std::vector<size_t> PrepareNumbers(const TableLayout& layout, Table& table);

/// A table's rows with one value for each of a layout's columns: a number, or a category's
/// position. Their size does not depend on how many categories there are.
class CodedRows {
 public:
  /// Fills what is missing. Warns of all that is unlike the training rows, with `place` before the
  /// message. `scaling` tells what those were like where the layout has no ranges.
  CodedRows(const TableLayout& layout, const Preprocessing& scaling, const Table& table,
            char decimal_mark, const std::string& place);

  /// float64 [rows, columns]. An unseen category is −1, and a missing value that gets a flag NaN.
  const Tensor& codes() const { return codes_; }
  /// For each column. One of numbers has 0.
  const std::vector<int32_t>& category_counts() const { return category_counts_; }
  size_t width() const { return width_; }
  /// Whether the codes are the samples themselves.
  bool plain() const;
  /// float64 samples [rows, width], with the categories one-hot.
  Tensor Expand(std::span<const int32_t> rows) const;

 private:
  size_t width_;
  std::vector<int32_t> category_counts_;
  // For each column with a missing flag, the first value that a missing cell gives.
  std::vector<std::optional<double>> flagged_fills_;
  Tensor codes_;
};

}  // namespace singa
