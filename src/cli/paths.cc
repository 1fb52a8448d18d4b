#include "cli/paths.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "hub/pretrained_model.h"
#include "io/file.h"
#include "model/settings.h"
#include "train/run_folder.h"

namespace singa::cli {
namespace {

/// A terminal and /dev/null do not count: nothing there is read back.
bool IsStandardOutput(const std::string& path) {
  struct stat file{};
  struct stat out{};
  return stat(path.c_str(), &file) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
         !S_ISCHR(file.st_mode) && file.st_dev == out.st_dev && file.st_ino == out.st_ino;
}

void RequireImported(const std::string& path) {
  Require(!HasEnding(path, {".onnx", ".caffemodel"}),
          "{} is another program's model; make one of ours with \"singa-like import\"", path);
}

}  // namespace

bool HasEnding(const std::string& path, const std::vector<std::string>& endings) {
  const std::string lower = ToLower(path);
  return std::ranges::any_of(endings, [&](const auto& ending) { return lower.ends_with(ending); });
}

// A model starts with its header's length in eight bytes, the last of which is 0; text has no 0.
bool IsModelFile(const std::string& path) {
  std::error_code left_to_the_reader;
  if (path.ends_with(".safetensors") || HasEnding(path, {".onnx"}) || IsCheckpoint(path) ||
      std::filesystem::exists(std::filesystem::path(path) / RunFolder::kModel, left_to_the_reader))
    return true;
  if (!std::filesystem::is_regular_file(path, left_to_the_reader)) return false;
  return At(path, [&] {
    const ByteSource file = ByteSource::Open(path);
    return file.size() > 8 && file.Read(7, 2) == std::string_view("\0{", 2);
  });
}

void RequireModelPath(const std::string& path) {
  if (IsCheckpoint(path) || HasEnding(path, {".onnx"})) return;
  const std::string inside = std::filesystem::path(path) / RunFolder::kModel;
  std::error_code left_to_the_reader;
  Require(path.empty() || !std::filesystem::exists(inside, left_to_the_reader),
          "{} is a run's folder; name its model, {}", path, inside);
  Require(!HasEnding(path, {".prototxt"}),
          "{}: expected a model, but this is a job; \"singa-like train\" makes its model", path);
  RequireImported(path);
}

void RequireJobPath(const std::string& path) {
  std::error_code left_to_the_reader;
  const bool folder = std::filesystem::is_directory(path, left_to_the_reader);
  Require(!folder && !HasEnding(path, {".csv", ".tsv", ".svm", ".libsvm"}),
          "{}: expected a job file, but this is {}; \"singa-like init DATA\" writes a job", path,
          folder ? "a folder" : "data");
  RequireImported(path);
}

void RequireOtherFile(const char* option, const std::string& output, const std::string& input) {
  std::error_code missing;
  Require(!std::filesystem::equivalent(output, input, missing),
          "{} would replace {}, which this command reads; choose another file", option, input);
}

void RequireOutput(const char* option, const std::string& output,
                   const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    RequireOtherFile(option, output, input);
    if (std::error_code none; !std::filesystem::exists(input + "/config.json", none)) continue;
    for (const auto& file : std::filesystem::directory_iterator(input))  // Of a checkpoint.
      RequireOtherFile(option, output, file.path());
  }
  Require(!IsStandardOutput(output),
          "{} {} is standard output, where the result is printed too; choose another file", option,
          output);
  // A pipe is not tried, since closing it again would end its reader's input.
  std::error_code left_to_the_writer;
  if (!std::filesystem::is_fifo(output, left_to_the_writer)) const AtomicWriter trial(output);
}

}  // namespace singa::cli
