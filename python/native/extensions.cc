#include "native/extensions.h"

#include <utility>

#include "native/convert.h"

namespace singa::python {
namespace {

class PythonLoss : public Loss {
 public:
  explicit PythonLoss(Object self) : self_(std::move(self)) {}

  Tensor Forward(int flag, const Tensor& prediction, const Tensor& target) override {
    const Gil gil;
    return As<Tensor>(CallMethod(self_, "_on_forward", flag == kTrain, prediction, target));
  }
  Tensor Backward() override {
    const Gil gil;
    return As<Tensor>(CallMethod(self_, "_on_backward"));
  }

 private:
  Object self_;
};

}  // namespace

PythonLayer::PythonLayer(const std::string& type, const Object& self) : Layer(type) {
  Require(self != nullptr, "a Python layer needs its object");
  const Gil gil;
  weak_self_ = Own(PyWeakref_NewRef(self.get(), nullptr));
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
  return {std::make_shared<std::pair<std::shared_ptr<Layer>, Object>>(layer, half->self()),
          layer.get()};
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
