#include "native/extensions.h"

#include "native/convert.h"
#include "singa-like/core/autograd.h"

namespace singa::python {
namespace {

/// The deleter of Hold's pointers, which only owns.
struct Holder {
  void operator()(Layer* /*unused*/) { *this = {}; }

  std::shared_ptr<Layer> layer;
  Object half;
};

class PythonLoss : public Loss, private PythonHalf {
 public:
  using PythonHalf::PythonHalf;

  Tensor Forward(int flag, const Tensor& prediction, const Tensor& target) override {
    const Gil gil;
    return As<Tensor>(CallMethod(self(), "_on_forward", flag == kTrain, prediction, target));
  }
  Tensor Backward() override {
    const Gil gil;
    return As<Tensor>(CallMethod(self(), "_on_backward"));
  }
};

class PythonLossModule : public LossModule, private PythonHalf {
 public:
  using PythonHalf::PythonHalf;

  Tensor Compute(const Tensor& prediction, const Tensor& target) override {
    const Gil gil;
    return As<Tensor>(CallMethod(self(), "_on_compute", prediction, target));
  }
};

class PythonOptimizer : public Optimizer, private PythonHalf {
 public:
  using Optimizer::Apply;
  using PythonHalf::PythonHalf;

  void Apply(int epoch, float lr, const std::string& name, Tensor& grad, Tensor& value,
             int step) override {
    ApplyRegularizerConstraint(epoch, name, value, grad, step);
    const double decay = conf_.weight_decay() * spec(name).decay_mult();
    if (decay != 0) grad = Map(MapOp::kAxpby, grad, value, 1, decay);
    const double rate = (step < 0 ? lr : step_rate()) * spec(name).lr_mult();
    const NoGrad untracked;
    const Gil gil;
    const int64_t count = step < 0 ? ++applied_[name] : step + 1;
    CallMethod(self(), "_on_update", StateOf(name, value), value, grad, rate, count);
  }

  std::map<std::string, Tensor> State(const std::string& name, const Tensor& value) override {
    std::map<std::string, Tensor> all = Optimizer::State(name, value);
    const Gil gil;
    all.merge(As<std::map<std::string, Tensor>>(StateOf(name, value)));
    return all;
  }

 private:
  const Object& StateOf(const std::string& name, const Tensor& value) {
    Object& state = states_[name];
    if (!state) state = CallMethod(self(), "_on_state", value);
    return state;
  }

  std::map<std::string, Object> states_;
  std::map<std::string, int64_t> applied_;
};

}  // namespace

PythonHalf::PythonHalf(const Object& self) {
  Require(self != nullptr, "a class that is written in Python needs its object");
  const Gil gil;
  weak_self_ = Own(PyWeakref_NewRef(self.get(), nullptr));
}

Object PythonHalf::self() const {
  const Gil gil;
  return Call(weak_self_);
}

void PythonModule::Build(const std::vector<Shape>& in) {
  const Gil gil;
  CallMethod(self(), "_on_build", in, conf());
}

std::vector<Tensor> PythonModule::Compute(const std::vector<Tensor>& inputs) {
  const Gil gil;
  return As<std::vector<Tensor>>(CallMethod(self(), "_on_compute", training(), inputs));
}

void PythonModule::OnParamsMoved() {
  const Gil gil;
  CallMethod(self(), "_on_moved");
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
  const auto* half = dynamic_cast<const PythonHalf*>(layer.get());
  if (half == nullptr) return layer;
  return {layer.get(), Holder{layer, half->self()}};
}

Object TakePythonHalf(const std::shared_ptr<Layer>& layer) {
  const auto* python = dynamic_cast<const PythonHalf*>(layer.get());
  if (python == nullptr) return nullptr;
  Object half = python->self();
  if (auto* holder = std::get_deleter<Holder>(layer)) holder->half.reset();
  return half;
}

std::shared_ptr<Loss> NewPythonLoss(const Object& self) {
  return std::make_shared<PythonLoss>(self);
}

std::shared_ptr<Loss> NewPythonLossModule(const Object& self) {
  return std::make_shared<PythonLossModule>(self);
}

std::shared_ptr<Optimizer> NewPythonOptimizer(const Object& self, const OptimizerConf& conf) {
  auto optimizer = std::make_shared<PythonOptimizer>(self);
  optimizer->Setup(conf);
  return optimizer;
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
