#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/paths.h"
#include "cli/shell_word.h"
#include "cli/stop_signals.h"
#include "data/table/spelling.h"
#include "data/table/vocabulary.h"
#include "io/file.h"
#include "io/text.h"
#include "job/init/starter.h"

namespace singa::cli {
namespace {

constexpr const char* kInitHelp =
    R"(DATA is a table (CSV or TSV), plain text, LIBSVM rows, or a folder that has a
folder of images for each class, or has train/, val/ and test/ folders of that
kind. A folder with images/ and masks/ gets a job for segmentation.

Examples:
  singa-like init penguins.csv --target species
  singa-like init weather.csv --target wind --target rain
  singa-like init survey.csv --set data.table.missing=n/a --set epochs=50
  singa-like init notes.txt
  singa-like init tickets.csv --pretrained hf:sentence-transformers/all-MiniLM-L6-v2
  singa-like init photos --out photos.prototxt
  singa-like train photos.prototxt)";

struct InitArguments {
  JobArguments data;
  StarterRequest request;
  bool overwrite = false;
  bool json = false;
};

/// At a terminal. An empty answer takes the guess.
std::string AskForTarget(const std::vector<std::string>& columns, const std::string& guess) {
  Tell("no column's name shows which is to be predicted:\n");
  for (size_t i = 0; i < columns.size(); ++i)
    Tell(fmt::format("{:>4}  {}\n", i + 1, InQuotes(columns[i])));
  while (true) {
    Tell(fmt::format("--target, by name or number [{}]: ", InQuotes(guess)));
    std::string line;
    Require(static_cast<bool>(std::getline(std::cin, line)), "name the column with --target");
    const std::string answer(TrimSpace(line));
    if (answer.empty()) return guess;
    if (const auto named = Vocabulary(columns).Find(answer)) return columns[*named];
    for (size_t i = 0; i < columns.size(); ++i) {
      if (answer == std::to_string(i + 1)) return columns[i];
    }
    Tell(fmt::format("that is none of them; {}\n", SuggestName(answer, columns)));
  }
}

/// Whether somebody can see a question and answer it, and no program waits for the result.
bool CanAsk() {
  return isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 && isatty(STDERR_FILENO) != 0 &&
         tcgetpgrp(STDIN_FILENO) == getpgrp();
}

void RunInit(const InitArguments& arguments) {
  StarterRequest request = arguments.request;
  request.data = arguments.data.path;
  request.assignments = arguments.data.assignments;
  const std::string& path = request.job_path;
  RequireOutput("--out", path, {request.data});
  std::error_code left_to_the_writer;
  Require(arguments.overwrite || !std::filesystem::is_regular_file(path, left_to_the_writer),
          "{} exists; name another file with --out, or replace it with --overwrite", path);
  if (!arguments.json && CanAsk()) request.ask_for_target = AskForTarget;
  const Starter starter = DraftStarter(request);
  SaveBeforeStopping(path, [&] { WriteFile(path, starter.text); });

  const std::string next = "singa-like train " + PathWord(path);
  if (!arguments.json) {
    Print(
        fmt::format("{}\n\nwrote {}; next:\n  {}\n", fmt::join(starter.choices, "\n"), path, next));
    return;
  }
  PrintJson({{"job", path},
             {"format", starter.format},
             {"samples", starter.samples},
             {"target", starter.format == "table" ? Json(starter.target) : Json()},
             {"classes", starter.classes > 0 ? Json(starter.classes) : Json()},
             {"choices", starter.choices},
             {"next", next}});
}

}  // namespace

void AddInit(CLI::App* program) {
  const auto arguments = std::make_shared<InitArguments>();
  StarterRequest& request = arguments->request;
  CLI::App* command = AddCommand(program, "init", "Look at your data, and write a job for it",
                                 kInitHelp, &arguments->json);
  arguments->data.AddTo(command, "DATA", "A table, a folder of images, text or LIBSVM rows");
  command->get_option("DATA")->check(NotEmpty);
  command
      ->add_option("--target", request.targets,
                   "A table's column to predict, or several; default: a guess")
      ->type_name("COLUMN")
      ->allow_extra_args(false)
      ->take_all()
      ->check(NotEmpty);
  command
      ->add_option("--pretrained", request.pretrained,
                   "A model to fine-tune: hf:NAME, a folder or a model file")
      ->type_name("MODEL")
      ->check(NotEmpty);
  command->add_option("--out", request.job_path, "The job file; default: job.prototxt")
      ->type_name("FILE")
      ->check(NotEmpty);
  command->add_flag("--overwrite", arguments->overwrite, "Replace FILE if it exists");
  command->callback([arguments] { RunInit(*arguments); });
}

}  // namespace singa::cli
