#pragma once

#include <string>
#include <vector>

#include "data/table/table.h"
#include "singa-like/proto/job.pb.h"

namespace singa {

/// ParseTable for a plain or gzip file, within the source's limit, with its warnings. A last row of
/// totals is left out with one more, unless it starts with a category or class of `model`. Errors
/// leave it to the caller to name the path. A NamedTable is taken as it is.
Table LoadTable(const SourceConf& source, TableRequest request, const ModelInfo& model = {});

/// The training file, by the job's settings.
Table LoadTrainingTable(const DataConf& conf);

}  // namespace singa
