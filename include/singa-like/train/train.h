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
  /// What was made of each column, or of the folders of images.
  std::vector<std::string> description = {};
  /// The steps that a resumed run had taken.
  uint64_t steps_done = 0;
  /// What the model will hold beside the net, such as the fitted normalisation.
  ModelInfo info = {};
  size_t processes = 1;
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
  /// Of its training steps in this call alone.
  double seconds = 0;
  double samples_per_second = 0;
};

struct TrainOptions {
  /// The folder for model.safetensors, checkpoint.safetensors, metrics.csv and report.html, which
  /// are written after each epoch (less often in a long run of very quick ones). It is created if
  /// need be. Empty: nothing is written.
  std::string out = {};
  /// What to do with a run that is in that folder: replace it, or go on from its checkpoint. With
  /// no checkpoint there yet, resuming starts afresh.
  bool overwrite = false;
  bool resume = false;
  /// Asked between steps. If it says so, the run writes a checkpoint and throws Interrupted.
  std::function<bool()> should_stop = {};

  /// The processes that train together. Null: Group::World(). All make the same call, and get the
  /// same result or an error; only the first one uses its `out`.
  std::shared_ptr<Group> group = nullptr;

  // Observers run on the caller's thread, in every process that has them, and change no result. One
  // that throws ends the run.
  std::function<void(const TrainStart&)> on_start = {};
  /// Up to ten times a second.
  std::function<void(const TrainStatus&)> on_progress = {};
  std::function<void(const EpochResult&)> on_epoch = {};
};

class Interrupted : public Error {
 public:
  using Error::Error;
};

struct TrainResult {
  /// With validation data the best epoch's, unless the job keeps the last.
  Model model;
  /// The last epoch's.
  Metrics train;
  /// The model's.
  std::optional<Metrics> validation;
  std::optional<Metrics> test;
  std::vector<EpochResult> epochs;
  /// The model's, counted from 1.
  uint32_t kept_epoch = 0;
  /// Of the whole call.
  double seconds = 0;
  size_t processes = 1;
};

/// Runs a job. Bad input is an InputError, before any training and with no file changed. A loss
/// that is not finite is a DivergenceError, and leaves the last good files.
///
///     const TrainResult result = Train("job.prototxt", {.out = "run"});
///     const Tensor scores = result.model.Predict(images);
TrainResult Train(const Job& job, const TrainOptions& options = {});
TrainResult Train(const std::string& job_path, const TrainOptions& options = {});

/// Samples [N, ...] of raw values, or SparseRows, and their labels or rows of values.
struct Samples {
  Tensor x = {};
  Tensor targets = {};
  /// In place of x: one batch for each of the net's inputs, whose axes may then vary.
  std::vector<Tensor> inputs = {};
  /// How much each sample counts: [N] values of 0 or more, of which only the ratios matter. Empty:
  /// all count the same.
  Tensor weights = {};
};

/// Train, for a compiled net and samples in memory. `settings` says how, and has no layers, loss,
/// optimizer, device or paths. The net keeps what it has learnt, whatever ends the run, and the
/// result's model is a view of it. A run cannot be resumed, but the net can be fitted again: with
/// that model's info as `known`, its class names, scaling and "standard" normalisation stay.
TrainResult Fit(Net* net, const Samples& train, const JobConf& settings,
                const TrainOptions& options = {}, const Samples& validation = {},
                const ModelInfo& known = {});

}  // namespace singa
