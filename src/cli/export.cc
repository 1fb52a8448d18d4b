#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/paths.h"
#include "cli/stop_signals.h"
#include "model/settings.h"
#include "singa-like/io/pretrained.h"
#include "singa-like/train/interchange.h"

namespace singa::cli {
namespace {

constexpr const char* kExportHelp =
    R"(An ONNX file includes the normalisation and the class names. A job has the net,
and starts from the model's weights: add data to it, and train. A FILE that ends
in .onnx or .prototxt needs no --format. A model that began as a published
checkpoint can become a folder that transformers loads.

Examples:
  singa-like export run/model.safetensors --out model.onnx
  singa-like export run/model.safetensors --format transformers --out my-model
  singa-like export model.safetensors --format job --out job.prototxt
  singa-like export model.safetensors --format nncombinator-text --out net.txt)";

struct ExportArguments {
  ExportOptions options;
  std::string out;
  bool json = false;
};

void RunExport(const ExportArguments& arguments) {
  const std::string& model = arguments.options.weights;
  RequireModelPath(model);
  const std::string format = ToLower(arguments.options.format);
  const bool may_be_folder =
      format == "transformers" ||
      (format.empty() && !std::filesystem::path(arguments.out).has_extension());
  if (!may_be_folder) RequireOutput("--out", arguments.out, {model});
  const LoadedNet loaded = LoadPretrained(model, {.training_state = false});
  SaveBeforeStopping(arguments.out,
                     [&] { Export(loaded.net, loaded.info, arguments.out, arguments.options); });
  if (arguments.json) {
    PrintJson({{"file", arguments.out}});
  } else {
    Print(fmt::format("saved {}\n", arguments.out));
  }
}

}  // namespace

void AddExport(CLI::App* program) {
  const auto arguments = std::make_shared<ExportArguments>();
  CLI::App* command =
      AddCommand(program, "export", "Write a model for another program, or as a job", kExportHelp,
                 &arguments->json);
  command->add_option("MODEL", arguments->options.weights, "The model file")
      ->required()
      ->type_name("");
  command
      ->add_option("--format", arguments->options.format,
                   "onnx, job, transformers, nncombinator-text or -binary")
      ->type_name("NAME")
      ->check(NotEmpty);
  command->add_option("--out", arguments->out, "The file to write")
      ->type_name("FILE")
      ->required()
      ->check(NotEmpty);
  command->callback([arguments] { RunExport(*arguments); });
}

}  // namespace singa::cli
