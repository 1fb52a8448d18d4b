#include <fmt/format.h>

#include "data/formats.h"
#include "data/table_file.h"
#include "data/table_samples.h"
#include "data/table_target.h"
#include "io/table/coded_rows.h"
#include "io/text.h"

namespace singa {
namespace {

Dataset ReadTableByLayout(const ReadRequest& request) {
  Require(request.info.has_table(),
          "is a table, but the model was not trained on one, so it knows no columns by name; give "
          "the samples in the format that it was trained on, or as a .npy array");
  const std::string& path = request.source.path();
  const TableLayout& layout = request.info.table();
  const MissingWords missing(layout.missing());
  const std::vector<std::string> classes(request.info.class_name().begin(),
                                         request.info.class_name().end());
  std::vector<std::string> expected = InputNames(layout);
  expected.push_back(layout.target());
  Table table = LoadTable(request.source, expected);

  std::vector<size_t> target;
  if (request.with_targets) {
    target = At("the target", [&] { return FindColumns(table.Names(), {layout.target()}); });
    DropRowsWithoutTarget(table, target.front(), missing, path);
  }
  const char mark =
      FindDecimalMark(table, layout, classes.empty() ? target : std::vector<size_t>());
  std::string description =
      fmt::format("{}: {} ({})", path, Counted(table.rows(), "row"), table.dialect);
  Tensor targets;
  if (request.with_targets && classes.empty()) {
    targets = ReadTargetValues(table, table.columns[target.front()], mark, missing);
  } else if (request.with_targets) {
    targets = ReadClasses(table, table.columns[target.front()], classes,
                          !request.conf.class_name().empty());
    description += "; " + DescribeClasses(classes, targets);
  }
  if (request.description != nullptr) request.description->push_back(description);
  return {TableSamples(layout, table, mark, path), targets, path};
}

}  // namespace

Dataset ReadTable(const ReadRequest& request) {
  return At(request.source.path(), [&] { return ReadTableByLayout(request); });
}

}  // namespace singa
