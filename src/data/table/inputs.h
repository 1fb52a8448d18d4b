// What a model keeps of each input column of its training table.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "data/formats.h"
#include "data/table/cell.h"
#include "data/table/dates.h"
#include "data/table/table.h"

namespace singa {

/// Adds columns to the layout and the preprocessing of `info`, and warns of those that the net
/// cannot learn from as they are. Each call returns what to say of its column, or nothing if the
/// training rows have no value in it, and then it is not added.
struct InputFitter {
  /// The cells have lost their `unit` already.
  std::optional<std::string> AddNumbers(const TextColumn& cells, char decimal_mark,
                                        const std::optional<std::string>& unit);
  std::optional<std::string> AddCategories(const TextColumn& cells);
  /// For these two, values that do not recur count as none.
  std::optional<std::string> AddEmbedded(const TextColumn& cells);
  std::optional<std::string> AddWords(const TextColumn& cells);
  /// In the layout's date_order.
  std::optional<std::string> AddDates(const TextColumn& cells);

  const Table& table;
  const RowSplit& split;
  const MissingWords& missing;
  const std::string& path;
  bool bound_outliers;
  ModelInfo& info;
  /// The dates of the columns so far, by their positions in the layout.
  std::vector<std::pair<int, std::vector<Moment>>> dates = {};
};

/// Warns of a number that is far from all the others, as a code for "no data" or a slip would be.
void WarnOfOutlier(const Table& table, const TextColumn& cells, const std::vector<double>& numbers,
                   const std::string& path);

}  // namespace singa
