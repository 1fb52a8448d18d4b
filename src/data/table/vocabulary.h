#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace singa {

/// The value of a category that is a number. One with more digits than a double holds has none.
std::optional<double> CategoryNumber(std::string_view text);

/// What spellings of a code share that differ in letter case or spacing, in the decimal mark, or in
/// the ".0" that a whole number gains in a column of floats. 042 and 42 differ, as do 3.1 and 3.10.
std::wstring CodeSpelling(std::string_view text);

/// Finds the name of a column, a category or a class, as a user might write it.
class Vocabulary {
 public:
  /// `as_text` is for codes, which are not compared as numbers.
  template <class Names>
  explicit Vocabulary(const Names& names, bool as_text = false) : as_text_(as_text) {
    for (const std::string& name : names) Add(name);
  }

  /// The position of the name that is `text`; else of the only one with its value, for a number, or
  /// with its CodeSpelling.
  std::optional<size_t> Find(std::string_view text) const;

 private:
  void Add(const std::string& name);
  std::optional<double> ValueOf(std::string_view text) const;

  bool as_text_;
  size_t size_ = 0;
  std::map<std::string, size_t, std::less<>> exact_;
  // These hold nothing for a key that several names share.
  std::unordered_map<double, std::optional<size_t>> by_value_;
  std::unordered_map<std::wstring, std::optional<size_t>> by_spelling_;
};

/// The end of a message about a `word` that is none of `names`: the nearest, or else the first few.
std::string SuggestName(std::string_view word, const std::vector<std::string>& names);
/// The first few, in quotes.
std::string ListNames(const std::vector<std::string>& names);

}  // namespace singa
