#include "job/init/in_memory.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/muted_warnings.h"
#include "data/formats.h"
#include "data/table/memory.h"
#include "data/table/values.h"
#include "io/target_scaling.h"
#include "job/syntax.h"

namespace singa {
namespace {

constexpr const char* kNoTarget = "(no target)";

/// A table is fitted together with its target, so it gets one that tells nothing of any column.
void AddIdleTarget(Table& table) {
  Require(table.rows() > 1, "a table needs at least 2 rows to show what its columns are");
  TextColumn& column = table.columns.emplace_back();
  column.name = kNoTarget;
  for (const int32_t number : table.numbers)
    column.Add(fmt::format("{:.4f}", std::fmod(number * std::numbers::phi, 1)));
}

}  // namespace

JobConf JobOfStarter(const Starter& starter, const StarterRequest& request) {
  JobConf job;
  MergeText(starter.text, &job);
  job.mutable_data()->mutable_train()->set_path(request.data);
  return job;
}

FittedInputs FitInputsOf(Table table, StarterRequest request, ColumnsConf columns) {
  AddIdleTarget(table);
  const NamedTable named(request.data, table);
  request.targets = {kNoTarget};
  request.assignments.insert(request.assignments.end(),
                             {"loss.type=mse", "data.validation_fraction=0"});
  const DataConf conf = [&] {
    const QuietThread until_it_is_fitted;
    return JobOfStarter(DraftStarter(request), request).data();
  }();
  FittedData fitted = FitTable({conf, {}, false, 0});
  DescribeColumns(fitted, &columns);
  fitted.info.mutable_table()->clear_target();
  ClearTargetScaling(&fitted.info);
  std::erase_if(fitted.description,
                [](const std::string& line) { return line.find(kNoTarget) != std::string::npos; });
  return {std::move(fitted.info), Product(fitted.samples.sample_shape()), std::move(columns),
          std::move(fitted.description)};
}

}  // namespace singa
