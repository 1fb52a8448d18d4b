#pragma once

#include <memory>
#include <string>

#include "data/sample_source.h"
#include "data/table/table.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// The rows of the table from `path` as float64 samples, whose categories become one-hot only as
/// they are read. A column of text gives its ids instead.
std::shared_ptr<const SampleSource> TableSamples(const ModelInfo& info, const Table& table,
                                                 char decimal_mark, const std::string& path);

}  // namespace singa
