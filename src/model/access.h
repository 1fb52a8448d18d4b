// What the library does with layers and optimizers, and their users do not.
#pragma once

#include <utility>
#include <vector>

#include "singa-like/model/layer.h"
#include "singa-like/model/optimizer.h"

namespace singa {

using internal::ParamGradient;

/// The layer's traits, as far as they hold for its class.
LayerTraits TraitsOf(const Layer& layer);

/// Rejects an axis that varies, unless the layer takes those.
void RequireFixedUnlessTaken(const Layer& layer, const Shape& sample);

/// The only one of the tensors. `what` is their name, in the singular.
const Tensor& Only(const std::vector<Tensor>& tensors, const char* what);

/// `value` in the parameter's shape. It must have that, or be its matrix [filters, the rest].
Tensor InShapeOf(const Tensor& param, const std::string& role, const Tensor& value);

struct LayerAccess {
  static void SetContext(Layer& layer, LayerContext context) {
    layer.set_context(std::move(context));
  }
  static void SwapContext(Layer& layer, LayerContext& context, uint32_t& random_calls) {
    std::swap(layer.context_, context);
    std::swap(layer.random_calls_, random_calls);
  }
  /// The settings that its constructor chose, if it is not set up yet.
  static LayerConf Preset(const Layer& layer) { return layer.set_up_ ? LayerConf() : layer.conf_; }
  static void SetPreset(Layer& layer, const LayerConf& conf) {
    if (!layer.set_up_) layer.conf_ = conf;
  }
  static bool IsSetUp(const Layer& layer) { return layer.set_up_; }
  static void Setup(Layer& layer, const std::vector<Shape>& in_samples, const LayerConf& conf,
                    bool blank) {
    layer.blank_ = blank;
    layer.Setup(in_samples, conf);
    layer.blank_ = false;
  }
  static std::vector<StatisticUpdate> TakeStatisticUpdates(Layer& layer) {
    return layer.TakeStatisticUpdates();
  }
  static std::vector<Tensor> Leaves(Layer& layer) { return layer.Leaves(); }
  static void Bind(Layer& layer, size_t param, const Tensor& leaf) { layer.Bind(param, leaf); }
};

/// Gives a layer a context for one call, so that it behaves as ever when it is called directly.
class ContextScope {
 public:
  ContextScope(Layer& layer, LayerContext context) : layer_(layer), other_(std::move(context)) {
    LayerAccess::SwapContext(layer_, other_, random_calls_);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() { LayerAccess::SwapContext(layer_, other_, random_calls_); }

 private:
  Layer& layer_;
  LayerContext other_;
  uint32_t random_calls_ = 0;
};

/// Drops what the layer saves while this lives.
class SavedMark {
 public:
  explicit SavedMark(Layer& layer) : layer_(layer), count_(layer.saved_count()) {}
  SavedMark(const SavedMark&) = delete;
  SavedMark& operator=(const SavedMark&) = delete;
  ~SavedMark() { layer_.Layer::ClearSaved(count_); }

  size_t count() const { return count_; }

 private:
  Layer& layer_;
  size_t count_;
};

struct OptimizerAccess {
  static uint64_t Revision(const Optimizer& optimizer) { return optimizer.revision_; }
  static void BeginStep(Optimizer& optimizer, const Progress& progress,
                        const std::shared_ptr<Device>& device) {
    optimizer.BeginStep(progress, device);
  }
  static void FinishStep(Optimizer& optimizer, std::span<ParamGradient> params,
                         const Tensor& halted) {
    optimizer.FinishStep(params, halted);
  }
};

}  // namespace singa
