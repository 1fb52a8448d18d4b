#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/paths.h"
#include "cli/stop_signals.h"
#include "io/inputs.h"
#include "io/text.h"
#include "singa-like/train/interchange.h"
#include "train/report/summary.h"

namespace singa::cli {
namespace {

constexpr const char* kImportHelp =
    R"(What cannot be converted exactly is refused, in one message that lists all of it.

Examples:
  singa-like import net.onnx --out model.safetensors
  singa-like import deploy.prototxt --weights net.caffemodel --out model.safetensors
  singa-like import train_test.prototxt --set input_shape=1,28,28 --out model.safetensors
  singa-like import job.prototxt --weights torch.safetensors --out model.safetensors \
      --set data.normalize=imagenet
  singa-like import job.prototxt --weights snapshot.bin --out model.safetensors
  singa-like import job.prototxt --weights net.txt --format nncombinator-text --out m.safetensors)";

struct ImportArguments {
  JobArguments file;
  ImportOptions options;
  std::string out;
  bool json = false;
};

void RunImport(const ImportArguments& arguments) {
  ImportOptions options = arguments.options;
  options.assignments = arguments.file.assignments;
  RequireOutput("--out", arguments.out, {arguments.file.path, options.weights});
  const LoadedNet loaded = Import(arguments.file.path, options);
  arguments.file.WarnOfUnused("import", {"name", "optimizer", "batch_size", "device", "threads",
                                         "winograd", "local_batchnorm"});
  SaveBeforeStopping(arguments.out,
                     [&] { SaveNet(loaded.net, arguments.out, {.info = loaded.info}); });

  const NetSummary summary = Summarize(loaded.net);
  if (arguments.json) {
    PrintJson({{"model", arguments.out},
               {"parameters", summary.parameters},
               {"input_shape", Signed(JoinedInputShape(loaded.net))},
               {"output_shape", Signed(loaded.net.output_shape())}});
  } else {
    Print(fmt::format("saved {}: {} and {} learnable parameters, from {} to {}\n", arguments.out,
                      Counted(summary.layers.size(), "layer"),
                      Grouped(static_cast<double>(summary.parameters)), DescribeInputs(loaded.net),
                      ToString(loaded.net.output_shape())));
  }
}

}  // namespace

void AddImport(CLI::App* program) {
  const auto arguments = std::make_shared<ImportArguments>();
  CLI::App* command =
      AddCommand(program, "import", "Convert a model of ONNX, Caffe, PyTorch, SINGA and others",
                 kImportHelp, &arguments->json);
  arguments->file.AddTo(command, "FILE", "An ONNX file, a Caffe net, a job or a checkpoint");
  command->add_option("--weights", arguments->options.weights, "A caffemodel, or the job's weights")
      ->type_name("FILE")
      ->check(NotEmpty);
  command
      ->add_option("--format", arguments->options.format,
                   "onnx, onnx-layers, caffe, safetensors, singa, nncombinator-text, "
                   "nncombinator-binary or dopt")
      ->type_name("NAME")
      ->check(NotEmpty);
  command->add_option("--out", arguments->out, "The model file to write")
      ->type_name("MODEL")
      ->required()
      ->check(NotEmpty);
  command->callback([arguments] { RunImport(*arguments); });
}

}  // namespace singa::cli
