// What a model keeps of each input column of its training table.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/formats.h"
#include "data/table/cell.h"
#include "data/table/table.h"

namespace singa {

/// Adds columns to the layout and the preprocessing of `info`, and warns of those that the net
/// cannot learn from as they are. Each call returns what to say of its column, or nothing if the
/// training rows have no value in it, and then it is not added.
struct InputFitter {
  /// The cells have lost their `unit` already.
  std::optional<std::string> AddNumbers(const TextColumn& cells, char decimal_mark,
                                        const std::optional<std::string>& unit) const;
  std::optional<std::string> AddCategories(const TextColumn& cells) const;

  const Table& table;
  const RowSplit& split;
  const MissingWords& missing;
  const std::string& path;
  ModelInfo& info;
};

/// Warns of a number that is far from all the others, as a code for "no data" or a slip would be.
void WarnOfOutlier(const Table& table, const TextColumn& cells, const std::vector<double>& numbers,
                   const std::string& path);

}  // namespace singa
