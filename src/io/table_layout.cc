#include "io/table_layout.h"

#include <algorithm>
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

ColumnKind KindOf(const TableLayout::Column& column) {
  if (column.tokens()) return ColumnKind::kTokens;
  if (!column.date().empty()) return ColumnKind::kDate;
  if (!column.word().empty()) return ColumnKind::kWords;
  if (column.category().empty()) return ColumnKind::kNumber;
  return column.embedded() ? ColumnKind::kEmbedded : ColumnKind::kOneHot;
}

size_t ColumnWidth(const TableLayout::Column& column) {
  const ColumnKind kind = KindOf(column);
  size_t width = 1;
  if (kind == ColumnKind::kOneHot) width = column.category_size();
  if (kind == ColumnKind::kDate) width = column.date_size();
  if (kind == ColumnKind::kWords) width = column.slots();
  return width + (column.missing_flag() ? 1 : 0);
}

bool HasIds(const TableLayout& layout) {
  return std::ranges::any_of(layout.column(), [](const TableLayout::Column& column) {
    return KindOf(column) == ColumnKind::kEmbedded || KindOf(column) == ColumnKind::kWords;
  });
}

std::vector<std::string> TargetNames(const TableLayout& layout) {
  if (!layout.target().empty()) return {layout.target()};
  return {layout.targets().begin(), layout.targets().end()};
}

std::vector<std::vector<size_t>> ValuesOfColumns(const TableLayout& layout) {
  std::vector<std::vector<size_t>> all;
  for (size_t next = 0; const TableLayout::Column& column : layout.column()) {
    for (size_t& value : all.emplace_back(ColumnWidth(column))) value = next++;
    for (int i = 0; i < column.date_size(); ++i) {
      if (column.date(i).has_since()) all.at(column.date(i).since()).push_back(all.back()[i]);
    }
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
    require(column.lower() <= column.upper(), "has its bounds in the wrong order");
    require(column.word().empty() || column.slots() > 0, "has no slots for its words");
    for (const TableLayout::DatePart& part : column.date()) {
      require(part.lower() <= part.upper(), "has its bounds in the wrong order");
      require(part.has_since() == (part.kind() == TableLayout::DatePart::HOURS_SINCE) &&
                  (!part.has_since() ||
                   (part.since() + size_t{1} < names.size() &&
                    KindOf(layout.column(static_cast<int>(part.since()))) == ColumnKind::kDate)),
              "counts its hours from no earlier column of dates");
    }
  }
  Require(layout.targets_unit().empty() || layout.targets_unit_size() == layout.targets_size(),
          "the table's layout has not one unit for each target");
  return width;
}

}  // namespace singa
