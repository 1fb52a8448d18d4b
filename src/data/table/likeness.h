// Whether a record is like the rows below it, and so holds values, or is their header.
#pragma once

#include <span>

#include "data/table/records.h"

namespace singa {

/// Whether the record's field in this column comes again in a row that is no copy of the record.
bool Recurs(const Record& record, size_t column, std::span<const Record> rows);

/// Each field votes by whether it could be one more value of its column.
bool LooksLikeValues(const Record& record, std::span<const Record> rows);

}  // namespace singa
