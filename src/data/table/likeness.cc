#include "data/table/likeness.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "data/table/cell.h"

namespace singa {
namespace {

// Votes for values; those for names are below 0.
constexpr int kHint = 1;
constexpr int kStrongHint = 2;
constexpr int kOtherKind = -3;  // A word above numbers or dates.

bool IsWhole(double number) { return number == std::floor(number); }

/// The column's values in the rows. A copy of the record, as files that were joined have of their
/// header, shows nothing.
std::vector<std::string_view> ValuesBelow(const Record& record, size_t column,
                                          std::span<const Record> rows) {
  std::vector<std::string_view> values;
  for (const Record& row : rows) {
    if (column < row.fields.size() && !MissingWords()(row.fields[column]) &&
        row.fields != record.fields) {
      values.emplace_back(row.fields[column]);
    }
  }
  return values;
}

int VoteOfNumber(double number, const std::vector<double>& below) {
  constexpr size_t kEnoughToShowFractions = 5;
  const auto [least, greatest] = std::ranges::minmax(below);
  const double margin = std::max({greatest - least, std::abs(least), std::abs(greatest), 1.0});
  const bool near = least - margin <= number && number <= greatest + margin;
  const bool only_whole_one = IsWhole(number) && below.size() >= kEnoughToShowFractions &&
                              std::ranges::none_of(below, IsWhole);
  return near && !only_whole_one ? kHint : -kHint;
}

int VoteOf(const Record& record, size_t column, std::span<const Record> rows) {
  const std::string& field = record.fields[column];
  if (field.empty()) return 0;
  if (MissingWords()(field)) return kHint;
  const auto number = ParseNumber(field);
  const std::vector<std::string_view> below = ValuesBelow(record, column, rows);
  if (below.empty()) return number ? kHint : 0;
  if (const size_t same = std::ranges::count(below, field); same > 0 && !number) {
    // Forms are exported with a checkbox's name where it is ticked, and else a blank.
    return same == below.size() && same < rows.size() ? 0 : kStrongHint;
  }

  std::vector<double> numbers;
  for (const std::string_view value : below) {
    if (const auto parsed = ParseNumber(value)) numbers.push_back(*parsed);
  }
  if (10 * numbers.size() >= 9 * below.size())
    return number ? VoteOfNumber(*number, numbers) : kOtherKind;
  if (std::ranges::all_of(below, LooksLikeDate))
    return LooksLikeDate(field) ? kStrongHint : kOtherKind;
  if (std::ranges::all_of(below, [](auto value) { return SplitAmount(value).has_value(); }))
    return SplitAmount(field) ? kHint : -kStrongHint;
  const bool few_values = 3 * std::set(below.begin(), below.end()).size() <= below.size();
  return few_values ? -kStrongHint : 0;
}

/// Whether its numbers label columns, as years or evenly spaced wavelengths and positions do.
bool NumbersAreHeadings(const Record& record) {
  std::vector<double> numbers;
  for (const std::string& field : record.fields) {
    if (const auto number = ParseNumber(field)) numbers.push_back(*number);
  }
  if (numbers.size() < 2) return false;
  const auto is_year = [](double x) { return IsWhole(x) && x >= 1800 && x <= 2200; };
  if (std::ranges::all_of(numbers, is_year))
    return std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end();
  const double step = numbers[1] - numbers[0];
  const auto uneven = [&](double a, double b) {
    return std::abs(b - a - step) >= std::abs(step) / 10;
  };
  return numbers.size() >= 4 && std::ranges::adjacent_find(numbers, uneven) == numbers.end();
}

}  // namespace

bool Recurs(const Record& record, size_t column, std::span<const Record> rows) {
  return std::ranges::count(ValuesBelow(record, column, rows), record.fields[column]) > 0;
}

bool LooksLikeValues(const Record& record, std::span<const Record> rows) {
  const bool headings = NumbersAreHeadings(record);
  std::vector<int> votes;
  std::vector<double> numbers;
  for (size_t column = 0; column < record.fields.size(); ++column) {
    const auto number = ParseNumber(record.fields[column]);
    if (headings && number) continue;
    if (number) numbers.push_back(*number);
    votes.push_back(VoteOf(record, column, rows));
  }
  const int sum = std::reduce(votes.begin(), votes.end());
  if (std::ranges::count(votes, kOtherKind) == 0) return sum > 0;
  // One such word may stand for a missing value, if all else speaks for a row. Numbers that rise
  // may be headings.
  return sum >= 0 && std::ranges::count_if(votes, [](int vote) { return vote < 0; }) == 1 &&
         (std::ranges::count(votes, kStrongHint) > 0 || !std::ranges::is_sorted(numbers));
}

}  // namespace singa
