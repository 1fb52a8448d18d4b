#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/formats.h"
#include "data/standardizer.h"
#include "data/table_column.h"
#include "data/table_file.h"
#include "data/table_samples.h"
#include "data/table_target.h"
#include "io/table/numbers.h"
#include "io/table/row.h"
#include "io/table/vocabulary.h"
#include "io/text.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

Standardizer StandardizerOfColumn(const std::vector<double>& values, const TextColumn& column) {
  return StandardizerOf(values, "the values of column " + InQuotes(column.name));
}

double MedianOf(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  if (values.size() % 2 == 1) return *middle;
  return *std::max_element(values.begin(), middle) / 2 + *middle / 2;
}

/// One use of FitTable. Its errors leave it to the caller to name the path.
class TableFitter {
 public:
  explicit TableFitter(const FitRequest& request)
      : request_(request),
        conf_(request.conf),
        path_(conf_.train().path()),
        missing_(conf_.table().missing()),
        table_(LoadTable(conf_.train(), {conf_.target()})),
        uses_(table_.columns.size(), Use::kUndecided),
        notes_(table_.columns.size()) {}

  FittedData Fit() && {
    ApplySettings();
    JudgeColumns();
    ChooseDecimalMark();
    const Tensor targets = request_.classifies ? FitClasses() : FitValues();
    for (size_t i = 0; i < uses_.size(); ++i) {
      if (uses_[i] == Use::kNumber) notes_[i] = FitNumbers(table_.columns[i]);
      if (uses_[i] == Use::kCategory) notes_[i] = FitCategories(table_.columns[i]);
    }
    const std::vector<std::string> description = Description(CheckedWidth());
    return {Dataset(TableSamples(info_.table(), table_, mark_, path_), targets, path_),
            std::move(split_), std::move(info_), description};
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
    for (const size_t i : find("data.ignore_column", conf_.ignore_column())) {
      Require(i != target_ && uses_[i] != Use::kCategory,
              "column {} is in data.ignore_column and in data.{}; remove it from one",
              InQuotes(names[i]), i == target_ ? "target" : "table.category_column");
      uses_[i] = Use::kNone;
      notes_[i] = "ignored";
    }
    target_declared_ = std::exchange(uses_[target_], Use::kNone) == Use::kCategory;

    TableLayout& layout = *info_.mutable_table();
    layout.set_target(names[target_]);
    *layout.mutable_missing() = conf_.table().missing();
    if (conf_.table().has_decimal_mark()) layout.set_decimal_mark(conf_.table().decimal_mark());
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
    Warn(fmt::format(
        "{}: column {} is left out, for it holds {}; list it in data.ignore_column to agree{}",
        path_, InQuotes(column.name), content,
        content.starts_with("no values") ? "" : ", or in data.table.category_column to use it"));
    return "left out: " + content;
  }

  void ChooseDecimalMark() {
    std::vector<size_t> numeric;
    for (size_t i = 0; i < uses_.size(); ++i) {
      if (uses_[i] == Use::kNumber || (i == target_ && !request_.classifies)) numeric.push_back(i);
    }
    const auto setting = DecimalMarkSetting(conf_.table().decimal_mark());
    mark_ = setting ? *setting : FindDecimalMark(table_, numeric, missing_, std::nullopt);
  }

  Tensor FitClasses() {
    const TextColumn& column = table_.columns[target_];
    std::vector<std::string> classes(conf_.class_name().begin(), conf_.class_name().end());
    const bool numbered = !classes.empty();
    if (!numbered) classes = FindClasses(table_, column, missing_, target_declared_, path_);
    Tensor labels = ReadClasses(table_, column, classes, numbered);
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
    const auto [mean, deviation] =
        StandardizerOfColumn(split_.TrainingPart(targets.ToVector<double>()), column);
    info_.set_target_mean(mean);
    info_.set_target_std(deviation);
    notes_[target_] = fmt::format("target, a number, mean {:.6g}, std {:.6g}", mean, deviation);
    return targets;
  }

  // These two add a column to the layout, and return what to say of it.

  std::string FitNumbers(const TextColumn& cells) {
    const std::vector<double> all = ReadNumbers(
        table_, cells, mark_, missing_,
        "correct it, list it in data.table.missing if it means a missing value, or list the column "
        "in data.table.category_column or data.ignore_column");
    const auto is_missing = [](double value) { return std::isnan(value); };
    std::vector<double> values = split_.TrainingPart(all);
    std::erase_if(values, is_missing);
    if (values.empty()) return LeaveOut(cells, "no values in the training rows");
    const double fill = MedianOf(values);
    values.resize(split_.train.size(), fill);
    const auto [mean, deviation] = StandardizerOfColumn(values, cells);

    AddColumn(cells).set_fill(fill);
    AddScaling(mean, deviation);
    return fmt::format("number, mean {:.6g}, std {:.6g}", mean, deviation) +
           FillNote(std::ranges::count_if(all, is_missing), fmt::format("{:.6g}", fill));
  }

  std::string FitCategories(const TextColumn& cells) {
    const Categories all(cells, missing_);
    std::vector<size_t> counts(all.names.size());
    for (const int32_t code : split_.TrainingPart(all.codes)) {
      if (code != Categories::kMissing) ++counts[code];
    }
    std::vector<std::string> names;
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] > 0) names.push_back(all.names[i]);
    }
    if (names.empty()) return LeaveOut(cells, "no values in the training rows");
    all.WarnOfSpellings(fmt::format("{}: column {}", path_, InQuotes(cells.name)));
    const std::string& fill = all.names[std::ranges::max_element(counts) - counts.begin()];

    TableLayout::Column& column = AddColumn(cells);
    column.set_fill_category(fill);
    for (const std::string& name : names) {
      column.add_category(name);
      AddScaling(0, 1);
    }
    return fmt::format("{} {}: {}", names.size(), names.size() == 1 ? "category" : "categories",
                       ListNames(names)) +
           FillNote(std::ranges::count(all.codes, Categories::kMissing), InQuotes(fill));
  }

  TableLayout::Column& AddColumn(const TextColumn& cells) {
    TableLayout::Column& column = *info_.mutable_table()->add_column();
    column.set_name(cells.name);
    return column;
  }

  void AddScaling(double mean, double deviation) {
    info_.mutable_preprocessing()->add_mean(mean);
    info_.mutable_preprocessing()->add_std(deviation);
  }

  static std::string FillNote(size_t missing, const std::string& fill) {
    return missing == 0 ? "" : fmt::format("; {} missing, filled with {}", missing, fill);
  }

  size_t CheckedWidth() const {
    Require(info_.table().column_size() > 0,
            "no column is left to learn from beside the target; there are {}",
            ListNames(table_.Names()));
    const size_t width = SampleWidth(info_.table());
    if (request_.inputs.empty()) return width;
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
    std::vector<std::string> lines = {fmt::format(
        "{}: {}, each of {} ({}{})", path_, Counted(table_.rows(), "row"),
        Counted(width, "input value"), table_.dialect, mark_ == ',' ? ", decimal commas" : "")};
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
