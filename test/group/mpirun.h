#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/program.h"

namespace singa::test {

/// Runs the real program under the real mpirun. It skips where the build has no MPI.
class Mpirun : public Program {
 protected:
  void SetUp() override;

  /// The program's command line to train a job in float64, with these for --set.
  static Arguments Training(const std::string& out, const Arguments& settings = {},
                            const std::string& job = "job.prototxt");
  /// One process for each command line. Process i leaves its number in the file "pid<i>".
  Outcome LaunchEach(const std::vector<Arguments>& commands,
                     const std::function<void(int)>& meanwhile = {}) const;
  /// For a command that must succeed. A single process has no launcher.
  Outcome RunOn(size_t processes, const Arguments& command) const;
  nlohmann::json JsonOn(size_t processes, Arguments command) const;

  /// Expects this status, and exactly one error, which has `words`.
  static void ExpectOneError(const Outcome& outcome, int status, const std::string& words);
  /// Expects the same weights and metrics in two runs' folders, to rounding.
  void ExpectSameRun(const std::string& actual, const std::string& expected) const;

  /// Writes images.prototxt, with 23 images of two classes in photos/ and 2 in held_out/. All but
  /// the last in photos/ have `first_channels`, and the others 3.
  void WriteImageJob(size_t first_channels = 3) const;
};

}  // namespace singa::test
