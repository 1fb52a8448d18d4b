#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "singa-like/model/layer.h"

namespace singa {

/// A layer that belongs to a Module. It is set up by its first call.
class ChildLayer {
 public:
  ChildLayer() = default;

  Tensor operator()(const Tensor& x) const;
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;
  Layer& operator*() const;
  Layer* operator->() const { return &**this; }

 private:
  friend class Module;
  explicit ChildLayer(std::shared_ptr<Layer> layer) : layer_(std::move(layer)) {}

  std::shared_ptr<Layer> layer_;
};

/// A layer whose author writes only the forward function, in tensor operations and other layers.
///
///     class Residual : public Module {
///       void Build(const Shape& in) override {
///         inner_ = Child("inner", Dense(in[0]));
///         AddParam({"gain"}, in, ConstantFiller(0));
///       }
///       Tensor Compute(const Tensor& x) override { return x + param("gain") * inner_(ReLU(x)); }
///       ChildLayer inner_;
///     };
///
/// It works in a Net like any other layer, and its parameters are named "gain", "inner.weight" and
/// "inner.bias" there. It can also be a whole model: call it, and give its parameters() to
/// Optimizer::Step.
///
/// It is built once, by its first call or Setup, and a later Setup keeps its parameters. Setup
/// finds the outputs' shapes by running Compute on two samples of zeros, unless OutputShape tells.
class Module : public Layer {
 public:
  /// `type` is what layer_type() gives; without one, the type in the settings.
  explicit Module(std::string type = "");

  using Layer::Backward;
  using Layer::Forward;
  using Layer::GetOutputSampleShape;
  void Setup(const Shape& in_sample, const LayerConf& conf) final;
  void Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) final;
  const Shape GetOutputSampleShape(int k) final;
  size_t output_count() const final { return out_samples_.size(); }
  const std::vector<Tensor> Forward(int flag, const std::vector<Tensor>& inputs) final;
  const MultiGradients Backward(int flag, const std::vector<Tensor>& grads) final;

  /// Its own parameters, and then each child's.
  const std::vector<Tensor> param_values() final;
  ParamInfo param_info(size_t i) const final;
  void ToDevice(std::shared_ptr<Device> device) override;
  void AsType(DataType dtype) override;
  /// Override it to add `recordable`, if that holds for Compute and for the children.
  LayerTraits traits() const override;
  /// The sum of the children's.
  double flops() const override;

 protected:
  Module(Module&&) = default;

  /// Creates children and parameters for samples of these shapes. Override either form, or none.
  virtual void Build(const Shape& /*in*/) {}
  virtual void Build(const std::vector<Shape>& in) { Build(in.at(0)); }
  /// The forward function. Override the form for one tensor or the one for several. Threads may run
  /// it at once unless training().
  virtual Tensor Compute(const Tensor& x);
  virtual std::vector<Tensor> Compute(const std::vector<Tensor>& inputs);
  /// Override it to state the shape of the only output's samples, if Build sets up all children.
  virtual std::optional<Shape> OutputShape(const std::vector<Shape>& /*in*/) const { return {}; }
  /// In Compute: whether this is a training pass. The children follow it.
  bool training() const;

  /// Adds a child, in Build or in the constructor.
  ChildLayer Child(const std::string& name, const LayerConf& conf);
  ChildLayer Child(const std::string& name, std::shared_ptr<Layer> layer,
                   const LayerConf& conf = {});
  /// Adds a child and sets it up at once, for samples of these shapes.
  ChildLayer Child(const std::string& name, const LayerConf& conf, const std::vector<Shape>& in);
  template <std::derived_from<Layer> T>
  ChildLayer Child(const std::string& name, T layer) {
    return Child(name, std::make_shared<T>(std::move(layer)));
  }
  /// Makes a tensor of your own the next parameter, without a copy. It learns if it is a leaf.
  /// Compute still takes it from param(role), since a net may move or convert it.
  void AdoptParam(const std::string& role, const Tensor& tensor);
  /// \internal Drops the children, and all but the first `kept` of its own parameters.
  void ForgetParts(size_t kept);
  /// \internal Whether Setup has fixed the list of parameters.
  bool sealed() const { return sealed_; }
  /// Is called when ToDevice, AsType or sharing has given the parameters other memory.
  virtual void OnParamsMoved() {}
  /// \internal Its own parameters, as Compute sees them.
  std::vector<Tensor> OwnLeaves() { return LeavesOf(params_); }
  /// \internal Call, with `compute` in the place of Compute, for a forward function with other
  /// arguments.
  void Run(int flag, const std::vector<Shape>& in_samples, const std::function<void()>& compute);

 private:
  friend class LayerCall;

  /// Where one of a child's parameters is.
  struct Slot {
    size_t child, index;
  };

  std::vector<Tensor> Leaves() final;
  void Bind(size_t i, const Tensor& leaf) final;
  void SetUpForCall(const std::vector<Shape>& in_samples) final;
  std::vector<Tensor> Trace(int flag, const std::vector<Tensor>& inputs,
                            const std::shared_ptr<void>& owner) final;

  void BuildOnce(const std::vector<Shape>& in_samples, const LayerConf& conf);
  /// Runs `compute` as this module's forward function.
  void Enter(int flag, const std::function<void()>& compute);
  /// The shapes of the outputs' samples, for zeros whose varying axes have the size `length`. It
  /// notes their types too.
  std::vector<Shape> Probe(int flag, const std::vector<Shape>& in_samples, size_t length);
  /// Warns once of the parameters that learn and have no gradient.
  void WarnOfUnused(const std::vector<bool>& unreached);
  std::vector<Shape> FindOutputShapes(const std::vector<Shape>& in_samples);
  void GatherParamSpecs();
  bool HasIdleChild() const;
  std::vector<Slot> FindSlots() const;
  Slot SlotOf(size_t param) const;

  std::vector<std::pair<std::string, std::shared_ptr<Layer>>> children_;
  std::vector<Shape> out_samples_ = {{}};
  std::vector<std::optional<DataType>> out_types_;
  size_t input_count_ = 1;
  std::vector<Slot> slots_;  // Once it is sealed.
  bool built_ = false;
  bool checked_use_ = false;
  bool sealed_ = false;
  bool typed_ = false, placed_ = false;  // Whether AsType and ToDevice have been called.
};

}  // namespace singa
