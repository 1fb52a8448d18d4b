#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "singa-like/io/model.h"
#include "singa-like/io/model_file.h"
#include "singa-like/train/job.h"

namespace singa {

/// What is about to be trained. Every check has passed.
struct TrainStart {
  const Net& net;
  size_t train_samples = 0;
  size_t validation_samples = 0;
  size_t test_samples = 0;
  /// What init_from loaded.
  std::optional<InitReport> init = {};
};

struct TrainStatus {
  uint32_t epoch = 0;  ///< Counted from 1.
  uint32_t epochs = 0;
  uint64_t steps_done = 0;  ///< Of the whole run.
  uint64_t steps = 0;
  /// Over this epoch so far.
  Metrics train = {};
  double samples_per_second = 0;
  /// An estimate, from the pace so far.
  double seconds_left = 0;
};

struct EpochResult {
  uint32_t epoch = 0;  ///< Counted from 1.
  /// At the epoch's last step.
  double learning_rate = 0;
  /// Over the epoch's batches, each as the net was when it met them.
  Metrics train = {};
  std::optional<Metrics> validation = {};
  /// Of its training steps alone.
  double seconds = 0;
};

struct TrainOptions {
  /// The folder for model.safetensors and metrics.csv, which are written when training has
  /// succeeded. It is created if need be. Empty: nothing is written.
  std::string out = {};
  /// Whether a run that is in that folder may be replaced.
  bool overwrite = false;

  // Observers run on the caller's thread and change no result. One that throws ends the run.
  std::function<void(const TrainStart&)> on_start = {};
  /// Up to ten times a second.
  std::function<void(const TrainStatus&)> on_progress = {};
  std::function<void(const EpochResult&)> on_epoch = {};
};

struct TrainResult {
  Model model;
  /// The last epoch's.
  Metrics train;
  std::optional<Metrics> validation;
  std::optional<Metrics> test;
  std::vector<EpochResult> epochs;
  /// Of the whole call.
  double seconds = 0;
};

/// Runs a job. Bad input is an InputError before any training, and a loss that is not finite a
/// DivergenceError; after either, no file has changed.
///
///     const TrainResult result = Train("job.prototxt", {.out = "run"});
///     const Tensor scores = result.model.Predict(images);
TrainResult Train(const Job& job, const TrainOptions& options = {});
TrainResult Train(const std::string& job_path, const TrainOptions& options = {});

}  // namespace singa
