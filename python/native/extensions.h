// Layers, modules, losses, optimizers and projections that are written in Python.
//
// The garbage collector cannot see a reference that C++ holds, so it could never free a cycle
// through one. Python's objects therefore own each other, and what refers to them from here is
// weak.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "native/object.h"
#include "singa-like/model/loss.h"
#include "singa-like/model/module.h"
#include "singa-like/model/optimizer.h"

namespace singa::python {

/// A C++ object's reference to its Python half, which owns it.
class PythonHalf {
 public:
  explicit PythonHalf(const Object& self);
  virtual ~PythonHalf() = default;

  /// None if it is gone.
  Object self() const;

 private:
  Object weak_self_;
};

/// The C++ half of a Python layer, which has its parameters and what it saves. It calls
///
///     _on_setup(shapes, conf) -> the outputs' shapes
///     _on_forward(train, inputs) -> outputs
///     _on_backward(grads) -> (the inputs' gradients, the parameters')
///
/// A Python Net or Model owns the Python half.
class PythonLayer : public Layer, public PythonHalf {
 public:
  PythonLayer(const std::string& type, const Object& self) : Layer(type), PythonHalf(self) {}

  using Layer::Backward;
  using Layer::Forward;
  using Layer::GetOutputSampleShape;
  using Layer::Setup;
  void Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) override;
  const std::vector<Tensor> Forward(int flag, const std::vector<Tensor>& inputs) override;
  const MultiGradients Backward(int flag, const std::vector<Tensor>& grads) override;
  const Shape GetOutputSampleShape(int k) override { return out_samples_.at(k); }
  size_t output_count() const override { return out_samples_.size(); }

  using Layer::AddParam;
  using Layer::NextRandomKey;
  using Layer::Restore;
  using Layer::Save;

 private:
  std::vector<Shape> out_samples_;
};

/// The C++ half of a Python module. It calls
///
///     _on_build(shapes, conf)
///     _on_compute(train, inputs) -> outputs
///     _on_moved()
class PythonModule : public Module, public PythonHalf {
 public:
  PythonModule(const std::string& type, const Object& self) : Module(type), PythonHalf(self) {}

  using Module::AddParam;
  using Module::AdoptParam;
  using Module::Child;
  using Module::ForgetParts;
  using Module::NextRandomKey;
  using Module::OwnLeaves;
  using Module::Run;
  using Module::sealed;

 private:
  using Module::Build;
  using Module::Compute;
  void Build(const std::vector<Shape>& in) override;
  std::vector<Tensor> Compute(const std::vector<Tensor>& inputs) override;
  void OnParamsMoved() override;
};

/// For a layer that the library creates: a pointer that keeps the Python half alive until
/// TakePythonHalf. It needs no GIL.
std::shared_ptr<Layer> Hold(const std::shared_ptr<Layer>& layer);
/// The Python half, which the caller must keep from now on, or null for a built-in layer.
Object TakePythonHalf(const std::shared_ptr<Layer>& layer);

/// It calls _on_forward(train, prediction, target) -> losses, and _on_backward() -> gradient.
/// The caller keeps `self`.
std::shared_ptr<Loss> NewPythonLoss(const Object& self);
/// The same for one without a backward. It calls _on_compute(prediction, target) -> losses.
std::shared_ptr<Loss> NewPythonLossModule(const Object& self);

/// It calls _on_update(state, value, gradient, rate, step), with a dict that _on_state(value) has
/// made for that parameter. The caller keeps `self`.
std::shared_ptr<Optimizer> NewPythonOptimizer(const Object& self, const OptimizerConf& conf);

/// It calls project(value), and copies what that returns into the value. None gives null.
std::function<void(Tensor&)> AsProjection(const Object& project);

}  // namespace singa::python
