#include "cli/wrong_call.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "model/settings.h"
#include "singa-like/proto/job.pb.h"

namespace singa::cli {
namespace {

/// The field of a job that an option such as --batch-size is named after, or nothing.
std::string FieldNamedLike(const std::string& option, bool only_tables) {
  std::string name = option.substr(std::min(option.find_first_not_of('-'), option.size()));
  std::ranges::replace(name, '-', '_');
  if (TableConf::descriptor()->FindFieldByName(name) != nullptr) return "data.table." + name;
  if (only_tables) return "";
  if (name == "lr") name = "learning_rate";
  if (JobConf::descriptor()->FindFieldByName(name) != nullptr) return name;
  if (OptimizerConf::descriptor()->FindFieldByName(name) != nullptr) return "optimizer." + name;
  if (DataConf::descriptor()->FindFieldByName(name) != nullptr) return "data." + name;
  return "";
}

std::string UnknownOption(const CLI::App& command, const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  std::vector<std::string> choices;
  for (const CLI::Option* option : command.get_options()) {
    if (option->nonpositional()) choices.push_back(option->get_name());
  }
  // The commands that read data for a trained model, which are those with DataArguments.
  const bool only_tables = std::ranges::count(choices, "--skip-bad-images") > 0;
  const std::string field =
      std::ranges::count(choices, "--set") > 0 ? FieldNamedLike(name, only_tables) : "";
  return fmt::format(
      "unknown option {}; {}", name,
      field.empty() ? Suggest(name, choices) : fmt::format("use --set {}=VALUE", field));
}

/// A word that was not understood explains most other complaints.
std::string Complaint(const CLI::App& program, const CLI::App& command,
                      const CLI::ParseError& error) {
  const bool chosen = &command != &program;
  const std::vector<std::string> extra = program.remaining(true);
  if (!extra.empty() && !chosen && !extra.front().starts_with('-')) {
    std::vector<std::string> choices;
    for (const CLI::App* other : program.get_subcommands({})) choices.push_back(other->get_name());
    return fmt::format("unknown command \"{}\"; {}", extra[0], Suggest(extra[0], choices));
  }
  if (!program.remaining().empty() && chosen)
    return fmt::format("the command comes first, before {}", extra[0]);
  if (!extra.empty() && extra.front().starts_with('-')) return UnknownOption(command, extra[0]);
  for (const CLI::Option* option : command.get_options()) {
    const bool single = option->get_multi_option_policy() == CLI::MultiOptionPolicy::Throw;
    if (option->nonpositional() && single && option->count() > 1)
      return fmt::format("{} is given {} times; give it once", option->get_name(), option->count());
  }
  return error.what();
}

}  // namespace

void RejectCall(const CLI::App& program, const CLI::ParseError& error) {
  const auto chosen = program.get_subcommands();
  const CLI::App& command = chosen.empty() ? program : *chosen.front();
  Reject("{}\nSee \"singa-like {}--help\".", Complaint(program, command, error),
         chosen.empty() ? "" : command.get_name() + " ");
}

}  // namespace singa::cli
