#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/output.h"
#include "data/dataset.h"

namespace singa::cli {
namespace {

constexpr const char* kEvalHelp =
    R"(Give values as they are stored: the model normalises them as it did in training.

Examples:
  singa-like eval run/model.safetensors images.npy --labels labels.npy
  singa-like eval run/model.safetensors images.gz --labels labels.gz --json)";

struct EvalArguments {
  ModelArguments model;
  std::string data;
  std::string labels;
  bool json = false;
};

void RunEval(const EvalArguments& arguments) {
  const Model model = arguments.model.Load();
  const Dataset stored = Dataset::Load(arguments.data, arguments.labels, model.net().input_shape());
  Require(!stored.targets().empty(), "{} holds no labels; give their file with --labels",
          arguments.data);
  const Dataset data = stored.For(model.net());
  const Metrics metrics = model.Evaluate(data.samples(), data.targets());
  if (arguments.json) {
    PrintJson(ToJson(metrics));
  } else {
    Print(fmt::format("{} samples  {}\n", Grouped(static_cast<double>(metrics.samples)),
                      Describe(metrics)));
  }
}

}  // namespace

void AddEval(CLI::App* program) {
  const auto arguments = std::make_shared<EvalArguments>();
  CLI::App* command =
      AddCommand(program, "eval", "Measure a model's loss and accuracy on labelled data", kEvalHelp,
                 &arguments->json);
  arguments->model.AddTo(command);
  command->add_option("DATA", arguments->data, "The samples: IDX or .npy, plain or gzip")
      ->required()
      ->type_name("");
  command->add_option("--labels", arguments->labels, "Each sample's class, counted from 0")
      ->type_name("FILE");
  command->callback([arguments] { RunEval(*arguments); });
}

}  // namespace singa::cli
