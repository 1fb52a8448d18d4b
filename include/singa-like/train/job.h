#pragma once

#include <map>
#include <string>
#include <vector>

#include "singa-like/core/error.h"
#include "singa-like/proto/job.pb.h"

namespace singa {

/// A JobConf that remembers where each setting was written, so that an error can point there.
class Job {
 public:
  /// Relative paths in `conf` start at the working directory.
  Job(JobConf conf);  // NOLINT(*-explicit-*): a JobConf serves wherever a Job does

  /// Reads a job file, whose relative paths start at its folder, then Sets each of `assignments`.
  static Job Load(const std::string& path, const std::vector<std::string>& assignments = {});

  /// Replaces a field, list or block as the command line's --set does: "epochs=3",
  /// "input_shape=[1,28,28]", "layer[fc].dense_conf.num_output=5". Text needs no quotes, and a
  /// relative path starts at the working directory. If it throws, nothing has changed.
  void Set(const std::string& assignment);

  const JobConf& conf() const { return conf_; }

  /// Returns work(), and puts before the message of any Error that it throws where `field`
  /// ("optimizer", "layer[2]", "data.train.path") was set: "job.prototxt:14" or "--set epochs=0".
  /// Within a block it picks the field that the message names.
  template <class Work>
  decltype(auto) At(const std::string& field, const Work& work) const {
    try {
      return work();
    } catch (Error& error) {
      AddPlace(field, &error);
      throw;
    }
  }

  /// singa::Require, with the place of `field` before the message.
  template <class... Args>
  void Require(const std::string& field, bool condition, internal::Message<Args...> message,
               const Args&... args) const {
    At(field, [&] { singa::Require<Args...>(condition, message, args...); });
  }

 private:
  void AddPlace(const std::string& field, Error* error) const;

  JobConf conf_;
  std::string file_;
  // By the field's path: its line in the file, and the argument of Set that last replaced it.
  std::map<std::string, int> lines_;
  std::map<std::string, std::string> assignments_;
};

}  // namespace singa
