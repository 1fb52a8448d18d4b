#include "data/table/column.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "data/table/vocabulary.h"
#include "io/text.h"
#include "model/settings.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

// Fewer rows can all differ, or count upwards, by chance.
constexpr size_t kRowsToShowIdentifiers = 8;
// So many values make categories even if each is rare.
constexpr size_t kFewValues = 20;

/// The cells of one sort, and their different values up to one more than kMaxCategories.
struct CellTally {
  void Add(std::string_view cell) {
    ++count;
    if (values.size() <= kMaxCategories) values.insert(cell);
  }

  size_t count = 0;
  std::unordered_set<std::string_view> values;
};

/// For a column of numbers. Only its name tells a serial number from a year or an hour of the day.
bool NumbersIdentifyRows(const TextColumn& column, const MissingWords& missing) {
  if (column.size() < kRowsToShowIdentifiers) return false;
  std::vector<double> values;
  size_t steps_of_one = 0;
  for (size_t row = 0; row < column.size(); ++row) {
    if (missing(column[row])) continue;
    const double value = *ParseNumber(column[row]);
    if (value != std::floor(value)) return false;
    if (!values.empty() && value == values.back() + 1) ++steps_of_one;
    values.push_back(value);
  }
  if (steps_of_one + 1 == column.size() && (values[0] == 0 || values[0] == 1)) return true;
  const std::string word = column.named ? LastWordOf(column.name) : "id";
  if (word == "number" || word == "no" || word == "nr" || word == "index" || word == "row") {
    return 10 * steps_of_one >= 9 * (column.size() - 1);
  }
  if (word != "id") return false;
  std::ranges::sort(values);
  const size_t distinct = std::unique(values.begin(), values.end()) - values.begin();
  return distinct == column.size() || (distinct > kFewValues && 2 * distinct > values.size());
}

/// Empty for a cell that is no amount.
std::string_view UnitOf(std::string_view cell) { return SplitAmount(cell).value_or(Amount()).unit; }

/// Whether it is like 5 kg or $1.2K, and not like an address or a hash.
bool HasShortUnit(std::string_view cell) {
  std::string_view unit = UnitOf(cell);
  if (unit.empty()) unit = UnitOf(cell.substr(0, cell.size() - 1));
  return !unit.empty() && unit.size() <= 4;
}

/// What a column of text holds, if that is not categories. `numbers` are its cells that are such.
std::string NonCategoricalContent(const CellTally& words, const CellTally& numbers) {
  const auto most_are = [&](const auto& predicate) {
    return 10 * static_cast<size_t>(std::ranges::count_if(words.values, predicate)) >=
           9 * words.values.size();
  };
  const size_t filled = words.count + numbers.count;
  const size_t distinct = words.values.size() + numbers.values.size();
  if (most_are(LooksLikeDate)) return "dates or times";

  size_t spaces = 0;
  for (const std::string_view value : words.values) spaces += std::ranges::count(value, ' ');
  const bool sentences = spaces >= 3 * distinct && distinct >= 5 && 10 * distinct > filled;
  const bool rare = (distinct == filled && filled >= kRowsToShowIdentifiers) ||
                    (distinct > kFewValues && 2 * distinct > filled);
  const std::string_view unit = UnitOf(std::ranges::min(words.values));
  if (!unit.empty() && (rare || distinct > kFewValues) &&
      most_are([&](std::string_view value) { return UnitOf(value) == unit; })) {
    return fmt::format("numbers with the unit {}", InQuotes(unit));
  }
  if (sentences) return "free text";
  if (rare) return "identifiers";
  if (distinct > kMaxCategories) {
    return fmt::format("identifiers or free text, with over {} different values", kMaxCategories);
  }
  return "";
}

}  // namespace

std::string LastWordOf(std::string_view name) {
  const auto lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto upper = [](char c) { return c >= 'A' && c <= 'Z'; };
  if (name.ends_with('.')) name.remove_suffix(1);
  size_t start = name.size();
  while (start > 0 && (lower(name[start - 1]) || upper(name[start - 1]))) {
    --start;
    if (start > 0 && upper(name[start]) && lower(name[start - 1])) break;
  }
  return ToLower(name.substr(start));
}

Categories::Categories(const TextColumn& column, const MissingWords& missing, bool as_text)
    : codes(column.size(), kMissing) {
  struct Spelling {
    std::string_view text;
    double number;
    int32_t code;
  };
  std::vector<Spelling> spellings;
  std::unordered_map<std::string_view, int32_t> seen;
  for (size_t row = 0; row < column.size(); ++row) {
    if (missing(column[row])) continue;
    const auto [entry, added] = seen.try_emplace(column[row], static_cast<int32_t>(seen.size()));
    codes[row] = entry->second;
    if (!added) continue;
    const auto number = CategoryNumber(column[row]);
    all_numbers = all_numbers && number.has_value();
    spellings.push_back({column[row], number.value_or(0), entry->second});
  }

  std::ranges::sort(spellings, {}, [&](const Spelling& spelling) {
    return std::pair(all_numbers ? spelling.number : 0, spelling.text);
  });
  std::vector<int32_t> sorted_code(spellings.size());
  for (size_t i = 0; i < spellings.size(); ++i) {
    const auto& [text, number, code] = spellings[i];
    if (as_text || !all_numbers) {
      names.emplace_back(text);
    } else if (i == 0 || number != spellings[i - 1].number) {
      // A class such as 007 keeps its zeros.
      const bool digits = text.find_first_not_of("0123456789") == std::string_view::npos;
      names.push_back(digits ? std::string(text) : fmt::format("{}", number));
    } else if (!merged && CodeSpelling(text) != CodeSpelling(spellings[i - 1].text)) {
      merged.emplace(spellings[i - 1].text, text);
    }
    sorted_code[code] = static_cast<int32_t>(names.size() - 1);
  }
  for (int32_t& code : codes) {
    if (code != kMissing) code = sorted_code[code];
  }
}

void Categories::WarnOfSpellings(const std::string& place) const {
  if (merged) {
    Warn(fmt::format(
        "{} has both {} and {}, which count as one number; if they are two codes, list the column "
        "in data.table.category_column",
        place, InQuotes(merged->first), InQuotes(merged->second)));
  }
  std::map<std::wstring, std::string_view> seen;
  for (const std::string& name : names) {
    const auto [entry, added] = seen.try_emplace(CodeSpelling(name), name);
    if (added) continue;
    // In UTF-8, an accent of its own starts with one of these bytes.
    const auto apart = [](std::string_view text) {
      return text.find_first_of("\xCC\xCD") != std::string_view::npos;
    };
    return Warn(fmt::format(
        "{} has both {} and {}{}, which count as two values; if they are one, spell them alike",
        place, InQuotes(entry->second), InQuotes(name),
        apart(name) != apart(entry->second)
            ? " (accents encoded apart from their letters, and joined)"
            : ""));
  }
}

ColumnJudgement JudgeColumn(const TextColumn& column, const MissingWords& missing) {
  CellTally numbers;
  CellTally words;
  std::optional<size_t> first_word;
  for (size_t row = 0; row < column.size(); ++row) {
    const std::string_view cell = column[row];
    if (missing(cell)) continue;
    const bool number = ParseNumber(cell).has_value();
    if (!number && !first_word) first_word = row;
    (number ? numbers : words).Add(cell);
  }
  if (words.count == 0) {
    if (numbers.count == 0) return {ColumnSurvey::kIdentifier, "no values"};
    if (NumbersIdentifyRows(column, missing)) {
      return {ColumnSurvey::kIdentifier, "identifiers", std::nullopt, true};
    }
    return {ColumnSurvey::kNumber};
  }

  // Stray words are few, or are a word for a missing value among many different numbers. So are
  // numbers in a form that is not read, as (12.5) and 12.5- for a negative one.
  const bool most_are_numbers = numbers.count >= words.count;
  const bool many_numbers = numbers.values.size() > kFewValues;
  const auto negative = [](std::string_view word) {
    return SplitAmount(word) && UnitOf(word).empty();
  };
  if ((most_are_numbers && words.count <= std::max<size_t>(3, numbers.count / 20)) ||
      (many_numbers && words.values.size() <= 3) || std::ranges::all_of(words.values, negative)) {
    return {ColumnSurvey::kNumber};
  }
  std::string content = NonCategoricalContent(words, numbers);
  if (content.empty()) {
    return {ColumnSurvey::kCategory, "", most_are_numbers ? first_word : std::nullopt};
  }
  if (const std::string mixed = Amounts(column, missing).mixed; !mixed.empty()) {
    content = "numbers in different units, such as " + mixed;
  } else if (most_are_numbers) {
    content = fmt::format("numbers mixed with words such as {}", InQuotes(column[*first_word]));
  }
  return {ColumnSurvey::kIdentifier, content};
}

Amounts::Amounts(const TextColumn& column, const MissingWords& missing) {
  // The first cell with the unit, the first with none, and the first with another.
  std::string_view first;
  std::string_view bare;
  std::string_view other;
  bool words = false;
  bool grades = true;  // Such as 2-, which may also be how accountants write -2.
  for (size_t row = 0; row < column.size(); ++row) {
    const std::string_view cell = column[row];
    if (missing(cell)) continue;
    if (const auto number = ParseNumber(cell)) {
      if (bare.empty() && *number != 0) bare = cell;
      continue;
    }
    const std::optional<Amount> amount = SplitAmount(cell);
    if (amount && unit.empty()) {
      unit = amount->unit;
      first = cell;
    }
    if (amount && (amount->unit.empty() || SameUnit(amount->unit, unit))) {
      ++count;
      grades = grades && cell.ends_with('-') && cell.find_first_of(".,") == std::string_view::npos;
    } else {
      if (++others == 1) other = cell;
      words = words || !HasShortUnit(cell);
    }
  }
  if (other.empty() && (unit.empty() ? grades : !IsCurrency(unit))) other = bare;
  if (!words && !first.empty() && !other.empty())
    mixed = fmt::format("{} and {}", InQuotes(other), InQuotes(first));
}

}  // namespace singa
