#pragma once

#include <memory>

#include "core/device/cpu/team.h"
#include "core/device/op_types.h"
#include "singa-like/core/tensor.h"

namespace singa::cpu {

/// oneDNN's float32 convolutions, with Backend's arguments.
class OneDnn {
 public:
  explicit OneDnn(const Team& team);
  ~OneDnn();

  void Convolve(const Geometry& g, const Tensor& x, const Tensor& weight, const Tensor& bias,
                Tensor& y);
  void InputGradient(const Geometry& g, const Tensor& dy, const Tensor& weight, Tensor& dx);
  void WeightGradient(const Geometry& g, const Tensor& x, const Tensor& dy, Tensor& dweight);

 private:
  class Plans;
  std::unique_ptr<Plans> plans_;
};

}  // namespace singa::cpu
