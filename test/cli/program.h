#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "train/small_job.h"

namespace singa::test {

/// Runs the real program, which lies beside the tests' own, in a SmallJobTest's folder.
class Program : public SmallJobTest {
 protected:
  struct Outcome {
    int status;  ///< Negative for a signal.
    std::string out;
    std::string err;
  };
  /// Descriptors for its streams, in place of capturing them.
  struct Streams {
    int out;
    int err;
  };
  static constexpr int kCapture = -1;
  using Arguments = std::vector<std::string>;

  /// The path of a program that lies beside the tests' own.
  static std::string Beside(const std::string& name);
  /// Runs any program, whose path comes first. `meanwhile` is called with the process's number.
  Outcome Spawn(Arguments arguments, Streams streams = {kCapture, kCapture},
                const std::function<void(int)>& meanwhile = {}) const;
  /// The same for singa-like.
  Outcome Run(Arguments arguments, Streams streams = {kCapture, kCapture},
              const std::function<void(int)>& meanwhile = {}) const;
  /// The standard output of a call that must succeed; the second form adds --json.
  std::string Output(const Arguments& arguments) const;
  nlohmann::json JsonOf(Arguments arguments) const;
  /// Expects status 2, nothing on standard output, and each of `words` on standard error.
  void ExpectRefusal(const Arguments& arguments, const std::vector<std::string>& words) const;

  /// Trains the job into run/, and returns the model's path.
  std::string TrainModel() const;
};

}  // namespace singa::test
