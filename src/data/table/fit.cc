#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "data/formats.h"
#include "data/standardizer.h"
#include "data/table/column.h"
#include "data/table/dates.h"
#include "data/table/file.h"
#include "data/table/inputs.h"
#include "data/table/labels.h"
#include "data/table/numbers.h"
#include "data/table/outputs.h"
#include "data/table/samples.h"
#include "data/table/target.h"
#include "data/table/uses.h"
#include "data/table/vocabulary.h"
#include "io/table_layout.h"
#include "io/target_scaling.h"
#include "io/text.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// One use of FitTable. Its errors leave it to the caller to name the path.
class TableFitter {
 public:
  explicit TableFitter(const FitRequest& request)
      : request_(request),
        conf_(request.conf),
        path_(conf_.train().path()),
        missing_(conf_.table().missing()),
        table_(LoadTrainingTable(conf_)),
        uses_(conf_, table_.Names()),
        notes_(table_.columns.size()),
        units_(table_.columns.size()) {}

  FittedData Fit() && {
    CheckTargets();
    RecordSettings();
    // Before any row is dropped, which would break a run of row numbers.
    conf_.table().has_text_column() ? TakeText() : JudgeColumns();
    OutputColumns outputs(table_, info_, request_.classifies, path_);
    outputs.DropRowsWithoutTarget();
    RemoveUnits();
    ChooseNotation(outputs.Numeric());
    if (request_.classifies) NameClasses();
    const Tensor targets = outputs.ReadTargets(mark_, !conf_.class_name().empty());
    split_ = request_.Split(targets);
    request_.classifies ? NoteClasses(targets) : ScaleValues(targets);
    FitInputs();
    const std::vector<std::string> description = Description(CheckedWidth());
    const Dataset data(TableSamples(info_, table_, mark_, path_), targets, path_);
    return {outputs.Weighted(data, mark_), std::move(split_), std::move(info_), description};
  }

 private:
  using Use = ColumnUse;

  bool IsTarget(size_t column) const { return std::ranges::count(uses_.targets, column) > 0; }
  bool IsInput(size_t column) const {
    return !IsTarget(column) && uses_.of[column] != Use::kIgnored &&
           uses_.of[column] != Use::kWeight;
  }
  std::vector<size_t> InputsOf(std::initializer_list<Use> uses) const {
    std::vector<size_t> columns;
    for (size_t i = 0; i < uses_.of.size(); ++i) {
      if (IsInput(i) && std::ranges::count(uses, uses_.of[i]) > 0) columns.push_back(i);
    }
    return columns;
  }

  void CheckTargets() const {
    Require(!uses_.targets.empty(),
            "is a table, so data.target must name the column to predict; there are {}",
            ListNames(table_.Names()));
    for (const size_t i : uses_.targets) {
      const std::string name = InQuotes(table_.columns[i].name);
      Require(uses_.of[i] != Use::kCategory || request_.classifies,
              "the target {} is in data.table.category_column, but the loss predicts a number; "
              "remove it there, or use a classification loss",
              name);
      Require(uses_.of[i] != Use::kAmount || !request_.classifies,
              "column {} is in data.table.amount_column, but it holds the classes; remove it there",
              name);
    }
    Require(conf_.class_name().empty() || request_.classifies,
            "data.class_name has no effect on a regression; remove it");
    Require(conf_.class_name().empty() || uses_.targets.size() == 1,
            "the labels are named by data.targets; remove data.class_name");
    if (!conf_.table().has_label_separator()) return;
    Require(!conf_.table().label_separator().empty(), "data.table.label_separator is empty");
    Require(request_.classifies && uses_.targets.size() == 1,
            "data.table.label_separator is for one target, with the loss sigmoid_cross_entropy");
  }

  void RecordSettings() {
    const TableConf& own = conf_.table();
    const std::vector<std::string> names = table_.Names();
    TableLayout& layout = *info_.mutable_table();
    for (const size_t i : uses_.targets)
      *(uses_.targets.size() == 1 ? layout.mutable_target() : layout.add_targets()) = names[i];
    *layout.mutable_missing() = own.missing();
    if (own.has_decimal_mark()) layout.set_decimal_mark(own.decimal_mark());
    if (own.mark_missing()) layout.set_mark_missing(true);
    if (own.has_label_separator()) layout.set_label_separator(own.label_separator());
    if (uses_.of[uses_.targets[0]] == Use::kCategory) layout.set_target_as_text(true);
    layout.set_missing_by_value(true);
    layout.set_file_separator(std::string(1, table_.separator));
    if (!table_.has_header) layout.mutable_file_column()->Add(names.begin(), names.end());
    for (size_t i = 0; i < names.size(); ++i) {
      if (uses_.of[i] == Use::kIgnored) notes_[i] = "ignored";
      if (uses_.of[i] != Use::kWeight) continue;
      notes_[i] = "the rows' weights";
      layout.set_weight_column(names[i]);
    }
  }

  void TakeText() {
    Require(request_.vocabulary != nullptr,
            "data.table.text_column needs a model that reads text; name one in pretrained.path");
    for (size_t i = 0; i < uses_.of.size(); ++i) {
      if (!IsInput(i)) continue;
      const bool text = uses_.of[i] == Use::kTokens;
      Require(text || uses_.of[i] == Use::kUndecided,
              "column {} cannot be an input beside data.table.text_column; remove its setting",
              InQuotes(table_.columns[i].name));
      uses_.of[i] = Use::kIgnored;
      notes_[i] = text ? "text, which the model reads as tokens" : "not used beside the text";
      if (!text) continue;
      TableLayout::Column& column = *info_.mutable_table()->add_column();
      column.set_name(table_.columns[i].name);
      column.set_tokens(true);
    }
    *info_.mutable_text() = *request_.vocabulary;
  }

  void JudgeColumns() {
    size_t inputs = 0;
    for (size_t i = 0; i < uses_.of.size(); ++i) inputs += IsInput(i) ? 1 : 0;
    for (const size_t i : InputsOf({Use::kUndecided})) {
      const TextColumn& column = table_.columns[i];
      const ColumnJudgement judged = JudgeColumn(column, missing_);
      // With nothing else to learn from, 1, 2, 3... is the x of a curve.
      if (judged.kind == ColumnSurvey::kNumber || (inputs == 1 && judged.row_numbers)) {
        uses_.of[i] = Use::kNumber;
      } else if (judged.kind == ColumnSurvey::kCategory) {
        uses_.of[i] = Use::kCategory;
      } else {
        uses_.of[i] = Use::kIgnored;
        notes_[i] = LeaveOut(column, judged.content);
      }
      if (const auto row = judged.word_among_numbers) {
        Warn(fmt::format(
            "{}: column {} is taken for categories, for it has words such as {} in {} among its "
            "numbers; list them in data.table.missing, or it in data.table.category_column",
            path_, InQuotes(column.name), InQuotes(column[*row]), table_.Place(*row)));
      }
    }
  }

  std::string LeaveOut(const TextColumn& column, const std::string& content) const {
    const char* use = ", or in data.table.category_column to use it";
    if (content.starts_with("numbers with")) use = ", or in data.table.amount_column to use it";
    if (content.starts_with("dates")) use = ", or in data.table.date_column to use it";
    if (content.starts_with("free text")) use = ", or in data.table.word_column to use it";
    if (content.starts_with("no ")) use = "";
    if (content.starts_with("numbers in"))
      use = ", or write them in one unit and list it in data.table.amount_column";
    Warn(fmt::format(
        "{}: column {} is left out, for it holds {}; list it in data.ignore_column to agree{}",
        path_, InQuotes(column.name), content, use));
    return "left out: " + content;
  }

  /// A regression's target needs no setting, since amounts are all that it could be.
  void RemoveUnits() {
    for (size_t i = 0; i < units_.size(); ++i) {
      const bool listed = uses_.of[i] == Use::kAmount;
      if (!listed && (!IsTarget(i) || request_.classifies)) continue;
      const Amounts amounts(table_.columns[i], missing_);
      if (!listed && amounts.count <= amounts.others) continue;
      Require(listed || amounts.mixed.empty(),
              "the target {} has numbers in different units, such as {}; write them in one unit, "
              "or list the column in data.table.amount_column if they are in one already",
              InQuotes(table_.columns[i].name), amounts.mixed);
      units_[i] = amounts.unit;
      RemoveUnit(amounts.unit, table_, table_.columns[i], missing_);
    }
    TableLayout& layout = *info_.mutable_table();
    for (const size_t i : uses_.targets) {
      if (uses_.targets.size() > 1 && !request_.classifies) {
        layout.add_targets_unit(units_[i].value_or(""));
      } else if (const std::optional<std::string>& unit = units_[i]) {
        layout.set_target_unit(*unit);
      }
    }
  }

  /// The decimal mark, which these further columns also show, and the order of dates.
  void ChooseNotation(std::vector<size_t> numeric) {
    TableLayout& layout = *info_.mutable_table();
    std::ranges::copy(InputsOf({Use::kNumber, Use::kAmount}), std::back_inserter(numeric));
    std::ranges::sort(numeric);
    std::optional<char> mark = DecimalMarkSetting(conf_.table().decimal_mark());
    if (!mark) mark = MarkEvidence(table_, numeric, missing_).Shown();
    if (mark) layout.set_file_decimal_mark(std::string(1, *mark));
    mark_ = mark.value_or('.');
    const std::string order = DateOrderOf(table_, InputsOf({Use::kDate}), missing_,
                                          conf_.table().date_order(), path_ + ": ");
    if (!order.empty()) layout.set_date_order(order);
  }

  void NameClasses() {
    const TableLayout& layout = info_.table();
    const TextColumn& column = table_.columns[uses_.targets[0]];
    std::vector<std::string> classes(conf_.class_name().begin(), conf_.class_name().end());
    if (uses_.targets.size() > 1) classes = TargetNames(layout);
    if (classes.empty()) {
      classes = layout.has_label_separator()
                    ? FindLabels(column, layout.label_separator(), path_)
                    : FindClasses(table_, column, missing_, layout.target_as_text(), path_);
    }
    info_.mutable_class_name()->Add(classes.begin(), classes.end());
    if (uses_.targets.size() > 1 || layout.has_label_separator()) info_.set_multi_label(true);
  }

  void NoteClasses(const Tensor& labels) {
    const std::vector<std::string> classes(info_.class_name().begin(), info_.class_name().end());
    const std::vector<size_t> counts = CountClasses(classes.size(), labels);
    for (size_t k = 0; k < uses_.targets.size(); ++k) {
      notes_[uses_.targets[k]] =
          uses_.targets.size() == 1
              ? "target, " + DescribeClasses(classes, labels)
              : fmt::format("target, a label that {} have", Counted(counts[k], "row"));
    }
  }

  void ScaleValues(const Tensor& targets) {
    TargetScaling scaling = {{}, {}};
    for (size_t k = 0; k < uses_.targets.size(); ++k) {
      const TextColumn& column = table_.columns[uses_.targets[k]];
      const std::vector<double> values = SliceOn(targets, k, k + 1, 1).ToVector<double>();
      WarnOfOutlier(table_, column, values, path_);
      const auto [mean, deviation, constant] = StandardizerOf(
          split_.TrainingPart(values), "the values of column " + InQuotes(column.name));
      if (constant) {
        Warn(fmt::format(
            "{}: the target {} is {} in every training row, so there is nothing to learn", path_,
            InQuotes(column.name), mean));
      }
      scaling.means.push_back(mean);
      scaling.stds.push_back(deviation);
      if (uses_.targets.size() > 1) info_.add_target_name(column.name);
      notes_[uses_.targets[k]] =
          fmt::format("target, a number, mean {:.6g}, std {:.6g}", mean, deviation);
    }
    scaling.StoreIn(&info_);
  }

  void FitInputs() {
    InputFitter fitter = {table_, split_, missing_, path_, conf_.table().bound_outliers(), info_};
    for (size_t i = 0; i < uses_.of.size(); ++i) {
      if (!IsInput(i)) continue;
      const TextColumn& cells = table_.columns[i];
      const Use use = uses_.of[i];
      const bool must_recur = use == Use::kEmbedded || use == Use::kWords;
      std::optional<std::string> note;
      if (use == Use::kNumber || use == Use::kAmount)
        note = fitter.AddNumbers(cells, mark_, units_[i]);
      if (use == Use::kCategory) note = fitter.AddCategories(cells);
      if (use == Use::kEmbedded) note = fitter.AddEmbedded(cells);
      if (use == Use::kWords) note = fitter.AddWords(cells);
      if (use == Use::kDate) note = fitter.AddDates(cells);
      notes_[i] = note ? *note
                       : LeaveOut(cells, fmt::format("no values {}in the training rows",
                                                     must_recur ? "that recur " : ""));
    }
  }

  size_t CheckedWidth() const {
    Require(info_.table().column_size() > 0,
            "no column is left to learn from beside the target; there are {}",
            ListNames(table_.Names()));
    const size_t width = SampleWidth(info_.table());
    if (request_.inputs.empty() || info_.has_text()) return width;
    Require(request_.inputs.size() == 1, "a table feeds one input, but the net has {}",
            request_.inputs.size());
    const auto& sizes = request_.inputs.front().shape();
    const Shape shape(sizes.begin(), sizes.end());
    Require(Product(shape) == width,
            "a row gives {} values, one for each number and each category, but the input's shape "
            "is {}; leave the shape out, or make it [{}]",
            width, shape, width);
    return width;
  }

  std::vector<std::string> Description(size_t width) const {
    std::vector<std::string> lines = {
        fmt::format("{}: {}, each of {} ({}{})", path_, Counted(table_.rows(), "row"),
                    Counted(width, info_.has_text() ? "text" : "input value"), table_.dialect,
                    mark_ == ',' ? ", decimal commas" : "")};
    for (size_t i = 0; i < notes_.size(); ++i) {
      lines.push_back(fmt::format("  {}: {}", Excerpt(table_.columns[i].name), notes_[i]));
    }
    return lines;
  }

  const FitRequest& request_;
  const DataConf& conf_;
  const std::string& path_;
  MissingWords missing_;
  Table table_;
  ColumnUses uses_;
  // For each of the table's columns.
  std::vector<std::string> notes_;
  std::vector<std::optional<std::string>> units_;
  char mark_ = '.';
  RowSplit split_;
  ModelInfo info_;
};

}  // namespace

FittedData FitTable(const FitRequest& request) {
  return At(request.conf.train().path(), [&] { return TableFitter(request).Fit(); });
}

}  // namespace singa
