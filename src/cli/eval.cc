#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/processes.h"
#include "hub/pretrained_model.h"
#include "io/image_settings.h"
#include "model/loss/reading.h"
#include "serve/prediction.h"
#include "train/agreement.h"
#include "train/report/summary.h"

namespace singa::cli {
namespace {

constexpr const char* kEvalHelp =
    R"(Give values as they are stored: the model normalises them as it did in training.

Examples:
  singa-like eval run/model.safetensors test.csv
  singa-like eval run/model.safetensors test.csv --set data.table.decimal_mark=,
  singa-like eval run/model.safetensors photos/
  singa-like eval run/model.safetensors images/ --labels masks/
  singa-like eval run/model.safetensors set/ --set data.masks.threshold=128
  singa-like eval run/model.safetensors images.npy --labels labels.npy
  singa-like eval run/model.safetensors images.gz --labels labels.gz --json)";

struct EvalArguments {
  ModelArguments model;
  DataArguments reading;
  std::string data;
  std::string labels;
  bool json = false;
};

std::string OverlapTable(const Metrics& metrics, const std::vector<std::string>& names) {
  std::vector<std::vector<std::string>> rows = {{"class", "pixels", "IoU"}};
  for (size_t label = 0; label < metrics.overlaps.size(); ++label) {
    const Overlap& overlap = metrics.overlaps[label];
    const std::optional<double> iou = overlap.iou();
    rows.push_back({names.empty() ? std::to_string(label) : names[label],
                    Grouped(static_cast<double>(overlap.labelled)),
                    iou ? fmt::format("{:.2f}%", 100 * *iou) : "-"});
  }
  return Table(rows, 1);
}

std::string TargetTable(const Metrics& metrics) {
  std::vector<std::vector<std::string>> rows = {{"target", "rmse", "mae", "r2"}};
  for (const TargetMetrics& target : metrics.targets) {
    rows.push_back({target.name, Figure(target.rmse), Figure(target.mae),
                    target.r2 ? Figure(*target.r2) : "-"});
  }
  return Table(rows, 1);
}

/// The settings for reading, of which those under data.masks are for this command alone.
DataConf EvalSettings(DataArguments reading, const SourceConf& source, const Model& model) {
  Job job{JobConf()};
  std::erase_if(reading.assignments, [&](const std::string& assignment) {
    if (!assignment.starts_with("data.masks")) return false;
    job.Set(assignment);
    Require(FormatOf(source) == DataFormat::kImages && PredictsMasks(model.net()),
            "--set {} has no effect, since no folder of masks is read; drop it", assignment);
    return true;
  });
  DataConf settings = reading.Settings({source}, model.info());
  *settings.mutable_masks() = job.conf().data().masks();
  job.At("data.masks", [&] { RequireMaskConf(settings.masks()); });
  return settings;
}

void RunEval(const EvalArguments& arguments, Group& group) {
  const Model model = arguments.model.Load();
  SourceConf source = arguments.reading.Source(arguments.data, model.info());
  source.set_labels(arguments.labels);
  Require(!arguments.labels.empty() || FormatOf(source) != DataFormat::kArray,
          "{} holds no labels; give their file with --labels", arguments.data);
  if (!IsCheckpoint(arguments.model.path)) RequireSameFile(group, "model", arguments.model.path);
  RequireSameSource(group, "data", source);
  const DataConf settings = EvalSettings(arguments.reading, source, model);
  const Dataset data = ReadData({source, model.info(), model.net(), true, settings, nullptr, &group,
                                 static_cast<size_t>(arguments.model.options.threads)});
  RequireSameSamples(group, "data", data);
  const bool match = NeedsExactMatch(model, data.targets());
  Tensor predictions;
  const Metrics metrics = Evaluate(model, data, group, match ? &predictions : nullptr);
  if (group.rank() > 0) return;
  Json json = ToJson(metrics);
  std::string matches;
  if (match && metrics.accuracy) {
    const double share = ExactMatch(model, predictions, data);
    json["exact_match"] = share;
    const bool by_label = data.targets().Size() > data.size() && !metrics.iou();
    matches = fmt::format("{}  exact match {:.2f}%", by_label ? " per label" : "", 100 * share);
  }
  if (arguments.json) return PrintJson(json);
  Print(fmt::format("{} {}s  {}\n{}{}", Grouped(static_cast<double>(metrics.samples)),
                    CountedThing(metrics), Describe(metrics, matches),
                    metrics.iou() ? OverlapTable(metrics, model.class_names()) : "",
                    metrics.targets.empty() ? "" : TargetTable(metrics)));
}

}  // namespace

void AddEval(CLI::App* program) {
  const auto arguments = std::make_shared<EvalArguments>();
  CLI::App* command =
      AddCommand(program, "eval", "Measure a model's loss and other metrics on labelled data",
                 kEvalHelp, &arguments->json);
  arguments->model.AddTo(command);
  command
      ->add_option("DATA", arguments->data,
                   "A table, a folder of images by class, text, LIBSVM rows or an array")
      ->required()
      ->type_name("")
      ->transform(StandardInputForDash);
  command
      ->add_option("--labels", arguments->labels,
                   "An array's classes or masks, or the images' folder of masks")
      ->type_name("PATH")
      ->check(NotEmpty);
  arguments->reading.AddTo(command);
  command->callback(
      [arguments] { RunInGroup([&](const auto& group) { RunEval(*arguments, *group); }); });
}

}  // namespace singa::cli
