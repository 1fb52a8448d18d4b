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
  /// `by_value` makes a word that is a number stand for all spellings of that number.
  template <class Words>
  explicit MissingWords(const Words& words, bool by_value = true) {
    for (const std::string& word : words) Add(word, by_value);
  }

  bool operator()(std::string_view cell) const;

 private:
  void Add(std::string_view word, bool by_value);

  std::vector<std::string> words_;
  std::vector<double> numbers_;
};

/// A finite number whose decimal mark is `mark`, '.' or ','. Its thousands may be set apart by the
/// other mark, spaces or apostrophes.
std::optional<double> ParseNumber(std::string_view cell, char mark);
/// With a decimal point if it can be, and else with a decimal comma.
std::optional<double> ParseNumber(std::string_view cell);

/// Whether it starts like 2024-01-31, 31.1.24, 2024-01, 31 Jan 2024, Jan 31, 2024 or 12:30.
bool LooksLikeDate(std::string_view cell);
/// Whether it is digits that start with a needless zero, as codes do and quantities do not.
bool IsZeroPadded(std::string_view cell);

/// A number with something beside it, such as 12 kg, 45%, -$1,200 or CHF 5.
struct Amount {
  /// Empty where the number is only written as accountants do a negative one: (12.5) or 12.5-.
  std::string_view unit;
  /// As ParseNumber takes it.
  std::string number;
};
/// Nothing for any other cell, a plain number too.
std::optional<Amount> SplitAmount(std::string_view cell);
/// Whether an Amount's unit is a currency, and not thousands or millions of one.
bool IsCurrency(std::string_view unit);
/// Letter case matters only where it tells milli from mega, or bits from bytes.
bool SameUnit(std::string_view a, std::string_view b);

}  // namespace singa
