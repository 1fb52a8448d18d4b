// Layers as differentiable functions.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "singa-like/model/layer.h"

namespace singa {

/// A training Forward whose Backward is the derivative of a recorded call.
struct OpenForward {
  std::vector<std::pair<Tensor, uint64_t>> saved;
  LayerContext context;
  /// Zeros like the outputs, which take no memory.
  std::vector<Tensor> no_gradients;
};

struct Layer::Tracking {
  std::mutex mutex;
  std::vector<Tensor> leaves;
  /// For a layer that is not self-contained: the calls that its own stack holds, oldest first.
  std::vector<std::shared_ptr<OpenForward>> open;
};

/// A layer whose forward function this thread is running for a call.
class RunningLayer {
 public:
  /// If there are `params`, they are what the layer's param() gives meanwhile.
  RunningLayer(Layer& layer, int flag, std::vector<Tensor> params);
  RunningLayer(const RunningLayer&) = delete;
  RunningLayer& operator=(const RunningLayer&) = delete;
  ~RunningLayer();

  /// Null if there is none.
  static const RunningLayer* Innermost();

  Layer& layer() const { return layer_; }
  int flag() const { return flag_; }
  const std::vector<Tensor>& params() const { return params_; }
  const RunningLayer* outer() const { return outer_; }

 private:
  Layer& layer_;
  int flag_;
  std::vector<Tensor> params_;
  const RunningLayer* outer_;
};

/// While it lives, the layers that this thread calls belong to no module. A Net's are its own.
class OutsideModules {
 public:
  OutsideModules();
  OutsideModules(const OutsideModules&) = delete;
  OutsideModules& operator=(const OutsideModules&) = delete;
  ~OutsideModules();

  /// Whether the module that was running is frozen.
  bool frozen() const { return running_ != nullptr && running_->layer().context().frozen; }

 private:
  const RunningLayer* running_;
};

/// Rejects a trace that depends on a leaf which is none of `known`, for its gradient would be lost.
void RequireNoOtherLeaves(const std::vector<Tensor>& outputs, const std::vector<Tensor>& known);

/// SplitMix64's step, which sends neighbouring numbers far apart.
uint64_t MixedSeed(uint64_t seed, uint64_t more);

/// The flag of a call that names none.
int DefaultCallFlag();

/// The steps of Layer::Call.
class LayerCall {
 public:
  /// The record of the call holds `owner`, which keeps the layer alive. It may be null.
  static std::vector<Tensor> Run(Layer& layer, int flag, const std::vector<Tensor>& inputs,
                                 const std::shared_ptr<void>& owner);
  /// Runs `work` with the layer set up, and in the context of the module that calls it.
  static void Within(Layer& layer, int flag, const std::vector<Shape>& in_samples, size_t batch,
                     const std::function<void()>& work);

 private:
  friend class Layer;

  static void SetUp(Layer& layer, const std::vector<Shape>& in_samples);
  static void RequireTrainable(Layer& layer, bool is_new);
  static LayerContext ContextOfChild(Layer& parent, Layer& child, size_t batch);

  // For a layer that is not traceable, a call is one recorded operation.
  static std::vector<Tensor> AsOperation(Layer& layer, int flag, const std::vector<Tensor>& inputs,
                                         const std::vector<Tensor>& params,
                                         const std::shared_ptr<void>& owner);
  static std::shared_ptr<OpenForward> Open(Layer& layer, const std::vector<Tensor>& inputs,
                                           std::vector<Tensor>* outputs);
  static MultiGradients Close(Layer& layer, const OpenForward& forward,
                              const std::vector<Tensor>& dy, bool to_inputs, bool to_params);
  static void DiscardLast(Layer& layer);
  static MultiGradients Replay(Layer& layer, const std::vector<Tensor>& inputs,
                               const std::vector<Tensor>& outputs, const std::vector<Tensor>& dy,
                               bool to_inputs, bool to_params);
};

}  // namespace singa
