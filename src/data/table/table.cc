#include "data/table/table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <unordered_map>
#include <utility>

#include "data/host_memory.h"
#include "data/sample_limit.h"
#include "data/table/cell.h"
#include "data/table/header.h"
#include "data/table/records.h"
#include "data/table/spelling.h"
#include "data/table/vocabulary.h"
#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

const char* SeparatorName(char separator) {
  return separator == ','   ? "comma"
         : separator == ';' ? "semicolon"
         : separator == '|' ? "bar"
                            : "tab";
}

std::vector<TextColumn> ColumnsNamedBy(const TableHeader& header) {
  const std::vector<std::string>& names = header.record.fields;
  std::vector<TextColumn> columns(std::min(names.size(), header.row_width));
  std::map<std::wstring, size_t> seen;
  for (size_t i = 0; i < columns.size(); ++i) {
    columns[i].named = !names[i].empty() || header.record.line == 0;
    columns[i].name = names[i].empty() ? fmt::format("column {}", i + 1) : names[i];
    const size_t first = seen.try_emplace(FoldCase(columns[i].name), i).first->second;
    Require(first == i, "line {}: columns {} and {} are both named {}; rename one",
            header.record.line, first + 1, i + 1, InQuotes(columns[i].name));
  }
  return columns;
}

std::string RowPlace(size_t number, size_t line) {
  return fmt::format("row {} (line {})", number, line);
}

void AddRow(const Record& record, size_t number, const TableHeader& header, Table& table) {
  const size_t row = table.rows();
  RequireSampleCount(number);
  table.numbers.push_back(static_cast<int32_t>(number));
  table.lines.push_back(record.line);
  if (!record.fault.empty()) Reject("{}: {}", table.Place(row), record.fault);

  const std::vector<std::string>& fields = record.fields;
  const size_t width = table.columns.size();
  if (fields.size() != header.row_width ||
      !std::all_of(fields.begin() + width, fields.end(), std::mem_fn(&std::string::empty))) {
    const bool ends_differently = fields.size() == header.record.fields.size() || !table.has_header;
    Reject("{} has {}, but {} {}: {}; {}", table.Place(row), Counted(fields.size(), "field"),
           ends_differently ? "most rows have"
                            : fmt::format("the header on line {} has", header.record.line),
           ends_differently ? header.row_width : header.record.fields.size(), ListNames(fields),
           fields.size() < header.row_width
               ? "give it a field, even an empty one, for each column, or remove it"
               : fmt::format("put quotes around any field that holds a {}",
                             SeparatorName(header.separator)));
  }
  for (size_t i = 0; i < width; ++i) table.columns[i].Add(fields[i]);
}

/// Whether a quoted field holds what would be whole rows if its two quotes were plain text.
bool HoldsRows(std::string_view field, size_t position, const TableHeader& header) {
  const auto fields_in = [&](std::string_view line) {
    return static_cast<size_t>(std::ranges::count(line, header.separator)) + 1;
  };
  const size_t first_end = field.find('\n');
  const size_t last_start = field.rfind('\n') + 1;
  if (position + fields_in(field.substr(0, first_end)) != header.row_width ||
      fields_in(field.substr(last_start)) != position + 1) {
    return false;
  }
  int votes = 0;  // Of the lines between those two.
  for (size_t start = first_end + 1; start < last_start;) {
    const std::string_view line = field.substr(start, field.find('\n', start) - start);
    if (!TrimSpace(line).empty()) votes += fields_in(line) == header.row_width ? 1 : -1;
    start += line.size() + 1;
  }
  return votes >= 0;
}

/// Adds the records below the header, and notes what is odd about them.
void AddRows(std::string_view text, const TableHeader& header, const TableRequest& request,
             Table& table) {
  const Vocabulary ticked(request.ticked_by_name);
  const bool header_is_a_row = std::ranges::all_of(
      header.record.fields,
      [&](const std::string& name) { return name.empty() || ticked.Find(name); });
  RowList blank;
  RowList repeated;
  RowList swallowing;
  std::vector<size_t> waiting;  // The lines of the blank rows since the last other row.
  size_t number = 0;
  RecordReader reader(text, header.separator);
  for (Record record; table.rows() < request.limit && reader.Next(record);) {
    if (record.line <= header.record.line) continue;
    if (record.blank()) {
      if (record.fields.size() == header.row_width) waiting.push_back(record.line);
      continue;
    }
    for (const size_t line : std::exchange(waiting, {})) {
      if (request.keep_blank_rows) {
        AddRow({std::vector<std::string>(header.row_width), line, ""}, ++number, header, table);
      } else {
        blank.Add(RowPlace(++number, line));
      }
    }
    if (!header_is_a_row && record.fields == header.record.fields &&
        !ParseNumber(record.fields.back())) {
      repeated.Add(RowPlace(++number, record.line));
      continue;
    }
    AddRow(record, ++number, header, table);
    const auto holds_rows = [&](const auto& field) {
      return HoldsRows(field.second, field.first, header);
    };
    if (std::ranges::any_of(record.multiline, holds_rows))
      swallowing.Add(
          fmt::format("row {} (lines {} to {})", number, record.line, reader.line() - 1));
  }
  table.blank_rows_at_end = waiting.size();

  const auto warn = [&](const RowList& rows, fmt::format_string<std::string, std::string> message) {
    if (rows.size() > 0)
      table.warnings.push_back(fmt::format(message, Counted(rows.size(), "row"), rows.Text()));
  };
  warn(blank, "skipped {} with no values: {}; the other rows keep their numbers");
  warn(repeated, "skipped {} where the header is repeated: {}; the other rows keep their numbers");
  warn(swallowing,
       "in {}, a pair of quotes makes one cell of lines that look like rows of their own: {}; if "
       "those quotes are stray, remove them");
}

/// It judges by the lines, of which blank ones and those within quotes make it err upwards.
void RequireRoomForRows(std::string_view text, size_t width, size_t limit) {
  const size_t lines = std::ranges::count(text, '\n') + 1;
  const auto all = static_cast<double>(std::min(lines, (text.size() / width) + 1));
  const double rows = std::min(all, static_cast<double>(limit));
  const double row_bytes = (static_cast<double>(text.size()) / all) +
                           static_cast<double>(((width + 1) * sizeof(uint32_t)) + sizeof(size_t));
  RequireHostMemory(rows * row_bytes, "the table", kTableTooLarge);
}

}  // namespace

void TextColumn::Add(std::string_view cell) {
  if (cell.size() > kMaxColumnBytes - text_.size()) {
    Reject("column {} has more than 4 GiB of text, the limit; set a limit on the rows",
           InQuotes(name));
  }
  text_ += cell;
  ends_.push_back(static_cast<uint32_t>(text_.size()));
}

std::vector<std::string> Table::Names() const {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &TextColumn::name);
  return names;
}

std::string Table::Place(size_t row) const {
  return lines.empty() ? fmt::format("row {}", numbers[row]) : RowPlace(numbers[row], lines[row]);
}

std::string Table::Place(size_t row, const TextColumn& column) const {
  return fmt::format("{}, column {}", Place(row), InQuotes(column.name));
}

void Table::Keep(const std::vector<size_t>& kept) {
  for (TextColumn& column : columns) {
    TextColumn rest;
    rest.name = column.name;
    rest.named = column.named;
    rest.typed = column.typed;
    for (const size_t row : kept) rest.Add(column[row]);
    column = std::move(rest);
  }
  const auto select = [&](auto& values) {
    for (size_t i = 0; i < kept.size(); ++i) values[i] = values[kept[i]];
    values.resize(kept.size());
  };
  select(numbers);
  if (!lines.empty()) select(lines);
}

Table ParseTable(std::string bytes, const TableRequest& request) {
  Require(request.limit > 0, "limit must be above 0");
  Require(!bytes.starts_with("PK\3\4") && !bytes.starts_with("\xD0\xCF\x11\xE0"),
          "is a workbook or an archive, not text; save the sheet as CSV");
  const auto [text, encoding, doubt] = DecodeText(std::move(bytes));
  const TableHeader header = FindHeader(text, request);
  Table table;
  table.columns = ColumnsNamedBy(header);
  table.separator = header.separator;
  table.has_header = header.record.line > 0;
  table.dialect = fmt::format(
      "{}, separated by {}s, {}", encoding, SeparatorName(header.separator),
      table.has_header ? fmt::format("header on line {}", header.record.line) : "no header");
  if (!doubt.empty()) table.warnings.push_back(doubt);
  std::ranges::copy(header.warnings, std::back_inserter(table.warnings));

  RequireRoomForRows(text, header.row_width, request.limit);
  AddRows(text, header, request, table);
  Require(table.rows() > 0, "has no rows below its header on line {}: {}", header.record.line,
          ListNames(header.record.fields));
  std::erase_if(table.columns,
                [](const TextColumn& column) { return !column.named && column.blank(); });
  return table;
}

void RowList::Add(std::string place) {
  constexpr size_t kMaxNamed = 10;
  if (++size_ <= kMaxNamed) first_.push_back(std::move(place));
}

std::string RowList::Text() const {
  const size_t more = size_ - first_.size();
  return fmt::format("{}{}", fmt::join(first_, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

std::vector<size_t> FindColumns(const std::vector<std::string>& names,
                                const std::vector<std::string>& wanted) {
  std::unordered_map<std::string_view, size_t> exact;
  for (size_t i = 0; i < names.size(); ++i) exact.try_emplace(names[i], i);
  std::optional<Vocabulary> vocabulary;  // It takes longer to make than a prediction.
  std::vector<size_t> positions;
  for (const std::string& name : wanted) {
    const auto same = exact.find(name);
    if (same == exact.end() && !vocabulary) vocabulary.emplace(names);
    const auto position = same != exact.end() ? same->second : vocabulary->Find(name);
    if (!position) Reject("there is no column {}; {}", InQuotes(name), SuggestName(name, names));
    positions.push_back(*position);
  }
  return positions;
}

std::vector<size_t> FindInputs(const std::vector<std::string>& names,
                               const std::vector<std::string>& inputs) {
  std::vector<size_t> positions = FindColumns(names, inputs);
  std::map<size_t, size_t> reader;
  for (size_t i = 0; i < positions.size(); ++i) {
    const size_t first = reader.try_emplace(positions[i], i).first->second;
    if (first == i) continue;
    Reject("the model has the columns {} and {}, but there is only {} for both",
           InQuotes(inputs[first]), InQuotes(inputs[i]), InQuotes(names[positions[i]]));
  }
  return positions;
}

}  // namespace singa
