#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/program.h"

namespace singa::test {

/// The program, with a run of two epochs in run/ that can be given more.
class Fault : public Program {
 protected:
  using Files = std::map<std::string, std::string>;
  static constexpr const char* kModel = "run/model.safetensors";
  static constexpr const char* kCheckpoint = "run/checkpoint.safetensors";

  Fault();

  /// Trains in run/ with `option`, such as --resume.
  static Arguments Training(const std::string& option, const Arguments& settings = {});
  /// The calls of all other commands that write a file, which each names last.
  static std::vector<Arguments> WritingCalls(const std::string& file);
  /// All that a folder holds, hidden files too.
  Files FilesIn(const std::string& folder) const;

  /// Expects `status`, nothing on standard output, and an error that has each of `words`.
  static void ExpectFailure(const Outcome& outcome, int status, const Arguments& words);
  /// Expects --resume to end with the files of a run that met no fault.
  void ExpectResumes(const Arguments& settings = {}) const;
};

}  // namespace singa::test
