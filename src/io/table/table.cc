#include "io/table/table.h"

#include <algorithm>
#include <functional>
#include <map>

#include "io/host_memory.h"
#include "io/sample_limit.h"
#include "io/table/header.h"
#include "io/table/records.h"
#include "io/table/spelling.h"
#include "io/table/vocabulary.h"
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
    columns[i].named = !names[i].empty();
    columns[i].name = columns[i].named ? names[i] : fmt::format("column {}", i + 1);
    const size_t first = seen.try_emplace(FoldCase(columns[i].name), i).first->second;
    Require(first == i, "line {}: columns {} and {} are both named {}; rename one",
            header.record.line, first + 1, i + 1, InQuotes(columns[i].name));
  }
  return columns;
}

void AddRow(const Record& record, const TableHeader& header, Table& table) {
  const size_t row = table.rows();
  RequireSampleCount(row + 1);
  table.numbers.push_back(static_cast<int32_t>(row + 1));
  table.lines.push_back(record.line);
  if (!record.fault.empty()) Reject("{}: {}", table.Place(row), record.fault);

  const std::vector<std::string>& fields = record.fields;
  const size_t width = table.columns.size();
  if (fields.size() != header.row_width ||
      !std::all_of(fields.begin() + width, fields.end(), std::mem_fn(&std::string::empty))) {
    const bool ends_differently = fields.size() == header.record.fields.size();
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
  return lines.empty() ? fmt::format("row {}", numbers[row])
                       : fmt::format("row {} (line {})", numbers[row], lines[row]);
}

std::string Table::Place(size_t row, const TextColumn& column) const {
  return fmt::format("{}, column {}", Place(row), InQuotes(column.name));
}

void Table::Keep(const std::vector<size_t>& kept) {
  for (TextColumn& column : columns) {
    TextColumn rest;
    rest.name = column.name;
    rest.named = column.named;
    for (const size_t row : kept) rest.Add(column[row]);
    column = std::move(rest);
  }
  const auto select = [&](auto& values) {
    for (size_t i = 0; i < kept.size(); ++i) values[i] = values[kept[i]];
    values.resize(kept.size());
  };
  select(numbers);
  select(lines);
}

Table ParseTable(std::string bytes, const std::vector<std::string>& expected, size_t limit) {
  Require(limit > 0, "limit must be above 0");
  Require(!bytes.starts_with("PK\3\4") && !bytes.starts_with("\xD0\xCF\x11\xE0"),
          "is a workbook or an archive, not text; save the sheet as CSV");
  const auto [text, encoding] = DecodeText(std::move(bytes));
  const TableHeader header = FindHeader(text, expected);
  Table table;
  table.columns = ColumnsNamedBy(header);
  table.separator = header.separator;
  table.dialect = fmt::format("{}, separated by {}s, header on line {}", encoding,
                              SeparatorName(header.separator), header.record.line);

  RequireRoomForRows(text, header.row_width, limit);
  RecordReader reader(text, header.separator);
  for (Record record; table.rows() < limit && reader.Next(record);) {
    if (record.line > header.record.line) AddRow(record, header, table);
  }
  Require(table.rows() > 0, "has no rows below its header on line {}: {}", header.record.line,
          ListNames(header.record.fields));
  std::erase_if(table.columns,
                [](const TextColumn& column) { return !column.named && column.blank(); });
  return table;
}

std::vector<size_t> FindColumns(const std::vector<std::string>& names,
                                const std::vector<std::string>& wanted) {
  const Vocabulary vocabulary(names);
  std::vector<size_t> positions;
  for (const std::string& name : wanted) {
    const auto position = vocabulary.Find(name);
    if (!position) Reject("there is no column {}; {}", InQuotes(name), SuggestName(name, names));
    positions.push_back(*position);
  }
  return positions;
}

}  // namespace singa
