#pragma once

#include <optional>
#include <string>
#include <vector>

#include "singa-like/core/tensor.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

/// The pixels that have one class in the masks, in the predictions, and in both.
struct Overlap {
  size_t labelled = 0, predicted = 0, both = 0;

  /// The intersection over the union. A class that no pixel has in either has none.
  std::optional<double> iou() const;
  bool operator==(const Overlap&) const = default;
};

/// The errors in one of a regression's targets.
struct TargetMetrics {
  std::string name;
  double rmse = 0, mae = 0;
  /// A constant target has none.
  std::optional<double> r2 = {};

  bool operator==(const TargetMetrics&) const = default;
};

/// Means over samples.
struct Metrics {
  size_t samples = 0;
  double loss = 0;
  /// For classification.
  std::optional<double> accuracy = {};
  /// For regression: the root of the mean squared error of an output.
  std::optional<double> rmse = {};
  /// Whether the means are over tokens, which `samples` then counts.
  bool of_tokens = false;
  /// Where the means are over pixels: those that count.
  std::optional<size_t> pixels = {};
  /// For the evaluation of a segmentation: one for each class, summed over all samples.
  std::vector<Overlap> overlaps = {};

  // A Model's evaluation gives those of the following that are defined for its samples.

  /// The area under the ROC curve, for up to 100 classes, and the F1 score. Of two classes they are
  /// the second's. Otherwise they are the means over the classes or labels, each against the rest.
  std::optional<double> auc = {}, f1 = {};
  /// The mean absolute error, and the share of the variance that is explained. Of several targets
  /// they are the means.
  std::optional<double> mae = {}, r2 = {};
  /// Where several targets have names: one for each.
  std::vector<TargetMetrics> targets = {};

  /// exp(loss), for tokens.
  std::optional<double> perplexity() const;
  /// The mean IoU of the classes that have one.
  std::optional<double> iou() const;

  /// Takes in more samples, each with the same weight as these, or each pixel with the same.
  /// It drops what does not follow from two parts' figures: the AUC, F1, R² and `targets`.
  Metrics& operator+=(const Metrics& more);
};

/// A score for each sample of a batch.
class Metric {
 public:
  virtual ~Metric() = default;

  virtual void Setup(const MetricConf& /*conf*/) {}
  virtual Tensor Forward(const Tensor& prediction, const Tensor& target) = 0;
  /// The mean of Forward.
  double Evaluate(const Tensor& prediction, const Tensor& target);
};

/// 1 where the target's class has one of the top_k highest scores, else 0. Targets are labels, or
/// rows whose largest value marks the class. A single output is the probability of class 1.
class Accuracy : public Metric {
 public:
  explicit Accuracy(size_t top_k = 1);

  void Setup(const MetricConf& conf) override { *this = Accuracy(conf.top_k()); }
  Tensor Forward(const Tensor& prediction, const Tensor& target) override;
  size_t top_k() const { return top_k_; }

 private:
  size_t top_k_;
};

}  // namespace singa
