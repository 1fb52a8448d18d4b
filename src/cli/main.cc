#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/processes.h"
#include "cli/stop_signals.h"
#include "cli/wrong_call.h"

namespace singa::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadInput = 2;

constexpr const char* kProgramHelp = R"(From your data to predictions:
  singa-like init penguins.csv
  singa-like summary job.prototxt
  singa-like train job.prototxt --out run
  singa-like eval run/model.safetensors held_out.csv
  singa-like predict run/model.safetensors new.csv --top 3

"singa-like train --help" shows a job file, and each command has such a page.
Exit status: 0, 2 for a wrong call or bad input, 1 for any other failure.)";

void PrepareStreams() {
  // A closed pipe and a limit on file size become errors of the write.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // A file that took the number of a closed stream would receive what we print.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

// After "--" every word is a name. CLI11 takes a "--" that follows a command's required arguments
// for the end of that command, so it never sees one. A name that looks like an option gets this
// prefix instead, which leaves it the same path, and loses it again when it has been parsed.
constexpr std::string_view kNamePrefix = "././";

/// The program's arguments, last first, as CLI11 takes them.
std::vector<std::string> WordsToParse(int argc, char** argv) {
  std::vector<std::string> words;
  bool only_names = false;
  for (const std::string word : std::span(argv + 1, argv + argc)) {
    if (word == "--" && !std::exchange(only_names, true)) continue;
    const bool like_option = word.size() > 1 && word.starts_with('-');
    words.push_back(only_names && like_option ? std::string(kNamePrefix) + word : word);
  }
  std::ranges::reverse(words);
  return words;
}

void RestoreNames(CLI::App* program) {
  const auto restore = [](const std::string& word) {
    const bool prefixed = word.starts_with(std::string(kNamePrefix) + '-');
    return prefixed ? word.substr(kNamePrefix.size()) : word;
  };
  for (CLI::App* command : program->get_subcommands({})) {
    for (CLI::Option* option : command->get_options()) {
      if (option->get_positional()) option->transform(restore);
    }
  }
}

int RunProgram(int argc, char** argv) {
  CLI::App program("singa-like trains neural networks and predicts with them.", "singa-like");
  program.footer(kProgramHelp)->require_subcommand(1);
  program.set_help_flag("-h,--help", "Print this page");
  program.set_version_flag("--version", "singa-like " SINGA_VERSION, "Print the version");
  program.get_formatter()->column_width(22);
  program.get_formatter()->label("SUBCOMMAND", "COMMAND");
  program.get_formatter()->label("Positionals", "Arguments");
  program.get_formatter()->label("POSITIONALS", "Arguments");
  program.get_formatter()->label("REQUIRED", "");
  // Newer versions of CLI11 would fill the footers as paragraphs, and drop their indentation.
  [](auto& formatter) {
    if constexpr (requires { formatter.enable_footer_formatting(false); })
      formatter.enable_footer_formatting(false);
  }(*program.get_formatter());
  for (const auto add : {AddInit, AddTrain, AddEval, AddPredict, AddGenerate, AddEmbed, AddTokenize,
                         AddQuantize, AddImport, AddExport, AddSummary, AddBench, AddDevices}) {
    add(&program);
  }
  RestoreNames(&program);
  if (argc < 2) {
    Tell(program.help());
    return kBadInput;
  }

  try {
    if (argv[1] == std::string_view("help")) {
      program.parse(argc > 2 ? std::vector<std::string>{"--help", argv[2]}
                             : std::vector<std::string>{"--help"});
    } else {
      program.parse(WordsToParse(argc, argv));  // This runs the command.
    }
  } catch (const CLI::CallForHelp&) {
    Print(program.help());
  } catch (const CLI::CallForVersion& version) {
    Print(fmt::format("{}\n", version.what()));
  } catch (const CLI::ParseError& error) {
    RejectCall(program, error);
  }
  return 0;
}

int Fail(const char* message, int status) {
  if (AwaitTurnToReport()) Tell(fmt::format("error: {}\n", message));
  return status;
}

}  // namespace
}  // namespace singa::cli

int main(int argc, char** argv) {
  namespace cli = singa::cli;
  cli::PrepareStreams();
  cli::ExitOnStopSignals();
  try {
    return cli::RunProgram(argc, argv);
  } catch (const singa::InputError& error) {
    return cli::Fail(error.what(), cli::kBadInput);
  } catch (const std::bad_alloc&) {
    return cli::Fail("out of memory; try a smaller batch_size, net or data set", cli::kFailure);
  } catch (const std::exception& error) {
    return cli::Fail(error.what(), cli::kFailure);
  }
}
