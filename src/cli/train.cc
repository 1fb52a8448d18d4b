#include "singa-like/train/train.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>

#include "cli/command.h"
#include "cli/machine_arguments.h"
#include "cli/output.h"
#include "cli/processes.h"
#include "cli/progress.h"
#include "cli/shell_word.h"
#include "cli/stop_signals.h"
#include "io/text.h"
#include "train/monitor.h"
#include "train/report/summary.h"
#include "train/run_folder.h"

namespace singa::cli {
namespace {

constexpr const char* kTrainHelp =
    R"(Ctrl-C saves a checkpoint and stops. A job file names the data, the layers and
how to train them, and "singa-like init DATA" writes one:

  data {
    train { path: "flowers.csv" }
    target: "species"
    validation_fraction: 0.1
  }
  layer { name: "hidden" type: "dense" dense_conf { num_output: 128 } }
  layer { type: "relu" }
  layer { name: "scores" type: "dense" dense_conf { num_output: 3 } }
  optimizer { type: "adam" learning_rate: 0.001 }
  epochs: 5

Examples:
  singa-like train job.prototxt --out run
  singa-like train job.prototxt --out run --resume
  singa-like train job.prototxt --device cpu --threads 4
  singa-like train job.prototxt --set epochs=1 --set optimizer.learning_rate=0.01
  singa-like train job.prototxt --set 'layer[hidden].dense_conf.num_output=256'
  singa-like train job.prototxt --set init_from=run/model.safetensors --out tuned
  mpirun -n 4 singa-like train job.prototxt --out run)";

struct TrainArguments {
  JobArguments job;
  MachineArguments machine;
  TrainOptions options;
  bool json = false;
};

/// Whatever the job's name, this is a folder directly in runs/.
std::string DefaultFolder(std::string name) {
  std::ranges::replace(name, '/', '_');
  std::ranges::replace(name, '\0', '_');
  if (name.starts_with('.')) name.front() = '_';
  return "runs/" + name;
}

std::string DescribeStart(const JobConf& conf, const TrainStart& start) {
  const auto count = [](size_t value) { return Grouped(static_cast<double>(value)); };
  const NetSummary summary = Summarize(start.net);
  std::string text;
  for (const std::string& line : start.description) text += line + '\n';
  text +=
      fmt::format("{}: {}, {} parameters\n{}: {}\nsamples of shape {}: {} to train", conf.name(),
                  Counted(summary.layers.size(), "layer"), count(summary.parameters),
                  start.net.device()->name(), start.net.device()->description(),
                  DescribeInputs(start.net), count(start.train_samples));
  if (start.validation_samples > 0) text += ", " + count(start.validation_samples) + " to validate";
  if (start.test_samples > 0) text += ", " + count(start.test_samples) + " to test";
  if (start.processes > 1)
    text += fmt::format("\n{} processes share each batch of {}", start.processes,
                        count(conf.batch_size()));
  if (start.steps_done > 0) text += "\nresuming after step " + count(start.steps_done);
  if (start.init) {
    constexpr size_t kNamed = 8;  // Warnings name all that were not loaded.
    const std::span loaded(start.init->loaded);
    text += fmt::format("\nloaded {} tensors from {}: {}{}", loaded.size(), conf.init_from(),
                        fmt::join(loaded.first(std::min(loaded.size(), kNamed)), ", "),
                        loaded.size() > kNamed ? ", ..." : "");
  }
  return text;
}

std::string DescribeEpoch(const JobConf& conf, const EpochResult& epoch) {
  // Only the figures that fit into 80 columns.
  std::string validation;
  if (const auto& metrics = epoch.validation) {
    validation =
        metrics->rmse ? "  val rmse " + Figure(*metrics->rmse) : "  val " + Figure(metrics->loss);
    if (const MetricType& type = MonitoredMetric(conf, *metrics); type.of_scorecard) {
      validation += fmt::format(" {} {}", type.name, Figure(type.of(*metrics).value_or(NAN)));
    } else if (const auto iou = metrics->iou()) {
      validation += fmt::format(" IoU {:.2f}%", 100 * *iou);
    } else if (metrics->accuracy) {
      validation += fmt::format(" {:.2f}%", 100 * *metrics->accuracy);
    }
  }
  Metrics train = epoch.train;
  train.of_tokens = false;
  return fmt::format("epoch {}/{}  {}{}  {} {}s/s", epoch.epoch, conf.epochs(), Describe(train),
                     validation, Grouped(epoch.samples_per_second), CountedThing(epoch.train));
}

TrainResult TrainInView(const Job& job, TrainOptions options, const Group& group) {
  std::optional<StopRequests> requests;  // Before training starts there is nothing to save.
  options.should_stop = StopRequests::pending;
  if (group.rank() > 0) {
    options.on_start = [&](const TrainStart& /*start*/) { requests.emplace(); };
    return Train(job, options);
  }
  ProgressDisplay display;
  options.on_start = [&](const TrainStart& start) {
    requests.emplace();
    display.Line(DescribeStart(job.conf(), start));
  };
  options.on_progress = [&](const TrainStatus& status) { display.Show(status); };
  options.on_epoch = [&](const EpochResult& epoch) {
    display.Line(DescribeEpoch(job.conf(), epoch));
  };
  return Train(job, options);
}

/// The command that trains for `epochs` more from the checkpoint in `out`, into a new folder.
std::string CommandToTrainFurther(JobArguments job, const std::filesystem::path& out,
                                  uint32_t epochs) {
  std::erase_if(job.assignments, [](const std::string& assignment) {
    return assignment.starts_with("epochs=") || assignment.starts_with("init_from=");
  });
  job.assignments.push_back(fmt::format("epochs={}", epochs));
  job.assignments.push_back("init_from=" + (out / RunFolder::kCheckpoint).string());
  std::string command = "singa-like train " + PathWord(job.path);
  for (const std::string& assignment : job.assignments)
    command += " --set " + ShellWord(assignment);

  const std::string stem = (out / "").lexically_normal().parent_path();
  for (int number = 2;; ++number) {
    const std::string folder =
        fmt::format("{}-{}", stem.empty() || stem == "." ? "run" : stem, number);
    std::error_code left_to_that_run;
    if (!std::filesystem::exists(folder, left_to_that_run))
      return command + " --out " + PathWord(folder);
  }
}

void RunTrain(const TrainArguments& arguments, const std::shared_ptr<Group>& group) {
  const JobArguments given = arguments.machine.AppliedTo(arguments.job);
  const Job job = given.Load();
  TrainOptions options = arguments.options;
  if (options.out.empty()) options.out = DefaultFolder(job.conf().name());
  const TrainResult result = [&] {
    try {
      return TrainInView(job, options, *group);
    } catch (const ScheduleOutgrown& error) {
      Reject("{}:\n  {}", error.what(),
             CommandToTrainFurther(given, options.out, error.epochs_left()));
    }
  }();
  if (group->rank() > 0) return;

  const std::string model = std::filesystem::path(options.out) / RunFolder::kModel;
  Json json = {{"model", model},
               {"kept_epoch", result.kept_epoch},
               {"epochs", result.epochs.size()},
               {"seconds", result.seconds},
               {"processes", result.processes}};
  std::vector<std::vector<std::string>> rows;
  const auto add = [&](const char* set, const Metrics& metrics) {
    json[set] = ToJson(metrics);
    rows.push_back({set, Describe(metrics)});
  };
  add("train", result.train);
  if (result.kept_epoch < result.epochs.size()) rows.back()[1] += "  (the last epoch)";
  if (result.validation) add("validation", *result.validation);
  if (result.test) add("test", *result.test);
  if (arguments.json) {
    PrintJson(json);
  } else {
    std::string notes;
    if (result.epochs.size() < job.conf().epochs())
      notes += fmt::format("stopped early, after epoch {}\n", result.epochs.size());
    if (result.kept_epoch < result.epochs.size())
      notes += fmt::format("kept the model of epoch {}, the best on the validation samples\n",
                           result.kept_epoch);
    Print(fmt::format("{}{}saved {} after {}, with {} beside it\n", notes, Table(rows, 2), model,
                      Duration(result.seconds), RunFolder::kReport));
  }
}

}  // namespace

void AddTrain(CLI::App* program) {
  const auto arguments = std::make_shared<TrainArguments>();
  CLI::App* command = AddCommand(program, "train", "Train the net of a job file, and save it",
                                 kTrainHelp, &arguments->json);
  arguments->job.AddTo(command);
  arguments->machine.AddTo(command);
  command
      ->add_option("--out", arguments->options.out,
                   "Where the model, checkpoint and report go; default: runs/NAME")
      ->type_name("DIR")
      ->check(NotEmpty);
  command->add_flag("--resume", arguments->options.resume,
                    "Go on from the checkpoint in DIR, if there is one");
  command->add_flag("--overwrite", arguments->options.overwrite, "Replace a run that is in DIR");
  command->callback(
      [arguments] { RunInGroup([&](const auto& group) { RunTrain(*arguments, group); }); });
}

}  // namespace singa::cli
