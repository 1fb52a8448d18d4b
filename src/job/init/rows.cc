// Starters for tables and LIBSVM rows: small multi-layer perceptrons.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "core/muted_warnings.h"
#include "data/formats.h"
#include "data/libsvm/rows.h"
#include "data/table/spelling.h"
#include "data/table/survey.h"
#include "data/table/table.h"
#include "data/table/vocabulary.h"
#include "hub/pretrained_model.h"
#include "io/text.h"
#include "job/init/draft.h"
#include "job/net.h"
#include "model/settings.h"

namespace singa {
namespace {

/// Names of targets, the surest first.
constexpr std::array<std::string_view, 11> kTargetNames = {
    "target",  "label",     "labels",   "class",    "species", "y",
    "outcome", "diagnosis", "survived", "category", "price"};
constexpr size_t kFewClasses = 20;

/// Whether `word` is one of the words of a name.
bool NameHasWord(std::string_view name, std::string_view word) {
  std::string words = " " + ToLower(name) + " ";
  std::ranges::replace_if(words, [](unsigned char c) { return std::ispunct(c) != 0; }, ' ');
  return words.find(fmt::format(" {} ", word)) != std::string::npos;
}

/// Whether nearly all that is no number in it is an amount, such as $1,200.
bool HoldsAmounts(const ColumnSurvey& column) { return column.amounts > 9 * column.other_words; }

bool CanBeTarget(const ColumnSurvey& column) {
  return (column.kind != ColumnSurvey::kIdentifier || HoldsAmounts(column)) && column.distinct > 1;
}

/// Whether its values recur as classes do, however many there are.
bool ValuesRecur(const ColumnSurvey& column, size_t rows) {
  return column.distinct > 1 && 2 * column.distinct <= rows - column.missing;
}

struct TargetGuess {
  const ColumnSurvey* column;
  const char* reason;
};

TargetGuess GuessTarget(const TableSurvey& table) {
  std::vector<const ColumnSurvey*> usable;  // From the last to the first.
  for (const ColumnSurvey& column : table.columns) {
    const auto is_its_name = [&](auto name) {
      return LooseSpelling(column.name) == LooseSpelling(name);
    };
    const bool many_classes =
        ValuesRecur(column, table.rows) && std::ranges::any_of(kTargetNames, is_its_name);
    if (CanBeTarget(column) || many_classes) usable.insert(usable.begin(), &column);
  }
  Require(!usable.empty(),
          "no column has numbers or categories that vary, so there is nothing to predict");
  for (const std::string_view name : kTargetNames) {
    for (const ColumnSurvey* column : usable) {
      // A y among other columns is likely a coordinate.
      if (name == "y" && column != usable.front() && column != usable.back()) continue;
      if (LooseSpelling(column->name) == LooseSpelling(name)) return {column, "by its name"};
    }
  }
  for (const ColumnSurvey* column : usable) {
    if (NameHasWord(column->name, "target") || NameHasWord(column->name, "label")) {
      return {column, "by its name"};
    }
  }
  // Targets tend to stand at an end.
  std::vector<const ColumnSurvey*> order = {usable.front(), usable.back()};
  order.insert(order.end(), usable.begin(), usable.end());
  for (const ColumnSurvey* column : order) {
    if (column->kind == ColumnSurvey::kCategory && column->distinct <= kFewClasses &&
        column->missing == 0 && !HoldsAmounts(*column)) {
      return {column, "as a text column with few values"};
    }
  }
  return {usable.front(), "as the last usable column"};
}

const ColumnSurvey& NamedTarget(const TableSurvey& table, const std::string& name) {
  std::vector<std::string> names(table.columns.size());
  std::ranges::transform(table.columns, names.begin(), &ColumnSurvey::name);
  const ColumnSurvey& column = table.columns[FindColumns(names, {name})[0]];
  Require(CanBeTarget(column) || ValuesRecur(column, table.rows) ||
              (column.whole_numbers && column.distinct > 1),
          "the column {} has {} in {}; a target needs numbers that vary, or classes that recur",
          InQuotes(column.name), Counted(column.distinct, "different value"),
          Counted(table.rows, "row"));
  return column;
}

/// Whether numbers stand for classes: there are two, or they are whole, few and recur.
bool NumbersAreClasses(bool whole, size_t distinct, size_t most, size_t rows) {
  return whole && (distinct == 2 || (distinct <= most && rows >= 5 * distinct));
}

void ListOtherTargets(const TableSurvey& table, const ColumnSurvey& target, Draft* draft) {
  constexpr size_t kMostListed = 12;
  constexpr size_t kLineWidth = 96;
  std::string line = "  # Others, for `init --target`:";
  size_t count = 0;
  for (const ColumnSurvey& column : table.columns) {
    if (&column == &target || !CanBeTarget(column) || ++count > kMostListed) continue;
    const std::string name = JobString(column.name);
    if (line.size() + name.size() > kLineWidth) draft->Line("{}", std::exchange(line, "  #"));
    line += " " + name;
  }
  if (count > kMostListed) line += fmt::format(" and {} more", count - kMostListed);
  if (count > 0) draft->Line("{}", line);
}

/// Whether the target holds classes, unless the user has chosen the loss.
bool Classifies(const TableSurvey& table, const ColumnSurvey& target, const JobConf& given) {
  if (given.loss().has_type()) return !PredictsValues(given);
  const Vocabulary declared(given.data().table().category_column());
  if (declared.Find(target.name) || target.codes || !given.data().class_name().empty()) return true;
  if (HoldsAmounts(target)) {
    return !Vocabulary(given.data().table().amount_column()).Find(target.name) &&
           NumbersAreClasses(true, target.distinct, kFewClasses, table.rows);
  }
  if (target.kind != ColumnSurvey::kNumber && !target.whole_numbers) return true;
  const bool named_so = NameHasWord(target.name, "label") || NameHasWord(target.name, "class");
  return NumbersAreClasses(target.whole_numbers, target.distinct,
                           named_so ? table.rows : kFewClasses, table.rows);
}

/// Adds a setting for each column that needs one and has none from the user, and tells of them.
void SettleColumns(const TableSurvey& table, const ColumnSurvey& target, bool classifies,
                   DataConf* conf, Draft* draft) {
  TableConf& settings = *conf->mutable_table();
  if (!settings.has_mark_missing()) settings.set_mark_missing(true);
  auto named = conf->ignore_column();
  named.MergeFrom(settings.category_column());
  named.MergeFrom(settings.amount_column());
  const Vocabulary settled(named);
  std::map<std::string_view, std::vector<std::string>> columns_that;
  const auto list = [&](const ColumnSurvey& column, auto* setting, std::string_view meaning) {
    *setting->Add() = column.name;
    columns_that[meaning].push_back(JobString(column.name));
  };
  for (const ColumnSurvey& column : table.columns) {
    const bool input = &column != &target;
    // Only the user can settle mixed units, and fitting the table says so.
    if (settled.Find(column.name) || column.mixed_units) continue;
    if (input && column.distinct == 1 && column.missing == 0) {
      list(column, conf->mutable_ignore_column(), "left out, since they never vary");
    } else if (column.codes && (input ? column.kind == ColumnSurvey::kNumber : classifies)) {
      list(column, settings.mutable_category_column(), "taken for codes, by their leading zeros");
    } else if (input && column.amounts > 0 && column.other_words == 0) {
      list(column, settings.mutable_amount_column(), "read as numbers with a currency or a unit");
    } else if (input && column.kind == ColumnSurvey::kIdentifier) {
      list(column, conf->mutable_ignore_column(),
           "left out as identifiers, free text, dates or empty");
    } else if (column.merged && (input || !classifies)) {
      draft->Say(
          "{} has both {} and {}, which are one number; if they are two codes, run init "
          "again with --set data.table.category_column=NAME",
          JobString(column.name), column.merged->first, column.merged->second);
    }
  }
  for (const auto& [meaning, names] : columns_that)
    draft->Say("{}: {}", meaning, fmt::join(names, ", "));
}

/// Notes the samples and the classes of fitted data, and returns each class's size.
std::vector<size_t> CountClasses(const FittedData& data, Draft* draft) {
  draft->starter.samples = data.samples.size();
  draft->starter.classes = data.info.class_name_size();
  std::vector<size_t> counts(draft->starter.classes);
  if (counts.empty()) return counts;
  for (const int32_t label : data.samples.targets().ToVector<int32_t>()) ++counts.at(label);
  return counts;
}

std::string DescribeTask(size_t classes) {
  return classes > 0 ? fmt::format("{} classes", classes) : "a regression";
}

/// Some thousands of steps, in batches that grow with the data.
void DraftRowTraining(bool validates, size_t most_epochs, Draft* draft) {
  const size_t rows = draft->starter.samples;
  const size_t batch_size = rows < 5'000 ? 32 : rows < 100'000 ? 128 : 512;
  const size_t epochs = std::clamp<size_t>(10'000 * batch_size / rows / 10 * 10, 10, most_epochs);
  draft->Training(0.01, batch_size, epochs, validates ? std::max<size_t>(epochs / 5, 5) : 0);
}

/// The column with the most words, if it has a few in each cell.
const ColumnSurvey* FindProse(const TableSurvey& table, const ColumnSurvey& target,
                              const DataConf& conf, double fewest_words) {
  const Vocabulary ignored(conf.ignore_column());
  const ColumnSurvey* best = nullptr;
  for (const ColumnSurvey& column : table.columns) {
    if (&column == &target || column.kind == ColumnSurvey::kNumber || ignored.Find(column.name))
      continue;
    const auto rank = [](const ColumnSurvey& c) {
      return std::pair(c.kind == ColumnSurvey::kIdentifier, c.words);
    };
    if (column.words >= fewest_words && (best == nullptr || rank(column) > rank(*best)))
      best = &column;
  }
  return best;
}

/// Settles the table's inputs and fits them: a column of text for a pretrained model, and else all
/// other kinds.
FittedData FitColumns(const TableSurvey& table, const ColumnSurvey& target, bool classifies,
                      DataConf* conf, Draft* draft) {
  const bool pretrained = draft->given.has_pretrained();
  const ColumnSurvey* prose = FindProse(table, target, *conf, pretrained ? 0.1 : 4);
  if (pretrained) {
    const TextLayout text =
        PretrainedModel::Open(draft->given.pretrained().path(), PretrainedModel::kFeatures)
            .info.text();
    Require(text.whole_texts(), "{} does not read text, so it cannot learn from a table",
            draft->given.pretrained().path());
    Require(prose != nullptr || conf->table().has_text_column(),
            "{}: no column beside the target {} holds text", draft->request.data,
            InQuotes(target.name));
    if (!conf->table().has_text_column()) conf->mutable_table()->set_text_column(prose->name);
    draft->Say(
        "the model reads the column {}, and no other; choose another with --set "
        "data.table.text_column=NAME",
        JobString(conf->table().text_column()));
    return FitTable(
        {.conf = *conf, .inputs = {}, .classifies = classifies, .seed = 0, .vocabulary = &text});
  }
  SettleColumns(table, target, classifies, conf, draft);
  if (prose != nullptr && prose->kind == ColumnSurvey::kIdentifier) {
    const std::string advice = fmt::format(
        "the column {} holds text; to learn from it, add --pretrained "
        "hf:sentence-transformers/all-MiniLM-L6-v2",
        JobString(prose->name));
    Require(std::cmp_less(conf->ignore_column_size() + 1, table.columns.size()), "{}: {}",
            draft->request.data, advice);
    draft->Say("{}", advice);
  }
  return FitTable({*conf, {}, classifies, 0});
}

/// From the end of the data block on.
void DraftSparseNet(size_t width, const std::vector<size_t>& counts, Draft* draft) {
  const bool validates = draft->ValidationFraction();
  draft->Line("}}");
  draft->Line("input_shape: {}  # The columns. Raise it if other files have larger indices.\n",
              width);

  // The optimizer visits every weight in each step.
  const size_t hidden = width <= 50'000 ? 64 : width <= 500'000 ? 16 : 4;
  draft->Say("a net with a sparse hidden layer of {}", hidden);
  draft->Line("# diff_dense reads only the values that a row has.");
  draft->Line(R"(layer {{ name: "hidden" type: "diff_dense" dense_conf {{ num_output: {} }} }})",
              hidden);
  draft->Line(R"(layer {{ type: "relu" relu_conf {{ negative_slope: 0.1 }} }})");
  draft->Output(counts);
  DraftRowTraining(validates, width <= 5'000 ? 200 : 30, draft);
}

}  // namespace

void DraftForTable(Draft* draft) {
  const StarterRequest& request = draft->request;
  DataConf conf = draft->Data();
  const TableSurvey table = [&] {
    const QuietThread until_it_is_fitted;
    return SurveyTable(conf);
  }();
  const auto [target, reason] = At(request.data, [&] {
    return conf.target().empty() ? GuessTarget(table)
                                 : TargetGuess{&NamedTarget(table, conf.target()), nullptr};
  });
  const bool classifies = Classifies(table, *target, draft->given);
  conf.set_target(target->name);
  draft->Say("a table of {} rows and {} columns", table.rows, table.columns.size());
  conf.clear_validation_fraction();
  const FittedData data = FitColumns(table, *target, classifies, &conf, draft);
  const std::vector<size_t> counts = CountClasses(data, draft);
  draft->starter.format = "table";
  draft->starter.target = target->name;

  draft->Say("the target is {}: {}", JobString(target->name), DescribeTask(counts.size()));
  draft->Source("train", request.data);
  if (reason != nullptr) {
    draft->Say("that column is a guess, {}; choose another with --target", reason);
    draft->Line("  # The column to predict: a guess, {}.", reason);
    ListOtherTargets(table, *target, draft);
  }
  draft->Line("  target: {}", JobString(target->name));
  const auto state = [&](const char* name) {
    draft->starter.text += FieldLines(conf, *DataConf::descriptor()->FindFieldByName(name), "  ");
  };
  if (!conf.ignore_column().empty())
    draft->Line("  # Add any column that will be unknown when you predict.");
  state("ignore_column");
  if (conf.table().has_mark_missing())
    draft->Line("  # With mark_missing, the net is told which values are missing.");
  state("table");
  const bool validates = draft->ValidationFraction();
  draft->Line("}}\n");
  if (draft->given.has_pretrained()) return DraftFineTuning(counts, true, draft);

  const size_t inputs = Product(data.samples.sample_shape());
  const size_t hidden = table.rows < 1'000 ? 64 : table.rows < 20'000 && inputs < 128 ? 128 : 256;
  draft->Say("a net with {} inputs and two hidden layers of {}", inputs, hidden);
  draft->Line("# A row gives {} values: its numbers, standardised, and one for each category.",
              inputs);
  for (const int i : {1, 2}) {
    draft->Line(R"(layer {{ name: "hidden{}" type: "dense" dense_conf {{ num_output: {} }} }})", i,
                hidden);
    draft->Line(R"(layer {{ type: "relu" }})");
  }
  if (classifies && (target->whole_numbers || HoldsAmounts(*target))) {
    draft->Line(R"(# To predict the target as a quantity, set num_output: 1 and the loss "mse".)");
  }
  draft->Output(counts);
  DraftRowTraining(validates, 200, draft);
}

void DraftForLibsvm(Draft* draft) {
  const std::string& path = draft->request.data;
  DataConf conf = draft->Data();
  bool classifies = false;
  double largest = 0;
  {
    const LibsvmRows rows = At(path, [&] { return ParseLibsvm(path); });
    if (std::ranges::count(rows.indices, 0) > 0) conf.mutable_libsvm()->set_index_base(0);
    for (const double value : rows.values) largest = std::max(largest, std::abs(value));
    const bool whole =
        std::ranges::all_of(rows.labels, [](double x) { return x == std::floor(x); });
    const size_t distinct = whole ? std::set(rows.labels.begin(), rows.labels.end()).size() : 0;
    classifies = NumbersAreClasses(whole, distinct, 5 * kFewClasses, rows.size());
  }
  if (draft->given.loss().has_type()) classifies = !PredictsValues(draft->given);
  const FittedData data = FitLibsvm({conf, {}, classifies, 0});
  const std::vector<size_t> counts = CountClasses(data, draft);
  const size_t width = Product(data.samples.sample_shape());
  draft->starter.format = "libsvm";

  draft->Say("{} LIBSVM rows of {} columns, counted from {}: {}", data.samples.size(), width,
             conf.libsvm().index_base(), DescribeTask(counts.size()));
  if (largest > 100) {
    draft->Say("values reach {:g} and are never normalised; scaled to about 1, they train better",
               largest);
  }
  draft->Source("train", path);
  if (conf.libsvm().index_base() == 0)
    draft->Line("  libsvm {{ index_base: 0 }}  # The file has an index 0.");
  DraftSparseNet(width, counts, draft);
}

Starter DraftSparseStarter(const StarterRequest& request, size_t rows, size_t width,
                           const std::vector<size_t>& counts) {
  Draft draft{request, GivenSettings(request), {.samples = rows, .classes = counts.size()}};
  draft.Line("data {{");
  DraftSparseNet(width, counts, &draft);
  ApplyAssignments(&draft);
  return draft.starter;
}

}  // namespace singa
