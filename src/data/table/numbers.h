// From columns of text to numbers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/table/cell.h"
#include "data/table/table.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// What the numbers in some columns show of a file's decimal mark.
class MarkEvidence {
 public:
  /// Rejects numbers that show both marks.
  MarkEvidence(const Table& table, const std::vector<size_t>& columns, const MissingWords& missing);

  /// The mark of a training file: the one that a number such as 2,5 shows, or the point that 1.234
  /// between commas or $1,234 suggests. Nothing if no number has one. Any other doubt is an error.
  std::optional<char> Shown() const;
  /// The mark of a file that is read by `layout`. Where its numbers leave that in doubt, the
  /// training file decides if this one is written like it. Warnings start with `place`.
  char For(const TableLayout& layout, const std::string& place) const;

 private:
  bool OnlyHas(char mark) const { return doubtful_marks_ == std::string(1, mark); }
  /// The same as For, in a model whose training file had the mark `trained`, and with no warning.
  char Choose(const TableLayout& layout, char trained) const;

  char separator_;
  bool from_file_;
  std::optional<char> certain_;
  // The first number that can be read both ways, with its place, and the marks in all such.
  std::string doubt_;
  std::string doubtful_marks_;
  // Whether all such with a comma are prices like $1,200, which seldom have three decimals.
  bool commas_in_prices_ = true;
};

/// Leaves the bare numbers in a column of amounts that have this unit. Other cells stay.
void RemoveUnit(const std::string& unit, const Table& table, TextColumn& column,
                const MissingWords& missing);

/// A column's numbers, with NaN where one is missing. Any other word is an error, whose message
/// ends in `remedy`.
std::vector<double> ReadNumbers(const Table& table, const TextColumn& column, char mark,
                                const MissingWords& missing, const std::string& remedy);

/// A number is unlike all others if it lies this many times their range outside it.
inline constexpr double kFarRanges = 3;

}  // namespace singa
