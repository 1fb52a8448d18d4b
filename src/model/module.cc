#include "singa-like/model/module.h"

#include <algorithm>
#include <exception>
#include <set>

#include "core/autograd/node.h"
#include "core/element_types.h"
#include "core/tensor/layout.h"
#include "core/varying_axes.h"
#include "model/access.h"
#include "model/built_in.h"
#include "model/call.h"
#include "model/gradient_sink.h"
#include "model/layer/compact.h"
#include "model/layer/layer_types.h"
#include "singa-like/core/autograd.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/model/filler.h"
#include "singa-like/model/registry.h"

namespace singa {

Layer& ChildLayer::operator*() const {
  Require(layer_ != nullptr, "this ChildLayer is empty; assign what Child gives to it, in Build");
  return *layer_;
}

std::vector<Tensor> ChildLayer::operator()(const std::vector<Tensor>& inputs) const {
  return LayerCall::Run(**this, DefaultCallFlag(), inputs, layer_);
}

Tensor ChildLayer::operator()(const Tensor& x) const {
  return Only((*this)(std::vector{x}), "output");
}

Module::Module(std::string type) : Layer(std::move(type)) {
  const RandomKey key = internal::NextGlobalKey();
  context_.key.seed = key.seed + (uint64_t{key.stream} << 32U);
}

ChildLayer Module::Child(const std::string& name, const LayerConf& conf) {
  return Child(name, (IsBuiltIn(*this) ? CreateBuiltInLayer : CreateLayer)(conf.type()), conf);
}

ChildLayer Module::Child(const std::string& name, const LayerConf& conf,
                         const std::vector<Shape>& in) {
  ChildLayer child = Child(name, conf);
  LayerAccess::Setup(*child, in, LayerConf(child->conf_), blank_);
  return child;
}

ChildLayer Module::Child(const std::string& name, std::shared_ptr<Layer> layer,
                         const LayerConf& conf) {
  Require(layer != nullptr && layer.get() != this, "the child \"{}\" is no other layer", name);
  Require(!name.empty() &&
              std::ranges::count(children_, name, [](const auto& c) { return c.first; }) == 0,
          "each child needs a name of its own, got \"{}\"", name);
  Require(!sealed_, "the child \"{}\" comes after Setup; add it in Build", name);
  LayerConf own = layer->conf_;
  if (!layer->set_up_) own.MergeFrom(conf);
  if (conf_.has_int8() && HasInt8Form(own.type())) own.mutable_int8();
  Require(!own.has_share() && !own.has_optimizer() && !own.has_max_gain() && !own.has_lipschitz() &&
              own.input().empty() && std::ranges::none_of(own.param(), &ParamSpec::has_tie),
          "child \"{}\": input, share, tie, optimizer, max_gain and lipschitz are for the layers "
          "of a Net; to share parameters, call one child twice",
          name);
  if (!layer->set_up_) {
    layer->conf_ = own;
    layer->conf_.set_name(layer->name_ = name);
    layer->context_.key.seed = MixedSeed(context_.key.seed, children_.size());
  }
  if (typed_) layer->AsType(data_type_);
  if (placed_) layer->ToDevice(device_);
  layer->is_child_ = true;
  return ChildLayer(children_.emplace_back(name, std::move(layer)).second);
}

void Module::AdoptParam(const std::string& role, const Tensor& tensor) {
  Require(!sealed_, "the parameter \"{}\" comes after Setup; add it in Build", role);
  Require(tensor.is_leaf() && (IsComputing(tensor.data_type()) || !tensor.requires_grad()),
          "the parameter \"{}\" must be a leaf of float32 or float64, or require no gradient",
          role);
  OwnLeaves();
  const Tensor value = typed_ && IsFloating(tensor.data_type()) ? tensor.Detach().AsType(data_type_)
                                                                : tensor.Detach();
  params_.push_back(placed_ ? value.To(device_) : value);
  param_infos_.push_back({role, tensor.requires_grad()});
  tracking_->leaves.push_back(tensor);
}

void Module::ForgetParts(size_t kept) {
  children_.clear();
  params_.resize(std::min(kept, params_.size()));
  param_infos_.resize(params_.size());
  param_specs_.clear();
  sealed_ = false;
}

void Module::BuildOnce(const std::vector<Shape>& in_samples, const LayerConf& conf) {
  Configure(in_samples.empty() ? Shape() : in_samples[0], conf);
  if (built_) return;
  const size_t children = children_.size();
  const size_t params = params_.size();
  try {
    const NoGrad untracked;
    Build(in_samples);
    built_ = true;
  } catch (...) {
    children_.resize(std::min(children, children_.size()));
    params_.resize(std::min(params, params_.size()));
    param_infos_.resize(params_.size());
    set_up_ = false;
    throw;
  }
}

void Module::SetUpForCall(const std::vector<Shape>& in_samples) {
  BuildOnce(in_samples, LayerConf(conf_));
}

void Module::Setup(const Shape& in_sample, const LayerConf& conf) {
  Setup(std::vector<Shape>{in_sample}, conf);
}

void Module::Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) {
  Require(!in_samples.empty(), "a layer needs an input");
  const bool fresh = !built_;
  BuildOnce(in_samples, conf);
  sealed_ = false;
  saved_.clear();
  input_count_ = in_samples.size();
  out_types_.clear();
  out_samples_ = FindOutputShapes(in_samples);
  out_sample_shape_ = out_samples_[0];
  slots_ = FindSlots();
  sealed_ = true;
  GatherParamSpecs();

  const std::vector<Tensor> values = param_values();
  std::set<const void*> seen;
  for (size_t i = 0; i < values.size(); ++i) {
    Require(seen.insert(values[i].address()).second || values[i].Size() == 0,
            "its parameter \"{}\" is an earlier one too; add a child once, and call it twice",
            param_info(i).role);
  }
  // AddParam has used the fillers for its own parameters.
  for (size_t i = params_.size(); fresh && i < values.size(); ++i) {
    const auto entry = static_cast<int>(i);
    if (entry >= conf.param_size() || !conf.param(entry).has_filler()) continue;
    Tensor on_disk = param_info(i).OnDisk(values[i]);
    Fill(conf.param(entry).filler(), NextRandomKey(), &on_disk);
  }
}

// A child's own settings hold for its parameters, unless the module's replace them.
void Module::GatherParamSpecs() {
  param_specs_.assign(params_.size(), {});
  for (const auto& [name, child] : children_) {
    for (ParamSpec& spec : child->param_specs()) {
      spec.clear_name();
      param_specs_.push_back(std::move(spec));
    }
  }
  for (size_t i = 0; i < std::min<size_t>(param_specs_.size(), conf_.param_size()); ++i)
    param_specs_[i].MergeFrom(conf_.param(static_cast<int>(i)));
}

std::vector<Shape> Module::Probe(int flag, const std::vector<Shape>& in_samples, size_t length) {
  constexpr size_t kSamples = 2;
  std::vector<Tensor> x;
  for (const Shape& sample : in_samples) {
    const std::vector<DataType>& types = context_.input_types;
    x.emplace_back(WithBatch(kSamples, WithVarying(sample, length)), device_,
                   types.empty() ? data_type_ : types.at(x.size()));
  }
  const NoGrad untracked;
  const bool was_frozen = std::exchange(context_.frozen, true);  // No statistic is to change.
  std::vector<Tensor> outputs;
  try {
    outputs = Trace(flag, x, nullptr);
  } catch (...) {
    context_.frozen = was_frozen;
    throw;
  }
  context_.frozen = was_frozen;

  Require(!outputs.empty(), "the module gave no output");
  std::vector<Shape> shapes;
  for (const Tensor& y : outputs) {
    Require(y.nDim() > 0 && y.shape(0) == kSamples,
            "a layer's output has a row for each sample, but {} samples gave the shape {}",
            kSamples, y.shape());
    shapes.push_back(SampleShape(y.shape()));
    if (IsFloating(y.data_type())) continue;
    out_types_.resize(outputs.size());
    out_types_[shapes.size() - 1] = y.data_type();
  }
  return shapes;
}

std::vector<Shape> Module::FindOutputShapes(const std::vector<Shape>& in_samples) {
  if (const std::optional<Shape> stated = OutputShape(in_samples)) return {*stated};
  size_t varying = 0;
  for (const Shape& sample : in_samples)
    varying = std::max<size_t>(varying, std::ranges::count(sample, kVaries));

  // An axis of an output varies if it differs between lengths. Only short ones suit a table of
  // positions, and only long ones outlast many strides, so some may fail.
  const size_t longest = varying > 2 ? 32 : 128;
  std::vector<Shape> shapes;
  size_t passed = 0;
  std::exception_ptr failure;
  for (const size_t length : varying == 0 ? Shape{0} : Shape{4, 8, longest, longest * 3 / 4}) {
    if (passed == 3) break;
    try {
      const std::vector<Shape> found = Probe(kEval, in_samples, length);
      if (passed == 0 && HasIdleChild()) Probe(kTrain, in_samples, length);
      if (passed++ == 0) shapes = found;
      for (size_t k = 0; k < shapes.size(); ++k) shapes[k] = WhereAlike(shapes[k], found.at(k));
    } catch (const std::exception&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (passed < (varying == 0 ? 1 : 2)) std::rethrow_exception(failure);
  return shapes;
}

bool Module::HasIdleChild() const {
  return std::ranges::any_of(children_, [](const auto& child) {
    const auto* module = dynamic_cast<const Module*>(child.second.get());
    return !child.second->set_up_ || (module != nullptr && module->HasIdleChild());
  });
}

const Shape Module::GetOutputSampleShape(int k) { return out_samples_.at(k); }

Tensor Module::Compute(const Tensor& /*x*/) { Reject("this module does not override Compute"); }

std::vector<Tensor> Module::Compute(const std::vector<Tensor>& inputs) {
  return {Compute(Only(inputs, "input"))};
}

bool Module::training() const {
  for (const auto* each = RunningLayer::Innermost(); each != nullptr; each = each->outer()) {
    if (&each->layer() == this) return each->flag() == kTrain;
  }
  return false;
}

void Module::Enter(int flag, const std::function<void()>& compute) {
  std::vector<Tensor> seen =
      IsRecording() && !context_.frozen && !params_.empty() ? OwnLeaves() : params_;
  // A net must be able to refuse a change to a statistic, so Compute gets copies to write to.
  std::vector<std::pair<size_t, uint64_t>> copies;
  for (size_t i = 0; i < seen.size() && flag == kTrain && (context_.in_net || context_.frozen);
       ++i) {
    if (param_infos_[i].learnable || !IsComputing(seen[i].data_type())) continue;
    seen[i] = seen[i].Clone();
    copies.emplace_back(i, seen[i].version());
  }
  const RunningLayer running(*this, flag, std::move(seen));
  compute();
  for (const auto& [i, version] : copies) {
    if (running.params()[i].version() != version)
      UpdateStatistics({{params_[i], running.params()[i], 1}});
  }
}

std::vector<Tensor> Module::Trace(int flag, const std::vector<Tensor>& inputs,
                                  const std::shared_ptr<void>& /*owner*/) {
  std::vector<Tensor> outputs;
  Enter(flag, [&] { outputs = Compute(inputs); });
  return outputs;
}

void Module::Run(int flag, const std::vector<Shape>& in_samples,
                 const std::function<void()>& compute) {
  LayerCall::Within(*this, flag, in_samples, 0, [&] { Enter(flag, compute); });
}

// What it saves are the two ends of a trace, which keep all that lies between them alive.
const std::vector<Tensor> Module::Forward(int flag, const std::vector<Tensor>& inputs) {
  Require(sealed_, "call the layer's Setup first");
  Require(inputs.size() == input_count_, "expected {} input(s), got {}", input_count_,
          inputs.size());
  const GradMode mode(flag == kTrain);
  std::vector<Tensor> x = inputs;
  for (Tensor& each : x)
    each = each.Detach().set_requires_grad(flag == kTrain && IsFloating(each.data_type()));
  std::vector<Tensor> y = Trace(flag, x, nullptr);
  Require(y.size() == output_count(), "the module gave {} output(s), but {} when it was set up",
          y.size(), output_count());
  for (Tensor& each : y) {
    if (typed_ && IsFloating(each.data_type())) each = each.AsType(data_type_);
  }
  for (size_t i = 0; i < x.size() + y.size() && flag == kTrain; ++i)
    Save(i < x.size() ? x[i] : y[i - x.size()]);
  for (Tensor& each : y) each.set_requires_grad(false);
  return y;
}

const MultiGradients Module::Backward(int /*flag*/, const std::vector<Tensor>& grads) {
  Require(grads.size() == output_count(), "expected {} gradient(s), got {}", output_count(),
          grads.size());
  std::vector<Tensor> outputs;
  GradOptions options;
  for (size_t k = grads.size(); k-- > 0;) {
    Tensor y = Restore();
    if (!y.requires_grad()) continue;
    outputs.push_back(std::move(y));
    options.output_gradients.push_back(grads[k]);
  }
  std::vector<Tensor> known(input_count_);  // The inputs, and then the parameters.
  for (size_t i = input_count_; i-- > 0;) known[i] = Restore();
  std::ranges::move(Leaves(), std::back_inserter(known));
  RequireNoOtherLeaves(outputs, known);

  std::vector<Tensor> targets;
  std::vector<size_t> places;
  std::vector<bool> unreached(known.size());
  for (size_t i = 0; i < known.size(); ++i) {
    const GradientSink* sink = context_.sink;
    const bool wanted = i < input_count_ ? context_.input_gradient
                                         : context_.param_gradients &&
                                               (sink == nullptr || sink->wants(i - input_count_));
    if (!wanted || !known[i].requires_grad()) continue;
    targets.push_back(known[i]);
    places.push_back(i);
    unreached[i] = true;
  }
  MultiGradients result = {std::vector<Tensor>(input_count_),
                           std::vector<Tensor>(known.size() - input_count_)};
  autograd::GradInTurn(outputs, targets, options, [&](size_t target, Tensor gradient) {
    const size_t i = places[target];
    unreached[i] = false;
    gradient.set_requires_grad(false);
    if (!IsDense(gradient)) gradient = gradient.Clone();
    if (i < input_count_) {
      result.first[i] = std::move(gradient);
    } else if (context_.sink != nullptr) {
      context_.sink->give(i - input_count_, std::move(gradient));
    } else {
      result.second[i - input_count_] = std::move(gradient);
    }
  });
  for (size_t i = 0; i < input_count_; ++i) {
    if (unreached[i]) result.first[i] = FullLike(known[i], 0);
  }
  if (context_.param_gradients)
    WarnOfUnused({unreached.begin() + static_cast<ptrdiff_t>(input_count_), unreached.end()});
  return result;
}

void Module::WarnOfUnused(const std::vector<bool>& unreached) {
  if (std::exchange(checked_use_, true)) return;
  for (size_t i = 0; i < unreached.size(); ++i) {
    if (!unreached[i] || param_specs_[i].lr_mult() == 0) continue;
    return Warn(
        fmt::format("layer \"{}\": no gradient reached its parameter \"{}\" in the first step; "
                    "if it is to learn, use it in the forward function, and keep no copy of it",
                    name(), param_info(i).role));
  }
}

std::vector<Module::Slot> Module::FindSlots() const {
  std::vector<Slot> slots;
  for (size_t child = 0; child < children_.size(); ++child) {
    const size_t count = children_[child].second->param_values().size();
    for (size_t i = 0; i < count; ++i) slots.push_back({child, i});
  }
  return slots;
}

Module::Slot Module::SlotOf(size_t param) const {
  const size_t i = param - params_.size();
  return sealed_ ? slots_.at(i) : FindSlots().at(i);
}

const std::vector<Tensor> Module::param_values() {
  std::vector<Tensor> values = params_;
  for (const auto& [name, child] : children_)
    std::ranges::copy(child->param_values(), std::back_inserter(values));
  return values;
}

std::vector<Tensor> Module::Leaves() {
  std::vector<Tensor> leaves = OwnLeaves();
  for (const auto& [name, child] : children_)
    std::ranges::copy(child->Leaves(), std::back_inserter(leaves));
  return leaves;
}

ParamInfo Module::param_info(size_t i) const {
  if (i < params_.size()) return Layer::param_info(i);
  const Slot slot = SlotOf(i);
  const auto& [name, child] = children_[slot.child];
  ParamInfo info = child->param_info(slot.index);
  info.role = name + "." + info.role;
  return info;
}

void Module::Bind(size_t i, const Tensor& leaf) {
  if (i >= params_.size()) {
    const Slot slot = SlotOf(i);
    return children_[slot.child].second->Bind(slot.index, leaf);
  }
  Layer::Bind(i, leaf);
  OnParamsMoved();
}

void Module::ToDevice(std::shared_ptr<Device> device) {
  Layer::ToDevice(device);
  placed_ = true;
  for (const auto& [name, child] : children_) child->ToDevice(device);
  OnParamsMoved();
}

void Module::AsType(DataType dtype) {
  Layer::AsType(dtype);
  typed_ = true;
  for (const auto& [name, child] : children_) child->AsType(dtype);
  OnParamsMoved();
}

LayerTraits Module::traits() const {
  return {.takes_integers = true,
          .output_types = out_types_,
          .takes_varying_axes = true,
          .self_contained = true,
          .traceable = true};
}

double Module::flops() const {
  double sum = 0;
  for (const auto& [name, child] : children_) sum += child->set_up_ ? child->flops() : 0;
  return sum;
}

}  // namespace singa
