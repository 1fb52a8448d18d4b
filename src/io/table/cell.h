// What a cell's trimmed text stands for.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace singa {

/// Tells a missing value: the empty cell, NA, NaN, ? or one of a job's own words.
class MissingWords {
 public:
  MissingWords() = default;
  template <class Words>
  explicit MissingWords(const Words& words) : words_(words.begin(), words.end()) {}

  bool operator()(std::string_view cell) const;

 private:
  std::vector<std::string> words_;
};

/// A finite number whose decimal mark is `mark`, '.' or ','. Its thousands may be set apart by the
/// other mark, spaces or apostrophes.
std::optional<double> ParseNumber(std::string_view cell, char mark);
/// With a decimal point if it can be, and else with a decimal comma.
std::optional<double> ParseNumber(std::string_view cell);

/// Whether it starts like 2024-01-31, 31.1.24, 2024-01, 31 Jan 2024, Jan 31, 2024 or 12:30.
bool LooksLikeDate(std::string_view cell);
/// What stands beside the number in 12 kg, 45% or $1,200. Empty for any other cell.
std::string_view UnitOf(std::string_view cell);

}  // namespace singa
