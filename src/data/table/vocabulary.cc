#include "data/table/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "data/table/cell.h"
#include "data/table/spelling.h"
#include "io/text.h"
#include "model/settings.h"

namespace singa {

std::optional<double> CategoryNumber(std::string_view text) {
  const auto digits = std::ranges::count_if(text, [](char c) { return c >= '0' && c <= '9'; });
  // An exponent marks a number that a program wrote, as NumPy's 1.000000000000000000e+00.
  const bool rounds = digits > std::numeric_limits<double>::digits10 &&
                      text.find_first_of("eE") == std::string_view::npos;
  return rounds ? std::nullopt : ParseNumber(text);
}

std::wstring CodeSpelling(std::string_view text) {
  std::wstring spelling = LooseSpelling(text);
  if (!ParseNumber(text)) return spelling;
  std::ranges::replace(spelling, L',', L'.');
  if (spelling.ends_with(L".0")) spelling.resize(spelling.size() - 2);
  return spelling;
}

std::optional<double> Vocabulary::ValueOf(std::string_view text) const {
  return as_text_ ? std::nullopt : CategoryNumber(text);
}

void Vocabulary::Add(const std::string& name) {
  const auto enter = [&](auto& map, const auto& key) {
    if (const auto [entry, added] = map.try_emplace(key, size_); !added) entry->second.reset();
  };
  exact_.try_emplace(name, size_);
  if (const auto value = ValueOf(name)) {
    enter(by_value_, *value);
  } else {
    enter(by_spelling_, CodeSpelling(name));
  }
  ++size_;
}

std::optional<size_t> Vocabulary::Find(std::string_view text) const {
  if (const auto entry = exact_.find(text); entry != exact_.end()) return entry->second;
  const auto look_up = [](const auto& map, const auto& key) {
    const auto entry = map.find(key);
    return entry == map.end() ? std::nullopt : entry->second;
  };
  const auto value = ValueOf(text);
  return value ? look_up(by_value_, *value) : look_up(by_spelling_, CodeSpelling(text));
}

std::string SuggestName(std::string_view word, const std::vector<std::string>& names) {
  std::vector<std::string> excerpts(names.size());
  std::ranges::transform(names, excerpts.begin(), Excerpt);
  std::string suggestion = Suggest(Excerpt(word), excerpts);
  return suggestion.starts_with("did you mean") ? suggestion : "there are " + ListNames(names);
}

std::string ListNames(const std::vector<std::string>& names) {
  constexpr size_t kMaxListed = 20;
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), kMaxListed); ++i) {
    list += (i > 0 ? ", " : "") + InQuotes(names[i]);
  }
  if (names.size() > kMaxListed) list += fmt::format(" and {} more", names.size() - kMaxListed);
  return list;
}

}  // namespace singa
