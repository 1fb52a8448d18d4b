#include "train/report/summary.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/paths.h"
#include "io/inputs.h"
#include "job/net.h"
#include "job/text.h"
#include "singa-like/io/pretrained.h"
#include "singa-like/model/lipschitz.h"

namespace singa::cli {
namespace {

constexpr const char* kSummaryHelp =
    R"(Shapes and FLOPs are those of one sample's forward pass. A model also has
each layer's operator norm and, if all have one, a Lipschitz bound. They take
seconds for a large net, so the table shows them only with --norms, or if a
layer sets lipschitz or max_gain. --json has them unless --no-norms is given.

Examples:
  singa-like summary job.prototxt
  singa-like summary job.prototxt --set 'input_shape=[3,64,64]'
  singa-like summary run/model.safetensors --norms
  singa-like summary run/model.safetensors --json --no-norms)";

struct SummaryArguments {
  JobArguments job;
  bool json = false;
  bool norms = false;
  bool no_norms = false;
  bool settings = false;
};

Net NetOfJob(const JobArguments& job) {
  Net net = SketchNet(job.Load());
  job.WarnOfUnused("summary", {"name", "optimizer", "batch_size", "seed", "device", "precision",
                               "threads", "winograd", "local_batchnorm", "accumulate"});
  return net;
}

Net NetOfModel(const JobArguments& job) {
  RequireModelPath(job.path);
  Require(job.assignments.empty(), "--set changes a job, but {} is a model", job.path);
  return LoadPretrained(job.path, {.training_state = false}).net;
}

bool WantsNorms(const SummaryArguments& arguments, const Net& net) {
  const auto constrained = [](const LayerConf& layer) {
    return layer.has_lipschitz() || layer.has_max_gain();
  };
  return !arguments.no_norms && (arguments.norms || arguments.json ||
                                 std::ranges::any_of(net.conf().layer(), constrained));
}

void RunSummary(const SummaryArguments& arguments) {
  const bool model = IsModelFile(arguments.job.path);
  if (arguments.settings) {
    Require(!model, "--settings is for a job, but {} is a model", arguments.job.path);
    return Print(LinePerField(arguments.job.Load().conf()));
  }
  const Net net = model ? NetOfModel(arguments.job) : NetOfJob(arguments.job);
  Require(model || !arguments.norms,
          "--norms needs weights, but {} is a job; drop it, or name a trained model",
          arguments.job.path);
  const bool bounded = model && WantsNorms(arguments, net);
  const NetSummary summary = Summarize(net);
  const Shape input_shape = JoinedInputShape(net);
  const LipschitzBounds bounds = bounded ? BoundLipschitz(net) : LipschitzBounds();
  const auto or_null = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  if (arguments.json) {
    Json layers = Json::array();
    for (const NetSummary::Row& row : summary.layers) {
      layers.push_back({{"name", row.name},
                        {"type", row.type},
                        {"output_shape", Signed(row.output_shape)},
                        {"parameters", row.parameters},
                        {"flops", row.flops}});
      if (bounded) layers.back()["operator_norm"] = or_null(bounds.layers[layers.size() - 1]);
    }
    Json all = {{"parameters", summary.parameters},
                {"flops", summary.flops},
                {"input_shape", Signed(input_shape)},
                {"output_shape", Signed(net.output_shape())},
                {"layers", layers}};
    if (bounded) {
      all["norm"] = fmt::format("{}", bounds.p);
      all["lipschitz_bound"] = or_null(bounds.net);
    }
    PrintJson(all);
    return;
  }

  const auto cell = [](auto count) { return count > 0 ? Grouped(static_cast<double>(count)) : ""; };
  std::vector<std::vector<std::string>> rows = {{"layer", "type", "output", "parameters", "FLOPs"},
                                                {"data", "", DescribeInputs(net)}};
  for (const NetSummary::Row& row : summary.layers) {
    rows.push_back(
        {row.name, row.type, ToString(row.output_shape), cell(row.parameters), cell(row.flops)});
  }
  rows.push_back(
      {"total", "", "", Grouped(static_cast<double>(summary.parameters)), Grouped(summary.flops)});
  if (bounded) {
    const auto number = [](std::optional<double> value) {
      return value ? fmt::format("{:.6g}", *value) : "-";
    };
    rows.front().push_back(fmt::format("norm (p={})", bounds.p));
    for (size_t i = 0; i < bounds.layers.size(); ++i)
      rows[2 + i].push_back(number(bounds.layers[i]));
  }
  Print(Table(rows, 3));
  if (Varies(input_shape))
    Print("\n-1 is an axis that varies. The FLOPs count one position along it.\n");
  if (bounds.net) {
    Print(fmt::format("\nLipschitz bound (p={}), from the normalised input: {:.6g}\n", bounds.p,
                      *bounds.net));
  }
}

}  // namespace

void AddSummary(CLI::App* program) {
  const auto arguments = std::make_shared<SummaryArguments>();
  CLI::App* command =
      AddCommand(program, "summary", "List a net's layers with their shapes, parameters and FLOPs",
                 kSummaryHelp, &arguments->json);
  arguments->job.AddTo(command, "FILE", "A job file or a model");
  CLI::Option* norms = command->add_flag("--norms", arguments->norms,
                                         "Add a model's operator norms and Lipschitz bound");
  command->add_flag("--no-norms", arguments->no_norms, "Skip them, in the JSON too")
      ->excludes(norms);
  command
      ->add_flag("--settings", arguments->settings,
                 "Print the job's fields instead, as read and after --set")
      ->excludes(norms, "--json");
  command->callback([arguments] { RunSummary(*arguments); });
}

}  // namespace singa::cli
