#pragma once

#include <memory>

#include "core/device/cpu/team.h"
#include "core/device/op_types.h"
#include "singa-like/core/tensor.h"

namespace singa::cpu {

/// oneDNN's float32 convolutions, with Backend's arguments.
class OneDnn {
  class Plans;

 public:
  struct Convolution {
    void Forward(const Tensor& x, const Tensor& weight, const Tensor& bias, Tensor& y) const;
    void InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const;
    void WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const;

    Plans& plans;
    const Geometry& g;
  };

  explicit OneDnn(const Team& team);
  ~OneDnn();

  Convolution For(const Geometry& g) const { return {*plans_, g}; }

 private:
  std::unique_ptr<Plans> plans_;
};

}  // namespace singa::cpu
