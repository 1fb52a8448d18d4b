#pragma once

#include <memory>
#include <span>

#include "core/device/cpu/sample_kernels.h"
#include "model/net/graph.h"
#include "singa-like/core/sparse_rows.h"

namespace singa {

/// A net as a list of kernel calls on one sample, with all memory laid out beforehand. It reads the
/// parameters where they lie. Untyped pointers are to values of the net's type.
class SampleProgram {
 public:
  /// The net is on the CPU. Rejects a layer that it cannot run.
  static std::unique_ptr<SampleProgram> For(const Graph& graph, const NetOptions& options);
  virtual ~SampleProgram() = default;

  /// out = start + Σ value·weight[index, :]. The indices are valid, and `start` may be null.
  virtual void SumRows(std::span<const Feature> features, const void* weight, size_t width,
                       const void* start, void* out) const = 0;
  virtual const cpu::Int8SampleKernels& int8_kernels() const = 0;
  /// Where Run finds the output of this feature node.
  virtual void* Slot(const Graph::Node& node) const = 0;
  /// Runs all other nodes.
  virtual void Run(std::span<double> outputs) = 0;
};

}  // namespace singa
