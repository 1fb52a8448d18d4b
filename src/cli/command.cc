#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

#include "cli/paths.h"
#include "data/formats.h"
#include "job/net.h"
#include "model/settings.h"
#include "singa-like/core/log.h"

namespace singa::cli {
namespace {

void AddSetOption(CLI::App* command, std::vector<std::string>* assignments,
                  const std::string& description) {
  // One string at a time: into a vector, CLI11 would split a list at its commas.
  command
      ->add_option(
          "--set",
          [assignments](const CLI::results_t& values) {
            *assignments = values;
            return true;
          },
          description)
      ->type_name("FIELD=VALUE")
      ->take_all();
}

/// What one --set says about how a table is written. The model decides all else.
TableConf TableSetting(const std::string& assignment) {
  Job job{JobConf()};
  job.Set(assignment);
  At("--set " + assignment, [&] {
    constexpr std::string_view kUser =
        "a trained model, for which only data.table.decimal_mark, data.table.missing, "
        "data.table.date_order, data.table.text_column and data.table.header_line can be set";
    RequireOnly(job.conf(), {"data"}, kUser);
    RequireOnly(job.conf().data(), {"table"}, kUser);
    RequireOnly(job.conf().data().table(),
                {"decimal_mark", "date_order", "missing", "header_line", "text_column"}, kUser);
  });
  return job.conf().data().table();
}

}  // namespace

CLI::App* AddCommand(CLI::App* program, const std::string& name, const std::string& description,
                     const std::string& footer, bool* json) {
  CLI::App* command = program->add_subcommand(name, description)->group("Commands")->footer(footer);
  command->add_flag("--json", *json, "Print the result as one JSON object");
  return command;
}

void JobArguments::AddTo(CLI::App* command, const std::string& name,
                         const std::string& description) {
  command->add_option(name, path, description)->required()->type_name("");
  AddSetOption(command, &assignments, "Change a field of the job; repeat it for several");
}

Job JobArguments::Load() const {
  RequireJobPath(path);
  return Job::Load(path, assignments);
}

void JobArguments::WarnOfUnused(const char* command, std::vector<std::string_view> unused) const {
  constexpr std::array kOnlyForTraining = {"epochs",  "schedule",       "init_from",         "keep",
                                           "monitor", "early_stopping", "checkpoint_minutes"};
  unused.insert(unused.end(), kOnlyForTraining.begin(), kOnlyForTraining.end());
  for (const std::string& assignment : assignments) {
    if (std::ranges::count(unused, assignment.substr(0, assignment.find_first_of(".[= "))) > 0)
      Warn(fmt::format("--set {} has no effect on {}", assignment, command));
  }
}

Model ModelArguments::Load() const {
  RequireModelPath(path);
  return Model::Load(path, options);
}

void ModelArguments::AddTo(CLI::App* command) {
  command->add_option("MODEL", path, "A model.safetensors, a checkpoint's folder or hf:NAME")
      ->required()
      ->type_name("");
  command->add_option("--device", options.device, "auto (the default), cpu, cuda, cuda:1...")
      ->type_name("NAME")
      ->check(NotEmpty);
  command->add_flag("--widen", options.widen, "Convert a checkpoint's 16-bit weights to float32");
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

std::string StandardInputForDash(const std::string& path) {
  return path == "-" ? "/dev/stdin" : path;
}

void DataArguments::AddTo(CLI::App* command) {
  command
      ->add_option("--format", format, "table, libsvm, array, images or text; default: by content")
      ->type_name("NAME")
      ->check(NotEmpty);
  command->add_flag("--skip-bad-images", skip_bad_images, "Skip damaged images, and count them");
  AddSetOption(command, &assignments, "Set data.table.decimal_mark, .missing, .header_line...");
}

SourceConf DataArguments::Source(const std::string& path, const ModelInfo& info) const {
  SourceConf source;
  source.set_path(path);
  if (!format.empty()) source.set_format(format);
  // A pipe cannot be looked into, so it is taken to hold what the model was trained on.
  std::error_code left_to_the_reader;
  if (format.empty() && std::filesystem::is_fifo(path, left_to_the_reader)) {
    source.set_format(info.has_table()    ? "table"
                      : info.has_text()   ? "text"
                      : info.has_libsvm() ? "libsvm"
                      : info.has_resize() ? "images"
                                          : "array");
  }
  return source;
}

DataConf DataArguments::Settings(const std::vector<SourceConf>& sources,
                                 const ModelInfo& info) const {
  const auto has_images = [](const SourceConf& one) {
    return FormatOf(one) == DataFormat::kImages;
  };
  Require(!skip_bad_images || std::ranges::any_of(sources, has_images),
          "--skip-bad-images has no effect, since no input is an image or a folder; drop it");
  DataConf conf;
  conf.set_skip_bad_images(skip_bad_images);
  const auto may_have_tables = [](const SourceConf& one) {
    std::error_code left_to_the_reader;
    return FormatOf(one) == DataFormat::kTable ||
           std::filesystem::is_directory(one.path(), left_to_the_reader);
  };
  for (const std::string& assignment : assignments) {
    // A checkpoint knows no table's columns.
    if (constexpr std::string_view kTarget = "data.target=";
        assignment.starts_with(kTarget) && info.has_text() && !info.has_table()) {
      conf.set_target(assignment.substr(kTarget.size()));
      continue;
    }
    conf.mutable_table()->MergeFrom(TableSetting(assignment));  // Words for `missing` add up.
    Require(std::ranges::any_of(sources, may_have_tables),
            "--set {} has no effect, since no input is a table; drop it", assignment);
  }
  return conf;
}

}  // namespace singa::cli
