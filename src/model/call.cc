#include "model/call.h"

#include <algorithm>
#include <utility>

#include "core/autograd/node.h"
#include "core/element_types.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/layout.h"
#include "model/access.h"
#include "singa-like/model/module.h"

namespace singa {
namespace {

thread_local const RunningLayer* innermost_layer = nullptr;

std::string PlaceOf(const Layer& layer) {
  const std::string type = layer.layer_type();
  return fmt::format("layer{}{}", layer.name().empty() ? "" : " \"" + layer.name() + '"',
                     type.empty() ? "" : " (" + type + ")");
}

std::vector<Tensor> Detached(std::vector<Tensor> tensors) {
  for (Tensor& x : tensors) x.set_requires_grad(false);
  return tensors;
}

// x with the device and type of a layer's parameters. Without any, only integers are converted.
Tensor ForLayer(const Tensor& x, const std::vector<Tensor>& params, DataType type, bool integers) {
  Tensor moved = params.empty() ? x : x.To(params[0].device());
  const TypeKind kind = KindOf(x.data_type());
  if (kind == TypeKind::kSparse || (kind != TypeKind::kFloating && integers)) return moved;
  if (!params.empty())
    return moved.AsType(IsComputing(params[0].data_type()) ? params[0].data_type() : type);
  return IsComputing(x.data_type()) ? moved : moved.AsType(type);
}

bool NearlyEqual(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && !(Norm(a - b).Item() > 1e-4 * Norm(a).Item());
}

}  // namespace

RunningLayer::RunningLayer(Layer& layer, int flag, std::vector<Tensor> params)
    : layer_(layer),
      flag_(flag),
      params_(std::move(params)),
      outer_(std::exchange(innermost_layer, this)) {}

RunningLayer::~RunningLayer() { innermost_layer = outer_; }

const RunningLayer* RunningLayer::Innermost() { return innermost_layer; }

OutsideModules::OutsideModules() : running_(std::exchange(innermost_layer, nullptr)) {}

OutsideModules::~OutsideModules() { innermost_layer = running_; }

void RequireNoOtherLeaves(const std::vector<Tensor>& outputs, const std::vector<Tensor>& known) {
  const auto expected = autograd::LeavesBehind(known);
  for (const autograd::Node* leaf : autograd::LeavesBehind(outputs)) {
    Require(
        expected.contains(leaf),
        "it uses a tensor of the shape {} that requires a gradient, but is neither its input nor "
        "its parameter, so a net would not train it; make it a parameter, or detach it (Detach)",
        leaf->outputs[0].shape);
  }
}

uint64_t MixedSeed(uint64_t seed, uint64_t more) {
  uint64_t z = seed + ((more + 1) * 0x9E3779B97F4A7C15U);
  z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
  z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
  return z ^ (z >> 31U);
}

int DefaultCallFlag() {
  if (innermost_layer != nullptr) return innermost_layer->flag();
  return IsRecording() ? kTrain : kEval;
}

std::vector<Tensor> Layer::Call(int flag, const std::vector<Tensor>& inputs) {
  return LayerCall::Run(*this, flag, inputs, nullptr);
}

std::vector<Tensor> Layer::operator()(const std::vector<Tensor>& inputs) {
  return Call(DefaultCallFlag(), inputs);
}

Tensor Layer::operator()(const Tensor& x) { return Only((*this)(std::vector{x}), "output"); }

std::vector<Tensor> Layer::Leaves() { return LeavesOf(param_values()); }

std::vector<Tensor> Layer::LeavesOf(const std::vector<Tensor>& values) {
  const std::scoped_lock lock(tracking_->mutex);
  std::vector<Tensor>& leaves = tracking_->leaves;
  leaves.resize(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (leaves[i].SharesMemoryWith(values[i]) && leaves[i].address() == values[i].address())
      continue;
    leaves[i] = values[i].Detach().set_requires_grad(param_info(i).learnable);
  }
  return leaves;
}

std::vector<Tensor> Layer::parameters() {
  Require(set_up_, "the layer has no parameters yet; call it once, or its Setup");
  std::vector<Tensor> leaves = Leaves();
  std::erase_if(leaves, [](const Tensor& x) { return !x.requires_grad() || !x.is_leaf(); });
  return leaves;
}

void Layer::SetUpForCall(const std::vector<Shape>& in_samples) {
  Setup(in_samples, LayerConf(conf_));
  AsType(data_type_);  // For a layer that creates its own tensors.
  ToDevice(device_);
}

std::vector<Tensor> Layer::Trace(int flag, const std::vector<Tensor>& inputs,
                                 const std::shared_ptr<void>& owner) {
  const LayerTraits own = TraitsOf(*this);
  std::vector<Tensor> params = IsRecording() && !context_.frozen ? Leaves() : param_values();
  std::vector<Tensor> x;
  x.reserve(inputs.size());
  for (const Tensor& each : inputs)
    x.push_back(ForLayer(each, params, data_type_, own.takes_integers));
  if (!own.traceable) return LayerCall::AsOperation(*this, flag, x, params, owner);

  const RunningLayer running(*this, flag, std::move(params));
  if (flag != kTrain) return Forward(flag, x);
  const SavedMark mark(*this);
  return Forward(flag, x);
}

std::vector<Tensor> LayerCall::Run(Layer& layer, int flag, const std::vector<Tensor>& inputs,
                                   const std::shared_ptr<void>& owner) {
  Require(!inputs.empty(), "a layer needs an input");
  std::vector<Shape> in_samples;
  for (size_t i = 0; i < inputs.size() && !layer.set_up_; ++i)
    in_samples.push_back(inputs[i].nDim() == 0 ? Shape() : SampleShape(inputs[i].shape()));
  std::vector<Tensor> outputs;
  Within(layer, flag, in_samples, inputs[0].nDim() == 0 ? 0 : inputs[0].shape(0),
         [&] { outputs = layer.Trace(flag, inputs, owner); });
  return outputs;
}

void LayerCall::Within(Layer& layer, int flag, const std::vector<Shape>& in_samples, size_t batch,
                       const std::function<void()>& work) try {
  Require(flag == kTrain || flag == kEval, "the flag is kTrain or kEval, got {}", flag);
  // Evaluation changes nothing, so that threads can share the layers.
  if (layer.set_up_ && flag == kEval && !IsRecording()) return work();
  const std::scoped_lock turn(*layer.turn_);
  if (innermost_layer == nullptr) {
    if (!layer.set_up_) SetUp(layer, in_samples);
    work();
    // No step of a net will come for those that defer_stats puts off.
    if (!layer.context_.in_net && !layer.statistic_updates_.empty()) layer.CommitStatistics();
    return;
  }
  if (layer.set_up_ && !layer.is_child_) RequireTrainable(layer, false);
  Layer& parent = innermost_layer->layer();
  const ContextScope scope(layer, ContextOfChild(parent, layer, batch));
  if (!layer.set_up_) SetUp(layer, in_samples);
  layer.TakeStatisticUpdates();  // Those of a call that threw.
  work();
  if (auto updates = layer.TakeStatisticUpdates(); !updates.empty())
    parent.UpdateStatistics(std::move(updates));
} catch (Error& error) {
  if (layer.is_child_) error.AddPlace(PlaceOf(layer));
  throw;
}

void LayerCall::SetUp(Layer& layer, const std::vector<Shape>& in_samples) try {
  {
    const NoGrad untracked;
    layer.SetUpForCall(in_samples);
  }
  RequireTrainable(layer, true);
} catch (...) {
  layer.set_up_ = false;
  if (dynamic_cast<Module*>(&layer) == nullptr) layer.params_.clear();
  throw;
}

// A module by itself may call any layer that exists already, whose owner then trains it.
void LayerCall::RequireTrainable(Layer& layer, bool is_new) {
  if (layer.param_values().empty()) return;
  const Layer* inner = &layer;
  for (const RunningLayer* outer = innermost_layer; outer != nullptr; outer = outer->outer()) {
    const auto* module = dynamic_cast<const Module*>(&outer->layer());
    const bool sealed = module != nullptr && module->sealed_;
    Require(is_new ? inner->is_child_ : !sealed,
            "a {} with parameters is called by a module whose child it is not, so nothing would "
            "train or save them; make it a child once, when the module is built",
            PlaceOf(*inner));
    Require(!sealed,
            "it was not called when its module was set up, on a batch of zeros, so its parameters "
            "come too late; call it whatever the input's values are");
    if (is_new) inner = &outer->layer();
  }
}

LayerContext LayerCall::ContextOfChild(Layer& parent, Layer& child, size_t batch) {
  LayerContext context = parent.context_;
  RandomKey& key = context.key;
  key.seed = MixedSeed(MixedSeed(key.seed, std::exchange(key.stream, 0)), parent.random_calls_++);
  context.input_gradient = context.param_gradients = context.in_net = true;
  context.input_types.clear();
  context.sink = nullptr;

  // The module may have made several rows of each sample.
  Share& share = context.share;
  if (batch == share.size() || batch == 0) return context;
  if (share.size() > 0 && batch % share.size() == 0) {
    const size_t rows = batch / share.size();
    share.total *= rows;
    share.begin *= rows;
    share.end *= rows;
    key.first_sample *= rows;
    return context;
  }
  if (share.group == nullptr) return context;
  for (size_t i = 0; i < child.params_.size() && !context.local_statistics; ++i) {
    Require(child.param_info(i).learnable,
            "its statistics span several processes, so it needs the same number of rows for each "
            "of the {} samples, got {} rows",
            share.size(), batch);
  }
  return context;
}

std::vector<Tensor> LayerCall::AsOperation(Layer& layer, int flag,
                                           const std::vector<Tensor>& inputs,
                                           const std::vector<Tensor>& params,
                                           const std::shared_ptr<void>& owner) {
  std::vector<Tensor> operands = inputs;
  operands.insert(operands.end(), params.begin(), params.end());
  Operation op(PlaceOf(layer), operands);
  op.FirstOrderOnly();
  const std::vector<Tensor> x = Detached(inputs);
  std::vector<Tensor> y;
  std::shared_ptr<OpenForward> forward;
  {
    const NoGrad untracked;
    if (flag == kTrain) {
      forward = Open(layer, x, &y);
    } else {
      y = layer.Forward(kEval, x);
    }
  }
  if (!op) {
    if (forward && !TraitsOf(layer).self_contained) DiscardLast(layer);
    return y;
  }

  const auto save = [&](const std::vector<Tensor>& tensors, bool needed) {
    std::vector<SavedTensor> saved;
    for (size_t i = 0; i < tensors.size() && needed; ++i)
      saved.push_back(op.Save(tensors[i].Detach()));
    return saved;
  };
  std::vector<Tensor> weights = params;  // Running statistics may change meanwhile.
  for (size_t i = 0; i < weights.size(); ++i) {
    if (forward && !layer.param_info(i).learnable) weights[i] = {};
  }
  auto derivative = [&layer, owner, forward, alive = std::weak_ptr(layer.tracking_),
                     count = inputs.size(), weights = save(weights, true), x = save(x, !forward),
                     y = save(y, !forward)](std::vector<Tensor> dy,
                                            const std::vector<bool>& wanted) {
    Require(!alive.expired(), "the layer has been destroyed or set up anew since it was called");
    const std::scoped_lock turn(*layer.turn_);
    const auto restored = [](const std::vector<SavedTensor>& saved) {
      std::vector<Tensor> tensors(saved.size());
      std::ranges::transform(saved, tensors.begin(), &SavedTensor::operator*);
      return tensors;
    };
    restored(weights);  // Which throws if they have been changed.
    for (Tensor& each : dy) {
      if (!each.empty()) each = IsDense(each) ? each.Detach() : each.Detach().Clone();
    }
    const auto first_param = wanted.begin() + static_cast<ptrdiff_t>(count);
    const bool to_inputs = std::any_of(wanted.begin(), first_param, std::identity());
    const bool to_params = std::any_of(first_param, wanted.end(), std::identity());
    auto [found, of_params] =
        forward ? Close(layer, *forward, dy, to_inputs, to_params)
                : Replay(layer, restored(x), restored(y), dy, to_inputs, to_params);
    found.resize(count);
    for (size_t i = 0; i < count; ++i)
      Require(!wanted[i] || !found[i].empty(), "Backward gave no gradient for input {}", i + 1);
    Require(!to_params || of_params.size() == wanted.size() - count,
            "Backward gave {} gradients for {} parameters", of_params.size(),
            wanted.size() - count);
    found.insert(found.end(), of_params.begin(), of_params.end());
    found.resize(wanted.size());
    return found;
  };
  return op.Results(std::move(y), std::move(derivative));
}

// What Forward saves moves from the layer's stack to the record of the call.
std::shared_ptr<OpenForward> LayerCall::Open(Layer& layer, const std::vector<Tensor>& inputs,
                                             std::vector<Tensor>* outputs) {
  auto& open = layer.tracking_->open;
  while (!open.empty() && open.back().use_count() == 1) DiscardLast(layer);

  const SavedMark mark(layer);
  *outputs = layer.Forward(kTrain, inputs);
  auto forward = std::make_shared<OpenForward>();
  forward->saved.assign(layer.saved_.begin() + static_cast<ptrdiff_t>(mark.count()),
                        layer.saved_.end());
  forward->context = layer.context_;
  if (TraitsOf(layer).self_contained) return forward;
  for (const Tensor& y : *outputs) forward->no_gradients.push_back(Repeated(0, y.shape(), y));
  open.push_back(forward);
  return forward;
}

MultiGradients LayerCall::Close(Layer& layer, const OpenForward& forward,
                                const std::vector<Tensor>& dy, bool to_inputs, bool to_params) {
  std::shared_ptr<OpenForward> kept;
  if (auto& open = layer.tracking_->open; !TraitsOf(layer).self_contained) {
    const auto is_this = [&](const auto& each) { return each.get() == &forward; };
    Require(std::ranges::any_of(open, is_this),
            "its Backward can run only once for each call, and for later calls first; "
            "differentiate all results together, or give it the trait self_contained");
    while (!is_this(open.back())) DiscardLast(layer);
    kept = std::move(open.back());
    open.pop_back();
  }
  LayerContext context = forward.context;
  context.input_gradient = to_inputs;
  context.param_gradients = to_params;
  const ContextScope scope(layer, std::move(context));
  const SavedMark mark(layer);
  layer.saved_.insert(layer.saved_.end(), forward.saved.begin(), forward.saved.end());
  return layer.Backward(kTrain, dy);
}

// Only a Backward pops a stack of the layer's own.
void LayerCall::DiscardLast(Layer& layer) {
  const NoGrad untracked;
  const std::shared_ptr<OpenForward> last = layer.tracking_->open.back();
  for (auto& [tensor, version] : last->saved) version = tensor.version();  // No value matters.
  std::vector<Tensor> zeros = last->no_gradients;
  for (Tensor& each : zeros) each = Contiguous(each);
  Close(layer, *last, zeros, false, false);
}

// Forward with kEval saves nothing, so it is done again in a way that does.
MultiGradients LayerCall::Replay(Layer& layer, const std::vector<Tensor>& inputs,
                                 const std::vector<Tensor>& outputs, const std::vector<Tensor>& dy,
                                 bool to_inputs, bool to_params) {
  const ContextScope scope(layer, {.key = {}, .in_net = true, .frozen = true, .evaluating = true});
  std::vector<Tensor> again;
  const std::shared_ptr<OpenForward> forward = Open(layer, inputs, &again);
  MultiGradients gradients = Close(layer, *forward, dy, to_inputs, to_params);
  Require(TraitsOf(layer).recordable || std::ranges::equal(outputs, again, NearlyEqual),
          "it was called in evaluation, but its Backward is for training, where it computes "
          "something else; call it in training, or write it as a Module");
  return gradients;
}

}  // namespace singa
