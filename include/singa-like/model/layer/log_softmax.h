#pragma once

#include "singa-like/model/module.h"

namespace singa {

/// y = x − log Σ exp(x) along one axis.
class LogSoftmaxLayer : public Module {
 public:
  LogSoftmaxLayer() : Module("logsoftmax") {}

  LayerTraits traits() const override;

 protected:
  using Module::Compute;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;
};

}  // namespace singa
