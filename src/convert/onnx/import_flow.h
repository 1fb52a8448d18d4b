// A value that depends on the net's input, as the ONNX graph sees it. We have no layer that
// reshapes or transposes, so those ops only change how a layer's output is seen, and a later op
// must see it in a way that a layer can.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "singa-like/core/shape.h"

namespace singa::onnx_import {

using Ints = std::vector<int64_t>;

/// The batch's size among other sizes.
inline constexpr int64_t kBatch = INT64_MIN;

/// One of the net's values: an input, or a layer's output.
struct Port {
  std::string name;
  Shape sample;
};

class Flow {
 public:
  /// Sees `port` as it is: [N, sample...].
  explicit Flow(Port port);
  /// Sees the values of `port` in their order, with these sizes.
  static Flow Seeing(Port port, Ints dims);

  const Port& port() const { return port_; }
  /// Exactly one of them is kBatch.
  const Ints& dims() const { return dims_; }
  size_t rank() const { return dims_.size(); }
  size_t batch_axis() const;
  /// The sizes without the batch's.
  Shape sample() const;
  /// The number of a sample's values that the axes before this one span.
  size_t Before(size_t axis) const;
  /// Whether a sample's values are seen in the port's order, wherever the batch's axis is.
  bool in_order() const { return runs_.size() <= 1; }
  /// "[N, 3, 8, 8]".
  std::string Describe() const;

  /// The same view of another port of as many values.
  Flow Over(Port port) const;
  /// Rejects sizes that would mix the samples.
  Flow Reshaped(const Ints& dims) const;
  Flow Transposed(const std::vector<size_t>& axes) const;

 private:
  struct Run {
    size_t size;
    size_t stride;
  };

  Port port_;
  Ints dims_;
  // The nested loops, outermost first, that walk the port's sample in the graph's order. None has
  // size 1, and no two neighbours could be one.
  std::vector<Run> runs_;
};

/// "[N, 3, 8, 8]".
std::string Describe(const Ints& dims);

}  // namespace singa::onnx_import
