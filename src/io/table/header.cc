#include "io/table/header.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <tuple>

#include "io/table/cell.h"
#include "io/table/vocabulary.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

constexpr size_t kRecordsToJudge = 100;

struct HeaderGuess {
  auto Merit() const { return std::tuple(matches, header.record.fields.size() > 1, agreeing); }

  TableHeader header;
  size_t matches;   // Expected names in it.
  size_t agreeing;  // Sound records that are as wide as it says.
};

/// The most common number of fields, and the largest among equals.
size_t UsualWidth(std::span<const Record> records) {
  std::map<size_t, size_t, std::greater<>> counts;
  for (const Record& record : records) ++counts[record.fields.size()];
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

/// The first record that has a name for each column that most records fill. Titles and notes have
/// fewer. The first name may be empty, as above the index that pandas and R write.
size_t FirstFullRecord(std::span<const Record> records) {
  const size_t width = UsualWidth(records);
  size_t in_use = 0;
  for (size_t column = 0; column < width; ++column) {
    const size_t filled = std::ranges::count_if(records, [&](const Record& record) {
      return record.fields.size() == width && !record.fields[column].empty();
    });
    in_use += 2 * filled > records.size() ? 1 : 0;
  }
  const auto full = std::ranges::find_if(records, [&](const Record& record) {
    const size_t names = record.filled() + (record.fields.front().empty() ? 1 : 0);
    return names >= std::max(in_use, std::min<size_t>(width, 2));
  });
  return full == records.end() ? 0 : full - records.begin();
}

size_t RowWidth(const Record& header, std::span<const Record> rows) {
  const size_t width = header.fields.size();
  if (rows.empty()) return width;
  const size_t usual = UsualWidth(rows);
  const auto blank_past_both = [&](const Record& record) {
    for (size_t i = std::min(width, usual); i < record.fields.size(); ++i) {
      if (!record.fields[i].empty()) return false;
    }
    return true;
  };
  return blank_past_both(header) && std::ranges::all_of(rows, blank_past_both) ? usual : width;
}

/// A row of data has a number, or a value that comes again below it. This keeps a class that is
/// given for the target's name from making its first row the header.
bool CouldBeNames(std::span<const Record> records, size_t index) {
  const std::vector<std::string>& names = records[index].fields;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto repeats = [&](const Record& row) {
      return i < row.fields.size() && row.fields[i] == names[i];
    };
    if (names[i].empty()) continue;
    if (ParseNumber(names[i]) || std::ranges::any_of(records.subspan(index + 1), repeats))
      return false;
  }
  return true;
}

HeaderGuess GuessHeader(std::string_view text, char separator, const Vocabulary& expected) {
  std::vector<Record> records;
  RecordReader reader(text, separator);
  for (Record record; records.size() < kRecordsToJudge && reader.Next(record);) {
    records.push_back(record);
  }
  if (records.empty()) return {{separator, {}, 0}, 0, 0};

  const auto matches = [&](size_t i) -> size_t {
    return std::ranges::count_if(records[i].fields, [&](const std::string& field) {
      return !field.empty() && expected.Find(field).has_value();
    });
  };
  size_t best = FirstFullRecord(records);
  // What stands right above rows of data and lacks only one name is a faulty header, not a title.
  if (best > 0 && records[best - 1].filled() + 1 == records[best].fields.size() &&
      records[best - 1].filled() > 1 && !CouldBeNames(records, best)) {
    --best;
  }
  size_t most = matches(best);
  for (size_t i = 0; i < records.size(); ++i) {
    // A title may well be the name of a column.
    if (records[i].filled() == 1 && records[best].filled() > 1 && most > 0) continue;
    const size_t found = matches(i);
    if (found > most && CouldBeNames(records, i)) std::tie(best, most) = std::pair(i, found);
  }
  const auto rows = std::span<const Record>(records).subspan(best + 1);
  const size_t width = RowWidth(records[best], rows);
  const size_t agreeing = std::ranges::count_if(
      rows, [&](const Record& row) { return row.fields.size() == width && row.fault.empty(); });
  return {{separator, records[best], width}, most, agreeing};
}

/// Whether most fields are numbers, other than rising whole ones, as in "country,2023,2024".
bool LooksLikeValues(const Record& record) {
  std::vector<double> numbers;
  for (const std::string& field : record.fields) {
    if (const auto number = ParseNumber(field)) numbers.push_back(*number);
  }
  const bool headings = std::ranges::all_of(numbers, [](double x) { return x == std::floor(x); }) &&
                        std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end();
  return 2 * numbers.size() > record.filled() && !headings;
}

}  // namespace

TableHeader FindHeader(std::string_view text, const std::vector<std::string>& expected) {
  const Vocabulary names(expected);
  // Among equals the comma comes last, for it is also in numbers and in prose.
  HeaderGuess best = GuessHeader(text, '\t', names);
  for (const char separator : {';', '|', ','}) {
    HeaderGuess guess = GuessHeader(text, separator, names);
    Require(guess.header.row_width > 0, "is empty; a table needs a header and rows below it");
    if (guess.Merit() > best.Merit()) best = std::move(guess);
  }
  const Record& header = best.header.record;
  Require(header.fault.empty(), "{}", header.fault);
  Require(best.matches > 0 || !LooksLikeValues(header),
          "line {} holds values, not names: {}; add a header with a name for each column above it",
          header.line, ListNames(header.fields));
  return best.header;
}

}  // namespace singa
