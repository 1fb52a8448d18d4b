// Targets that give a row any number of labels.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/table/table.h"
#include "singa-like/core/tensor.h"

namespace singa {

/// The trimmed pieces of a cell that are not empty.
std::vector<std::string_view> SplitLabels(std::string_view cell, std::string_view separator);

/// All the labels in a column, in sorted order. Warnings start with `path`.
std::vector<std::string> FindLabels(const TextColumn& column, std::string_view separator,
                                    const std::string& path);

/// float32 [rows, labels], with 1 for each label that a cell names.
Tensor ReadLabels(const Table& table, const TextColumn& column, std::string_view separator,
                  const std::vector<std::string>& labels);

/// Nothing for a cell other than 1, yes, true, their opposites and their first letters.
std::optional<bool> ParseYesOrNo(std::string_view cell);

/// float32 [rows, columns], with 1 where a column says yes.
Tensor ReadYesOrNo(const Table& table, const std::vector<size_t>& columns);

}  // namespace singa
