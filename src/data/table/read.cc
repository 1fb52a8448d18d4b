#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "data/formats.h"
#include "data/table/coded_rows.h"
#include "data/table/file.h"
#include "data/table/numbers.h"
#include "data/table/outputs.h"
#include "data/table/samples.h"
#include "data/table/target.h"
#include "data/table/vocabulary.h"
#include "io/table_layout.h"
#include "io/text.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// The settings for this very file. A job's describe its training file, and reach its other files
/// through the layout.
TableConf SettingsOfFile(const ReadRequest& request) {
  const DataConf& conf = request.conf;
  return !conf.has_train() || conf.train().path() == request.source.path() ? conf.table()
                                                                           : TableConf();
}

/// For a file with as many columns as training had, of which the last is blank: whether it lacks
/// the target, whose place is `target`, and only ends each line in a separator.
bool EndsInSeparators(const ModelInfo& info, const Table& table, size_t target) {
  if (target + 1 >= table.columns.size() || table.columns[target].blank()) return false;
  Require(!info.class_name().empty(),
          "has no header, and each line ends in a separator, so it is unclear whether column {} is "
          "the target; remove those separators, or add a header with {}",
          target + 1, ListNames(InputNames(info.table())));
  const Vocabulary classes(info.class_name(), info.table().target_as_text());
  for (size_t row = 0; row < table.rows(); ++row) {
    const std::string_view cell = table.columns[target][row];
    if (!MissingWordsOf(info.table())(cell) && !classes.Find(cell)) return true;
  }
  return false;
}

/// A file without a header has the training file's columns in their order, with or without the
/// target. Where the model does not know that order, it has the model's inputs.
void NameByPosition(const ReadRequest& request, Table& table) {
  const TableLayout& layout = request.info.table();
  std::vector<std::string> names(layout.file_column().begin(), layout.file_column().end());
  if (names.empty()) names = InputNames(layout);
  const size_t target = std::ranges::find(names, layout.target()) - names.begin();
  if (!request.with_targets && table.columns.size() == names.size() &&
      table.columns.back().blank() && EndsInSeparators(request.info, table, target)) {
    table.columns.pop_back();
  }
  while (table.columns.size() > names.size() && table.columns.back().blank())
    table.columns.pop_back();
  const size_t all = names.size();
  if (table.columns.size() < all) {
    for (const std::string& name : TargetNames(layout)) std::erase(names, name);
  }
  if (table.columns.size() != names.size()) {
    Reject("has no header, so it needs the {} of training{}, but it has {}; add a header with {}",
           Counted(all, "column"),
           layout.file_column().empty() ? "" : ", with or without the target", table.columns.size(),
           ListNames(InputNames(layout)));
  }
  for (size_t i = 0; i < names.size(); ++i) table.columns[i].name = names[i];
}

Table LoadTableFor(const ReadRequest& request, const TableConf& settings) {
  const TableLayout& layout = request.info.table();
  TableRequest wanted = {InputNames(layout)};
  std::ranges::copy(TargetNames(layout), std::back_inserter(wanted.expected));
  if (settings.has_header_line()) wanted.header_line = settings.header_line();
  wanted.header_optional = !layout.file_column().empty() && !settings.has_header_line();
  wanted.keep_blank_rows = !request.with_targets &&
                           std::ranges::all_of(layout.column(), &TableLayout::Column::missing_flag);
  for (const TableLayout::Column& column : layout.column()) {
    if (std::ranges::count(column.category(), column.name()) > 0)
      wanted.ticked_by_name.push_back(column.name());
  }
  Table table = LoadTable(request.source, wanted, request.info);
  if (!table.has_header) NameByPosition(request, table);
  if (!request.with_targets && table.blank_rows_at_end > 0) {
    Warn(fmt::format("{}: skipped {} with no values at the end of the file", request.source.path(),
                     Counted(table.blank_rows_at_end, "row")));
  }
  return table;
}

void KeepColumns(const Table& table, KeptColumns& kept) {
  auto& columns = kept.tables.emplace_back();
  for (const size_t position : FindColumns(table.Names(), kept.names)) {
    auto& cells = columns.emplace_back();
    for (size_t row = 0; row < table.rows(); ++row)
      cells.emplace_back(table.columns[position][row]);
  }
}

Dataset ReadTableByLayout(const ReadRequest& request) {
  Require(request.info.has_table(),
          "is a table, but the model was not trained on one, so it knows no columns by name; give "
          "the samples in the format that it was trained on, or as a .npy array");
  const std::string& path = request.source.path();
  const TableConf settings = SettingsOfFile(request);
  ModelInfo info = request.info;
  TableLayout& layout = *info.mutable_table();
  layout.mutable_missing()->MergeFrom(settings.missing());
  if (settings.has_date_order()) layout.set_date_order(settings.date_order());
  const MissingWords missing = MissingWordsOf(layout);
  const std::vector<std::string> classes(info.class_name().begin(), info.class_name().end());
  Table table = LoadTableFor(request, settings);

  std::optional<OutputColumns> outputs;
  if (request.with_targets) {
    outputs.emplace(table, info, !classes.empty(), path);
    outputs->DropRowsWithoutTarget();
    outputs->RemoveUnits();
  }
  if (request.kept != nullptr) KeepColumns(table, *request.kept);
  std::vector<size_t> numeric = PrepareNumbers(layout, table);
  if (outputs) std::ranges::copy(outputs->Numeric(), std::back_inserter(numeric));
  const std::optional<char> given = DecimalMarkSetting(settings.decimal_mark());
  const char mark = given ? *given : MarkEvidence(table, numeric, missing).For(layout, path + ": ");

  std::string description =
      fmt::format("{}: {} ({})", path, Counted(table.rows(), "row"), table.dialect);
  const Tensor targets =
      outputs ? outputs->ReadTargets(mark, !request.conf.class_name().empty()) : Tensor();
  if (outputs && !classes.empty()) description += "; " + DescribeClasses(classes, targets);
  if (request.description != nullptr) request.description->push_back(description);
  const Dataset data(TableSamples(info, table, mark, path), targets, path);
  return outputs ? outputs->Weighted(data, mark) : data;
}

}  // namespace

Dataset ReadTable(const ReadRequest& request) {
  // Any column will do for a model that reads text.
  const std::string column = SettingsOfFile(request).text_column();
  ModelInfo info;
  if (request.info.text().whole_texts() && (!request.info.has_table() || !column.empty())) {
    Require(request.info.has_table() || !request.with_targets || request.conf.has_target(),
            "{}: the model was not trained on a table, so it knows no target column; name one with "
            "--set data.target=NAME",
            request.source.path());
    info = request.info;
    if (!info.has_table()) {
      info.mutable_table()->add_column()->set_tokens(true);
      info.mutable_table()->set_target(request.conf.target());
    }
    info.mutable_table()->mutable_column(0)->set_name(column.empty() ? "text" : column);
  }
  Require(column.empty() || info.has_table(),
          "data.table.text_column needs a model that reads text");
  const ReadRequest settled = {request.source, info.has_table() ? info : request.info,
                               request.net,    request.with_targets,
                               request.conf,   request.description,
                               request.group,  request.threads,
                               request.kept};
  return At(request.source.path(), [&] { return ReadTableByLayout(settled); });
}

}  // namespace singa
