#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "serve/question.h"
#include "singa-like/proto/layer.pb.h"
#include "train/report/mistakes.h"
#include "train/report/report.h"

namespace singa::html {

/// Whether each output says yes or no by itself for these targets.
bool JudgesEachLabel(const Tensor& targets, const LossConf& loss);

/// A classifier's answers, counted.
struct ClassCounts {
  struct Class {
    size_t actual = 0;
    size_t predicted = 0;
    size_t right = 0;

    /// NaN where there is nothing to divide by.
    double precision() const { return static_cast<double>(right) / predicted; }
    double recall() const { return static_cast<double>(right) / actual; }
    double f1() const { return 2.0 * right / (actual + predicted); }
  };

  ClassCounts(const Findings& findings, const LossConf& loss);

  /// If so, each output says yes or no by itself, and classes are not confused with one another.
  bool multi_label;
  Question question;
  std::vector<Class> classes;
  /// The counts above 0 off the diagonal, by true class · classes + predicted class.
  std::unordered_map<size_t, size_t> confused;
  /// Each sample's true class, unless there are several.
  std::vector<int> truth;
  size_t mistakes = 0;
  /// With multi_label, the samples that have no mistake in any label.
  size_t exact_matches = 0;
  /// By the probability of the wrong answer.
  WorstMisses worst;

 private:
  void AddChoice(size_t sample, std::span<const double> probabilities);
  void AddLabels(size_t sample, std::span<const double> probabilities,
                 std::span<const double> targets);
};

}  // namespace singa::html
