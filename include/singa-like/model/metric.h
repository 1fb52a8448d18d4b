#pragma once

#include <optional>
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

  /// exp(loss), for tokens.
  std::optional<double> perplexity() const;
  /// The mean IoU of the classes that have one.
  std::optional<double> iou() const;

  /// Takes in more samples, each with the same weight as these, or each pixel with the same.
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
