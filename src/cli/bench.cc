#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/machine_arguments.h"
#include "cli/output.h"
#include "cli/paths.h"
#include "cli/processes.h"
#include "train/benchmark.h"

namespace singa::cli {
namespace {

constexpr const char* kBenchHelp =
    R"(A step is the forward pass, the loss, the backward pass and the update, on one
batch. The time is the median over short groups of steps, after a warm-up.

Examples:
  singa-like bench job.prototxt --profile
  singa-like bench job.prototxt --threads 1 --seconds 20
  singa-like bench job.prototxt --inference --set batch_size=1
  singa-like bench model.safetensors --inference --set batch_size=16)";

struct BenchArguments {
  JobArguments job;
  MachineArguments machine;
  BenchmarkOptions options;
  bool json = false;
};

/// One row an operation, and a last one for the time between them.
Json ProfileRows(const BenchmarkResult& result) {
  const auto steps = static_cast<double>(result.profiled_steps);
  Json rows = Json::array();
  const auto add = [&](const OpTime& time) {
    rows.push_back({{"op", time.op},
                    {"calls_per_step", static_cast<double>(time.calls) / steps},
                    {"ms_per_step", 1e3 * time.seconds / steps},
                    {"share", time.seconds / result.profiled_seconds}});
  };
  double rest = result.profiled_seconds;
  for (const OpTime& time : result.profile) {
    add(time);
    rest -= time.seconds;
  }
  add({.op = "(between ops)", .seconds = std::max(rest, 0.0)});
  return rows;
}

std::string ProfileTable(const Json& profile) {
  std::vector<std::vector<std::string>> rows = {{"op", "calls a step", "ms a step", "share"}};
  for (const Json& row : profile) {
    const double calls = row["calls_per_step"];
    rows.push_back({row["op"].get<std::string>(), calls > 0 ? fmt::format("{:g}", calls) : "",
                    fmt::format("{:.3f}", row["ms_per_step"].get<double>()),
                    fmt::format("{:.1f}%", 100 * row["share"].get<double>())});
  }
  return Table(rows, 1);
}

Job SettingsForModel(const JobArguments& given) {
  RequireModelPath(given.path);
  JobConf conf;
  conf.set_name(given.path);
  conf.set_batch_size(1);
  Job job = conf;
  for (const std::string& assignment : given.assignments) {
    constexpr std::array kFields = {"batch_size", "input_shape", "device", "threads",
                                    "precision",  "winograd",    "seed"};
    Require(std::ranges::count(kFields, assignment.substr(0, assignment.find_first_of(".[= "))) > 0,
            "--set {}: for a model, set one of {}", assignment,
            fmt::to_string(fmt::join(kFields, ", ")));
    job.Set(assignment);
  }
  return job;
}

void RunBench(const BenchArguments& arguments, const std::shared_ptr<Group>& group) {
  const JobArguments given = arguments.machine.AppliedTo(arguments.job);
  const bool model = IsModelFile(given.path);
  const Job job = model ? SettingsForModel(given) : given.Load();
  arguments.job.WarnOfUnused("bench", {});
  const BenchmarkResult result = model ? RunBenchmark(given.path, job, arguments.options, group)
                                       : RunBenchmark(job, arguments.options, group);
  if (group->rank() > 0) return;
  const uint32_t batch_size = job.conf().batch_size();
  const double samples_per_second = batch_size / result.median_seconds;
  if (arguments.json) {
    Json json = {{"ms_per_step", 1e3 * result.median_seconds},
                 {"min_ms_per_step", 1e3 * result.min_seconds},
                 {"max_ms_per_step", 1e3 * result.max_seconds},
                 {"samples_per_second", samples_per_second},
                 {"peak_bytes", result.peak_bytes},
                 {"steps", result.steps},
                 {"batch_size", batch_size},
                 {"processes", group->size()},
                 {"device", result.device->name()},
                 {"description", result.device->description()}};
    if (arguments.options.profile) json["profile"] = ProfileRows(result);
    PrintJson(json);
    return;
  }

  Print(fmt::format("{}: {} in batches of {}{}\n{}: {}\n", job.conf().name(),
                    arguments.options.inference ? "inference" : "training", batch_size,
                    group->size() > 1 ? fmt::format(", over {} processes", group->size()) : "",
                    result.device->name(), result.device->description()));
  Print(fmt::format(
      "{:.3f} ms a step (from {:.3f} to {:.3f}, {} steps)  {} samples/s  peak {:.1f} MiB\n",
      1e3 * result.median_seconds, 1e3 * result.min_seconds, 1e3 * result.max_seconds,
      Grouped(static_cast<double>(result.steps)), Grouped(samples_per_second),
      static_cast<double>(result.peak_bytes) / (1 << 20)));
  if (arguments.options.profile) Print('\n' + ProfileTable(ProfileRows(result)));
}

}  // namespace

void AddBench(CLI::App* program) {
  const auto arguments = std::make_shared<BenchArguments>();
  CLI::App* command = AddCommand(program, "bench", "Time a job's steps on random data", kBenchHelp,
                                 &arguments->json);
  arguments->job.AddTo(command, "JOB", "The job file, or with --inference a model");
  arguments->machine.AddTo(command);
  BenchmarkOptions& options = arguments->options;
  command
      ->add_option("--seconds", options.seconds,
                   fmt::format("How long to measure; default: {}", options.seconds))
      ->type_name("S")
      ->check([](const std::string& text) {
        char* end = nullptr;
        const double seconds = std::strtod(text.c_str(), &end);
        const bool valid = *end == '\0' && std::isfinite(seconds) && seconds > 0;
        return valid ? "" : fmt::format("expected a number above 0, got \"{}\"", text);
      });
  command->add_flag("--inference", options.inference, "Time prediction in place of training");
  command->add_flag("--profile", options.profile, "Add a table of time by operation");
  command->callback(
      [arguments] { RunInGroup([&](const auto& group) { RunBench(*arguments, group); }); });
}

}  // namespace singa::cli
