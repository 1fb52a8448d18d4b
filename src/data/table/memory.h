// A table that is in memory, such as a DataFrame, and is read wherever a table's file is.
#pragma once

#include <string>
#include <vector>

#include "data/table/table.h"
#include "singa-like/core/tensor.h"

namespace singa {

struct MemoryColumn {
  std::string name;
  /// [rows] of any type, with NaN where a value is missing. Empty for a column of text.
  Tensor numbers = {};
  std::vector<std::string> texts = {};
};

/// The table of a file that has these columns, each number in the fewest digits that give it back.
Table TableOfColumns(const std::vector<MemoryColumn>& columns);

/// While it lives, a source whose path is `name` is this table, and no file. That holds on this
/// thread only. So a job names the table as it would a file, and never holds its cells.
class NamedTable {
 public:
  NamedTable(std::string name, const Table& table);
  NamedTable(const NamedTable&) = delete;
  NamedTable& operator=(const NamedTable&) = delete;
  ~NamedTable();

  /// The latest table of that name, or null.
  static const Table* Find(const std::string& name);

 private:
  std::string name_;
  const Table& table_;
  const NamedTable* earlier_;
};

}  // namespace singa
