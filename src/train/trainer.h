#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "data/batches.h"
#include "singa-like/model/schedule.h"
#include "train/report/report.h"
#include "train/run_folder.h"
#include "train/run_state.h"
#include "train/stopwatch.h"
#include "train/weight_average.h"

namespace singa {

/// The training loop over a net and data that have passed their checks.
class Trainer {
 public:
  /// `folder` may be null. The net is as `state` left it, and in its group, if there is one.
  Trainer(const JobConf& conf, const TrainOptions& options, const JobData& data, Net* net,
          const RunFolder* folder, RunState state);

  /// It leaves the net with the weights of the epoch that is kept, or their average if the job has
  /// one, and the result's model is a view of it.
  TrainResult Run();

 private:
  /// Calls work() while the net has the weights that make the model: the average, or its own.
  void AsModel(const std::function<void()>& work) const;
  /// From wherever the state is within the epoch.
  EpochResult TrainEpoch();
  /// Nothing at the end of the epoch.
  std::optional<Batch> NextBatch(uint32_t epoch);
  Metrics TakeMetrics();
  void ShowProgress(double samples_per_second);
  /// Takes in the epoch that has just been trained, and returns whether it saved the run.
  bool EndEpoch(EpochResult epoch);
  /// Saves the run if that is due, and throws Interrupted if the caller asks for that.
  void Pause(bool just_saved);

  Findings Judge(const Dataset& set, const char* name) const;
  /// What the net makes of the validation set, or else, for the report, of some training samples.
  std::vector<Findings> JudgeEpoch() const;
  void RecallKeptModel();
  /// Whether the run stands at the end of the kept epoch.
  bool AtKeptEpoch() const;
  /// Writes the checkpoint, and whatever else is older than the last epoch.
  void Save();
  /// Writes the metrics and the report.
  void Publish(bool finished) const;
  void RequireFiniteWeights() const;
  [[noreturn]] void Diverge(const std::string& what) const;

  bool writes() const { return folder_ != nullptr && folder_->writes(); }
  /// 0 for a stream of unknown length.
  size_t steps_per_epoch() const {
    return data_.train_stream ? data_.train_stream->count : batches_.count();
  }
  uint64_t steps_done() const { return first_step_ + steps_taken_; }

  const JobConf& conf_;
  const TrainOptions& options_;
  const JobData& data_;
  Net& net_;
  Group& group_;
  const RunFolder* folder_;
  RunState state_;
  Batches batches_;
  Schedule schedule_;
  std::optional<WeightAverage> average_;

  Model model_;  // A view of the net. Evaluation goes through it, to give what the saved file will.
  std::vector<Tensor> kept_;        // Copies of the kept epoch's parameters, if they may be needed.
  std::vector<Findings> findings_;  // Of the kept model: JudgeEpoch's, and in the end the test's.
  mutable Baselines baselines_{data_.train};

  const uint64_t first_step_;
  uint64_t steps_taken_ = 0;
  size_t saved_epochs_;  // How many epochs the folder's checkpoint holds.
  Stopwatch clock_, since_checkpoint_, since_epoch_;
  double next_progress_ = 0;
};

}  // namespace singa
