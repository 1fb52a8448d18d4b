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

/// Finds the name of a column, a category or a class, as a user might write it.
class Vocabulary {
 public:
  template <class Names>
  explicit Vocabulary(const Names& names) {
    for (const std::string& name : names) Add(name);
  }

  /// The position of the name that is `text`; else of the only one with its value, for a number, or
  /// with its LooseSpelling.
  std::optional<size_t> Find(std::string_view text) const;

 private:
  void Add(const std::string& name);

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
