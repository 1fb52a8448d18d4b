#include "io/table_layout.h"

#include <cmath>
#include <set>
#include <string_view>

#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {

std::optional<char> DecimalMarkSetting(const std::string& setting) {
  if (setting.empty()) return std::nullopt;
  Require(setting == "." || setting == ",", R"(table.decimal_mark must be "." or ",", got {})",
          InQuotes(setting));
  return setting.front();
}

std::vector<std::vector<size_t>> ValuesOfColumns(const TableLayout& layout) {
  std::vector<std::vector<size_t>> all;
  for (size_t next = 0; const TableLayout::Column& column : layout.column()) {
    for (size_t& value : all.emplace_back(ColumnWidth(column))) value = next++;
  }
  return all;
}

size_t SampleWidth(const TableLayout& layout) {
  Require(layout.column_size() > 0, "the table's layout has no columns");
  DecimalMarkSetting(layout.decimal_mark());
  DecimalMarkSetting(layout.file_decimal_mark());
  std::set<std::string_view> names;
  size_t width = 0;
  for (const TableLayout::Column& column : layout.column()) {
    const auto require = [&](bool condition, const char* fault) {
      if (!condition) Reject("in the table's layout, column {} {}", InQuotes(column.name()), fault);
    };
    width += ColumnWidth(column);
    if (width > kMaxTableWidth) {
      Reject(
          "with the column {}, a row gives more than {} values, the limit: one for each number and "
          "each category; leave out columns with many categories",
          InQuotes(column.name()), kMaxTableWidth);
    }
    const std::set<std::string_view> categories(column.category().begin(), column.category().end());
    require(!column.name().empty(), "has no name");
    require(names.insert(column.name()).second, "comes twice");
    require(std::isfinite(column.fill()), "has a fill that is not finite");
    require(std::ssize(categories) == column.category_size(), "has a category twice");
    require(categories.empty() || !column.has_fill_category() ||
                categories.contains(column.fill_category()),
            "has a fill_category that is none of its categories");
  }
  return width;
}

}  // namespace singa
