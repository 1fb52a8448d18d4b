#include "data/table/memory.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "data/sample_limit.h"
#include "data/table/spelling.h"
#include "io/text.h"

namespace singa {
namespace {

thread_local const NamedTable* latest_named_table = nullptr;

template <class T>
void AddNumberCells(const Table& table, const Tensor& numbers, TextColumn& column) {
  for (const T number : numbers.ToVector<T>()) {
    if (std::isinf(number)) {
      Reject("{}: expected a finite number, got {}; correct it, or make it a missing value",
             table.Place(column.size(), column), number);
    }
    column.Add(std::isnan(number) ? "" : fmt::format("{}", number));
  }
}

void AddCells(const Table& table, const MemoryColumn& given, TextColumn& column) {
  if (given.numbers.empty()) {
    for (const std::string& text : given.texts) column.Add(TrimSpace(text));
  } else if (given.numbers.data_type() == kFloat32) {
    AddNumberCells<float>(table, given.numbers, column);
  } else if (IsFloating(given.numbers.data_type())) {
    AddNumberCells<double>(table, given.numbers, column);
  } else {
    AddNumberCells<int64_t>(table, given.numbers, column);
  }
}

size_t CellCount(const MemoryColumn& column) {
  return column.numbers.empty() ? column.texts.size() : column.numbers.Size();
}

}  // namespace

Table TableOfColumns(const std::vector<MemoryColumn>& columns) {
  Require(!columns.empty(), "the table has no columns");
  const size_t rows = CellCount(columns.front());
  Require(rows > 0, "the table has no rows; expected at least one row");
  RequireSampleCount(rows);
  Table table;
  table.dialect = "in memory";
  table.numbers.resize(rows);
  std::iota(table.numbers.begin(), table.numbers.end(), 1);
  std::map<std::string, size_t> numbers;
  for (const MemoryColumn& given : columns) {
    TextColumn& column = table.columns.emplace_back();
    const size_t number = table.columns.size();
    column.name = TrimSpace(given.name);
    column.named = !column.name.empty();
    if (!column.named) column.name = fmt::format("column {}", number);
    const size_t first = numbers.try_emplace(column.name, number).first->second;
    Require(first == number, "columns {} and {} are both named {}; rename one", first, number,
            InQuotes(column.name));
    Require(CellCount(given) == rows, "column {} has {}, but the table has {}",
            InQuotes(column.name), Counted(CellCount(given), "value"), Counted(rows, "row"));
    column.typed = !given.numbers.empty();
    AddCells(table, given, column);
  }
  return table;
}

NamedTable::NamedTable(std::string name, const Table& table)
    : name_(std::move(name)), table_(table), earlier_(std::exchange(latest_named_table, this)) {}

NamedTable::~NamedTable() { latest_named_table = earlier_; }

const Table* NamedTable::Find(const std::string& name) {
  for (const NamedTable* each = latest_named_table; each != nullptr; each = each->earlier_) {
    if (each->name_ == name) return &each->table_;
  }
  return nullptr;
}

}  // namespace singa
