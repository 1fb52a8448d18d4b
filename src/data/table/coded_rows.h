#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/table/cell.h"
#include "data/table/dates.h"
#include "data/table/table.h"
#include "data/table/vocabulary.h"
#include "data/table/words.h"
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

/// A checked layout with what finds its categories and words, which is worth making only once.
struct TableCoding {
  /// `scaling` tells what the training rows were like where the layout has no ranges.
  TableCoding(TableLayout the_layout, Preprocessing the_scaling);
  TableCoding(const TableCoding&) = delete;
  TableCoding& operator=(const TableCoding&) = delete;
  ~TableCoding() = default;

  TableLayout layout;
  Preprocessing scaling;
  size_t width;
  std::vector<std::string> names;
  /// One of each for every column.
  std::vector<Vocabulary> categories;
  std::vector<WordIndex> words;
};

/// A table's rows with one value for each of a layout's columns: a number, a date, or a category's
/// position. Their size does not depend on how many categories there are.
class CodedRows {
 public:
  /// Fills what is missing. Warns of all that is unlike the training rows, with `place` before the
  /// message.
  CodedRows(std::shared_ptr<const TableCoding> coding, const Table& table, char decimal_mark,
            const std::string& place);

  /// float64 [rows, columns]. An unseen category is −1, and a missing value that gets a flag NaN.
  const Tensor& codes() const { return codes_; }
  size_t width() const { return coding_->width; }
  /// Whether the codes are the samples themselves.
  bool plain() const;
  /// float64 samples [rows, width], with the categories one-hot and the dates in their parts.
  Tensor Expand(std::span<const int32_t> rows) const;
  uint32_t Checksum() const;

 private:
  /// Adds each cell's ids to `word_ids_`, and gives where they start.
  std::vector<double> AddWords(size_t column, const TextColumn& cells, const MissingWords& missing);
  /// Writes one column's values, but for its flag, over zeros.
  void ExpandCell(size_t position, size_t row, double code, double* out) const;

  std::shared_ptr<const TableCoding> coding_;
  Tensor codes_;
  std::vector<std::vector<Moment>> moments_;  // For each column, or none.
  std::vector<int32_t> word_ids_;             // Each cell's end in 0.
};

}  // namespace singa
