#include "singa-like/model/net.h"

#include <utility>

#include "core/device/dry_device.h"
#include "core/element_types.h"
#include "core/tensor/access.h"
#include "core/tensor/layout.h"
#include "model/access.h"
#include "model/call.h"
#include "model/layer/layer_types.h"
#include "model/loss/reading.h"
#include "model/net/access.h"
#include "model/net/data_parallel.h"
#include "model/net/footprint.h"
#include "model/net/parts.h"
#include "singa-like/core/platform.h"

namespace singa {
namespace {

void RequireNetType(DataType type) {
  Require(IsComputing(type), "a net computes in float32 or float64, not {}", Name(type));
}

NetConf WithOneInput(const Shape& shape) {
  NetConf conf;
  conf.add_input()->mutable_shape()->Add(shape.begin(), shape.end());
  return conf;
}

/// `given` in the place of the parameter `sketched`. A matrix may lie either way round, unless it
/// stays in 16 bits.
Tensor AsParam(const Tensor& given, const NetParam& sketched, const std::shared_ptr<Device>& device,
               bool keep_16_bit) {
  const Tensor& like = sketched.value;
  const Shape shape = sketched.info.OnDisk(like).shape();
  Require(given.shape() == shape, "the values for \"{}\" are {}, but its layer needs {}",
          sketched.name, given.shape(), shape);
  Tensor value = sketched.info.OnDisk(given);
  const bool half = keep_16_bit && sketched.info.compactable && like.nDim() == 2 &&
                    SizeOf(given.data_type()) == 2;
  const DataType type = half ? given.data_type() : like.data_type();
  Strides strides = like.stride();
  if (sketched.info.transposed) strides = half ? Strides{1, like.shape(0)} : DenseStrides(value);
  if (value.data_type() == type && value.has_strides(strides)) {
    if (value.device() == device) return value;
    if (value.device()->is_host() && device->is_host()) return TensorAccess::Lend(value, device);
  }
  Tensor copy = Tensor::Uninitialized(like.shape(), device, type, strides);
  copy.CopyData(value);
  return copy;
}

}  // namespace

Net NetAccess::Around(const NetConf& conf, const NetOptions& options,
                      const std::function<Tensor(const NetParam&)>& value_of, bool keep_16_bit) {
  std::optional<Net> net = Sketch(conf, options);
  if (!net) Reject("the model has a layer that is not built in");
  const auto device = options.device ? options.device : Platform::GetDefaultDevice();
  RequireRoomForParams(*net, *device, keep_16_bit ? 2 : 1);
  Graph& graph = net->parts_->graph;
  for (size_t i = 0; const NetParam& param : net->params()) {
    const Graph::Param& place = graph.params()[i++];
    LayerAccess::Bind(*graph.nodes()[place.node].layer, place.index,
                      AsParam(value_of(param), param, device, keep_16_bit)
                          .Detach()
                          .set_requires_grad(param.info.learnable));
  }
  graph.Reshare();
  net->ToDevice(device);
  return std::move(*net);
}

const Graph& NetAccess::GraphOf(const Net& net) { return net.parts_->graph; }

Score NetAccess::Rate(const Net& net, const std::vector<Tensor>& inputs, const Tensor& target,
                      Tensor* output) {
  return net.parts_->predictor.Rate(inputs, target, output);
}

void NetAccess::Watch(const Net& net, const std::vector<Tensor>& inputs, const Watcher& watch) {
  const Predictor& predictor = net.parts_->predictor;
  predictor.PlanForOutput().Watch(predictor.Conform(inputs), watch);
}

Layer& Net::Parts::Add(std::shared_ptr<Layer> layer, const LayerConf& conf, bool blank) {
  gradients.RequireNoForwards("add a layer");
  RequireLayerCount(graph.nodes().size() + 1);
  const size_t first_param = graph.params().size();
  Layer& added = graph.Add(std::move(layer), conf, options, blank);
  Invalidate();
  updater.Register(first_param);
  return added;
}

void Net::Parts::Invalidate() {
  gradients.Reset();
  predictor.DropPlans();
  steps.Invalidate();
}

Net::Net(const Shape& input_shape, const NetOptions& options)
    : Net(WithOneInput(input_shape), options) {}

Net::Net(const NetConf& conf, const NetOptions& options) : Net(conf, options, false) {}

Net::Net(const NetConf& conf, const NetOptions& options, bool blank)
    : parts_(std::make_unique<Parts>()) {
  RequireNetType(options.data_type);
  Require(conf.input_size() > 0, "a net needs an input");
  parts_->options = options;
  if (!options.device) parts_->options.device = Platform::GetDefaultDevice();
  RequireLayerCount(std::max(conf.input_size(), conf.layer_size()));
  if (conf.layer_size() > 0 && !IsDry(*device())) {
    if (const auto sketch = Sketch(conf, options)) RequireRoomForParams(*sketch, *device());
  }
  for (const InputConf& input : conf.input()) parts_->graph.AddInput(input);
  for (const LayerConf& layer : conf.layer()) parts_->Add(nullptr, layer, blank);
  for (const std::string& pattern : conf.freeze()) Freeze(pattern);
}

Net::Net(Net&&) noexcept = default;
Net& Net::operator=(Net&&) noexcept = default;
Net::~Net() = default;

Layer& Net::Add(const LayerConf& conf) { return Add(nullptr, conf); }

Layer& Net::Add(std::shared_ptr<Layer> layer, const LayerConf& conf) {
  return parts_->Add(std::move(layer), conf, false);
}

NetConf Net::conf() const {
  NetConf conf;
  const Graph& graph = parts_->graph;
  for (size_t i = 0; i < graph.input_count(); ++i) {
    const auto& [name, shape, type] = graph.values()[i];
    InputConf& input = *conf.add_input();
    input.set_name(name);
    if (type) input.set_type(Name(*type));
    input.mutable_shape()->Add(shape.begin(), shape.end());
  }
  for (const Graph::Node& node : graph.nodes()) *conf.add_layer() = node.conf;
  for (const std::string& pattern : graph.FrozenPatterns()) conf.add_freeze(pattern);
  return conf;
}

const NetOptions& Net::options() const { return parts_->options; }

std::vector<Shape> Net::input_shapes() const {
  std::vector<Shape> shapes(parts_->graph.input_count());
  for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = parts_->graph.values()[i].shape;
  return shapes;
}

std::vector<DataType> Net::input_types() const {
  std::vector<DataType> types(parts_->graph.input_count());
  for (size_t i = 0; i < types.size(); ++i)
    types[i] = parts_->graph.values()[i].type.value_or(data_type());
  return types;
}

Shape Net::input_shape() const { return parts_->predictor.JoinedShape(); }

Layer* Net::canonical_link() const { return parts_->predictor.Link(); }

Shape Net::output_shape() const { return parts_->graph.values()[parts_->graph.output()].shape; }

std::vector<std::shared_ptr<Layer>> Net::layers() const {
  std::vector<std::shared_ptr<Layer>> layers;
  for (const Graph::Node& node : parts_->graph.nodes()) layers.push_back(node.layer);
  return layers;
}

Layer& Net::layer(const std::string& name) const {
  return *parts_->graph.nodes()[parts_->graph.FindNode(name)].layer;
}

std::vector<NetParam> Net::params() const {
  const Graph& graph = parts_->graph;
  const std::vector<Tensor> values = graph.ParamValues();
  std::vector<NetParam> params;
  for (const Graph::Param& param : graph.params()) {
    params.push_back({param.name, values[params.size()],
                      graph.nodes()[param.node].layer->param_info(param.index),
                      parts_->updater.OptimizerOf(params.size())});
  }
  return params;
}

void Net::ToDevice(const std::shared_ptr<Device>& device) {
  Require(device != nullptr, "cannot move a net to a null device");
  parts_->Invalidate();
  for (const auto& layer : layers()) layer->ToDevice(device);
  parts_->graph.Reshare();
  parts_->options.device = device;
}

void Net::AsType(DataType type) {
  RequireNetType(type);
  parts_->Invalidate();
  for (const auto& layer : layers()) layer->AsType(type);
  parts_->graph.Reshare();
  parts_->options.data_type = type;
}

Net Net::Clone(const std::shared_ptr<Device>& device) const {
  RequireRecreatable(*this);
  NetOptions changed = options();
  if (device) changed.device = device;
  Net copy = NetAccess::Blank(conf(), changed);
  const std::vector<Tensor> from = parts_->graph.ParamValues();
  std::vector<Tensor> to = copy.parts_->graph.ParamValues();
  for (size_t i = 0; i < from.size(); ++i) to.at(i).CopyData(from[i]);
  copy.set_steps(steps());
  return copy;
}

Tensor Net::Predict(const Tensor& x, const std::string& layer) const {
  return Predict(std::vector{x}, layer);
}

Tensor Net::Predict(const std::vector<Tensor>& inputs, const std::string& layer) const {
  const Graph& graph = parts_->graph;
  const Plan& plan =
      parts_->predictor.PlanFor(layer.empty() ? graph.output() : graph.FindValue(layer));
  return plan.Evaluate(parts_->predictor.Conform(inputs));
}

Metrics Net::Evaluate(const Tensor& x, const Tensor& target) const {
  return Evaluate(std::vector{x}, target);
}

Metrics Net::Evaluate(const std::vector<Tensor>& inputs, const Tensor& target,
                      Tensor* output) const {
  Require(!HasSoftmaxLossOfOne(*this),
          "the net has one output, and a softmax over one output is always 1; use the loss mse for "
          "a value, or sigmoid_cross_entropy for two classes");
  const Score score = parts_->predictor.Rate(inputs, target, output);
  return Objective(*loss()).ToMetrics(score, Product(OutputSampleFor(output_shape(), target)));
}

std::pair<Tensor, Tensor> Net::EvaluateSamples(const std::vector<Tensor>& inputs,
                                               const Tensor& target) const {
  const Score score = parts_->predictor.Rate(inputs, target);
  return {score.losses, score.hits};
}

Tensor Net::Probabilities(const Tensor& output) const {
  return ReadProbabilities(*this, Classes::kWanted, output);
}

void Net::Compile(std::shared_ptr<Optimizer> optimizer, std::shared_ptr<Loss> loss) {
  parts_->updater.SetOptimizer(std::move(optimizer));
  parts_->predictor.set_loss(std::move(loss));
  parts_->steps.Invalidate();
}

const std::shared_ptr<Optimizer>& Net::optimizer() const { return parts_->updater.optimizer(); }
const std::shared_ptr<Loss>& Net::loss() const { return parts_->predictor.loss(); }
std::map<std::string, Tensor> Net::TrainingState() const { return parts_->updater.State(); }
uint64_t Net::steps() const { return parts_->clock.steps(); }
void Net::set_steps(uint64_t steps) { parts_->clock.set_steps(steps); }
const std::shared_ptr<Group>& Net::group() const { return parts_->clock.group(); }

void Net::Freeze(const std::string& pattern) {
  parts_->gradients.RequireNoForwards("freeze layers");
  parts_->graph.Freeze(pattern);
  parts_->Invalidate();
}

void Net::SetProjection(const std::string& param, std::function<void(Tensor&)> projection) {
  const size_t index = parts_->graph.FindParam(param);
  Require(parts_->graph.params()[index].learns, "\"{}\" does not learn, so it is never projected",
          param);
  parts_->updater.SetProjection(index, std::move(projection));
}

void Net::SetGroup(std::shared_ptr<Group> group, bool local_batchnorm) {
  parts_->gradients.RequireNoForwards("change the group");
  if (group && group->size() == 1) group = nullptr;
  if (group) CopyFromFirstProcess(*group, this, &parts_->options.seed);
  parts_->clock.SetGroup(std::move(group), local_batchnorm);
}

Tensor Net::Call(int flag, const std::vector<Tensor>& inputs) {
  return parts_->gradients.Call(flag, inputs);
}
Tensor Net::operator()(const std::vector<Tensor>& inputs) {
  return Call(DefaultCallFlag(), inputs);
}
Tensor Net::operator()(const Tensor& x) { return (*this)(std::vector{x}); }

std::vector<Tensor> Net::parameters() const {
  std::vector<Tensor> learning;
  for (size_t i = 0; Tensor & leaf : parts_->graph.ParamLeaves()) {
    if (parts_->graph.params()[i++].learns) learning.push_back(std::move(leaf));
  }
  return learning;
}

Tensor Net::Forward(int flag, const Tensor& x) { return Forward(flag, std::vector{x}); }

Tensor Net::Forward(int flag, const std::vector<Tensor>& inputs) {
  Require(flag == kTrain || flag == kEval, "Forward's flag is kTrain or kEval, got {}", flag);
  return flag == kEval ? Predict(inputs) : parts_->gradients.Forward(inputs);
}

std::vector<Tensor> Net::Backward(const Tensor& dy, bool input_gradients) {
  return parts_->gradients.Backward(dy, input_gradients);
}

std::vector<Tensor> Net::gradients() const { return parts_->gradients.Gradients(); }
std::vector<Tensor> Net::TakeGradients() { return parts_->gradients.TakeGradients(); }
void Net::Update(const Progress& progress) { parts_->gradients.Update(progress); }

void Net::ClearSaved() {
  parts_->gradients.Clear();
  for (const auto& layer : layers()) layer->ClearSaved();
}

void Net::Step(const Tensor& x, const Tensor& target, const Progress& progress) {
  Step(std::vector{x}, target, progress);
}

void Net::Step(const std::vector<Tensor>& inputs, const Tensor& target, const Progress& progress,
               const Tensor& weights) {
  parts_->steps.Step(*this, inputs, target, weights, progress);
}

size_t Net::accumulate() const { return parts_->steps.accumulate(); }
void Net::set_accumulate(size_t parts) { parts_->steps.set_accumulate(parts); }

Metrics Net::TakeMetrics() { return parts_->steps.TakeMetrics(); }

Metrics Net::TrainOnBatch(const Tensor& x, const Tensor& target, const Progress& progress) {
  // On the host its labels are checked. This call waits for the device anyway.
  Step(x, target.data_type() == kInt ? target.ToHost() : target, progress);
  return TakeMetrics();
}

}  // namespace singa
