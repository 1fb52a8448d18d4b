#pragma once

#include <memory>

#include "model/net/param_cache.h"
#include "model/onnx/program.h"
#include "singa-like/core/platform.h"
#include "singa-like/model/module.h"
#include "singa-like/model/net.h"

namespace singa {

/// An imported ONNX graph. Its weights are the layer's parameters, in their order, and the layer's
/// output is the graph's first.
class OnnxLayer : public Module {
 public:
  OnnxLayer() : Module("onnx") {}

  const onnx::GraphProto& graph() const { return program_->graph(); }
  /// The op that makes the first output, in lower case, without the casts after it.
  std::string LastOp() const;
  /// Rejects a graph that works through Evaluate alone.
  void RequireBatches() const;
  /// All outputs in their stated types, for inputs that need be no batch.
  std::vector<Tensor> Evaluate(const std::vector<Tensor>& inputs);
  void ToDevice(std::shared_ptr<Device> device) override;

 protected:
  using Module::Build;
  using Module::Compute;
  void Build(const std::vector<Shape>& in) override;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  std::vector<Tensor> Compute(const std::vector<Tensor>& inputs) override;

 private:
  /// A weight as prediction reads it.
  struct Layout {
    std::optional<FilterBank> filters;
    Tensor by_gates;
  };
  using Layouts = std::vector<Layout>;

  void AddWeight(const onnx::Weight& weight, std::set<std::string>& roles);
  /// Without their layouts.
  std::vector<onnx::Value> Weights() const;
  std::shared_ptr<const Layouts> LaidOut(const std::vector<onnx::Value>& values) const;
  std::vector<Tensor> RunGraph(const std::vector<Tensor>& inputs);

  std::unique_ptr<const onnx::Program> program_;
  std::shared_ptr<Device> place_ = Platform::GetDefaultDevice();
  ParamCache<Layouts> layouts_;
};

/// RequireBatches, if the net starts with such a layer. Call it before fitting samples to the net:
/// a graph that takes no batches has the input shape [1], so the error about shapes would mislead.
void RequireTakesBatches(const Net& net);

}  // namespace singa
