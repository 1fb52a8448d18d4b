#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "model/loss/loss_types.h"
#include "train/report/class_counts.h"
#include "train/report/findings.h"
#include "train/report/grouped.h"
#include "train/report/html.h"

namespace singa::html {
namespace {

constexpr size_t kLargestMatrix = 26;
constexpr size_t kClassesShown = 50;
constexpr size_t kPairsShown = 30;

std::string MatrixCell(const ClassCounts& counts, size_t actual, size_t chosen) {
  const ClassCounts::Class& row = counts.classes[actual];
  const auto confused = counts.confused.find(actual * counts.classes.size() + chosen);
  const size_t count =
      actual == chosen ? row.right : (confused == counts.confused.end() ? 0 : confused->second);
  if (count == 0) return "<td></td>";
  const double share = static_cast<double>(count) / row.actual;
  // The root lets rare mistakes show. Text stays legible on the strongest tint.
  const double tint = 0.55 * (actual == chosen ? share : std::sqrt(share));
  return fmt::format(R"(<td{} style="--tint:{:.2f}" title="{}">{}</td>)",
                     actual == chosen ? " class=right" : "", tint, Percent(share), Grouped(count));
}

std::string MatrixCard(const ClassCounts& counts, const Model& model) {
  const size_t classes = counts.classes.size();
  const bool upright = classes <= 3 || model.class_names().empty();
  std::string table = fmt::format(R"(<table class=matrix style="--side:{}px"><thead><tr><th></th>)",
                                  std::clamp<size_t>(380 / classes, 32, 96));
  for (size_t i = 0; i < classes; ++i) {
    const std::string name = ClassName(model, i, 16);
    table += fmt::format("<th>{}</th>", upright ? name : "<span>" + name + "</span>");
  }
  table += "</tr></thead><tbody>\n";
  for (size_t actual = 0; actual < classes; ++actual) {
    table += fmt::format("<tr><th>{}</th>", ClassName(model, actual, 16));
    for (size_t chosen = 0; chosen < classes; ++chosen) table += MatrixCell(counts, actual, chosen);
    table += "</tr>\n";
  }
  return Card("Confusion matrix", "A row for each true class, a column for each predicted one.",
              "<div class=scroll>" + table + "</tbody></table></div>");
}

std::string PairsCard(const ClassCounts& counts, const Model& model) {
  const char* title = "Most confused classes";
  if (counts.confused.empty()) return Card(title, "There are none.", "");
  using Pair = std::pair<size_t, size_t>;
  std::vector<Pair> pairs(std::min(counts.confused.size(), kPairsShown));
  std::partial_sort_copy(counts.confused.begin(), counts.confused.end(), pairs.begin(), pairs.end(),
                         [](const Pair& a, const Pair& b) {
                           return a.second != b.second ? a.second > b.second : a.first < b.first;
                         });
  std::vector<Cells> rows;
  for (const auto& [cell, count] : pairs) {
    const size_t actual = cell / counts.classes.size();
    rows.push_back({ClassName(model, actual), ClassName(model, cell % counts.classes.size()),
                    Grouped(count),
                    Percent(static_cast<double>(count) / counts.classes[actual].actual)});
  }
  return Card(title, fmt::format("{} of {}.", rows.size(), Count(counts.confused.size(), "pair")),
              Table({"True", "Predicted", "Samples", "Of the class"}, rows, 2));
}

/// Over the classes that occur or are predicted. A figure that is missing for one counts as 0.
Cells MeanFigures(const ClassCounts& counts) {
  const auto mean = [&](double (ClassCounts::Class::*figure)() const) {
    double sum = 0;
    double seen = 0;
    for (const ClassCounts::Class& one : counts.classes) {
      seen += one.actual + one.predicted > 0;
      if (one.right > 0) sum += (one.*figure)();
    }
    return sum / seen;
  };
  return {"Mean", "", Percent(mean(&ClassCounts::Class::precision)),
          Percent(mean(&ClassCounts::Class::recall)), Bar(mean(&ClassCounts::Class::f1))};
}

std::string FiguresCard(const ClassCounts& counts, size_t samples, const Model& model) {
  std::vector<size_t> shown(counts.classes.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::string note = "Precision: how many predictions were right. Recall: how many were found.";
  if (shown.size() > kClassesShown) {
    std::ranges::stable_sort(shown, {}, [&](size_t i) {
      return counts.classes[i].actual > 0 ? counts.classes[i].f1() : HUGE_VAL;
    });
    note = fmt::format("The {} of {} with the lowest F1. The mean is of all.", kPairsShown,
                       Count(shown.size(), "class"));
    shown.resize(kPairsShown);
  }
  if (counts.multi_label) {
    note += fmt::format(
        " Accuracy counts each label apart; all labels are right for {} of the samples.",
        Percent(static_cast<double>(counts.exact_matches) / samples));
  }
  std::vector<Cells> rows;
  for (const size_t i : shown) {
    const ClassCounts::Class& one = counts.classes[i];
    rows.push_back({ClassName(model, i), Grouped(one.actual), Percent(one.precision()),
                    Percent(one.recall()), Bar(one.f1())});
  }
  return Card(
      "Each class", note,
      Table({"Class", "Samples", "Precision", "Recall", "F1"}, rows, 1, MeanFigures(counts)));
}

std::string ConfidentMistakesCard(const ClassCounts& counts, const RunReport& run,
                                  const Findings& findings) {
  // Trained on labels with a loss on values, a net gives scores that are no probabilities.
  const bool scores = ReadsValues(run.model.net().loss().get());
  std::vector<Mistake> mistakes;
  for (const Miss& miss : counts.worst.misses()) {
    Mistake mistake = {miss.sample, "", ClassName(run.model, miss.output),
                       scores ? Number(miss.badness) : Percent(miss.badness)};
    if (counts.multi_label) {
      mistake.truth = "not " + mistake.predicted;
      const Tensor target = SliceRows(findings.data.targets(), miss.sample, miss.sample + 1);
      if (target.ToVector<double>()[miss.output] > 0.5) std::swap(mistake.truth, mistake.predicted);
    } else {
      mistake.truth = ClassName(run.model, counts.truth[miss.sample]);
    }
    mistakes.push_back(std::move(mistake));
  }
  return MistakesCard(
      "Worst mistakes",
      fmt::format("{} of {}, the most confident first.", mistakes.size(), Grouped(counts.mistakes)),
      scores ? "Score" : "Confidence", mistakes, run, findings);
}

}  // namespace

std::string ClassName(const Model& model, size_t index, size_t limit) {
  const std::vector<std::string>& names = model.class_names();
  return index < names.size() ? Escape(names[index], limit) : std::to_string(index);
}

std::string ClassCards(const RunReport& run, const Findings& findings) {
  const ClassCounts counts(findings, run.job.loss());
  const size_t classes = counts.classes.size();
  std::string cards = FiguresCard(counts, findings.data.size(), run.model);
  if (counts.multi_label) {
    cards = Row(cards);
  } else if (classes > kLargestMatrix) {
    cards = Row(PairsCard(counts, run.model) + cards);
  } else {
    const std::string matrix = MatrixCard(counts, run.model);
    cards = classes <= 12 ? Row(matrix + cards) : Row(matrix) + Row(cards);
  }
  return cards + RankingCards(run, findings, counts.question) +
         ImportanceCard(run, findings.importance) +
         Row(ConfidentMistakesCard(counts, run, findings));
}

}  // namespace singa::html
