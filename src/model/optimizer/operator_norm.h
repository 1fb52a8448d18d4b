// The size of a dense, convolution or batch norm layer's linear map. Results that are tensors stay
// on the device, and have no axes.
#pragma once

#include "model/optimizer/power_iteration.h"
#include "singa-like/model/layer.h"

namespace singa {

class OperatorNorm {
 public:
  static bool Has(const Layer& layer);
  OperatorNorm(Layer& layer, double p);

  /// The norm that the p-norm of vectors induces, on the host.
  double Compute() const;
  /// The same for each step of training, where an iteration goes on from the last measurement.
  Tensor Measure(const Tensor& halted);
  /// What is kept between measurements, or an empty tensor.
  Tensor Kept();

 private:
  LinearMap Map() const;
  bool Iterates() const;
  Tensor InClosedForm() const;

  Layer* layer_;
  double p_;
  PowerIteration iteration_;
};

/// The batch's largest √((‖y‖² + 1e-8)/(‖x‖² + 1e-8)), where y is the layer's `output` less its
/// bias. For batch norm y is γ·x/√(running σ² + ε), and `output` is not read.
Tensor BatchGain(Layer& layer, const Tensor& x, const Tensor& output);

}  // namespace singa
