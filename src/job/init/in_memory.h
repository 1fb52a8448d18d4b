// What `init` makes of a table that is in memory.
#pragma once

#include <string>
#include <vector>

#include "data/table/table.h"
#include "job/init/starter.h"
#include "singa-like/proto/job.pb.h"

namespace singa {

/// The job of a starter whose data is in memory, with `request.data` as its training set's path.
JobConf JobOfStarter(const Starter& starter, const StarterRequest& request);

/// What a job that `init` has written would know of a table's columns, for a net of the caller's
/// own that takes them all as inputs: the layout, the normalisation and the description.
struct FittedInputs {
  ModelInfo info;
  size_t width;
  /// The given settings of a layer "columns", with those that follow from the table.
  ColumnsConf columns;
  std::vector<std::string> description;
};
FittedInputs FitInputsOf(Table table, StarterRequest request, ColumnsConf columns);

}  // namespace singa
