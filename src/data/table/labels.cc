#include "data/table/labels.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/host_memory.h"
#include "data/table/column.h"
#include "data/table/spelling.h"
#include "data/table/vocabulary.h"
#include "io/text.h"
#include "model/settings.h"

namespace singa {

std::vector<std::string_view> SplitLabels(std::string_view cell, std::string_view separator) {
  std::vector<std::string_view> labels;
  for (size_t start = 0; start < cell.size();) {
    const size_t end = std::min(cell.find(separator, start), cell.size());
    if (const auto label = TrimSpace(cell.substr(start, end - start)); !label.empty())
      labels.push_back(label);
    start = end + separator.size();
  }
  return labels;
}

std::vector<std::string> FindLabels(const TextColumn& column, std::string_view separator,
                                    const std::string& path) {
  TextColumn pieces;
  for (size_t row = 0; row < column.size(); ++row) {
    for (const std::string_view label : SplitLabels(column[row], separator)) pieces.Add(label);
  }
  Categories labels(pieces, MissingWords(), true);
  Require(labels.names.size() > 1,
          "the target {} has {}, but data.table.label_separator is for several; remove it",
          InQuotes(column.name), Counted(labels.names.size(), "label"));
  labels.WarnOfSpellings(fmt::format("{}: the target {}", path, InQuotes(column.name)));
  return std::move(labels.names);
}

Tensor ReadLabels(const Table& table, const TextColumn& column, std::string_view separator,
                  const std::vector<std::string>& labels) {
  RequireHostMemory(static_cast<double>(table.rows() * labels.size() * sizeof(float)),
                    "the table's labels", kTableTooLarge);
  const Vocabulary vocabulary(labels, true);
  Tensor marks({table.rows(), labels.size()}, kFloat32);
  auto* const out = marks.mutable_data<float>();
  for (size_t row = 0; row < table.rows(); ++row) {
    for (const std::string_view label : SplitLabels(column[row], separator)) {
      const auto found = vocabulary.Find(label);
      if (!found) {
        Reject("{}: unknown label {}; {}", table.Place(row, column), InQuotes(label),
               SuggestName(label, labels));
      }
      out[(row * labels.size()) + *found] = 1;
    }
  }
  return marks;
}

std::optional<bool> ParseYesOrNo(std::string_view cell) {
  const std::string word = ToLower(cell);
  const std::optional<double> number = ParseNumber(cell);
  if (number == 1 || word == "yes" || word == "y" || word == "true" || word == "t") return true;
  if (number == 0 || word == "no" || word == "n" || word == "false" || word == "f") return false;
  return std::nullopt;
}

Tensor ReadYesOrNo(const Table& table, const std::vector<size_t>& columns) {
  Tensor marks({table.rows(), columns.size()}, kFloat32);
  auto* out = marks.mutable_data<float>();
  for (size_t row = 0; row < table.rows(); ++row) {
    for (const size_t index : columns) {
      const TextColumn& column = table.columns[index];
      const std::optional<bool> yes = ParseYesOrNo(column[row]);
      if (!yes) {
        Reject(
            "{}: expected yes or no, 1 or 0, or true or false, got {}; several targets are either "
            "all such labels or all numbers, so give a column of classes a model of its own",
            table.Place(row, column), InQuotes(column[row]));
      }
      *out++ = *yes ? 1 : 0;
    }
  }
  return marks;
}

}  // namespace singa
