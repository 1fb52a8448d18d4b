#include "train/report/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "model/loss/metric_types.h"
#include "model/settings.h"
#include "train/report/charts.h"
#include "train/report/class_counts.h"
#include "train/report/findings.h"
#include "train/report/grouped.h"
#include "train/report/html.h"
#include "train/report/summary.h"

namespace singa {
namespace html {
namespace {

/// Of the layers, and of the data's description.
constexpr size_t kLinesShown = 200;

/// Users' text holds no tag, so it is never taken for this.
constexpr std::string_view kRunningNote = "<span> · this page refreshes itself</span>";

std::string RunName(const RunReport& run) {
  return run.job.name().empty() ? "Training run" : Escape(run.job.name(), 100);
}

std::string Header(const RunReport& run) {
  const JobConf& job = run.job;
  const size_t done = run.epochs.size();
  const std::string progress = fmt::format("{} of {}", Grouped(done), Count(job.epochs(), "epoch"));
  std::string state = "<span class=state>Finished</span>";
  if (!run.finished) {
    state = "<span class=\"state unfinished\">Unfinished: " + progress + "</span>";
  } else if (done < job.epochs()) {
    state = "<span class=state>Stopped early, after " + progress + "</span>";
  }
  return fmt::format("<header><h1>{}</h1>{}<p>{} · {} · batches of {} · seed {}{}</p></header>\n",
                     RunName(run), state, Escape(job.loss().type()), Escape(job.optimizer().type()),
                     Grouped(job.batch_size()), job.seed(), run.finished ? "" : kRunningNote);
}

std::string Tile(const std::string& title, const std::string& figure, const std::string& note) {
  return fmt::format("<div class=card><h3>{}</h3><b>{}</b><p class=note>{}</p></div>\n", title,
                     figure, note);
}

std::string MetricsTile(const std::string& set, const Metrics& metrics, bool by_label) {
  const std::string samples = Count(metrics.samples, CountedThing(metrics));
  const std::string note = fmt::format("loss {} · <span>{}</span>", Number(metrics.loss), samples);
  if (const auto perplexity = metrics.perplexity())
    return Tile(set + " perplexity", Number(*perplexity), note);
  if (const auto iou = metrics.iou()) {
    return Tile(
        set + " mean IoU", Percent(*iou, 2),
        fmt::format("pixel accuracy {} · {}", Percent(metrics.accuracy.value_or(NAN)), note));
  }
  if (metrics.pixels)
    return Tile(set + " pixel accuracy", Percent(metrics.accuracy.value_or(NAN), 2), note);
  const char* accuracy = by_label ? " accuracy per label" : " accuracy";
  if (metrics.accuracy) return Tile(set + accuracy, Percent(*metrics.accuracy, 2), note);
  if (metrics.rmse) return Tile(set + " RMSE", Number(*metrics.rmse), note);
  return Tile(set + " loss", Number(metrics.loss), samples);
}

std::string Headline(const RunReport& run, const NetSummary& net) {
  const EpochResult& kept = run.epochs[run.kept_epoch - 1];
  const bool by_label = !run.findings.empty() && !kept.train.of_tokens && !kept.train.pixels &&
                        JudgesEachLabel(run.findings[0].data.targets(), run.job.loss());
  std::string tiles;
  for (const Findings& findings : run.findings) {
    if (findings.set == "test") tiles += MetricsTile("Test", findings.metrics, by_label);
  }
  if (kept.validation) tiles += MetricsTile("Validation", *kept.validation, by_label);
  tiles += MetricsTile("Training", kept.train, by_label);
  const bool best = kept.validation && ToLower(run.job.keep()) == "best";
  tiles += Tile("Kept epoch", Grouped(run.kept_epoch),
                fmt::format("the {} of {}", best ? "best" : "last", Grouped(run.epochs.size())));
  tiles += Tile("Parameters", Grouped(net.parameters), "in " + Count(net.layers.size(), "layer"));
  return "<div class=tiles>" + tiles + "</div>\n";
}

/// Nothing if no epoch has the metric.
std::string MetricCurves(const RunReport& run, const MetricType& type) {
  std::vector<Curve> curves;
  for (const std::string set : {"training", "validation"}) {
    Curve curve = {set, {}};
    bool measured = false;
    for (const EpochResult& epoch : run.epochs) {
      std::optional<double> value = type.of(epoch.train);
      if (set == "validation") value = epoch.validation ? type.of(*epoch.validation) : std::nullopt;
      curve.values.push_back(value.value_or(NAN));
      measured = measured || value;
    }
    if (measured) curves.push_back(std::move(curve));
  }
  if (curves.empty()) return "";
  if (type.best == MetricType::kLowest)
    return CurvesCard(type.title, curves, Axis::Magnitudes, run.kept_epoch, Spikes::kClipped);
  return CurvesCard(&type == FindMetric("iou") ? "Mean IoU" : type.title, curves,
                    type.of_scorecard ? Axis::Linear : Axis::Percentages, run.kept_epoch);
}

std::string Curves(const RunReport& run) {
  std::string cards;
  for (const MetricType& type : kMetricTypes) {
    if (!type.of_scorecard || type.name == ToLower(run.job.monitor()))
      cards += MetricCurves(run, type);
  }
  Curve rate = {"at each epoch's last step", {}};
  for (const EpochResult& epoch : run.epochs) rate.values.push_back(epoch.learning_rate);
  const auto from_zero = [](Extent extent) { return Axis::Linear({0, 1.05 * extent.high}); };
  return Row(cards + CurvesCard("Learning rate", {rate}, from_zero, run.kept_epoch));
}

std::string CardsOf(const RunReport& run, const Findings& findings) {
  if (findings.writing) return WritingCards(*findings.writing);
  if (findings.metrics.iou()) return MaskCards(run, findings);
  return BaselineCard(run, findings) +
         (findings.metrics.accuracy ? ClassCards(run, findings) : RegressionCards(run, findings));
}

/// The last set is open, and any other is folded away.
std::string FindingsSections(const RunReport& run) {
  std::string sections;
  for (size_t i = run.findings.size(); i-- > 0;) {
    const Findings& findings = run.findings[i];
    if (findings.metrics.of_tokens && !findings.writing) continue;
    // The samples of a stream are gone once they have been judged.
    if (findings.predictions.empty() && !findings.writing && !findings.metrics.iou()) continue;
    const std::string cards = CardsOf(run, findings);
    const std::string title = fmt::format(
        "On {} <small>{}, by the model of epoch {}</small>",
        findings.set == "training" ? "training samples" : "the " + Escape(findings.set) + " set",
        Count(findings.metrics.samples, CountedThing(findings.metrics)), Grouped(run.kept_epoch));
    sections += sections.empty()
                    ? Section(title, cards)
                    : fmt::format("<details><summary>{}</summary>\n{}</details>\n", title, cards);
  }
  return sections;
}

std::string DataCard(std::span<const std::string> description) {
  if (description.empty()) return "";
  std::string lines;
  for (const std::string& line : description.first(std::min(description.size(), kLinesShown))) {
    lines += Escape(line, 400) + "\n";
  }
  if (description.size() > kLinesShown) {
    lines += "… and " + Count(description.size() - kLinesShown, "more line");
  }
  return Row(Card("Data", "What the run made of it.", "<pre>" + lines + "</pre>"));
}

std::string LayersCard(const NetSummary& net, const std::string& input) {
  const auto cell = [](double count) { return count > 0 ? Grouped(count) : ""; };
  std::vector<Cells> rows = {{"input", "", input, "", ""}};
  for (size_t i = 0; i < std::min(net.layers.size(), kLinesShown); ++i) {
    const NetSummary::Row& layer = net.layers[i];
    rows.push_back({Escape(layer.name), Escape(layer.type), ToString(layer.output_shape),
                    cell(layer.parameters), cell(layer.flops)});
  }
  if (net.layers.size() > kLinesShown) {
    rows.push_back(
        {"… and " + Count(net.layers.size() - kLinesShown, "more layer"), "", "", "", ""});
  }
  return Row(Card("Layers",
                  input.find("-1") == std::string::npos
                      ? "Shapes and FLOPs are those of one sample's forward pass."
                      : "Shapes are those of one sample. -1 is an axis that varies, for which the "
                        "FLOPs count one position.",
                  Table({"Layer", "Type", "Output", "Parameters", "FLOPs"}, rows, 3,
                        {"Total", "", "", Grouped(net.parameters), Grouped(net.flops)})));
}

}  // namespace
}  // namespace html

std::string RenderReport(const RunReport& report) {
  Require(report.kept_epoch >= 1 && report.kept_epoch <= report.epochs.size(),
          "the kept epoch {} is not among the {} that are done", report.kept_epoch,
          report.epochs.size());
  const Net& net = report.model.net();
  const NetSummary summary = Summarize(net);
  const std::string body =
      html::Header(report) + html::Headline(report, summary) + html::Curves(report) +
      html::FindingsSections(report) +
      html::Section(
          report.description.empty() ? "The net" : "The data and the net",
          html::DataCard(report.description) + html::LayersCard(summary, DescribeInputs(net)));
  return html::Page(html::RunName(report), body, !report.finished);
}

std::string AsStopped(std::string page) {
  const auto replace = [&](std::string_view part, std::string_view by) {
    const size_t place = page.find(part);
    if (place != std::string::npos) page.replace(place, part.size(), by);
  };
  replace(html::kRefresh, "");
  replace(html::kRunningNote, " · the run has stopped");
  return page;
}

}  // namespace singa
