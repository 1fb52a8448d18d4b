#pragma once

#include <map>
#include <string>
#include <vector>

#include "singa-like/core/tensor.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// Rows, each with its cells' text by column name, as float64 samples [rows, SampleWidth].
/// `scaling` is as CodedRows takes it.
Tensor EncodeRows(const TableLayout& layout,
                  const std::vector<std::map<std::string, std::string>>& rows,
                  const Preprocessing& scaling = {});

/// The same rows' cells in a layout's column of text.
std::vector<std::string> TextsOfRows(const TableLayout& layout,
                                     const std::vector<std::map<std::string, std::string>>& rows);

}  // namespace singa
