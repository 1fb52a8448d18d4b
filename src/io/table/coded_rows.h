#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "io/table/table.h"
#include "singa-like/core/tensor.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// The names of a layout's columns.
std::vector<std::string> InputNames(const TableLayout& layout);

/// A table's rows with one value for each of a layout's columns: a number, or a category's
/// position. Their size does not depend on how many categories there are.
class CodedRows {
 public:
  /// Fills what is missing, and warns of unseen categories, with `place` before the message.
  CodedRows(const TableLayout& layout, const Table& table, char decimal_mark,
            const std::string& place);

  /// float64 [rows, columns]. An unseen category is −1.
  const Tensor& codes() const { return codes_; }
  /// For each column. One of numbers has 0.
  const std::vector<int32_t>& category_counts() const { return category_counts_; }
  size_t width() const { return width_; }
  /// float64 samples [rows, width], with the categories one-hot.
  Tensor Expand(std::span<const int32_t> rows) const;

 private:
  size_t width_;
  std::vector<int32_t> category_counts_;
  Tensor codes_;
};

/// The decimal mark of a table that is to be read by `layout`, judged by the layout's columns of
/// numbers and any `others`.
char FindDecimalMark(const Table& table, const TableLayout& layout,
                     std::vector<size_t> others = {});

}  // namespace singa
