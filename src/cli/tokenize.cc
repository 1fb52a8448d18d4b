#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/paths.h"
#include "data/text/texts.h"
#include "data/threads.h"
#include "hub/pretrained_model.h"

namespace singa::cli {
namespace {

constexpr const char* kTokenizeHelp =
    R"(The ids include the special tokens that the tokenizer adds. No text is cut or
padded. MODEL may also be a tokenizer.json, and a FILE of - is standard input.

Examples:
  singa-like tokenize hf:google-bert/bert-base-uncased lines.txt
  singa-like tokenize run/model.safetensors lines.txt --json)";

struct TokenizeArguments {
  std::string model, file;
  bool json = false;
};

void RunTokenize(const TokenizeArguments& arguments) {
  RequireModelPath(arguments.model);
  const auto tokenizer = Tokenizer::For(LoadTokenizer(arguments.model));
  const std::vector<std::string> lines = ReadLines(arguments.file);
  std::vector<std::vector<int32_t>> all(lines.size());
  ForEachOnThreads(lines.size(), 0, [&](size_t i) {
    all[i] = At(fmt::format("{}: line {}", arguments.file, i + 1),
                [&] { return tokenizer->EncodeWhole(lines[i]); });
  });
  if (arguments.json) return Print(Json({{"tokens", all}}).dump() + '\n');
  std::string text;
  for (const std::vector<int32_t>& ids : all) text += fmt::format("{}\n", fmt::join(ids, " "));
  Print(text);
}

}  // namespace

void AddTokenize(CLI::App* program) {
  const auto arguments = std::make_shared<TokenizeArguments>();
  CLI::App* command = AddCommand(program, "tokenize", "Print the ids of each line of a text",
                                 kTokenizeHelp, &arguments->json);
  command
      ->add_option("MODEL", arguments->model,
                   "A model.safetensors, a checkpoint's folder or hf:NAME")
      ->required()
      ->type_name("");
  command->add_option("FILE", arguments->file, "One text on each line")
      ->required()
      ->type_name("")
      ->transform(StandardInputForDash);
  command->callback([arguments] { RunTokenize(*arguments); });
}

}  // namespace singa::cli
