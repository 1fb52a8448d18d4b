#include "data/table/file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "data/content_reader.h"
#include "data/table/memory.h"
#include "data/table/spelling.h"
#include "data/table/vocabulary.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// Whether the model knows `cell` as a category or a class of this column.
bool IsKnownValue(const ModelInfo& model, const TextColumn& column, std::string_view cell) {
  const Vocabulary name(std::array{column.name});
  const auto knows = [&](const std::string& own_name, const auto& values) {
    return name.Find(own_name) && Vocabulary(values).Find(cell);
  };
  return knows(model.table().target(), model.class_name()) ||
         std::ranges::any_of(model.table().column(), [&](const TableLayout::Column& own) {
           return knows(own.name(), own.category());
         });
}

/// Whether the last row starts with "Total" or the like, as no other row does.
bool EndsInTotals(const Table& table, const ModelInfo& model) {
  constexpr std::wstring_view kWords[] = {L"total", L"totals", L"total:", L"grandtotal", L"sum"};
  const size_t last = table.rows() - 1;
  const auto first = std::ranges::find_if(
      table.columns, [&](const TextColumn& candidate) { return !candidate[last].empty(); });
  if (last < 2 || first == table.columns.end()) return false;
  const TextColumn& column = *first;
  if (std::ranges::count(kWords, LooseSpelling(column[last])) == 0 ||
      IsKnownValue(model, column, column[last])) {
    return false;
  }
  for (size_t row = 0; row < last; ++row) {
    if (column[row] == column[last]) return false;
  }
  return true;
}

void KeepFirstRows(size_t count, Table& table) {
  std::vector<size_t> first(count);
  std::iota(first.begin(), first.end(), 0);
  table.Keep(first);
}

}  // namespace

Table LoadTable(const SourceConf& source, TableRequest request, const ModelInfo& model) {
  if (source.has_limit()) request.limit = source.limit();
  if (const Table* named = NamedTable::Find(source.path())) {
    Require(request.limit > 0, "limit must be above 0");
    Require(!request.header_line, "a table in memory has no header_line; leave it out");
    Table table = *named;
    if (request.limit < table.rows()) KeepFirstRows(request.limit, table);
    return table;
  }
  Table table = ParseTable(WholeContent(ByteSource::Open(source.path())), request);
  for (const std::string& warning : table.warnings) Warn(source.path() + ": " + warning);
  if (EndsInTotals(table, model)) {
    Warn(fmt::format("{}: {} is taken for a row of totals, and is left out", source.path(),
                     table.Place(table.rows() - 1)));
    KeepFirstRows(table.rows() - 1, table);
  }
  return table;
}

Table LoadTrainingTable(const DataConf& conf) {
  TableRequest request = {{conf.target()}};
  request.expected.insert(request.expected.end(), conf.targets().begin(), conf.targets().end());
  if (conf.table().has_header_line()) request.header_line = conf.table().header_line();
  Table table = LoadTable(conf.train(), request);
  // Only a separator at the end of each line makes such a column.
  while (!table.has_header && table.columns.back().blank()) table.columns.pop_back();
  return table;
}

}  // namespace singa
