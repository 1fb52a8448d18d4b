#include "data/table/header.h"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

#include "data/table/cell.h"
#include "data/table/likeness.h"
#include "data/table/vocabulary.h"
#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

constexpr size_t kRecordsToJudge = 100;

struct HeaderGuess {
  auto Merit() const { return std::tuple(matches, header.record.fields.size() > 1, agreeing); }

  TableHeader header;
  size_t matches;   // Expected names in it.
  size_t agreeing;  // Sound records that are as wide as it says.
  bool like_values = false;
  bool named_for_sure = false;  // One of the expected names is there, and is like no value.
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

/// Whether the record may be a header that lacks one name, or those of its first columns, as pandas
/// writes it for an index of several levels.
bool LacksFewNames(const Record& record, size_t width) {
  const auto first = std::ranges::find_if_not(record.fields, &std::string::empty);
  const auto from_first = static_cast<size_t>(record.fields.end() - first);
  return record.filled() > 1 && (record.filled() + 1 == width ||
                                 (record.fields.size() == width && record.filled() == from_first));
}

size_t CountNames(const Record& record, const Vocabulary& expected) {
  return std::ranges::count_if(record.fields, [&](const std::string& field) {
    return !field.empty() && expected.Find(field).has_value();
  });
}

size_t LikeliestHeader(std::span<const Record> records, const Vocabulary& expected) {
  size_t best = FirstFullRecord(records);
  // What stands right above rows of data and lacks few names is a header, not a title.
  if (best > 0 && LacksFewNames(records[best - 1], records[best].fields.size()) &&
      !CouldBeNames(records, best) &&
      (records[best - 1].filled() + 1 == records[best].fields.size() ||
       LooksLikeValues(records[best], records.subspan(best + 1)))) {
    --best;
  }
  size_t most = CountNames(records[best], expected);
  for (size_t i = 0; i < records.size(); ++i) {
    // A title may well be the name of a column.
    if (records[i].filled() == 1 && records[best].filled() > 1 && most > 0) continue;
    const size_t found = CountNames(records[i], expected);
    if (found > most && CouldBeNames(records, i)) std::tie(best, most) = std::pair(i, found);
  }
  return best;
}

size_t CountAgreeing(std::span<const Record> rows, size_t width) {
  return std::ranges::count_if(
      rows, [&](const Record& row) { return row.fields.size() == width && row.fault.empty(); });
}

/// With a `header_line`, only the separator is in question.
HeaderGuess GuessHeader(std::string_view text, char separator, const Vocabulary& expected,
                        std::optional<size_t> header_line) {
  std::vector<Record> records;
  RecordReader reader(text, separator);
  for (Record record; records.size() < kRecordsToJudge && reader.Next(record);) {
    if (!record.blank() && record.line >= header_line.value_or(0)) records.push_back(record);
  }
  if (records.empty()) return {{separator, {}, 0}, 0, 0};
  if (header_line == 0) {
    const size_t width = UsualWidth(records);
    Record none;
    none.fields.resize(width);
    return {{separator, none, width}, 0, CountAgreeing(records, width)};
  }

  const size_t best = header_line ? 0 : LikeliestHeader(records, expected);
  const Record& header = records[best];
  const auto rows = std::span<const Record>(records).subspan(best + 1);
  const size_t width = RowWidth(header, rows);
  HeaderGuess guess = {
      {separator, header, width}, CountNames(header, expected), CountAgreeing(rows, width)};
  guess.like_values = !header_line && LooksLikeValues(header, rows);
  for (size_t i = 0; guess.like_values && i < header.fields.size(); ++i) {
    const std::string& name = header.fields[i];
    if (!name.empty() && expected.Find(name) && !ParseNumber(name) && !Recurs(header, i, rows))
      guess.named_for_sure = true;
  }
  RowList above;
  for (const Record& record : std::span(records).first(best)) {
    if (record.fields.size() == width && 2 * record.filled() > width &&
        LooksLikeValues(record, rows))
      above.Add(fmt::format("line {}", record.line));
  }
  if (above.size() > 0) {
    guess.header.warnings.push_back(fmt::format(
        "skipped {0} of values above the header on line {1}: {2}; move the header to the top, or "
        "set data.table.header_line to {1} if all above it is notes",
        Counted(above.size(), "row"), header.line, above.Text()));
  }
  return guess;
}

HeaderGuess BestGuess(std::string_view text, const Vocabulary& expected,
                      std::optional<size_t> header_line) {
  // Among equals the comma comes last, for it is also in numbers and in prose.
  HeaderGuess best = GuessHeader(text, '\t', expected, header_line);
  for (const char separator : {';', '|', ','}) {
    HeaderGuess guess = GuessHeader(text, separator, expected, header_line);
    Require(guess.header.row_width > 0 || header_line.value_or(0) > 0,
            "is empty; a table needs a header and rows below it");
    if (guess.Merit() > best.Merit()) best = std::move(guess);
  }
  return best;
}

}  // namespace

TableHeader FindHeader(std::string_view text, const TableRequest& request) {
  const Vocabulary names(request.expected);
  HeaderGuess best = BestGuess(text, names, request.header_line);
  if (request.header_optional && best.matches == 0) best = BestGuess(text, names, 0);
  const Record& header = best.header.record;
  Require(request.header_line.value_or(header.line) == header.line,
          "data.table.header_line is {}, but no row starts on that line",
          request.header_line.value_or(0));
  Require(header.fault.empty(), "{}", header.fault);
  if (!best.like_values || best.named_for_sure) return best.header;

  const std::string doubt = fmt::format(
      "line {0} seems to hold values, not names: {1}; add a header above it, or set "
      "data.table.header_line to 0 if the file has none, or to {0} if that line is the header",
      header.line, ListNames(header.fields));
  Require(best.matches > 0, "{}", doubt);
  if (best.matches == 1) best.header.warnings.push_back(doubt);
  return best.header;
}

}  // namespace singa
