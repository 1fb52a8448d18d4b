#pragma once

#include <array>
#include <memory>
#include <string>

#include "singa-like/core/sparse_rows.h"
#include "singa-like/model/layer/dense.h"

namespace singa {

namespace internal {

/// Tells whether a layer's weight and bias are still the ones that something was computed from. It
/// keeps them alive, so that no others can come to lie at their address.
class WeightStamp {
 public:
  /// Of no layer.
  WeightStamp() = default;
  explicit WeightStamp(const Dense& layer);

  /// Whether the layer has these very tensors, as one that shares them does.
  bool IsOf(const Dense& layer) const;
  /// Throws unless IsOf(layer), and they have not been written to since.
  void RequireCurrent(const Dense& layer) const;
  /// Stands for their present values from now on. It must be of some layer.
  void Renew();

 private:
  uint64_t Version() const;

  std::shared_ptr<const std::array<Tensor, 2>> params_;
  uint64_t version_ = 0;
};

}  // namespace internal

/// A diff_dense layer's output for a batch, from which later ones can be computed.
class Accumulator {
 public:
  /// The name of the layer that made it.
  const std::string& layer() const { return layer_; }
  /// [N, outputs]
  const Tensor& value() const { return value_; }
  const internal::WeightStamp& stamp() const { return stamp_; }

 private:
  friend class DiffDense;

  std::string layer_;
  Tensor value_;
  internal::WeightStamp stamp_;
};

/// A dense layer that also takes SparseRows, and can update an earlier output from the inputs that
/// changed: y = previous + Σ δ·W[i, :] over the pairs (i, δ). Both cost pairs × outputs, whatever
/// the input's size. Sparse rows have no gradient, so Backward gives an empty one for them.
class DiffDense final : public Dense {
 public:
  const std::string layer_type() const override { return "diff_dense"; }

  using Layer::Backward;
  using Layer::Forward;
  using Layer::Setup;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  LayerTraits traits() const override;

  // These move x and the changes, which are dense or sparse, to the layer's device and type.

  /// The output for x.
  Accumulator Refresh(const Tensor& x) const;
  /// The output for the input of `previous` plus `changes`. A single previous sample may go with
  /// any number of changes. It is refused if the weights have changed since.
  Accumulator Update(const Accumulator& previous, const Tensor& changes) const;

 private:
  /// start + x·W
  Accumulator Accumulate(const Tensor& start, const Tensor& x) const;
};

}  // namespace singa
