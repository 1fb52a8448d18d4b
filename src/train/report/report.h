#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "singa-like/train/train.h"
#include "train/report/baselines.h"
#include "train/report/importance.h"

namespace singa {

/// How a model goes on from the start of a set of text.
struct Writing {
  std::string prompt, text;
};
Writing SampleWriting(const Model& model, const Dataset& set);

/// A model's masks for some samples that are spread over a set. Empty if they are no pictures.
Tensor SampleMasks(const Model& model, const Dataset& set);

/// What a model made of a set.
struct Findings {
  /// "validation", "test" or "training": of the last, `data` is only a part.
  std::string set;
  Dataset data;
  Metrics metrics;
  /// On the host. Where the metrics have an accuracy: probabilities [samples, classes]. Else the
  /// outputs [samples, values], in the user's units.
  /// Empty where the metrics are of tokens, and the SampleMasks where they have an IoU.
  Tensor predictions;
  std::optional<Writing> writing = {};
  std::optional<Baseline> baseline = {};
  /// Only for the last set of a finished run.
  Importance importance = {};
};

struct RunReport {
  const JobConf& job;
  /// For its layers and classes: the weights may be a later epoch's.
  const Model& model;
  /// Counted from 1.
  uint32_t kept_epoch;
  /// Those that are done: at least one, of job.epochs().
  std::span<const EpochResult> epochs;
  /// If so with epochs left, it stopped early.
  bool finished;
  /// What was made of the data.
  std::span<const std::string> description;
  /// Of the kept model: one or two sets.
  std::span<const Findings> findings;
};

/// report.html, which needs no other file. It holds no times, so equal runs give equal pages.
std::string RenderReport(const RunReport& report);

/// The page of an unfinished run, as it is once nothing will replace it. Any other stays the same.
std::string AsStopped(std::string page);

}  // namespace singa
