#include "data/table_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "data/content_reader.h"
#include "io/table/spelling.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

std::string WholeTableContent(const std::string& path) {
  const ByteSource source = ByteSource::Open(path);
  ContentReader reader(source);
  std::string bytes;
  bytes.reserve(source.size());
  std::string piece(size_t{1} << 16, '\0');
  while (const size_t count = reader.Read(piece.data(), piece.size())) {
    bytes.append(piece, 0, count);
  }
  reader.RequireEnd(bytes.size(), "the table");
  return bytes;
}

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
      ParseTable(WholeTableContent(source.path()), expected,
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
