// Starters for tables and LIBSVM rows.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "core/muted_warnings.h"
#include "data/formats.h"
#include "data/libsvm/rows.h"
#include "data/table/survey.h"
#include "data/table/target.h"
#include "data/table/uses.h"
#include "data/table/values.h"
#include "data/table/vocabulary.h"
#include "hub/pretrained_model.h"
#include "io/table_layout.h"
#include "io/text.h"
#include "job/init/target.h"
#include "job/net.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// A setting that lists a column, and what to tell the user of such columns.
struct Listing {
  google::protobuf::RepeatedPtrField<std::string>* setting = nullptr;
  std::string_view meaning = {};
};

/// For an input of which the user has said nothing, unless that it holds `categories`.
Listing ListingOfInput(const ColumnSurvey& column, bool categories, size_t rows, DataConf* conf) {
  constexpr size_t kMostOneHot = 32;
  TableConf& table = *conf->mutable_table();
  const bool numbers = column.kind == ColumnSurvey::kNumber;
  const Listing embedded = {table.mutable_embedded_column(),
                            "categories with many values, embedded"};
  const bool many = column.distinct > kMostOneHot;
  if (categories) return many ? embedded : Listing();
  if (column.distinct == 1 && column.missing == 0)
    return {conf->mutable_ignore_column(), "left out, since they never vary"};
  if (column.dates) return {table.mutable_date_column(), "read as dates or times"};
  if (numbers && (column.codes || (column.named_as_code && column.whole_numbers &&
                                   column.distinct > 2 && column.recurring > 0.9))) {
    if (many) return embedded;
    return {table.mutable_category_column(), "taken for codes, by their names or leading zeros"};
  }
  if (column.amounts > 0 && column.other_words == 0)
    return {table.mutable_amount_column(), "read as numbers with a currency or a unit"};
  const bool unusable = column.kind == ColumnSurvey::kIdentifier;
  if (column.phrases && (many || unusable) && rows - column.missing < 10 * column.distinct)
    return {table.mutable_word_column(), "read as text, by their words"};
  const bool words = 2 * column.other_words > rows - column.missing;
  if (many && !numbers && (!unusable || (words && column.recurring >= 0.5))) return embedded;
  if (unusable) return {conf->mutable_ignore_column(), "left out as identifiers, or as empty"};
  return {};
}

/// Adds a setting for each column that needs one and has none from the user, and tells of them.
void SettleColumns(const TableSurvey& table, const TableTargets& targets, DataConf* conf,
                   Draft* draft) {
  TableConf& settings = *conf->mutable_table();
  if (!settings.has_mark_missing()) settings.set_mark_missing(true);
  if (!settings.has_bound_outliers()) settings.set_bound_outliers(true);
  std::vector<std::string> names(table.columns.size());
  std::ranges::transform(table.columns, names.begin(), &ColumnSurvey::name);
  const ColumnUses given = At(draft->request.data, [&] { return ColumnUses(*conf, names); });
  std::map<std::string_view, std::vector<std::string>> columns_that;
  for (size_t i = 0; i < names.size(); ++i) {
    const ColumnSurvey& column = table.columns[i];
    const bool input = std::ranges::count(targets.columns, &column) == 0;
    const bool categories = input && given.of[i] == ColumnUse::kCategory;
    // Only the user can settle mixed units, and fitting the table says so.
    if (!categories &&
        (given.of[i] != ColumnUse::kUndecided || (column.mixed_units && !column.dates)))
      continue;
    Listing listing = input ? ListingOfInput(column, categories, table.rows, conf) : Listing();
    if (!input && column.codes && targets.classifies)
      listing = {settings.mutable_category_column(),
                 "taken for codes, by their names or leading zeros"};
    if (listing.setting != nullptr) {
      *listing.setting->Add() = column.name;
      columns_that[listing.meaning].push_back(JobString(column.name));
    } else if (column.merged && !categories && (input || !targets.classifies)) {
      draft->Say(
          "{} has both {} and {}, which are one number; if they are two codes, run init "
          "again with --set data.table.category_column=NAME",
          JobString(column.name), column.merged->first, column.merged->second);
    }
  }
  for (const auto& [meaning, listed] : columns_that)
    draft->Say("{}: {}", meaning, fmt::join(listed, ", "));
}

/// Notes the samples and the classes of fitted data, and returns each class's size.
std::vector<size_t> NoteClasses(const FittedData& data, Draft* draft) {
  draft->starter.samples = data.samples.size();
  draft->starter.classes = data.info.class_name_size();
  if (draft->starter.classes == 0) return {};
  return CountClasses(draft->starter.classes, data.samples.targets());
}

std::string DescribeTask(const ModelInfo& info) {
  if (info.class_name().empty()) return "a regression";
  return fmt::format("{} {}", info.class_name_size(),
                     info.multi_label() ? "labels, of which a row may have any" : "classes");
}

/// Some thousands of steps, in batches that grow with the data.
void DraftRowTraining(bool validates, size_t most_epochs, Draft* draft) {
  const size_t rows = draft->starter.samples;
  const size_t batch_size = rows < 5'000 ? 32 : rows < 100'000 ? 128 : 512;
  const size_t epochs = std::clamp<size_t>(10'000 * batch_size / rows / 10 * 10, 10, most_epochs);
  draft->Training(0.01, batch_size, epochs, validates ? std::max<size_t>(epochs / 5, 5) : 0);
}

/// The column with the most words, if it has a few in each cell.
const ColumnSurvey* FindProse(const TableSurvey& table, const TableTargets& targets,
                              const DataConf& conf, double fewest_words) {
  const Vocabulary ignored(conf.ignore_column());
  const ColumnSurvey* best = nullptr;
  for (const ColumnSurvey& column : table.columns) {
    if (std::ranges::count(targets.columns, &column) > 0 || column.kind == ColumnSurvey::kNumber ||
        ignored.Find(column.name))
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
FittedData FitColumns(const TableSurvey& table, const TableTargets& targets, DataConf* conf,
                      Draft* draft) {
  const bool pretrained = draft->given.has_pretrained();
  const bool classifies = targets.classifies;
  const ColumnSurvey* prose = FindProse(table, targets, *conf, pretrained ? 0.1 : 4);
  if (pretrained) {
    const TextLayout text =
        PretrainedModel::Open(draft->given.pretrained().path(), PretrainedModel::kFeatures)
            .info.text();
    Require(text.whole_texts(), "{} does not read text, so it cannot learn from a table",
            draft->given.pretrained().path());
    Require(prose != nullptr || conf->table().has_text_column(),
            "{}: no column beside the target {} holds text", draft->request.data,
            InQuotes(targets.columns[0]->name));
    if (!conf->table().has_text_column()) conf->mutable_table()->set_text_column(prose->name);
    draft->Say(
        "the model reads the column {}, and no other; choose another with --set "
        "data.table.text_column=NAME",
        JobString(conf->table().text_column()));
    return FitTable(
        {.conf = *conf, .inputs = {}, .classifies = classifies, .seed = 0, .vocabulary = &text});
  }
  SettleColumns(table, targets, conf, draft);
  if (prose != nullptr && prose->kind == ColumnSurvey::kIdentifier) {
    draft->Say(
        "a pretrained model may make more of the text in {}, though it reads no other column; add "
        "--pretrained hf:sentence-transformers/all-MiniLM-L6-v2",
        JobString(prose->name));
  }
  FittedData data = FitTable({*conf, {}, classifies, 0});
  for (const std::string& name : GiveawayColumns(data)) {
    Warn(fmt::format(
        "{}: the column {} alone predicts the target almost perfectly, so it may give the answer "
        "away; if it will be unknown when you predict, list it in data.ignore_column",
        draft->request.data, InQuotes(name)));
  }
  return data;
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
  const TableTargets targets =
      At(request.data, [&] { return ChooseTargets(table, *draft, &conf); });
  draft->Say("a table of {} rows and {} columns", table.rows, table.columns.size());
  conf.clear_validation_fraction();
  const FittedData data = FitColumns(table, targets, &conf, draft);
  const std::vector<size_t> counts = NoteClasses(data, draft);
  const ColumnSurvey& target = *targets.columns.front();
  draft->starter.format = "table";
  draft->starter.target = target.name;

  std::vector<std::string> names = TargetNames(data.info.table());
  std::ranges::transform(names, names.begin(), JobString);
  draft->Say("the {} {}: {}", names.size() == 1 ? "target is" : "targets are",
             fmt::join(names, ", "), DescribeTask(data.info));
  draft->Source("train", request.data);
  if (targets.reason != nullptr) {
    draft->Say("that column is a guess, {}; choose another with --target", targets.reason);
    draft->Line("  # The column to predict: a guess, {}.", targets.reason);
    ListOtherTargets(table, target, draft);
  }
  const auto state = [&](const char* name) {
    draft->starter.text += FieldLines(conf, *DataConf::descriptor()->FindFieldByName(name), "  ");
  };
  state("target");
  state("targets");
  if (!conf.ignore_column().empty())
    draft->Line("  # Add any column that will be unknown when you predict.");
  state("ignore_column");
  if (conf.table().ByteSizeLong() > 0) {
    draft->Line("  table {{");
    for (int i = 0; i < TableConf::descriptor()->field_count(); ++i)
      draft->starter.text += FieldLines(conf.table(), *TableConf::descriptor()->field(i), "    ");
    draft->Line("  }}");
  }
  const bool validates = draft->ValidationFraction(draft->given.has_pretrained() ? 5'000 : 1'000);
  draft->Line("}}\n");
  draft->labels = data.info.multi_label();
  draft->values = std::max(data.info.target_name_size(), 1);
  if (draft->given.has_pretrained()) return DraftFineTuning(counts, true, draft);
  if (targets.classifies && !draft->labels && (target.whole_numbers || HoldsAmounts(target)))
    draft->Line(R"(# To predict the target as a quantity, set num_output: 1 and the loss "mse".)");
  DraftTableNet(data, counts, validates, draft);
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
  const std::vector<size_t> counts = NoteClasses(data, draft);
  const size_t width = Product(data.samples.sample_shape());
  draft->starter.format = "libsvm";

  draft->Say("{} LIBSVM rows of {} columns, counted from {}: {}", data.samples.size(), width,
             conf.libsvm().index_base(), DescribeTask(data.info));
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
