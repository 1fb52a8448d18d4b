// What a command is, and the arguments that commands share.
#pragma once

#include <functional>
#include <string>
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

/// Rejects an `option` whose file is one that the command reads.
void RequireOtherFile(const char* option, const std::string& output, const std::string& input);

/// JOB and --set.
struct JobArguments {
  void AddTo(CLI::App* command, const std::string& name = "JOB",
             const std::string& description = "The job file");
  Job Load() const { return Job::Load(path, assignments); }

  std::string path;
  std::vector<std::string> assignments;
};

/// MODEL, --device and --threads.
struct ModelArguments {
  void AddTo(CLI::App* command);
  Model Load() const { return Model::Load(path, options); }

  std::string path;
  ModelOptions options;
};

/// --format and --skip-bad-images.
struct DataArguments {
  void AddTo(CLI::App* command);
  SourceConf Source(const std::string& path, const ModelInfo& info) const;
  DataConf Settings() const;

  std::string format;
  bool skip_bad_images = false;
};

}  // namespace singa::cli
