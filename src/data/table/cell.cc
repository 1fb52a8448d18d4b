#include "data/table/cell.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "data/table/spelling.h"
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

/// Removes a currency from the start of `text`: a sign, as in $ and R$, or a code, as in "CHF 5".
std::string_view TakeCurrency(std::string_view& text) {
  const std::string_view whole = text;
  const size_t letters =
      std::min(text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), text.size());
  std::string_view rest = text.substr(letters);
  const bool code = letters == 3 && TrimSpace(rest).size() < rest.size();
  if (letters > 3 || !(code || TakeOneOf(rest, {"$", "€", "£", "¥", "￥", "₹", "₩", "₽", "₺", "₪",
                                                "₫", "₱", "฿"}))) {
    return {};
  }
  text = TrimSpace(rest);
  return whole.substr(0, whole.size() - rest.size());
}

}  // namespace

void MissingWords::Add(std::string_view word, bool by_value) {
  words_.emplace_back(TrimSpace(word));
  if (const auto number = ParseNumber(words_.back()); number && by_value && !IsZeroPadded(word))
    numbers_.push_back(*number);
}

bool MissingWords::operator()(std::string_view cell) const {
  // "Na" and "Nan" are sodium and a name.
  constexpr std::string_view kUsual[] = {"", "NA", "NaN", "nan", "NAN", "?"};
  if (std::ranges::count(kUsual, cell) > 0 || std::ranges::count(words_, cell) > 0) return true;
  if (numbers_.empty() || IsZeroPadded(cell)) return false;
  const auto number = ParseNumber(cell);
  return number && std::ranges::count(numbers_, *number) > 0;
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

bool IsZeroPadded(std::string_view cell) {
  return cell.size() > 1 && cell.front() == '0' &&
         cell.find_first_not_of(kDecimalDigits) == std::string_view::npos;
}

std::optional<Amount> SplitAmount(std::string_view cell) {
  if (ParseNumber(cell) || LooksLikeDate(cell)) return std::nullopt;
  bool negative = false;
  const auto take_sign = [&] {  // It may stand before the currency or after it.
    if (negative || TakeOneOf(cell, {"+"})) return;
    if (cell.starts_with('(') && cell.ends_with(')')) {
      cell = cell.substr(1, cell.size() - 2);
      negative = true;
    } else {
      negative = TakeOneOf(cell, {"-", "\u2212"});
    }
  };
  take_sign();
  std::string_view unit = TakeCurrency(cell);
  take_sign();
  if (!negative && cell.ends_with('-')) {
    cell.remove_suffix(1);
    negative = true;
  }
  if (unit.empty()) {
    // The digit in a unit such as m2 is no part of the number.
    const size_t letter = cell.find_first_not_of("0123456789.,' \u00A0\u202F\u2019");
    const size_t end = cell.find_last_of(kDecimalDigits, letter) + 1;  // 0 if there is none.
    unit = TrimSpace(cell.substr(end));
    cell = cell.substr(0, end);
  }
  if (unit.find_first_of("-/:") == 0 && unit.find_first_of(kDecimalDigits) == 1)
    return std::nullopt;  // A range, a fraction or a ratio.
  std::string number = (negative ? "-" : "") + std::string(cell);
  if (!ParseNumber(number)) return std::nullopt;
  return Amount{unit, number};
}

bool IsCurrency(std::string_view unit) {
  constexpr std::string_view kCodes[] = {"USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD",
                                         "AUD", "BRL", "SEK", "NOK", "DKK", "PLN", "kr",  "zł"};
  return std::ranges::count(kCodes, unit) > 0 ||
         (unit.find_first_of("KM") != 0 && !TakeCurrency(unit).empty() && unit.empty());
}

bool SameUnit(std::string_view a, std::string_view b) {
  return a == b || (FoldCase(a) == FoldCase(b) && a.starts_with('m') == b.starts_with('m') &&
                    a.find('b') == b.find('b'));
}

}  // namespace singa
