// The size of a layer's LinearPart. Results that are tensors stay on the device, and have no axes.
#pragma once

#include "model/optimizer/power_iteration.h"
#include "singa-like/model/layer.h"

namespace singa {

/// The norm that the p-norm of vectors induces, on the host. `like` has the layer's device and
/// type.
double NormOfLinearPart(const Layer& layer, const Tensor& like, double p);

/// The same for each step of training, where an iteration goes on from the last measurement.
class OperatorNorm {
 public:
  OperatorNorm(Layer& layer, double p) : layer_(&layer), p_(p) {}

  Tensor Measure(const Tensor& halted);
  /// What is kept between measurements, or an empty tensor.
  Tensor Kept();

 private:
  Layer* layer_;
  double p_;
  PowerIteration iteration_;
};

/// The batch's largest √((‖Wx‖² + 1e-8)/(‖x‖² + 1e-8)), from the layer's `output` for x.
Tensor BatchGain(const Layer& layer, const Tensor& x, const Tensor& output);

/// Σx² over the axes from `first` on.
Tensor SquaresFrom(size_t first, const Tensor& x);
/// Each sample's Σ(y − bias)², for a bias of each channel or an empty one.
Tensor SquaresBeforeBias(const Tensor& y, const Tensor& bias);

}  // namespace singa
