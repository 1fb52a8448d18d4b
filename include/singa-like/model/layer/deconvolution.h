#pragma once

#include "singa-like/core/grid_ops.h"
#include "singa-like/model/module.h"

namespace singa {

/// The transpose of a convolution in one to three dimensions, which enlarges by its stride. The
/// weight is [C, K / group, kernel...], as in PyTorch, and the bias, if any, [K].
class Deconvolution : public Module {
 public:
  Deconvolution() : Module("deconvolution") {}
  Deconvolution(uint32_t outputs, uint32_t kernel, uint32_t stride = 1, uint32_t pad = 0);

  LayerTraits traits() const override;
  double flops() const override;

 protected:
  using Module::Build;
  using Module::Compute;
  void Build(const Shape& in) override;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;

 private:
  GridWindow window_;
  Shape extra_;
};

}  // namespace singa
