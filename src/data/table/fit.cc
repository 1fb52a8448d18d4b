#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "data/formats.h"
#include "data/standardizer.h"
#include "data/table/column.h"
#include "data/table/file.h"
#include "data/table/inputs.h"
#include "data/table/numbers.h"
#include "data/table/samples.h"
#include "data/table/target.h"
#include "data/table/vocabulary.h"
#include "io/table_layout.h"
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
        uses_(table_.columns.size(), Use::kUndecided),
        notes_(table_.columns.size()),
        units_(table_.columns.size()) {}

  FittedData Fit() && {
    ApplySettings();
    JudgeColumns();
    RemoveUnits();
    ChooseDecimalMark();
    const Tensor targets = request_.classifies ? FitClasses() : FitValues();
    FitInputs();
    const std::vector<std::string> description = Description(CheckedWidth());
    return {Dataset(TableSamples(info_, table_, mark_, path_), targets, path_), std::move(split_),
            std::move(info_), description};
  }

 private:
  enum class Use { kUndecided, kNumber, kCategory, kNone };

  void ApplySettings() {
    const std::vector<std::string> names = table_.Names();
    Require(!conf_.target().empty(),
            "is a table, so data.target must name the column to predict; there are {}",
            ListNames(names));
    const auto find = [&](const char* setting, const auto& wanted) {
      return At(setting, [&] { return FindColumns(names, {wanted.begin(), wanted.end()}); });
    };
    target_ = find("data.target", std::vector{conf_.target()}).front();
    for (const size_t i : find("data.table.category_column", conf_.table().category_column())) {
      Require(i != target_ || request_.classifies,
              "the target {} is in data.table.category_column, but the loss predicts a number; "
              "remove it there, or use a classification loss",
              InQuotes(names[i]));
      uses_[i] = Use::kCategory;
    }
    for (const size_t i : find("data.table.amount_column", conf_.table().amount_column())) {
      Require(uses_[i] != Use::kCategory && (i != target_ || !request_.classifies),
              "column {} is in data.table.amount_column, but {}; remove it there",
              InQuotes(names[i]),
              uses_[i] == Use::kCategory ? "also in data.table.category_column"
                                         : "it holds the classes");
      uses_[i] = Use::kNumber;
      units_[i] = "";
    }
    for (const size_t i : find("data.ignore_column", conf_.ignore_column())) {
      Require(i != target_ && uses_[i] != Use::kCategory && !units_[i],
              "column {} is in data.ignore_column and in data.{}; remove it from one",
              InQuotes(names[i]),
              i == target_ ? "target"
              : units_[i]  ? "table.amount_column"
                           : "table.category_column");
      uses_[i] = Use::kNone;
      notes_[i] = "ignored";
    }
    target_declared_ = std::exchange(uses_[target_], Use::kNone) == Use::kCategory;

    TableLayout& layout = *info_.mutable_table();
    layout.set_target(names[target_]);
    *layout.mutable_missing() = conf_.table().missing();
    if (conf_.table().has_decimal_mark()) layout.set_decimal_mark(conf_.table().decimal_mark());
    if (conf_.table().mark_missing()) layout.set_mark_missing(true);
    if (target_declared_) layout.set_target_as_text(true);
    layout.set_missing_by_value(true);
    if (conf_.table().has_text_column())
      TakeText(find("data.table.text_column", std::vector{conf_.table().text_column()}).front());
    layout.set_file_separator(std::string(1, table_.separator));
    if (!table_.has_header) layout.mutable_file_column()->Add(names.begin(), names.end());
  }

  void TakeText(size_t column) {
    Require(request_.vocabulary != nullptr,
            "data.table.text_column needs a model that reads text; name one in pretrained.path");
    Require(uses_[column] == Use::kUndecided,
            "column {} is data.table.text_column, and has another use too; remove it there",
            InQuotes(table_.columns[column].name));
    for (size_t i = 0; i < uses_.size(); ++i) {
      Require(uses_[i] == Use::kUndecided || uses_[i] == Use::kNone,
              "column {} cannot be an input beside data.table.text_column; remove its setting",
              InQuotes(table_.columns[i].name));
      uses_[i] = Use::kNone;
      notes_[i] =
          i == column ? "text, which the model reads as tokens" : "not used beside the text";
    }
    TableLayout::Column& text = *info_.mutable_table()->add_column();
    text.set_name(table_.columns[column].name);
    text.set_tokens(true);
    *info_.mutable_text() = *request_.vocabulary;
  }

  /// Before any row is dropped, which would break a run of row numbers.
  void JudgeColumns() {
    const bool one_input = std::ranges::count(uses_, Use::kNone) + 1 == std::ssize(uses_);
    for (size_t i = 0; i < uses_.size(); ++i) {
      if (uses_[i] != Use::kUndecided) continue;
      const TextColumn& column = table_.columns[i];
      const ColumnJudgement judged = JudgeColumn(column, missing_);
      // With nothing else to learn from, 1, 2, 3... is the x of a curve.
      if (judged.kind == ColumnSurvey::kNumber || (one_input && judged.row_numbers)) {
        uses_[i] = Use::kNumber;
      } else if (judged.kind == ColumnSurvey::kCategory) {
        uses_[i] = Use::kCategory;
      } else {
        uses_[i] = Use::kNone;
        notes_[i] = LeaveOut(column, judged.content);
      }
      if (const auto row = judged.word_among_numbers) {
        Warn(fmt::format(
            "{}: column {} is taken for categories, for it has words such as {} in {} among its "
            "numbers; list them in data.table.missing, or it in data.table.category_column",
            path_, InQuotes(column.name), InQuotes(column[*row]), table_.Place(*row)));
      }
    }
    DropRowsWithoutTarget(table_, target_, missing_, path_);
  }

  std::string LeaveOut(const TextColumn& column, const std::string& content) const {
    const char* use = ", or in data.table.category_column to use it";
    if (content.starts_with("numbers with")) use = ", or in data.table.amount_column to use it";
    if (content.starts_with("no values")) use = "";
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
      if (!units_[i] && (i != target_ || request_.classifies)) continue;
      const Amounts amounts(table_.columns[i], missing_);
      if (!units_[i] && amounts.count <= amounts.others) continue;
      Require(units_[i].has_value() || amounts.mixed.empty(),
              "the target {} has numbers in different units, such as {}; write them in one unit, "
              "or list the column in data.table.amount_column if they are in one already",
              InQuotes(table_.columns[i].name), amounts.mixed);
      units_[i] = amounts.unit;
      RemoveUnit(amounts.unit, table_, table_.columns[i], missing_);
      if (i == target_) info_.mutable_table()->set_target_unit(amounts.unit);
    }
  }

  void ChooseDecimalMark() {
    std::vector<size_t> numeric;
    for (size_t i = 0; i < uses_.size(); ++i) {
      if (uses_[i] == Use::kNumber || (i == target_ && !request_.classifies)) numeric.push_back(i);
    }
    std::optional<char> mark = DecimalMarkSetting(conf_.table().decimal_mark());
    if (!mark) mark = MarkEvidence(table_, numeric, missing_).Shown();
    if (mark) info_.mutable_table()->set_file_decimal_mark(std::string(1, *mark));
    mark_ = mark.value_or('.');
  }

  Tensor FitClasses() {
    const TextColumn& column = table_.columns[target_];
    std::vector<std::string> classes(conf_.class_name().begin(), conf_.class_name().end());
    const bool numbered = !classes.empty();
    if (!numbered) classes = FindClasses(table_, column, missing_, target_declared_, path_);
    Tensor labels = ReadClasses(table_, column, classes, numbered, target_declared_);
    split_ = request_.Split(labels);
    info_.mutable_class_name()->Add(classes.begin(), classes.end());
    notes_[target_] = "target, " + DescribeClasses(classes, labels);
    return labels;
  }

  Tensor FitValues() {
    Require(conf_.class_name().empty(), "data.class_name has no effect on a regression; remove it");
    const TextColumn& column = table_.columns[target_];
    Tensor targets = ReadTargetValues(table_, column, mark_, missing_);
    split_ = request_.Split(targets);
    const std::vector<double> values = targets.ToVector<double>();
    WarnOfOutlier(table_, column, values, path_);
    const auto [mean, deviation, constant] = StandardizerOf(
        split_.TrainingPart(values), "the values of column " + InQuotes(column.name));
    if (constant) {
      Warn(
          fmt::format("{}: the target {} is {} in every training row, so there is nothing to learn",
                      path_, InQuotes(column.name), mean));
    }
    info_.set_target_mean(mean);
    info_.set_target_std(deviation);
    notes_[target_] = fmt::format("target, a number, mean {:.6g}, std {:.6g}", mean, deviation);
    return targets;
  }

  void FitInputs() {
    const InputFitter fitter = {table_, split_, missing_, path_, info_};
    for (size_t i = 0; i < uses_.size(); ++i) {
      if (uses_[i] == Use::kNone) continue;
      const TextColumn& cells = table_.columns[i];
      const auto note = uses_[i] == Use::kNumber ? fitter.AddNumbers(cells, mark_, units_[i])
                                                 : fitter.AddCategories(cells);
      notes_[i] = note ? *note : LeaveOut(cells, "no values in the training rows");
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
  // For each of the table's columns.
  std::vector<Use> uses_;
  std::vector<std::string> notes_;
  std::vector<std::optional<std::string>> units_;
  size_t target_ = 0;
  bool target_declared_ = false;
  char mark_ = '.';
  RowSplit split_;
  ModelInfo info_;
};

}  // namespace

FittedData FitTable(const FitRequest& request) {
  return At(request.conf.train().path(), [&] { return TableFitter(request).Fit(); });
}

}  // namespace singa
