#pragma once

#include <memory>
#include <string>
#include <vector>

#include "singa-like/core/tensor.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

/// How far a batch of predictions is from its targets. To write one, override Forward and Backward.
class Loss {
 public:
  virtual ~Loss() = default;

  virtual void Setup(const LossConf& conf);
  const LossConf& conf() const { return conf_; }

  /// One value a sample. With kTrain it saves what Backward needs; with kEval it changes nothing.
  virtual Tensor Forward(int flag, const Tensor& prediction, const Tensor& target) = 0;
  /// The gradient of the sum of the last Forward's values: it is not divided by the batch's size.
  virtual Tensor Backward() = 0;
  /// The mean of Forward.
  double Evaluate(int flag, const Tensor& prediction, const Tensor& target);

 protected:
  LossConf conf_;
};

struct LossType;

/// A loss that LossConf names, computed with its gradient in one kernel. Targets are class labels
/// ([N] of kInt, or whole numbers) or rows of values shaped like the prediction.
class BuiltInLoss : public Loss {
 public:
  explicit BuiltInLoss(const std::string& type);

  void Setup(const LossConf& conf) override;
  Tensor Forward(int flag, const Tensor& prediction, const Tensor& target) override;
  Tensor Backward() override;

  /// For the library's own use.
  const LossType& type() const { return *type_; }

 private:
  const LossType* type_;
  std::vector<Tensor> gradients_;
};

/// −Σ t·log softmax(x), from the logits x.
class SoftmaxCrossEntropy : public BuiltInLoss {
 public:
  SoftmaxCrossEntropy() : BuiltInLoss("softmax_cross_entropy") {}
};

std::shared_ptr<Loss> CreateLoss(const LossConf& conf = {});

/// Throws unless every label is a whole number from 0 to classes − 1, and names the first row,
/// counted from 1, that is not.
void RequireLabels(const Tensor& labels, size_t classes, const LossConf& conf = {});

}  // namespace singa
