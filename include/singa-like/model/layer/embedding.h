#pragma once

#include <vector>

#include "singa-like/model/layer.h"

namespace singa {

/// A learnt vector for each id: ids [tokens] give [tokens, num_output]. With `positions`, a learnt
/// vector for the token's position is added. A second input is a mask, as Attention takes it.
/// With `padding`, the ids show that mask by ending in -1, and it is a second output.
class Embedding : public Layer {
 public:
  Embedding() : Layer("embedding") {}
  Embedding(size_t vocabulary, size_t width, size_t positions = 0);

  using Layer::Backward;
  using Layer::Forward;
  using Layer::GetOutputSampleShape;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  void Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) override;
  const std::vector<Tensor> Forward(int flag, const std::vector<Tensor>& inputs) override;
  const MultiGradients Backward(int flag, const std::vector<Tensor>& grads) override;
  const Shape GetOutputSampleShape(int k) override;
  size_t output_count() const override { return conf().embedding_conf().padding() ? 2 : 1; }
  LayerTraits traits() const override;

  /// [vocabulary, num_output]
  const Tensor& weight() const { return param(0); }
  /// [positions, num_output], or empty.
  const Tensor& positions() const;

 private:
  /// The position of each of the ids, or of each column where all rows are alike.
  Tensor PositionsOf(const Tensor& ids, const Tensor& mask) const;
  /// The gradient of a table, of which each place in `rows` gave a vector of `dy`.
  Tensor GradientOfTable(size_t table, const Tensor& rows, const Tensor& dy) const;
};

}  // namespace singa
