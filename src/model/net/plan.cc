#include "model/net/plan.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

#include "core/tensor/access.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/layout.h"
#include "core/tensor/sparse_ops.h"
#include "core/varying_axes.h"
#include "model/access.h"
#include "model/built_in.h"
#include "model/call.h"
#include "model/gradient_sink.h"
#include "model/layer/fused.h"
#include "model/net/data_parallel.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/layer/convolution.h"

namespace singa {
namespace {

void RequireShapeOf(const char* what, const Tensor& tensor, const Shape& expected) {
  Require(Matches(tensor.shape(), expected), "{} has the shape {}, expected {}", what,
          tensor.shape(), expected);
}

// The parameters that have a sum from elsewhere, and that no stage uses.
std::vector<size_t> OnlyIn(std::vector<Tensor> sums, const std::vector<std::vector<size_t>>& uses) {
  for (const std::vector<size_t>& params : uses) {
    for (const size_t param : params) sums[param] = {};
  }
  std::vector<size_t> rest;
  for (size_t param = 0; param < sums.size(); ++param) {
    if (!sums[param].empty()) rest.push_back(param);
  }
  return rest;
}

Tensor OutOfBfloat16(const Tensor& x) { return x.AsType(ComputingType(x)); }

/// Transposes `x` if the node's k-th parameter is the transpose of the one that it is tied to.
Tensor Turned(const Graph::Node& node, size_t k, Tensor x) {
  return node.transposed[k] && !x.empty() ? Transpose(x) : std::move(x);
}

}  // namespace

void AddGradient(Tensor more, Tensor* sum) {
  if (more.empty()) return;
  if (sum->empty()) {
    *sum = std::move(more);
  } else if (TensorAccess::IsPrivate(*sum) && IsDense(*sum) && sum->shape() == more.shape()) {
    *sum += more;
  } else {
    *sum = *sum + more;
  }
}

Plan::Plan(const Graph& graph, size_t output, bool fuse) : graph_(graph), output_(output) {
  std::vector<bool> needed(graph.values().size());
  needed[output] = true;
  for (size_t i = graph.nodes().size(); i-- > 0;) {
    const Graph::Node& node = graph.nodes()[i];
    if (std::ranges::none_of(node.outputs, [&](size_t value) { return needed[value]; })) continue;
    for (const size_t value : node.inputs) needed[value] = true;
    Layer* layer = node.layer.get();
    stages_.push_back(
        {i, node.inputs, node.outputs,
         [layer](int flag, const std::vector<Tensor>& x) { return layer->Forward(flag, x); },
         [layer](const std::vector<Tensor>& dy) { return layer->Backward(kTrain, dy); }});
  }
  std::ranges::reverse(stages_);
  unfused_ = evaluation_ = stages_;
  if (!fuse) return;
  Fuse(graph, output, kTrain, &stages_);
  Fuse(graph, output, kEval, &evaluation_);
}

Tensor Plan::Run(const std::vector<Stage>& stages, const std::vector<Tensor>& inputs,
                 const Call& call) const {
  std::vector<size_t> last_reader(graph_.values().size());
  for (size_t i = 0; i < stages.size(); ++i) {
    for (const size_t value : stages[i].inputs) last_reader[value] = i;
  }
  std::vector<Tensor> values = inputs;
  values.resize(graph_.values().size());
  for (size_t i = 0; i < stages.size(); ++i) {
    const Stage& stage = stages[i];
    At(graph_.nodes()[stage.node].place, [&] {
      std::vector<Tensor> x;
      x.reserve(stage.inputs.size());
      for (const size_t value : stage.inputs) x.push_back(values[value]);
      std::vector<Tensor> y = call(stage, x);
      Require(y.size() == stage.outputs.size(), "Forward gave {} outputs, expected {}", y.size(),
              stage.outputs.size());
      for (size_t k = 0; k < y.size(); ++k) {
        RequireShapeOf("Forward's output", y[k],
                       WithBatch(inputs[0].shape(0), graph_.values()[stage.outputs[k]].shape));
        values[stage.outputs[k]] = std::move(y[k]);
      }
    });
    for (const size_t value : stage.inputs) {
      if (last_reader[value] == i) values[value] = {};
    }
  }
  return values[output_];
}

Tensor Plan::RunMixed(const std::vector<Stage>& stages, const std::vector<Tensor>& inputs,
                      const Call& call) const {
  if (inputs[0].empty() || !TakesBfloat16(*inputs[0].device())) return Run(stages, inputs, call);
  return OutOfBfloat16(Run(stages, inputs, [&](const Stage& stage, std::vector<Tensor> x) {
    const Layer& layer = *graph_.nodes()[stage.node].layer;
    const DataType first = x[0].data_type();
    const bool narrow =
        TraitsOf(layer).takes_bfloat16 &&
        (first == kBfloat16 || (first == kFloat32 && IsExactly<Convolution>(layer))) &&
        std::all_of(x.begin() + 1, x.end(),
                    [](const Tensor& t) { return t.data_type() == kBfloat16; });
    for (Tensor& each : x) each = narrow ? each.AsType(kBfloat16) : OutOfBfloat16(each);
    return call(stage, x);
  }));
}

void Plan::Watch(const std::vector<Tensor>& inputs,
                 const std::function<void(const Layer&, const Tensor&)>& watch) const {
  Run(unfused_, inputs, [&](const Stage& stage, const auto& x) {
    watch(*graph_.nodes()[stage.node].layer, x[0]);
    return stage.forward(kEval, x);
  });
}

Tensor Plan::Evaluate(const std::vector<Tensor>& inputs,
                      const std::map<size_t, Tensor>& known) const {
  return RunMixed(evaluation_, inputs, [&](const Stage& stage, const auto& x) {
    return known.contains(stage.node) ? std::vector{known.at(stage.node)} : stage.forward(kEval, x);
  });
}

Tensor Plan::Train(const std::vector<Tensor>& inputs, const RandomKey& key, Tape* tape) const {
  const Share& share = tape->share;
  // By node. Fusion may run a layer after a later one that shares its statistics.
  std::map<size_t, std::vector<StatisticUpdate>> statistics;
  const auto note_shape = [&](size_t value, const Tensor& x) {
    if (Varies(graph_.values()[value].shape)) tape->shapes[value] = x.shape();
    if (x.data_type() == kBfloat16) tape->in_bfloat16.insert(value);
  };
  for (size_t value = 0; value < inputs.size(); ++value) note_shape(value, inputs[value]);
  try {
    Tensor output = RunMixed(stages_, inputs, [&](const Stage& stage, const auto& x) {
      const Graph::Node& node = graph_.nodes()[stage.node];
      const Graph::Node& owner = graph_.nodes()[node.owner];
      Layer& layer = *node.layer;
      LayerContext context = {.key = key,
                              .in_net = true,
                              .frozen = owner.frozen,
                              .share = share,
                              .local_statistics = tape->local_statistics};
      context.key.first_sample = tape->first_sample;
      context.key.seed = KeyOfLayer(key.seed, stage.node).seed;
      const ContextScope scope(layer, context);
      tape->saved_before.push_back(layer.saved_count());
      LayerAccess::TakeStatisticUpdates(layer);  // Those of a Forward that threw.
      std::vector<Tensor> y = stage.forward(kTrain, x);
      if (auto updates = LayerAccess::TakeStatisticUpdates(layer); !updates.empty()) {
        statistics[stage.node] = std::move(updates);
      }
      for (size_t k = 0; k < std::min(y.size(), stage.outputs.size()); ++k)
        note_shape(stage.outputs[k], y[k]);
      if (owner.conf.has_max_gain() && graph_.params()[node.params[0]].learns && share.total > 0) {
        Require(!IsSparse(x[0]), "max_gain needs dense inputs");
        RaiseGain(node.params[0],
                  share.size() > 0 ? BatchGain(layer, OutOfBfloat16(x[0]), OutOfBfloat16(y[0]))
                                   : Tensor({}, y[0].device(), ComputingType(y[0])),
                  &tape->pending.gains);
      }
      return y;
    });
    for (auto& [node, updates] : statistics) {
      std::ranges::move(updates, std::back_inserter(tape->pending.statistics));
    }
    if (share.group != nullptr) JoinPending(share, &tape->pending);
    return output;
  } catch (...) {
    Discard(*tape);
    throw;
  }
}

Tensor Plan::Trace(int flag, const std::vector<Tensor>& inputs, const RandomKey& key,
                   Pending* pending) const {
  const OutsideModules outside;
  return Run(unfused_, inputs, [&](const Stage& stage, const auto& x) {
    const Graph::Node& node = graph_.nodes()[stage.node];
    const Graph::Node& owner = graph_.nodes()[node.owner];
    Require(flag == kEval || owner.frozen || !owner.conf.has_max_gain(),
            "max_gain is not measured in a trace; train the net with Step, or use lipschitz");
    LayerContext context = {.key = key, .in_net = true, .frozen = owner.frozen || outside.frozen()};
    context.key.seed = KeyOfLayer(key.seed, stage.node).seed;
    const ContextScope scope(*node.layer, context);
    LayerAccess::TakeStatisticUpdates(*node.layer);  // Those of a call that threw.
    std::vector<Tensor> y = LayerCall::Run(*node.layer, flag, x, node.layer);
    std::ranges::move(LayerAccess::TakeStatisticUpdates(*node.layer),
                      std::back_inserter(pending->statistics));
    return y;
  });
}

Shape Plan::ShapeIn(const Tape& tape, size_t value) const {
  const auto found = tape.shapes.find(value);
  return found != tape.shapes.end() ? found->second
                                    : WithBatch(tape.share.size(), graph_.values()[value].shape);
}

void Plan::Discard(const Tape& tape) const {
  for (size_t i = 0; i < tape.saved_before.size(); ++i) ClearSaved(tape, i);
}

void Plan::ClearSaved(const Tape& tape, size_t stage) const {
  graph_.nodes()[stages_[stage].node].layer->ClearSaved(tape.saved_before[stage]);
  if (stages_[stage].handover) stages_[stage].handover->after.reset();
}

bool Plan::Learns(const Stage& stage) const {
  return std::ranges::any_of(graph_.nodes()[stage.node].params,
                             [&](size_t param) { return graph_.params()[param].learns; });
}

std::vector<bool> Plan::WantedGradients(bool input_gradients) const {
  std::vector<bool> wanted(graph_.values().size());
  for (size_t i = 0; i < graph_.input_count(); ++i)
    wanted[i] = input_gradients && !graph_.values()[i].type;
  for (const Stage& stage : stages_) {
    const bool any =
        Learns(stage) || std::ranges::any_of(stage.inputs, [&](size_t v) { return wanted[v]; });
    for (const size_t value : stage.outputs) wanted[value] = any && !graph_.values()[value].type;
  }
  return wanted;
}

std::vector<std::vector<size_t>> Plan::FirstUses() const {
  std::vector<std::vector<size_t>> uses(stages_.size());
  std::vector<bool> used(graph_.params().size());
  for (size_t i = 0; i < stages_.size(); ++i) {
    for (const size_t param : graph_.nodes()[stages_[i].node].params) {
      if (graph_.params()[param].learns && !used[param]) uses[i].push_back(param);
      used[param] = true;
    }
  }
  return uses;
}

void Plan::PassToInputs(const Stage& stage, const Tape& tape, const std::vector<Tensor>& dxs,
                        const std::vector<bool>& wanted, std::vector<Tensor>* gradients) const {
  for (size_t k = 0; k < stage.inputs.size(); ++k) {
    if (!wanted[stage.inputs[k]]) continue;
    Require(k < dxs.size() && !dxs[k].empty(), "Backward gave no gradient for input {}", k + 1);
    RequireShapeOf("Backward's input gradient", dxs[k], ShapeIn(tape, stage.inputs[k]));
    const bool narrow = tape.in_bfloat16.contains(stage.inputs[k]);
    AddGradient(narrow ? dxs[k].AsType(kBfloat16) : OutOfBfloat16(dxs[k]),
                &(*gradients)[stage.inputs[k]]);
  }
}

MultiGradients Plan::Backward(const Tape& tape, Tensor dy, BackwardOptions options) const {
  std::vector<Tensor> of_params = std::move(options.sums);
  of_params.resize(graph_.params().size());
  const std::vector<bool> wanted = WantedGradients(options.input_gradients);
  const auto any_wanted = [&](const auto& values) {
    return std::ranges::any_of(values, [&](size_t value) { return wanted[value]; });
  };
  std::vector<Tensor> gradients(graph_.values().size());
  // What nothing read has the gradient 0.
  const auto take = [&, device = dy.device(), type = dy.data_type()](size_t value) {
    Tensor gradient = std::exchange(gradients[value], {});
    if (gradient.empty()) gradient = Tensor(ShapeIn(tape, value), device, type);
    return tape.in_bfloat16.contains(value) ? gradient.AsType(kBfloat16) : gradient;
  };
  // No earlier stage uses the parameters that are `complete` with this one.
  const auto undo = [&](const Stage& stage, const Graph::Node& node,
                        const std::vector<size_t>& complete) {
    const auto learns = [&](size_t k) { return graph_.params()[node.params[k]].learns; };
    const auto add = [&](size_t k, Tensor gradient) {
      if (learns(k)) AddGradient(Turned(node, k, std::move(gradient)), &of_params[node.params[k]]);
    };
    const GradientSink sink = {
        learns,
        [&](size_t k) { return Turned(node, k, std::exchange(of_params[node.params[k]], {})); },
        [&](size_t k, Tensor gradient) {
          add(k, std::move(gradient));
          const size_t param = node.params[k];
          if (options.early && std::ranges::count(complete, param) > 0)
            options.early(param, std::exchange(of_params[param], {}));
        }};
    std::vector<Tensor> dys;
    dys.reserve(stage.outputs.size());
    for (const size_t value : stage.outputs) dys.push_back(take(value));
    const ContextScope scope(*node.layer, {.key = {},
                                           .input_gradient = any_wanted(stage.inputs),
                                           .param_gradients = Learns(stage),
                                           .in_net = true,
                                           .frozen = graph_.nodes()[node.owner].frozen,
                                           .share = tape.share,
                                           .local_statistics = tape.local_statistics,
                                           .sink = &sink});
    auto [dxs, dparams] = stage.backward(dys);
    PassToInputs(stage, tape, dxs, wanted, &gradients);
    for (size_t k = 0; k < node.params.size(); ++k) {
      if (!learns(k)) continue;
      Require(k < dparams.size(), "Backward gave {} gradients for {} parameters", dparams.size(),
              node.params.size());
      add(k, std::move(dparams[k]));
    }
  };

  gradients[output_] = std::move(dy);
  try {
    std::optional<GradientBuckets> buckets;
    const auto first_uses = FirstUses();
    if (tape.share.group != nullptr && options.over_group) {
      buckets.emplace(*tape.share.group, graph_, &of_params);
      buckets->Take(OnlyIn(of_params, first_uses));
    }
    for (size_t i = stages_.size(); i-- > 0;) {
      const Graph::Node& node = graph_.nodes()[stages_[i].node];
      // A layer may keep a stack of its own, which only its Backward pops.
      if (any_wanted(stages_[i].outputs) || !TraitsOf(*node.layer).self_contained)
        At(node.place, [&] { undo(stages_[i], node, first_uses[i]); });
      ClearSaved(tape, i);
      if (buckets) buckets->Take(first_uses[i]);
    }
    if (buckets) buckets->Finish();
  } catch (...) {
    Discard(tape);
    throw;
  }
  std::vector<Tensor> of_inputs(options.input_gradients ? graph_.input_count() : 0);
  for (size_t value = 0; value < of_inputs.size(); ++value)
    of_inputs[value] = wanted[value] ? take(value) : Tensor();
  return {std::move(of_inputs), std::move(of_params)};
}

}  // namespace singa
