#include "io/table/cell.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "io/table/spelling.h"
#include "model/settings.h"

namespace singa {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";

/// Removes from the start of `text` the first of `choices` that is there.
bool TakeOneOf(std::string_view& text, std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (!text.starts_with(choice)) continue;
    text.remove_prefix(choice.size());
    return true;
  }
  return false;
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDecimalDigits));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<double> ParsePlainNumber(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value))
    return std::nullopt;
  return value;
}

/// One or two digits become 9, four Y, a month's name M, and other words and numbers a.
std::string DatePattern(std::string_view cell) {
  constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                          "may",       "june",     "july",     "august",
                                          "september", "october",  "november", "december"};
  const std::string lower = ToLower(cell);
  std::string pattern;
  for (std::string_view rest = lower; !rest.empty();) {
    const auto word = rest.substr(0, rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    if (!word.empty()) {
      const auto named = [&](std::string_view month) { return month.starts_with(word); };
      pattern += word.size() >= 3 && std::ranges::any_of(kMonths, named) ? 'M' : 'a';
      rest.remove_prefix(word.size());
    } else if (const size_t digits = TakeDigits(rest).size(); digits > 0) {
      pattern += digits == 4 ? 'Y' : digits <= 2 ? '9' : 'a';
    } else {
      pattern += rest.front();
      rest.remove_prefix(1);
    }
  }
  return pattern;
}

}  // namespace

bool MissingWords::operator()(std::string_view cell) const {
  // "Na" and "Nan" are sodium and a name.
  constexpr std::string_view kUsual[] = {"", "NA", "NaN", "nan", "NAN", "?"};
  return std::ranges::count(kUsual, cell) > 0 ||
         std::ranges::any_of(words_, [&](const auto& word) { return TrimSpace(word) == cell; });
}

std::optional<double> ParseNumber(std::string_view cell, char mark) {
  if (mark == '.') {
    if (const auto value = ParsePlainNumber(cell)) return value;
  }
  std::string plain;
  if (!TakeOneOf(cell, {"+"}) && TakeOneOf(cell, {"-", "\u2212"})) plain = "-";
  const std::string_view first = TakeDigits(cell);
  plain += first;
  if (!first.empty() && first.size() <= 3 && first.front() != '0') {
    while (TakeOneOf(cell, {mark == '.' ? "," : ".", " ", "\u00A0", "\u202F", "'", "\u2019"})) {
      const std::string_view group = TakeDigits(cell);
      if (group.size() != 3) return std::nullopt;
      plain += group;
    }
  }
  if (cell.starts_with(mark)) {
    cell.remove_prefix(1);
    (plain += '.') += TakeDigits(cell);
  }
  if (!cell.empty() && cell.front() != 'e' && cell.front() != 'E') return std::nullopt;
  return ParsePlainNumber(plain += cell);
}

std::optional<double> ParseNumber(std::string_view cell) {
  const auto value = ParseNumber(cell, '.');
  return value ? value : ParseNumber(cell, ',');
}

bool LooksLikeDate(std::string_view cell) {
  constexpr std::string_view kStarts[] = {"Y-9",    "Y/9",   "Y.9.9", "9/Y", "9/9/Y", "9/9/9",
                                          "9-9-Y",  "9-9-9", "9.9.Y", "9:9", "9 M",   "9-M",
                                          "9. M Y", "M 9",   "M Y",   "M-9", "M-Y",   "9.9.9"};
  const std::string pattern = DatePattern(cell);
  return std::ranges::any_of(kStarts, [&](auto start) { return pattern.starts_with(start); });
}

std::string_view UnitOf(std::string_view cell) {
  TakeOneOf(cell, {"-"});
  if (std::string_view rest = cell; TakeOneOf(rest, {"$", "€", "£", "¥", "₹"})) {
    return ParseNumber(TrimSpace(rest)) ? cell.substr(0, cell.size() - rest.size()) : "";
  }
  const size_t end = cell.find_last_of(kDecimalDigits) + 1;  // 0 if there is none.
  return ParseNumber(cell.substr(0, end)) ? TrimSpace(cell.substr(end)) : "";
}

}  // namespace singa
