// What a command is, and the arguments that commands share.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "singa-like/io/model.h"
#include "singa-like/train/job.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace singa::cli {

// Each of these adds a command to the program, with the code that runs it.
void AddInit(CLI::App* program);
void AddTrain(CLI::App* program);
void AddEval(CLI::App* program);
void AddPredict(CLI::App* program);
void AddGenerate(CLI::App* program);
void AddEmbed(CLI::App* program);
void AddTokenize(CLI::App* program);
void AddQuantize(CLI::App* program);
void AddImport(CLI::App* program);
void AddExport(CLI::App* program);
void AddSummary(CLI::App* program);
void AddBench(CLI::App* program);
void AddDevices(CLI::App* program);

/// Adds a command that takes --json.
CLI::App* AddCommand(CLI::App* program, const std::string& name, const std::string& description,
                     const std::string& footer, bool* json);

// Checks of an option's text. They give the complaint, or nothing.
std::function<std::string(const std::string&)> WholeNumber(int most);
std::string NotEmpty(const std::string& text);

/// The path of a file to read, where "-" stands for standard input.
std::string StandardInputForDash(const std::string& path);

/// JOB and --set.
struct JobArguments {
  void AddTo(CLI::App* command, const std::string& name = "JOB",
             const std::string& description = "The job file");
  Job Load() const;
  /// For a command that does not train: warns of each --set of a field that only training reads,
  /// or of one that is `unused` too.
  void WarnOfUnused(const char* command, std::vector<std::string_view> unused) const;

  std::string path;
  std::vector<std::string> assignments;
};

/// MODEL, --device, --threads and --widen.
struct ModelArguments {
  void AddTo(CLI::App* command);
  Model Load() const;

  std::string path;
  ModelOptions options;
};

/// --format, --skip-bad-images, and --set for how tables are written.
struct DataArguments {
  void AddTo(CLI::App* command);
  SourceConf Source(const std::string& path, const ModelInfo& info) const;
  DataConf Settings(const std::vector<SourceConf>& sources, const ModelInfo& info) const;

  std::string format;
  bool skip_bad_images = false;
  std::vector<std::string> assignments;
};

}  // namespace singa::cli
