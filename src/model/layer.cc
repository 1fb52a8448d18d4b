#include "singa-like/model/layer.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/element_types.h"
#include "core/varying_axes.h"
#include "model/access.h"
#include "model/built_in.h"
#include "model/call.h"
#include "model/layer/layer_types.h"
#include "model/settings.h"
#include "model/statistics.h"
#include "singa-like/core/autograd.h"
#include "singa-like/core/platform.h"
#include "singa-like/model/filler.h"

namespace singa {
namespace {

// The two forms of Forward and of Backward default to each other. This notices a layer that
// overrides neither.
class Delegation {
 public:
  Delegation(const Layer* layer, const char* method) {
    Require(current != layer, "this layer does not override {}", method);
    current = layer;
  }
  Delegation(const Delegation&) = delete;
  Delegation& operator=(const Delegation&) = delete;
  ~Delegation() { current = outer_; }

 private:
  static inline thread_local const Layer* current = nullptr;
  const Layer* outer_ = current;
};

}  // namespace

const Tensor& Only(const std::vector<Tensor>& tensors, const char* what) {
  Require(tensors.size() == 1, "expected one {}, got {}", what, tensors.size());
  return tensors[0];
}

Tensor InShapeOf(const Tensor& param, const std::string& role, const Tensor& value) {
  const Shape& shape = param.shape();
  const bool as_rows =
      shape.size() > 2 && value.shape() == Shape{shape[0], Product(SampleShape(shape))};
  Require(as_rows || value.shape() == shape, "the {} has the shape {}, got {}", role, shape,
          value.shape());
  return Reshape(value, shape);
}

void RequireFixedUnlessTaken(const Layer& layer, const Shape& sample) {
  Require(!Varies(sample) || TraitsOf(layer).takes_varying_axes,
          "needs samples of a fixed shape, got {}, where -1 is an axis that varies; a sample's "
          "shape leaves out the batch's axis",
          sample);
}

LayerTraits TraitsOf(const Layer& layer) {
  LayerTraits traits = layer.traits();
  if (traits.stated_by == nullptr || *traits.stated_by == typeid(layer)) return traits;
  return {.linear_part = std::move(traits.linear_part)};
}

// Outside a Net, layers differ in their random values by the order of their construction.
Layer::Layer(std::string type)
    : type_(std::move(type)),
      device_(Platform::GetDefaultDevice()),
      tracking_(std::make_shared<Tracking>()) {
  static std::atomic<uint64_t> constructed = 0;
  context_.key.seed = constructed++;
}

const std::string Layer::layer_type() const {
  return type_.empty() ? ToLower(conf_.type()) : type_;
}

void Layer::Configure(const Shape& in_sample, const LayerConf& conf) {
  RequireFinite(conf);
  if (IsBuiltIn(*this)) RequireOwnSettings(type_.empty() ? conf.type() : layer_type(), conf);
  Require(Product(WithVarying(in_sample, 1)) > 0, "the input's shape {} has no values", in_sample);
  RequireFixedUnlessTaken(*this, in_sample);
  conf_ = conf;
  name_ = conf.name();
  in_sample_shape_ = out_sample_shape_ = in_sample;
  set_up_ = true;
}

void Layer::Reset(const Shape& in_sample, const LayerConf& conf) {
  Configure(in_sample, conf);
  params_.clear();
  param_infos_.clear();
  param_specs_.clear();
  saved_.clear();
  statistic_updates_.clear();
  tracking_ = std::make_shared<Tracking>();
}

void Layer::Setup(const Shape& in_sample, const LayerConf& conf) { Reset(in_sample, conf); }

void Layer::Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) {
  Require(!in_samples.empty(), "a layer needs an input");
  Require(in_samples.size() == 1 || !TraitsOf(*this).one_input, "takes one input, got {}",
          in_samples.size());
  Reset(in_samples[0], conf);
  if (in_samples.size() == 1) Setup(in_samples[0], conf);
}

void Layer::RequireSetUp() const { Require(set_up_, "call the layer's Setup first"); }

const Tensor Layer::Forward(int flag, const Tensor& input) {
  const Delegation guard(this, "Forward");
  return Only(Forward(flag, std::vector<Tensor>{input}), "output");
}

const std::vector<Tensor> Layer::Forward(int flag, const std::vector<Tensor>& inputs) {
  return {Forward(flag, Only(inputs, "input"))};
}

const Gradients Layer::Backward(int flag, const Tensor& grad) {
  const Delegation guard(this, "Backward");
  const auto [inputs, params] = Backward(flag, std::vector<Tensor>{grad});
  return {Only(inputs, "input"), params};
}

const MultiGradients Layer::Backward(int flag, const std::vector<Tensor>& grads) {
  const auto [input, params] = Backward(flag, Only(grads, "gradient"));
  return {{input}, params};
}

const std::vector<Tensor> Layer::param_values() { return params_; }

ParamInfo Layer::param_info(size_t i) const {
  return i < param_infos_.size() ? param_infos_[i] : ParamInfo{fmt::format("param{}", i)};
}

std::vector<ParamSpec> Layer::param_specs() {
  std::vector<ParamSpec> specs(conf_.param().begin(), conf_.param().end());
  if (!param_specs_.empty()) specs = param_specs_;
  specs.resize(param_values().size());
  for (size_t i = 0; i < specs.size(); ++i) {
    if (!specs[i].has_name())
      specs[i].set_name((name_.empty() ? "" : name_ + ".") + param_info(i).role);
    if (const double l2 = param_info(i).l2; l2 > 0 && !specs[i].has_regularizer()) {
      specs[i].mutable_regularizer()->set_type("l2");
      specs[i].mutable_regularizer()->set_coefficient(l2);
    }
  }
  return specs;
}

ParamSpec Layer::param_specs(size_t i) {
  const std::vector<ParamSpec> specs = param_specs();
  Require(i < specs.size(), "the layer has no parameter {}", i);
  return specs[i];
}

std::vector<std::string> Layer::param_names() {
  std::vector<std::string> names;
  for (const ParamSpec& spec : param_specs()) names.push_back(spec.name());
  return names;
}

void Layer::ToDevice(std::shared_ptr<Device> device) {
  Require(device != nullptr, "cannot move a layer to a null device");
  std::vector<Tensor> moved = params_;  // Running out of memory changes nothing.
  for (Tensor& value : moved) value.ToDevice(device);
  if (device != device_) saved_.clear();
  params_ = std::move(moved);
  device_ = std::move(device);
}

void Layer::AsType(DataType dtype) {
  Require(IsComputing(dtype), "a layer computes in float32 or float64, not {}", Name(dtype));
  for (Tensor& value : params_) {
    if (IsFloating(value.data_type())) value = value.AsType(dtype);
  }
  if (dtype != data_type_) saved_.clear();
  data_type_ = dtype;
}

void Layer::ToProto(LayerConf* conf) const {
  *conf = conf_;
  if (!conf->has_type() && !layer_type().empty()) conf->set_type(layer_type());
}

void Layer::ClearSaved(size_t keep) {
  if (keep < saved_.size()) saved_.resize(keep);
}

void Layer::set_context(LayerContext context) {
  context_ = std::move(context);
  random_calls_ = 0;
}

std::vector<StatisticUpdate> Layer::TakeStatisticUpdates() {
  return std::exchange(statistic_updates_, {});
}

void Layer::AddParam(ParamInfo info, const Shape& shape, const FillerConf& filler,
                     const Strides& strides) {
  Require(!Varies(shape), "the {} would have the shape {}, in which an axis varies", info.role,
          shape);
  if (info.compactable && conf_.has_int8()) {
    Require(data_type_ == kFloat32, "int8 layers compute in float32, not {}", Name(data_type_));
    Tensor zeros = Tensor::Uninitialized(shape, device_, kInt8, strides);
    zeros.SetValue(0);
    info.learnable = false;
    return Append(zeros, std::move(info));
  }
  const auto i = static_cast<int>(params_.size());
  const bool given = i < conf_.param_size() && conf_.param(i).has_filler();
  const Tensor value = Tensor::Uninitialized(shape, device_, data_type_, strides);
  Tensor on_disk = info.OnDisk(value);
  const FillerConf& chosen = given ? conf_.param(i).filler() : filler;
  const RandomKey key = NextRandomKey();
  // A net is about to replace a tied one.
  const bool replaced =
      !context_.input_types.empty() && i < conf_.param_size() && conf_.param(i).has_tie();
  if (!replaced) Fill(blank_ ? ConstantFiller(0) : chosen, key, &on_disk);
  Append(value, std::move(info));
}

void Layer::Append(const Tensor& value, ParamInfo info) {
  params_.push_back(value);
  param_infos_.push_back(std::move(info));
  if (const auto early = early_values_.extract(params_.size() - 1))
    SetParam(early.key(), early.mapped());
}

void Layer::AddWeightScale() {
  if (!conf_.has_int8()) return;
  AddParam({.role = "weight_scale", .learnable = false},
           {param_infos_.at(0).OnDisk(params_[0]).shape(0)}, ConstantFiller(1));
}

const Tensor& Layer::param(size_t i) const {
  static const Tensor none;
  RequireSetUp();
  if (i >= params_.size()) {
    Require(early_values_.empty(),
            "a value was set before Setup for a parameter that these settings leave out");
    return none;
  }
  const RunningLayer* running = RunningLayer::Innermost();
  if (running == nullptr) return params_[i];
  if (&running->layer() == this)
    return i < running->params().size() ? running->params()[i] : params_[i];
  if (!is_child_ || !IsRecording() || running->layer().context_.frozen) return params_[i];
  const_cast<Layer*>(this)->LeavesOf(params_);  // A module uses its child's weight by itself.
  return tracking_->leaves[i];
}

const Tensor& Layer::param(const std::string& role) const {
  const auto found = std::ranges::find(param_infos_, role, &ParamInfo::role);
  Require(found != param_infos_.end(), "the layer has no parameter \"{}\"", role);
  return param(found - param_infos_.begin());
}

void Layer::SetParam(size_t i, const Tensor& value) {
  if (!set_up_) {
    early_values_[i] = value.Detach().Clone();
    return;
  }
  Require(!param(i).empty(), "the layer has no parameter {}", i);
  param(i).Detach().CopyData(InShapeOf(params_[i], param_infos_[i].role, value.Detach()));
}

void Layer::Bind(size_t i, const Tensor& leaf) {
  Require(i < params_.size() && param_values()[i].SharesMemoryWith(params_[i]),
          "only parameters that AddParam made can be shared");
  params_[i] = leaf.Detach();
  const std::scoped_lock lock(tracking_->mutex);
  tracking_->leaves.resize(std::max(tracking_->leaves.size(), params_.size()));
  tracking_->leaves[i] = leaf;
}

void Layer::UpdateStatistics(std::vector<StatisticUpdate> updates) {
  std::vector<StatisticUpdate> now;
  for (StatisticUpdate& update : updates) {
    if (context_.frozen) continue;
    update.batch.set_requires_grad(false);
    for (size_t i = 0; i < params_.size(); ++i) {  // A module's Compute sees copies of them.
      if (!param_infos_[i].learnable && param(i).SharesMemoryWith(update.value) &&
          !params_[i].SharesMemoryWith(update.value))
        update.value = params_[i];
    }
    (context_.in_net || update.deferred ? statistic_updates_ : now).push_back(std::move(update));
  }
  ApplyStatisticUpdates(now);
}

void Layer::CommitStatistics() { ApplyStatisticUpdates(TakeStatisticUpdates()); }

void Layer::Save(const Tensor& tensor) {
  Require(
      context_.in_net ||
          !(conf_.has_max_gain() || conf_.has_lipschitz() || conf_.has_share() ||
            conf_.has_optimizer() || std::ranges::any_of(conf_.param(), &ParamSpec::has_tie)),
      "tie, max_gain, lipschitz, share and optimizer take effect only when a Net trains the layer; "
      "add it to one, or remove them");
  const RunningLayer* running = is_child_ ? RunningLayer::Innermost() : nullptr;
  Require(running == nullptr || &running->layer() == this || !IsRecording(),
          "a module calls its child \"{}\" as a function, child(x), and not through Forward",
          name_);
  saved_.emplace_back(tensor, tensor.version());
}

void Layer::SaveShape(const Shape& shape) {
  static const Tensor byte(Shape{}, kUChar);
  Save(Broadcast(byte, shape));
}

Tensor Layer::Restore() {
  Require(!saved_.empty(), "Backward needs an earlier Forward with kTrain");
  auto [last, version] = std::move(saved_.back());
  saved_.pop_back();
  Require(
      last.version() == version,
      "an input or output of Forward, of shape {}, was changed in place before Backward; change a "
      "Clone of it instead",
      last.shape());
  return last;
}

RandomKey Layer::NextRandomKey() {
  RandomKey key = context_.key;
  key.stream += random_calls_++;
  return key;
}

}  // namespace singa
