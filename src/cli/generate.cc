#include <CLI/CLI.hpp>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "cli/command.h"
#include "cli/output.h"
#include "train/stopwatch.h"

namespace singa::cli {
namespace {

constexpr const char* kGenerateHelp =
    R"(It prints the prompt and then each token as it comes, until the model's end
token or --tokens. Past the model's context it sees only the latest tokens.

Examples:
  singa-like generate run/model.safetensors --prompt "Once upon a time"
  singa-like generate run/model.safetensors --prompt A --temperature 0.8 --seed 1
  singa-like generate hf:distilbert/distilgpt2 --prompt A --temperature 0 --json
  singa-like generate hf:HuggingFaceTB/SmolLM2-135M-Instruct --chat --prompt Hello)";

struct GenerateArguments {
  ModelArguments model;
  std::string prompt;
  GenerateOptions options;
  bool no_cache = false;
  bool json = false;
};

std::string Unsigned(const std::string& text) {
  const bool digits = !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
  return digits && (text[0] != '0' || text == "0") ? ""
                                                   : "expected a whole number, got \"" + text + '"';
}

void RunGenerate(const GenerateArguments& arguments) {
  const Model model = arguments.model.Load();
  GenerateOptions options = arguments.options;
  options.cache = !arguments.no_cache;
  if (!arguments.json) {
    // The prompt waits for the first token, so that an early error prints no text.
    std::string unprinted = options.chat ? "" : arguments.prompt;
    model.Generate(arguments.prompt, options,
                   [&](const std::string& piece) { Print(std::exchange(unprinted, "") + piece); });
    return Print(unprinted + '\n');
  }
  model.Detokenize({});  // Loads the tokenizer before the clock starts.
  const Stopwatch clock;
  const Generation made = model.Generate(arguments.prompt, options);
  PrintJson({{"text", made.text},
             {"tokens", made.tokens},
             {"tokens_per_second", static_cast<double>(made.tokens.size()) / clock.seconds()}});
}

}  // namespace

void AddGenerate(CLI::App* program) {
  const auto arguments = std::make_shared<GenerateArguments>();
  GenerateOptions& options = arguments->options;
  CLI::App* command =
      AddCommand(program, "generate", "Continue a text with a model that learnt from text",
                 kGenerateHelp, &arguments->json);
  arguments->model.AddTo(command);
  command->add_option("--prompt", arguments->prompt, "The text to continue")
      ->required()
      ->type_name("TEXT");
  command->add_option("--tokens", options.tokens, "The most tokens to add; default: 200")
      ->type_name("N")
      ->check(Unsigned);
  command
      ->add_option("--temperature", options.temperature,
                   "Lower is safer, and 0 is greedy; default: 1")
      ->type_name("T")
      ->check(NotEmpty);
  command->add_option("--top-k", options.top_k, "Draw among the K likeliest tokens")
      ->type_name("K")
      ->check(Unsigned);
  command->add_option("--top-p", options.top_p, "Draw among the likeliest that add up to P")
      ->type_name("P")
      ->check(NotEmpty);
  command->add_option("--seed", options.seed, "The same seed gives the same text")
      ->type_name("S")
      ->check(Unsigned);
  command->add_flag("--chat", options.chat, "Send the prompt as a message, and print the answer");
  command->add_flag("--no-cache", arguments->no_cache, "Read the whole context for each token");
  command->callback([arguments] { RunGenerate(*arguments); });
}

}  // namespace singa::cli
