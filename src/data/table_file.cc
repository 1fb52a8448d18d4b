#include "data/table_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "data/content_reader.h"
#include "io/table/spelling.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// Whether the last row starts with "Total" or the like, as no other row does.
bool EndsInTotals(const Table& table) {
  constexpr std::wstring_view kWords[] = {L"total", L"totals", L"total:", L"grandtotal", L"sum"};
  const size_t last = table.rows() - 1;
  const auto& column = *std::ranges::find_if(
      table.columns, [&](const TextColumn& candidate) { return !candidate[last].empty(); });
  if (last < 2 || std::ranges::count(kWords, LooseSpelling(column[last])) == 0) return false;
  for (size_t row = 0; row < last; ++row) {
    if (column[row] == column[last]) return false;
  }
  return true;
}

}  // namespace

Table LoadTable(const SourceConf& source, const std::vector<std::string>& expected) {
  Table table =
      ParseTable(WholeContent(ByteSource::Open(source.path())), expected,
                 source.has_limit() ? source.limit() : std::numeric_limits<size_t>::max());
  if (EndsInTotals(table)) {
    Warn(fmt::format("{}: {} is taken for a row of totals, and is left out", source.path(),
                     table.Place(table.rows() - 1)));
    std::vector<size_t> others(table.rows() - 1);
    std::iota(others.begin(), others.end(), 0);
    table.Keep(others);
  }
  return table;
}

}  // namespace singa
