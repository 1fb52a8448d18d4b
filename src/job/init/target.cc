#include "job/init/target.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "data/table/spelling.h"
#include "data/table/table.h"
#include "data/table/vocabulary.h"
#include "io/text.h"
#include "job/net.h"
#include "model/loss/loss_types.h"
#include "model/settings.h"

namespace singa {
namespace {

/// Names of targets, the surest first.
constexpr std::array<std::string_view, 11> kTargetNames = {
    "target",  "label",     "labels",   "class",    "species", "y",
    "outcome", "diagnosis", "survived", "category", "price"};

/// Whether `word` is one of the words of a name.
bool NameHasWord(std::string_view name, std::string_view word) {
  std::string words = " " + ToLower(name) + " ";
  std::ranges::replace_if(words, [](unsigned char c) { return std::ispunct(c) != 0; }, ' ');
  return words.find(fmt::format(" {} ", word)) != std::string::npos;
}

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
  bool sure = false;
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
      if (LooseSpelling(column->name) == LooseSpelling(name)) return {column, "by its name", true};
    }
  }
  for (const ColumnSurvey* column : usable) {
    if (NameHasWord(column->name, "target") || NameHasWord(column->name, "label")) {
      return {column, "by its name", true};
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

/// `given` has the user's settings, which may say that a column is a target against its looks.
const ColumnSurvey& NamedTarget(const TableSurvey& table, const std::string& name,
                                const JobConf& given) {
  std::vector<std::string> names(table.columns.size());
  std::ranges::transform(table.columns, names.begin(), &ColumnSurvey::name);
  const ColumnSurvey& column = table.columns[FindColumns(names, {name})[0]];
  const bool meant = given.data().table().has_label_separator() ||
                     (given.loss().has_type() && column.distinct == 1);
  Require(CanBeTarget(column) || ValuesRecur(column, table.rows) || meant ||
              !column.label_separator.empty() || (column.whole_numbers && column.distinct > 1),
          "the column {} has {} in {}; a target needs numbers that vary, or classes that recur",
          InQuotes(column.name), Counted(column.distinct, "different value"),
          Counted(table.rows, "row"));
  return column;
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

/// The user's choice among the columns that could be the target, or else the guess.
TargetGuess AskForTarget(const TableSurvey& table, const TargetGuess& guess,
                         const StarterRequest& request) {
  if (guess.sure || !request.ask_for_target) return guess;
  std::vector<std::string> names;
  for (const ColumnSurvey& column : table.columns) {
    if (CanBeTarget(column)) names.push_back(column.name);
  }
  if (names.size() < 2) return guess;
  return {&NamedTarget(table, request.ask_for_target(names, guess.column->name), {}), nullptr};
}

}  // namespace

TableTargets ChooseTargets(const TableSurvey& table, const Draft& draft, DataConf* conf) {
  TableTargets chosen;
  const bool labels = conf->table().has_label_separator();
  for (const std::string& name : conf->targets())
    chosen.columns.push_back(&NamedTarget(table, name, draft.given));
  if (!conf->target().empty())
    chosen.columns.push_back(&NamedTarget(table, conf->target(), draft.given));
  if (chosen.columns.empty()) {
    const TargetGuess guess = AskForTarget(table, GuessTarget(table), draft.request);
    chosen = {{guess.column}, guess.reason};
  }
  const ColumnSurvey& first = *chosen.columns.front();
  const bool has_loss = draft.given.loss().has_type();
  if (chosen.columns.size() > 1) {
    chosen.classifies = has_loss ? !PredictsValues(draft.given)
                                 : std::ranges::all_of(chosen.columns, &ColumnSurvey::yes_or_no);
    for (const ColumnSurvey* column : chosen.columns) {
      Require(chosen.classifies || column->kind == ColumnSurvey::kNumber || HoldsAmounts(*column),
              "the target {} holds classes, but several targets are either all numbers or all yes "
              "or no; give it a model of its own",
              InQuotes(column->name));
    }
    return chosen;
  }
  conf->clear_targets();
  conf->set_target(first.name);
  chosen.classifies = labels || Classifies(table, first, draft.given);
  const bool declared = Vocabulary(conf->table().category_column()).Find(first.name).has_value();
  const bool one_class =
      has_loss && chosen.classifies && !FindLoss(draft.given.loss().type()).is_binary();
  if (chosen.classifies && !labels && !declared && !one_class && !first.label_separator.empty())
    conf->mutable_table()->set_label_separator(first.label_separator);
  return chosen;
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

}  // namespace singa
