#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "model/built_in.h"
#include "model/net/plan.h"

namespace singa {

/// Finds the stages that follow one another without anything else reading what passes between them,
/// and replaces them.
class Chains {
 public:
  Chains(const Graph& graph, size_t output, std::vector<Stage>& stages);

  const Stage& stage(size_t i) const { return stages_[i]; }
  const Graph::Node& node(size_t i) const { return graph_.nodes()[stages_[i].node]; }
  /// Stage i's layer, if it is exactly a T and not yet part of a chain.
  template <class T>
  T* As(std::optional<size_t> i) const {
    if (!i || taken_[*i]) return nullptr;
    Layer* layer = node(*i).layer.get();
    return IsExactly<T>(*layer) ? static_cast<T*>(layer) : nullptr;
  }
  std::optional<size_t> OnlyReader(size_t i) const;
  /// Whether stage i has a max_gain, which is measured on its layer's own input and output.
  bool HasGain(size_t i) const { return graph_.nodes()[node(i).owner].conf.has_max_gain(); }

  // Each of these extends a chain by the only reader of its last stage, if that is of their kind.

  /// An add of two inputs. Gives the value that it adds.
  std::optional<size_t> TakeAdd(std::vector<size_t>* chain) const;
  /// A ReLU without a slope.
  bool TakeRelu(std::vector<size_t>* chain) const;
  /// A clip. Gives its minimum and maximum.
  std::optional<std::pair<double, double>> TakeClip(std::vector<size_t>* chain) const;
  /// Any other activation.
  std::optional<Pointwise> TakeFunction(std::vector<size_t>* chain) const;

  /// The chain runs where its last stage did, for by then all its inputs are there. Its other
  /// stages are left without a `forward`.
  void Replace(const std::vector<size_t>& chain, Stage fused);

 private:
  template <class T>
  T* Next(const std::vector<size_t>& chain) const {
    return As<T>(OnlyReader(chain.back()));
  }
  void Extend(std::vector<size_t>* chain) const;

  const Graph& graph_;
  std::vector<Stage>& stages_;
  std::vector<std::vector<size_t>> readers_;
  std::vector<bool> taken_;
};

class BatchNorm;

/// gain·sums + offset for each channel, in float64.
struct ChannelMap {
  Tensor gain, offset;
};
/// What norm(scale·sums + bias) comes to in evaluation. Either of `scale` and `norm` may be
/// missing, and the bias too.
ChannelMap FoldedNorm(const Tensor& scale, const Tensor& bias, const BatchNorm* norm);

/// For evaluation: makes one stage of a convolution or dense layer that starts at `first`, and the
/// batch norm, add and activation or clip that follow it.
void FoldIntoWeights(size_t first, Chains* chains);
/// After that: has a convolution take over the product before it, of images and a gate for each
/// channel, with which squeeze-and-excite ends.
void FoldGates(const Graph& graph, size_t output, std::vector<Stage>& stages);
/// Then: makes one stage of a depthwise convolution and the 1×1 convolutions around it.
void ChainAroundDepthwise(const Graph& graph, size_t output, std::vector<Stage>& stages);

}  // namespace singa
