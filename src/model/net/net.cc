#include "singa-like/model/net.h"

#include <utility>

#include "core/device/dry_device.h"
#include "core/tensor/sparse_ops.h"
#include "core/tensor/training_ops.h"
#include "model/layer/layer_types.h"
#include "model/loss/not_finite.h"
#include "model/loss/objective.h"
#include "model/loss/reading.h"
#include "model/net/access.h"
#include "model/net/footprint.h"
#include "model/net/incremental.h"
#include "model/net/parts.h"
#include "singa-like/core/platform.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

void RequireNetType(DataType type) {
  Require(IsFloating(type), "a net computes in float32 or float64, not {}", Name(type));
}

NetConf WithOneInput(const Shape& shape) {
  NetConf conf;
  conf.add_input()->mutable_shape()->Add(shape.begin(), shape.end());
  return conf;
}

Shape JoinedShape(const Graph& graph) {
  size_t total = 0;
  for (size_t i = 0; i < graph.input_count(); ++i) total += Product(graph.values()[i].shape);
  return graph.input_count() == 1 ? graph.values()[0].shape : Shape{total};
}

std::vector<Tensor> CutIntoInputs(const Graph& graph, const Tensor& joined,
                                  const NetOptions& options) {
  Require(joined.nDim() == 2 && SampleShape(joined.shape()) == JoinedShape(graph),
          "the net has {} inputs, got 1 of shape {}; pass one batch for each, or rows of all their "
          "{} values",
          graph.input_count(), joined.shape(), JoinedShape(graph)[0]);
  const Tensor rows = joined.To(options.device);
  std::vector<Tensor> inputs;
  for (size_t column = 0; inputs.size() < graph.input_count();) {
    const Shape& sample = graph.values()[inputs.size()].shape;
    const size_t begin = std::exchange(column, column + Product(sample));
    inputs.push_back(Reshape(SliceOn(rows, begin, column, 1), WithBatch(rows.shape(0), sample)));
  }
  return inputs;
}

}  // namespace

const Plan& Net::Parts::PlanFor(size_t value) const {
  const std::lock_guard lock(plans_mutex);
  return plans.try_emplace(value, graph, value, options.fuse).first->second;
}

std::vector<Tensor> Net::Parts::Conform(const std::vector<Tensor>& inputs) const {
  if (inputs.size() == 1 && graph.input_count() > 1)
    return Conform(CutIntoInputs(graph, inputs[0], options));
  Require(inputs.size() == graph.input_count(), "the net has {} inputs, got {}",
          graph.input_count(), inputs.size());
  std::vector<Tensor> conformed;
  for (const Tensor& x : inputs) {
    const auto& [name, sample] = graph.values()[conformed.size()];
    const bool sparse = IsSparse(x);
    if (sparse) RequireSparseReaders(graph, conformed.size(), x);
    Require(sparse || (x.nDim() > 0 && SampleShape(x.shape()) == sample),
            "input \"{}\" takes a batch of samples of shape {}, got the shape {}", name, sample,
            x.shape());
    Require(x.shape(0) == inputs[0].shape(0), "input \"{}\" has {} samples, but the first has {}",
            name, x.shape(0), inputs[0].shape(0));
    conformed.push_back(x.To(options.device).AsType(sparse ? kInt : options.data_type));
  }
  return conformed;
}

Loss& Net::Parts::RequireLoss() const {
  Require(loss != nullptr, "the net has no loss; call Compile first");
  return *loss;
}

Layer* Net::Parts::Link() const {
  if (!loss || graph.nodes().empty()) return nullptr;
  const Graph::Node& last = graph.nodes().back();
  const bool plain = last.inputs.size() == 1 && last.params.empty();
  return plain && last.layer->IsCanonicalLinkOf(*loss) ? last.layer.get() : nullptr;
}

const Plan& Net::Parts::PlanForLoss() const {
  return PlanFor(Link() != nullptr ? graph.nodes().back().inputs[0] : graph.output());
}

Score Net::Parts::Rate(const std::vector<Tensor>& inputs, const Tensor& target,
                       Tensor* prediction) const {
  const Objective objective(RequireLoss(), Link());
  const Tensor output = PlanForLoss().Evaluate(Conform(inputs));
  if (prediction != nullptr)
    *prediction = Link() != nullptr ? Link()->Forward(kEval, std::vector{output}).at(0) : output;
  Score score = objective.Rate(
      output, objective.Conform(target, {output.shape(), options.data_type, options.device}),
      false);
  RequireFiniteScores(output, score.losses);
  return score;
}

Layer& Net::Parts::Add(std::shared_ptr<Layer> layer, const LayerConf& conf, bool blank) {
  RequireNoTapes("add a layer");
  RequireLayerCount(graph.nodes().size() + 1);
  const size_t first_param = graph.params().size();
  Layer& added = graph.Add(std::move(layer), conf, options, blank);
  Invalidate();
  updater.Register(first_param);
  return added;
}

void Net::Parts::Invalidate() {
  for (; !tapes.empty(); tapes.pop_back()) PlanFor(graph.output()).Discard(tapes.back());
  gradients.reset();
  pending = {};
  plans.clear();
  replayer.reset();
  largest_batch = 0;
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
    const auto& [name, shape] = graph.values()[i];
    InputConf& input = *conf.add_input();
    input.set_name(name);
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

Shape Net::input_shape() const { return JoinedShape(parts_->graph); }

Layer* Net::canonical_link() const { return parts_->Link(); }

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
  parts_->totals.ToDevice(device);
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
  const Plan& plan = parts_->PlanFor(layer.empty() ? graph.output() : graph.FindValue(layer));
  return plan.Evaluate(parts_->Conform(inputs));
}

Metrics Net::Evaluate(const Tensor& x, const Tensor& target) const {
  return Evaluate(std::vector{x}, target);
}

Metrics Net::Evaluate(const std::vector<Tensor>& inputs, const Tensor& target,
                      Tensor* output) const {
  Require(!HasSoftmaxLossOfOne(*this),
          "the net has one output, and a softmax over one output is always 1; use the loss mse for "
          "a value, or sigmoid_cross_entropy for two classes");
  const Score score = parts_->Rate(inputs, target, output);
  return Objective(*parts_->loss).ToMetrics(score, Product(output_shape()));
}

std::pair<Tensor, Tensor> Net::EvaluateSamples(const std::vector<Tensor>& inputs,
                                               const Tensor& target) const {
  const Score score = parts_->Rate(inputs, target);
  return {score.losses, score.hits};
}

Tensor Net::Probabilities(const Tensor& output) const {
  return ReadProbabilities(*this, Classes::kWanted, output);
}

}  // namespace singa
