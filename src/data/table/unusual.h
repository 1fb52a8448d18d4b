// Warnings about cells for which a model's training gives it no basis.
#pragma once

#include <string>
#include <vector>

#include "data/table/table.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// The code of a category that is none of its column's.
inline constexpr double kUnseenCategory = -1;

/// Compares a table with what a layout knows of the training rows, and warns once for each column
/// and kind of difference. All its arguments must outlive it.
class UnusualCells {
 public:
  /// Each warning starts with `place`.
  UnusualCells(const TableLayout& layout, const Preprocessing& scaling, const Table& table,
               const std::string& place);

  /// Takes each of the layout's columns in turn. `codes` are its numbers or its categories'
  /// positions, and NaN for the missing ones.
  void Check(const TableLayout::Column& column, const TextColumn& cells,
             const std::vector<double>& codes);
  /// Comes last, and warns of rows that had no value in any column.
  void CheckRows() const;

 private:
  void CheckCategories(const TableLayout::Column& column, const TextColumn& cells,
                       const std::vector<double>& codes) const;
  void CheckMissing(const TableLayout::Column& column, const TextColumn& cells,
                    const std::vector<double>& codes) const;
  void CheckRange(const TableLayout::Column& column, const TextColumn& cells,
                  const std::vector<double>& numbers) const;
  /// "2 rows, first "12" in row 3 (line 4)" for the codes that are `odd`; empty if none is.
  template <class Odd>
  std::string Find(const TextColumn& cells, const std::vector<double>& codes, const Odd& odd) const;

  const TableLayout& layout_;
  const Preprocessing& scaling_;
  const Table& table_;
  const std::string& place_;
  size_t offset_ = 0;         // Of the next column's values in a sample.
  std::vector<bool> filled_;  // For each row, whether all its values so far are made up.
};

}  // namespace singa
