#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/paths.h"
#include "cli/stop_signals.h"
#include "data/array/file.h"
#include "data/formats.h"

namespace singa::cli {
namespace {

constexpr const char* kEmbedHelp =
    R"(Saves a NumPy array with one row for each line of a text, each row of a table or
each image, pooled and normalised as the checkpoint says. A folder's images come
in the order of their paths.

Examples:
  singa-like embed hf:sentence-transformers/all-MiniLM-L6-v2 a.txt --output a.npy
  singa-like embed hf:timm/resnet18.a1_in1k photos/ --output photos.npy
  singa-like embed my-model a.csv --set data.table.text_column=body --output a.npy)";

struct EmbedArguments {
  ModelArguments model;
  DataArguments reading;
  std::string input, output;
  bool json = false;
};

void RunEmbed(const EmbedArguments& arguments) {
  Require(!HasEnding(arguments.output, {".csv", ".tsv", ".txt", ".json"}),
          "--output writes a NumPy array; give it a name that ends in .npy");
  RequireOutput("--output", arguments.output, {arguments.model.path, arguments.input});
  const Model model = arguments.model.Load();
  ModelInfo info = model.info();
  if (info.has_text())
    info.mutable_text()->set_whole_texts(true);  // A language model embeds them too.
  const SourceConf source = arguments.reading.Source(arguments.input, info);
  const Dataset set = ReadData(
      {source, info, model.net(), false, arguments.reading.Settings({source}, info), nullptr,
       Group::Alone().get(), static_cast<size_t>(arguments.model.options.threads)});
  size_t size = 0;
  SaveBeforeStopping(arguments.output, [&] {
    NpyWriter array(arguments.output, set.size());
    set.ForEachPart([&](const std::vector<Tensor>& x, size_t /*begin*/, size_t end) {
      const Tensor vectors = model.Embed(x.at(0));
      size = vectors.shape(1);
      array.Append(vectors);
      if (end < set.size() && StopRequests::pending()) throw Error("interrupted");
    });
    array.Commit();
  });
  if (arguments.json) return PrintJson({{"samples", set.size()}, {"size", size}});
  Print(fmt::format("saved {}: an array [{}, {}]\n", arguments.output, set.size(), size));
}

}  // namespace

void AddEmbed(CLI::App* program) {
  const auto arguments = std::make_shared<EmbedArguments>();
  CLI::App* command = AddCommand(program, "embed", "Save a vector for each text or image",
                                 kEmbedHelp, &arguments->json);
  arguments->model.AddTo(command);
  command
      ->add_option("FILE", arguments->input,
                   "Lines of text, a table, an image or a folder of images")
      ->required()
      ->type_name("")
      ->transform(StandardInputForDash);
  command->add_option("--output", arguments->output, "The array to write")
      ->required()
      ->type_name("FILE.npy")
      ->check(NotEmpty);
  arguments->reading.AddTo(command);
  command->callback([arguments] { RunEmbed(*arguments); });
}

}  // namespace singa::cli
