// Fit, for more kinds of samples than its public form takes.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "data/sample_source.h"
#include "singa-like/train/train.h"

namespace singa {

/// Samples to fit or to validate on.
struct Feed {
  /// With `source` it has only the targets and weights. With `next` it is the first batch, which
  /// shows what all are like.
  Samples samples = {};
  /// Samples that are read as they are needed.
  std::shared_ptr<const SampleSource> source = nullptr;
  /// These two are as in a BatchStream.
  std::function<std::optional<Feed>()> next = {};
  size_t batches = 0;
};

TrainResult FitFeed(Net* net, const Feed& train, const JobConf& settings,
                    const TrainOptions& options, const Feed& validation, const ModelInfo& known);

/// Train, for a job with an input_shape, whose training set is `train` and no file.
TrainResult TrainOnFeed(const JobConf& job, const Feed& train, const TrainOptions& options);

/// Model::Evaluate for all the samples of a feed.
Metrics EvaluateFeed(const Model& model, const Feed& feed);

}  // namespace singa
