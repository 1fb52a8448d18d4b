#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <filesystem>

#include "train/job_net.h"

namespace singa::cli {

CLI::App* AddCommand(CLI::App* program, const std::string& name, const std::string& description,
                     const std::string& footer, bool* json) {
  CLI::App* command = program->add_subcommand(name, description)->group("Commands")->footer(footer);
  command->add_flag("--json", *json, "Print the result as one JSON object");
  return command;
}

void RequireOtherFile(const char* option, const std::string& output, const std::string& input) {
  std::error_code missing;
  Require(!std::filesystem::equivalent(output, input, missing),
          "{} would replace {}, which this command reads; choose another file", option, input);
}

void JobArguments::AddTo(CLI::App* command, const std::string& name,
                         const std::string& description) {
  command->add_option(name, path, description)->required()->type_name("");
  // One string at a time: into a vector, CLI11 would split a list at its commas.
  command
      ->add_option(
          "--set",
          [this](const CLI::results_t& values) {
            assignments = values;
            return true;
          },
          "Change a field of the job; repeat it for several")
      ->type_name("FIELD=VALUE")
      ->take_all();
}

void ModelArguments::AddTo(CLI::App* command) {
  command->add_option("MODEL", path, "A model.safetensors from train")->required()->type_name("");
  command->add_option("--device", options.device, "auto (the default), cpu, cuda, cuda:1...")
      ->type_name("NAME");
  command->add_option("--threads", options.threads, "CPU threads; default: all cores")
      ->type_name("N")
      ->check(WholeNumber(kMaxJobThreads));
}

std::function<std::string(const std::string&)> WholeNumber(int most) {
  return [most](const std::string& text) -> std::string {
    int value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    if (value >= 1 && value <= most && std::to_string(value) == text) return "";
    return fmt::format("expected a whole number from 1 to {}, got \"{}\"", most, text);
  };
}

std::string NotEmpty(const std::string& text) {
  return text.empty() ? "expected a value, got an empty one" : "";
}

void DataArguments::AddTo(CLI::App* command) {
  command->add_option("--format", format, "table, libsvm, array or images; default: by content")
      ->type_name("NAME")
      ->check(NotEmpty);
  command->add_flag("--skip-bad-images", skip_bad_images,
                    "Pass over damaged images, and count them");
}

SourceConf DataArguments::Source(const std::string& path, const ModelInfo& info) const {
  SourceConf source;
  source.set_path(path);
  if (!format.empty()) source.set_format(format);
  // A pipe cannot be looked into, so it is taken to hold what the model was trained on.
  std::error_code left_to_the_reader;
  if (format.empty() && std::filesystem::is_fifo(path, left_to_the_reader)) {
    source.set_format(info.has_table()    ? "table"
                      : info.has_libsvm() ? "libsvm"
                      : info.has_resize() ? "images"
                                          : "array");
  }
  return source;
}

DataConf DataArguments::Settings() const {
  DataConf conf;
  conf.set_skip_bad_images(skip_bad_images);
  return conf;
}

}  // namespace singa::cli
