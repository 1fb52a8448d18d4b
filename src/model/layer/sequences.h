// The inputs of layers that take sequences [tokens, width], each perhaps followed by its mask.
#pragma once

#include <optional>
#include <vector>

#include "singa-like/core/tensor.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

/// T is Shape for samples, or Tensor for batches.
template <class T>
struct Sequences {
  /// The inputs of self-attention.
  std::vector<T> Own() const { return mask ? std::vector<T>{x, *mask} : std::vector<T>{x}; }
  /// All of them, in their order.
  std::vector<T> All() const {
    std::vector<T> all = Own();
    if (memory) all.push_back(*memory);
    if (memory_mask) all.push_back(*memory_mask);
    return all;
  }

  T x;
  std::optional<T> mask = {};
  /// What cross attention attends to.
  std::optional<T> memory = {}, memory_mask = {};
};

/// These tell sequences from masks by their number of axes.
Sequences<Shape> SortSequences(const std::vector<Shape>& samples);
Sequences<Tensor> SortSequences(const std::vector<Tensor>& batches);

/// The settings of a dense layer that acts on each token.
LayerConf TokenDense(size_t outputs, bool bias, const FillerConf& filler);

}  // namespace singa
