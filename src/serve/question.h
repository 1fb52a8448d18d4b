#pragma once

#include <optional>
#include <string>
#include <vector>

#include "singa-like/io/model.h"

namespace singa {

/// An AUC needs the scores of all samples at once, and a search for each of them.
inline constexpr size_t kMostRankedClasses = 100;

inline constexpr int kNoClass = -1;

/// What a set's targets ask of a model, which decides the metrics that apply.
struct Question {
  enum Kind {
    /// Tokens, masks, quantiles, or whatever a user's loss makes of values.
    kOther,
    /// One class for each sample.
    kClasses,
    /// Yes or no for each of several labels.
    kLabels,
    kValues,
  };

  /// `targets` are as the user gave them. Without any, the kind is kOther.
  static Question Of(const Model& model, const Tensor& targets);

  bool classifies() const { return kind == kClasses || kind == kLabels; }
  bool ranks() const { return classifies() && width <= kMostRankedClasses; }
  /// Of two classes, the AUC and F1 are those of the second alone.
  size_t first_judged() const { return kind == kClasses && width == 2 ? 1 : 0; }

  /// How much each sample counts: its weight, or 1 if there are none, and 0 if it is ignored.
  std::vector<double> Weights(const Tensor& targets, const Tensor& weights) const;
  /// Each sample's class, or kNoClass if it is ignored: from labels, from a binary loss's single
  /// value, or from rows whose largest value marks the class.
  std::vector<int> TrueClasses(const Tensor& targets) const;

  Kind kind = kOther;
  /// The number of classes, labels or values.
  size_t width = 0;
  std::optional<int> ignored = {};
  /// One for each of several values, or none.
  std::vector<std::string> target_names = {};
};

}  // namespace singa
