#pragma once

#include <memory>
#include <string>
#include <vector>

#include "singa-like/core/tensor.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

/// How far a batch of predictions is from its targets. To write one, override Forward and Backward,
/// or derive from LossModule.
class Loss {
 public:
  virtual ~Loss() = default;

  virtual void Setup(const LossConf& conf);
  const LossConf& conf() const { return conf_; }

  /// One value a sample. With kTrain it saves what Backward needs; with kEval it changes nothing.
  virtual Tensor Forward(int flag, const Tensor& prediction, const Tensor& target) = 0;
  /// The gradient of the sum of the last Forward's values: it is not divided by the batch's size.
  virtual Tensor Backward() = 0;
  /// The mean of Forward over the samples that are not ignored.
  double Evaluate(int flag, const Tensor& prediction, const Tensor& target);
  /// One value a sample, as a differentiable function of the prediction.
  Tensor operator()(const Tensor& prediction, const Tensor& target);

 protected:
  LossConf conf_;
};

/// A loss whose author writes only the forward function, in tensor operations.
class LossModule : public Loss {
 public:
  /// One value a sample.
  virtual Tensor Compute(const Tensor& prediction, const Tensor& target) = 0;

  Tensor Forward(int flag, const Tensor& prediction, const Tensor& target) final;
  Tensor Backward() final;

 private:
  std::vector<Tensor> gradients_;
};

class ClassWeights;
struct LossType;

/// A loss that LossConf names, computed together with its gradient. Targets are class labels ([N]
/// of kInt, or whole numbers) or rows of values shaped like the prediction. Forward applies any
/// label_smoothing whatever its flag; a Net does so only in training.
class BuiltInLoss : public Loss {
 public:
  explicit BuiltInLoss(const std::string& type);

  void Setup(const LossConf& conf) override;
  Tensor Forward(int flag, const Tensor& prediction, const Tensor& target) override;
  Tensor Backward() override;

 private:
  friend class Objective;

  const ClassWeights* class_weights() const {
    return conf_.class_weight().empty() ? nullptr : class_weights_.back().get();
  }

  const LossType* type_;
  std::vector<Tensor> gradients_;
  // The last is in use. A recorded step may still read the others.
  std::vector<std::shared_ptr<const ClassWeights>> class_weights_;
};

/// −Σ t·log softmax(x), from the logits x. For logits [N, tokens, classes] and labels [N, tokens]
/// it gives a loss for each token, and a net's step takes their mean. The same holds for the pixels
/// of logits [N, classes, H, W] and labels [N, H, W], and of grids with one axis or three.
class SoftmaxCrossEntropy : public BuiltInLoss {
 public:
  SoftmaxCrossEntropy() : BuiltInLoss("softmax_cross_entropy") {}
};

/// −Σ t·log y, from the probabilities y. Its canonical link is softmax.
class CrossEntropy : public BuiltInLoss {
 public:
  CrossEntropy() : BuiltInLoss("cross_entropy") {}
};

/// −Σ t·log y + (1 − t)·log(1 − y). Its canonical link is sigmoid.
class BinaryCrossEntropy : public BuiltInLoss {
 public:
  BinaryCrossEntropy() : BuiltInLoss("binary_cross_entropy") {}
};

/// The same with y = sigmoid(x), from the logits x.
class SigmoidCrossEntropy : public BuiltInLoss {
 public:
  SigmoidCrossEntropy() : BuiltInLoss("sigmoid_cross_entropy") {}
};

/// ½·Σ(y − t)². Its canonical link is identity.
class MSE : public BuiltInLoss {
 public:
  MSE() : BuiltInLoss("mse") {}
};

/// Σ|y − t|.
class MAE : public BuiltInLoss {
 public:
  MAE() : BuiltInLoss("mae") {}
};

/// The sum of ½·e² for each error e = y − t up to delta in size, and delta·(|e| − ½·delta) beyond.
class Huber : public BuiltInLoss {
 public:
  explicit Huber(double delta = 1);
};

/// The pinball loss Σ max(q·(t − y), (q − 1)·(t − y)), which is least at the target's quantile q.
/// With several quantiles each has an output, and a target of one value serves them all.
class Quantile : public BuiltInLoss {
 public:
  explicit Quantile(const std::vector<double>& quantiles = {0.5});
};

/// −Σ t·(1 − p)^gamma·log p with p = softmax(x), from the logits x (Lin et al. 2017).
class Focal : public BuiltInLoss {
 public:
  explicit Focal(double gamma = 2);
};

/// −Σ t·(1 − p)^gamma·log p + (1 − t)·p^gamma·log(1 − p) with p = sigmoid(x), from the logits x.
class SigmoidFocal : public BuiltInLoss {
 public:
  explicit SigmoidFocal(double gamma = 2);
};

/// Σ t·(log t − log softmax(x)), from the logits x and the probabilities t.
class KLDivergence : public BuiltInLoss {
 public:
  KLDivergence() : BuiltInLoss("kl_divergence") {}
};

std::shared_ptr<Loss> CreateLoss(const LossConf& conf = {});

/// Throws unless every label is a whole number from 0 to classes − 1, or is ignored, and names the
/// first row, counted from 1, that is not.
void RequireLabels(const Tensor& labels, size_t classes, const LossConf& conf = {});

}  // namespace singa
