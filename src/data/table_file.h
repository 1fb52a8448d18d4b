#pragma once

#include <string>
#include <vector>

#include "io/table/table.h"
#include "singa-like/proto/job.pb.h"

namespace singa {

/// ParseTable for a plain or gzip file, within the source's limit. A last row of totals is left
/// out with a warning. Errors leave it to the caller to name the path.
Table LoadTable(const SourceConf& source, const std::vector<std::string>& expected);

}  // namespace singa
