#pragma once

#include <memory>

#include "core/device/cpu/team.h"
#include "core/device/filter_bank.h"
#include "core/device/op_types.h"
#include "singa-like/core/tensor.h"

namespace singa::cpu {

/// oneDNN's convolutions and products of float32 tensors, with Backend's arguments. Their operands
/// are rounded to bfloat16 on request.
class OneDnn {
  class Plans;

 public:
  struct Convolution {
    void Forward(const Tensor& x, const FilterBank& filters, Tensor& y) const;
    void InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const;
    void WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const;

    Plans& plans;
    const Geometry& g;
  };

  /// Whether the processor multiplies bfloat16 itself. oneDNN's emulation is slower than float32.
  static bool HasBfloat16();
  static bool HasAmx();

  OneDnn(const Team& team, bool bfloat16);
  ~OneDnn();

  Convolution For(const Geometry& g) const { return {*plans_, g}; }
  void MatMul(double alpha, const Tensor& a, const Tensor& b, const Tensor& bias, double beta,
              Tensor& c) const;

 private:
  std::unique_ptr<Plans> plans_;
};

}  // namespace singa::cpu
