#include "data/table/dates.h"

#define ONLY_C_LOCALE 1  // English month names, whatever the program's locale.
#include <date/date.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <cmath>
#include <limits>
#include <sstream>

#include "io/text.h"
#include "model/settings.h"
#include "singa-like/core/error.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

using Days = std::chrono::duration<double, date::days::period>;

constexpr std::array<std::string_view, 3> kDateOrders = {"dmy", "mdy", "ymd"};

bool IsDigitChar(char c) { return c >= '0' && c <= '9'; }
bool IsLetterChar(char c) { return c >= 'a' && c <= 'z'; }

/// Whether all of `text` has this format.
template <class Value>
bool ParseAs(const std::string& text, const std::string& format, Value& value) {
  thread_local std::istringstream stream = [] {  // Making one takes longer than parsing.
    std::istringstream made;
    made.imbue(std::locale::classic());
    return made;
  }();
  stream.clear();
  stream.str(text + '!');
  date::from_stream(stream, (format + '!').c_str(), value);
  return !stream.fail() && stream.peek() == std::char_traits<char>::eof();
}

/// A cell without the punctuation and the words that people vary.
struct DateFields {
  explicit DateFields(std::string_view cell) {
    const std::string lower = ToLower(cell);
    std::string_view rest = lower;
    if (size_t start = rest.find(':'); start != std::string_view::npos) {
      while (start > 0 && IsDigitChar(rest[start - 1])) --start;
      time = rest.substr(start);
      rest = rest.substr(0, start);
    }
    while (!rest.empty()) {
      const auto same_kind = IsDigitChar(rest.front()) ? IsDigitChar : IsLetterChar;
      const size_t length = std::ranges::find_if_not(rest, same_kind) - rest.begin();
      if (length > 0) Add(rest.substr(0, length));
      if (length == 0 && std::string_view(" -/.,").find(rest.front()) == std::string_view::npos)
        shape += '?';
      rest.remove_prefix(std::max<size_t>(length, 1));
    }
  }

  void Add(std::string_view field) {
    constexpr std::string_view kFillers[] = {"st", "nd", "rd", "th", "t", "z", "at", "of"};
    date::weekday weekday{};
    date::month month{};
    if (shape == "8" && field.size() == 6 && time.empty()) {  // As in 20240131T093000.
      time = fmt::format("{}:{}:{}", field.substr(0, 2), field.substr(2, 2), field.substr(4));
      return;
    }
    if (IsDigitChar(field.front())) {
      shape += field.size() <= 2 ? '9' : field.size() == 4 ? 'Y' : field.size() == 8 ? '8' : '?';
    } else if (field = field == "sept" ? "sep" : field; ParseAs(std::string(field), "%b", month)) {
      shape += 'M';
    } else if (std::ranges::count(kFillers, field) > 0 ||
               ParseAs(std::string(field), "%a", weekday)) {
      return;
    } else {
      shape += '?';
    }
    (date += field) += ' ';
  }

  bool NeedsOrder() const { return shape == "99Y" || shape == "999"; }

  /// Each field is followed by a space.
  std::string date;
  /// For each field: 9 for one or two digits, Y for four, 8 for eight, and M for a month's name.
  std::string shape;
  std::string time;
};

std::optional<date::sys_days> ParseDay(const DateFields& fields, std::string_view order) {
  struct Form {
    std::string_view shape, order;
    const char* format;
  };
  constexpr Form kForms[] = {
      {"Y99", "", "%Y %m %d"},    {"8", "", "%4Y%2m%2d"},     {"99Y", "dmy", "%d %m %Y"},
      {"99Y", "mdy", "%m %d %Y"}, {"999", "dmy", "%d %m %y"}, {"999", "mdy", "%m %d %y"},
      {"999", "ymd", "%y %m %d"}, {"9MY", "", "%d %b %Y"},    {"9M9", "", "%d %b %y"},
      {"M9Y", "", "%b %d %Y"},    {"M99", "", "%b %d %y"},    {"YM9", "", "%Y %b %d"},
      {"Y9", "", "%Y %m %d"},     {"9Y", "", "%m %Y %d"},     {"MY", "", "%b %Y %d"},
      {"YM", "", "%Y %b %d"}};
  for (const Form& form : kForms) {
    if (form.shape != fields.shape || (!form.order.empty() && form.order != order)) continue;
    date::year_month_day day{};
    const bool whole_month = form.shape.size() == 2;
    if (ParseAs(fields.date + (whole_month ? "1" : ""), form.format + std::string(" "), day))
      return day;
  }
  return std::nullopt;
}

std::optional<Moment> ParseTime(std::string time) {
  std::ranges::replace(time, ',', '.');
  std::erase_if(time, [](unsigned char c) { return c == ' ' || c >= 0x80; });  // No-break spaces.
  Moment moment;
  if (const size_t sign = time.find_first_of("+-"); sign != std::string::npos) {
    const std::string zone = time.substr(sign + 1);
    std::chrono::minutes offset{0};
    if (!ParseAs(zone, "%H:%M", offset) && !ParseAs(zone, "%2H%2M", offset) &&
        !ParseAs(zone, "%H", offset)) {
      return std::nullopt;
    }
    moment.offset = (time[sign] == '-' ? -offset : offset).count();
    time.resize(sign);
  }
  for (const std::string_view utc : {"z", "utc", "gmt"}) {
    if (!time.ends_with(utc)) continue;
    time.resize(time.size() - utc.size());
    moment.offset = moment.offset.value_or(0);
  }
  // As a duration, the library would take 9:75 and 9:30:100.
  for (size_t at = time.find(':'); at != std::string::npos; at = time.find(':', at)) {
    const auto first = time.begin() + static_cast<ptrdiff_t>(++at);
    const std::string_view digits(first, std::find_if_not(first, time.end(), IsDigitChar));
    if (digits.size() > 2 || (digits.size() == 2 && digits > "60")) return std::nullopt;
  }
  const bool twelve_hours = time.ends_with('m');
  const std::string format =
      fmt::format("%{}:%M{}{}", twelve_hours ? 'I' : 'H',
                  std::ranges::count(time, ':') > 1 ? ":%S" : "", twelve_hours ? "%p" : "");
  std::chrono::nanoseconds clock{};
  if (!ParseAs(time, format, clock) || clock > std::chrono::hours(24)) return std::nullopt;
  moment.days = Days(clock).count();
  return moment;
}

/// What the dates of a file come to in one order.
struct OrderTrial {
  /// The first cell that it cannot read, with its place.
  std::string obstacle;
  double first = std::numeric_limits<double>::infinity(), last = -first;
};

struct OrderEvidence {
  void Add(const Table& table, const TextColumn& column, size_t row) {
    const DateFields fields(column[row]);
    if (!fields.NeedsOrder()) return;
    std::array<std::optional<date::sys_days>, kDateOrders.size()> days;
    for (size_t i = 0; i < days.size(); ++i) days[i] = ParseDay(fields, kDateOrders[i]);
    if (!days[0] && !days[1] && !days[2]) return;  // No date at all.
    const auto cell = [&] {
      return fmt::format("{} in {}", InQuotes(column[row]), table.Place(row, column));
    };
    if (example.empty() || (!swaps && days[0] != days[1])) example = cell();
    swaps = swaps || days[0] != days[1];
    for (size_t i = 0; i < days.size(); ++i) {
      OrderTrial& trial = trials[i];
      if (const auto& day = days[i]) {
        trial.first = std::min<double>(trial.first, day->time_since_epoch().count());
        trial.last = std::max<double>(trial.last, day->time_since_epoch().count());
      } else if (trial.obstacle.empty()) {
        trial.obstacle = cell();
      }
    }
  }

  /// The orders that read all dates and differ in their results.
  std::vector<std::string_view> Possible() const {
    std::vector<std::string_view> orders;
    const auto span = [&](size_t i) { return trials[i].last - trials[i].first; };
    double shortest = std::numeric_limits<double>::infinity();
    for (size_t i = 0; i < (swaps ? 2 : 1); ++i) {
      if (!trials[i].obstacle.empty()) continue;
      orders.push_back(kDateOrders[i]);
      shortest = std::min(shortest, span(i));
    }
    // Days that are taken for years spread the dates over decades.
    if (trials[2].obstacle.empty() && span(2) <= shortest) orders.push_back(kDateOrders[2]);
    return orders;
  }

  std::array<OrderTrial, kDateOrders.size()> trials;
  /// Whether it matters which of day and month comes first, and a cell that shows the doubt.
  bool swaps = false;
  std::string example;
};

}  // namespace

std::optional<Moment> ParseMoment(std::string_view cell, std::string_view order) {
  const DateFields fields(cell);
  const bool has_date = !fields.shape.empty() || fields.time.empty();
  const auto day = has_date ? ParseDay(fields, order) : date::sys_days();
  const auto time = fields.time.empty() ? Moment{0} : ParseTime(fields.time);
  if (!day || !time) return std::nullopt;
  return Moment{day->time_since_epoch().count() + time->days, has_date, time->offset};
}

bool IsMoment(std::string_view cell) {
  const bool compact = cell.size() == 8 && (cell.starts_with("19") || cell.starts_with("20"));
  if (ParseNumber(cell) && !compact) return false;
  // A version such as 1.2.3 and a score such as 3:1 end in a single digit.
  const DateFields fields(cell);
  const bool one_digit = cell.size() < 2 || !IsDigitChar(cell[cell.size() - 2]);
  if ((fields.shape == "999" || fields.shape.empty()) && one_digit && IsDigitChar(cell.back()))
    return false;
  return std::ranges::any_of(
      kDateOrders, [&](std::string_view order) { return ParseMoment(cell, order).has_value(); });
}

std::string DateOrderOf(const Table& table, const std::vector<size_t>& columns,
                        const MissingWords& missing, const std::string& preferred,
                        const std::string& place) {
  const size_t wanted = std::ranges::find(kDateOrders, preferred) - kDateOrders.begin();
  Require(preferred.empty() || wanted < kDateOrders.size(),
          R"(data.table.date_order is "dmy", "mdy" or "ymd", not {})", InQuotes(preferred));
  OrderEvidence evidence;
  for (const size_t index : columns) {
    for (size_t row = 0; row < table.rows(); ++row) {
      if (!missing(table.columns[index][row])) evidence.Add(table, table.columns[index], row);
    }
  }
  if (evidence.example.empty() || (!preferred.empty() && evidence.trials[wanted].obstacle.empty()))
    return preferred;
  const std::vector<std::string_view> orders = evidence.Possible();
  Require(!orders.empty(),
          "{} does not start with its day, and {} does not start with its month; write all dates "
          "in one way, such as 2024-01-31",
          evidence.trials[0].obstacle, evidence.trials[1].obstacle);
  Require(orders.size() == 1,
          "{} is ambiguous: its day and {} cannot be told apart, and no other date shows their "
          "order; set data.table.date_order to \"{}\" or \"{}\", or write the dates as 2024-01-31",
          evidence.example, orders.back() == "ymd" ? "year" : "month", orders.front(),
          orders.back());
  if (!preferred.empty()) {
    Warn(fmt::format(R"({}the dates are read in the order "{}", since {} is no date in "{}")",
                     place, orders.front(), evidence.trials[wanted].obstacle, preferred));
  }
  return std::string(orders.front());
}

std::vector<Moment> ReadMoments(const Table& table, const TextColumn& column,
                                std::string_view order, const MissingWords& missing,
                                std::optional<bool>* has_dates) {
  std::vector<Moment> moments(table.rows());
  for (size_t row = 0; row < moments.size(); ++row) {
    if (missing(column[row])) continue;
    const std::optional<Moment> moment = ParseMoment(column[row], order);
    if (!moment || moment->has_date != has_dates->value_or(moment->has_date)) {
      Reject(
          "{}: expected {}, got {}; correct it, leave it empty, or list it in data.table.missing "
          "if it means a missing value",
          table.Place(row, column),
          has_dates->value_or(true) ? "a date such as 2024-01-31 or 2024-01-31 09:30"
                                    : "a time such as 09:30",
          InQuotes(column[row]));
    }
    *has_dates = moment->has_date;
    moments[row] = *moment;
  }
  return moments;
}

double PartOf(const TableLayout::DatePart& part, const Moment& moment, const Moment& since) {
  const double days = moment.days;
  if (std::isnan(days)) return days;
  const date::sys_days day{date::days(static_cast<int>(std::floor(days)))};
  const date::year_month_day calendar(day);
  // Whole milliseconds, so that equal times of day and equal durations give equal numbers.
  const auto hours = [](double span) { return std::round(span * 86'400'000) / 3'600'000; };
  switch (part.kind()) {
    case TableLayout::DatePart::DAYS:
      return days;
    case TableLayout::DatePart::DAY_OF_YEAR:
      return (day - date::sys_days(calendar.year() / 1 / 1)).count() + 1;
    case TableLayout::DatePart::DAY_OF_MONTH:
      return static_cast<unsigned>(calendar.day());
    case TableLayout::DatePart::WEEKDAY:
      return date::weekday(day).iso_encoding();
    case TableLayout::DatePart::HOUR:
      return hours(days - std::floor(days));
    case TableLayout::DatePart::HOURS_SINCE:
      break;
  }
  const int ahead = moment.offset && since.offset ? *moment.offset - *since.offset : 0;
  return hours(days - since.days - Days(std::chrono::minutes(ahead)).count());
}

void CheckTimeZone(const TableLayout::Column& column, const std::vector<Moment>& moments,
                   const Table& table, const TextColumn& cells, const std::string& place) {
  constexpr int kSummerTime = 60;
  const auto is_foreign = [&](const Moment& moment) {
    return moment.offset && std::ranges::none_of(column.utc_offset(), [&](int known) {
             return std::abs(known - *moment.offset) <= kSummerTime;
           });
  };
  const size_t row = std::ranges::find_if(moments, is_foreign) - moments.begin();
  if (row == moments.size()) return;
  Warn(fmt::format(
      "{}{}: {} has a time zone that the training rows did not; the model reads the hour as it is "
      "written, so convert it if it is not the local time",
      place, table.Place(row, cells), InQuotes(cells[row])));
}

}  // namespace singa
