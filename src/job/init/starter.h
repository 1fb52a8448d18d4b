// A first job for someone's data, as `init` writes it.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace singa {

struct StarterRequest {
  /// A table, plain text, LIBSVM rows or a folder of images.
  std::string data;
  /// A table's columns to predict. Without any, one is guessed.
  std::vector<std::string> targets = {};
  /// Where the job will be, which its paths start from.
  std::string job_path = "job.prototxt";
  /// Settings as Job::Set takes them. The data is read by them, and the job has them.
  std::vector<std::string> assignments = {};
  /// A model to fine-tune, as a job's pretrained.path takes it.
  std::string pretrained = {};
  /// Columns whose type in a table in memory says what they are, unless an assignment names them.
  /// These numbers are inputs whatever they look like.
  std::vector<std::string> categories = {}, numbers = {};
  /// If given, it chooses among the columns where no name shows which is the target.
  std::function<std::string(const std::vector<std::string>& columns, const std::string& guess)>
      ask_for_target = nullptr;
};

struct Starter {
  /// The job file.
  std::string text = {};
  /// What was found and chosen, in lines for the user.
  std::vector<std::string> choices = {};
  /// table, text, libsvm or images.
  std::string format = {};
  /// For a table: its first.
  std::string target = {};
  size_t samples = 0;
  /// 0 for a regression.
  size_t classes = 0;
};

/// Reads the data, and writes no file.
Starter DraftStarter(const StarterRequest& request);

/// The same for sparse rows that are in memory, with classes of these sizes or, with none, values.
Starter DraftSparseStarter(const StarterRequest& request, size_t rows, size_t width,
                           const std::vector<size_t>& counts);

}  // namespace singa
