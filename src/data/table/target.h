// The column that a model learns to predict.
#pragma once

#include <string>
#include <vector>

#include "data/table/cell.h"
#include "data/table/table.h"
#include "singa-like/core/tensor.h"

namespace singa {

/// The column's values in sorted order. If they are `declared` to be categories, they are compared
/// as text. If not, it rejects values that are nearly all different, and a lone word among numbers.
std::vector<std::string> FindClasses(const Table& table, const TextColumn& column,
                                     const MissingWords& missing, bool declared,
                                     const std::string& path);

/// kInt labels [rows]. The cells are names of `classes`, or else all are positions among them.
/// `numbered` says that a job gave the names, so that numbers are positions whatever the names are.
/// `as_text` is as a Vocabulary takes it.
Tensor ReadClasses(const Table& table, const TextColumn& column,
                   const std::vector<std::string>& classes, bool numbered, bool as_text);

/// float64 [rows, 1].
Tensor ReadTargetValues(const Table& table, const TextColumn& column, char decimal_mark,
                        const MissingWords& missing);

/// The rows that have each class, from labels [rows] or from ones and zeros [rows, classes].
std::vector<size_t> CountClasses(size_t classes, const Tensor& labels);
/// "3 classes: Adelie (152), ..."
std::string DescribeClasses(const std::vector<std::string>& classes, const Tensor& labels);

}  // namespace singa
