#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/paths.h"
#include "cli/stop_signals.h"
#include "serve/prediction.h"
#include "serve/quantization.h"
#include "singa-like/io/model_file.h"
#include "train/report/grouped.h"

namespace singa::cli {
namespace {

constexpr const char* kQuantizeHelp =
    R"(The int8 model is about a quarter of the size, and predicts on the CPU.
Give --calibrate some typical inputs, which need no labels; it then reports how
the outputs change. Transformers need no data.

Examples:
  singa-like quantize run/model.safetensors --calibrate photos/ --out q.safetensors
  singa-like quantize hf:HuggingFaceTB/SmolLM2-135M-Instruct --out q.safetensors)";

struct QuantizeArguments {
  ModelArguments model;
  DataArguments reading;
  std::string data, out;
  int samples = 256;
  bool json = false;
};

void AddChange(const OutputChange& change, Json& json, std::string& text) {
  json["samples"] = change.samples;
  json["relative_error"] = change.relative_error;
  text += fmt::format("on {} samples the outputs change by {:.2f}%",
                      Grouped(static_cast<double>(change.samples)), 100 * change.relative_error);
  if (change.agreement) {
    json["agreement"] = *change.agreement;
    text += fmt::format(", and {:.2f}% of the predictions stay the same", 100 * *change.agreement);
  }
  text += '\n';
}

void RunQuantize(const QuantizeArguments& arguments) {
  Require(!HasEnding(arguments.out, {".onnx", ".gguf", ".npy", ".prototxt"}),
          "--out writes a singa-like model; give it a name that ends in .safetensors");
  RequireOutput("--out", arguments.out, {arguments.model.path, arguments.data});
  const Model model = arguments.model.Load();
  std::vector<Tensor> samples;
  if (!arguments.data.empty()) {
    const SourceConf source = arguments.reading.Source(arguments.data, model.info());
    samples =
        ReadSpread(ReadInputs({source}, model, arguments.reading.Settings({source}, model.info()),
                              arguments.model.options.threads),
                   arguments.samples);
  }
  OutputChange change;
  const Model small = At(arguments.model.path, [&] { return model.Quantize(samples, &change); });
  SaveBeforeStopping(arguments.out,
                     [&] { SaveNet(small.net(), arguments.out, {.info = small.info()}); });

  std::error_code not_a_file;
  const uintmax_t size = std::filesystem::file_size(arguments.out, not_a_file);
  const uintmax_t bytes = not_a_file ? 0 : size;
  const std::vector<std::string> floating = FloatLayersOf(small.net());
  Json json = {{"file", arguments.out}, {"bytes", bytes}, {"float_layers", floating}};
  std::string text =
      fmt::format("saved {}: {} bytes\n", arguments.out, Grouped(static_cast<double>(bytes)));
  if (change.samples > 0) AddChange(change, json, text);
  if (!floating.empty())
    text += fmt::format("these layers compute in float32: {}\n", fmt::join(floating, ", "));
  arguments.json ? PrintJson(json) : Print(text);
}

}  // namespace

void AddQuantize(CLI::App* program) {
  const auto arguments = std::make_shared<QuantizeArguments>();
  CLI::App* command = AddCommand(program, "quantize", "Write a smaller and faster model in int8",
                                 kQuantizeHelp, &arguments->json);
  arguments->model.AddTo(command);
  command->add_option("--calibrate", arguments->data, "Typical inputs, as predict takes them")
      ->type_name("DATA")
      ->check(NotEmpty)
      ->transform(StandardInputForDash);
  command->add_option("--samples", arguments->samples, "The most of them to use; default: 256")
      ->type_name("N")
      ->check(WholeNumber(1'000'000))
      ->needs("--calibrate");
  command->add_option("--out", arguments->out, "The model to write")
      ->required()
      ->type_name("MODEL")
      ->check(NotEmpty);
  arguments->reading.AddTo(command);
  for (const char* of_data : {"--format", "--skip-bad-images", "--set"})
    command->get_option(of_data)->needs("--calibrate");
  command->callback([arguments] { RunQuantize(*arguments); });
}

}  // namespace singa::cli
