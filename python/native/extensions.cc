#include "native/extensions.h"

#include "native/convert.h"

namespace singa::python {
namespace {

/// The deleter of Hold's pointers, which only owns.
struct Holder {
  void operator()(Layer* /*unused*/) { *this = {}; }

  std::shared_ptr<Layer> layer;
  Object half;
};

Object WeakReference(const Object& object) {
  const Gil gil;
  return Own(PyWeakref_NewRef(object.get(), nullptr));
}

class PythonLoss : public Loss {
 public:
  explicit PythonLoss(const Object& self) : weak_self_(WeakReference(self)) {}

  Tensor Forward(int flag, const Tensor& prediction, const Tensor& target) override {
    const Gil gil;
    return As<Tensor>(
        CallMethod(Call(weak_self_), "_on_forward", flag == kTrain, prediction, target));
  }
  Tensor Backward() override {
    const Gil gil;
    return As<Tensor>(CallMethod(Call(weak_self_), "_on_backward"));
  }

 private:
  Object weak_self_;
};

}  // namespace

PythonLayer::PythonLayer(const std::string& type, const Object& self) : Layer(type) {
  Require(self != nullptr, "a Python layer needs its object");
  weak_self_ = WeakReference(self);
}

Object PythonLayer::self() const {
  const Gil gil;
  return Call(weak_self_);
}

void PythonLayer::Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) {
  Require(!in_samples.empty(), "a layer needs an input");
  Layer::Setup(in_samples[0], conf);
  const Gil gil;
  out_samples_ = As<std::vector<Shape>>(CallMethod(self(), "_on_setup", in_samples, conf));
  Require(!out_samples_.empty(), "setup gave no output's shape");
  out_sample_shape_ = out_samples_[0];
}

const std::vector<Tensor> PythonLayer::Forward(int flag, const std::vector<Tensor>& inputs) {
  const Gil gil;
  return As<std::vector<Tensor>>(CallMethod(self(), "_on_forward", flag == kTrain, inputs));
}

const MultiGradients PythonLayer::Backward(int /*flag*/, const std::vector<Tensor>& grads) {
  const Gil gil;
  return As<MultiGradients>(CallMethod(self(), "_on_backward", grads));
}

std::shared_ptr<Layer> Hold(const std::shared_ptr<Layer>& layer) {
  const auto* half = dynamic_cast<const PythonLayer*>(layer.get());
  if (half == nullptr) return layer;
  return {layer.get(), Holder{layer, half->self()}};
}

Object TakePythonHalf(const std::shared_ptr<Layer>& layer) {
  const auto* python = dynamic_cast<const PythonLayer*>(layer.get());
  if (python == nullptr) return nullptr;
  Object half = python->self();
  if (auto* holder = std::get_deleter<Holder>(layer)) holder->half.reset();
  return half;
}

std::shared_ptr<Loss> NewPythonLoss(const Object& self) {
  Require(self != nullptr, "a Python loss needs its object");
  return std::make_shared<PythonLoss>(self);
}

std::function<void(Tensor&)> AsProjection(const Object& project) {
  if (!project) return nullptr;
  return [project](Tensor& value) {
    const Gil gil;
    const auto projected = As<Tensor>(Call(project, value));
    Require(!projected.empty() && projected.shape() == value.shape(),
            "a projection must return an array of the parameter's shape {}", value.shape());
    value.CopyData(projected);
  };
}

}  // namespace singa::python
