// The backward pass. Nodes run in the reverse of the order in which they were recorded, so sums of
// gradients have a fixed order, and no step of the pass is recursive.
#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "core/autograd/node.h"
#include "core/tensor/access.h"
#include "core/tensor/layout.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

using autograd::Edge;
using autograd::EdgeOf;
using autograd::Node;

Tensor ZerosFor(const Node::Output& output) {
  return output.device ? Tensor(output.shape, output.device, output.type) : Tensor();
}

void Accumulate(Tensor more, Tensor* sum) {
  const auto writable = [](const Tensor& x) {
    return !IsRecording() && !x.requires_grad() && TensorAccess::IsPrivate(x) && IsDense(x);
  };
  if (sum->empty()) {
    *sum = std::move(more);
  } else if (writable(*sum)) {
    *sum += more;
  } else {
    *sum = writable(more) ? more += *sum : *sum + more;
  }
}

// Makes it an error to differentiate what a first-order derivative gave.
void ForbidDerivative(const Node& node, const std::vector<Tensor>& dy,
                      std::vector<Tensor>* results) {
  const auto stop = Node::New(node.name);
  stop->inputs = node.inputs;
  for (const Tensor& each : dy) stop->inputs.push_back(EdgeOf(each));
  stop->derivative = [](const auto& /*dy*/, const auto& /*wanted*/) -> std::vector<Tensor> {
    Reject(
        "only its first derivative is known; write this part in tensor operations to "
        "differentiate it twice");
  };
  for (Tensor& result : *results) stop->Adopt(result);
}

class BackwardPass {
 public:
  /// Finds the nodes on which the outputs depend, as far back as `oldest`.
  BackwardPass(const std::vector<Tensor>& outputs, uint64_t oldest, const GradOptions& options)
      : outputs_(outputs), options_(options) {
    const auto reach = [&](Node* node) {
      if (node == nullptr || node->order < oldest) return;
      const auto [found, added] = states_.try_emplace(node, State{node});
      if (added) order_.push_back(&found->second);
    };
    for (const Tensor& y : outputs) {
      Require(y.requires_grad(),
              "there is nothing to differentiate: the result depends on no tensor that requires a "
              "gradient, or was computed without recording");
      reach(TensorAccess::NodeOf(y));
    }
    for (size_t i = 0; i < order_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
      for (const Edge& input : order_[i]->node->inputs) reach(input.node.get());
    }
    std::ranges::sort(order_, std::greater(), [](const State* s) { return s->node->order; });
  }

  /// The outputs of nodes for which a tensor is waiting with a place for its gradient.
  std::vector<Edge> HeldOutputs() const {
    std::vector<Edge> held;
    for (const State* state : order_) {
      for (uint32_t k = 0; k < state->node->outputs.size(); ++k) {
        if (!state->node->outputs[k].holder.expired())
          held.push_back({state->node->shared_from_this(), k});
      }
    }
    return held;
  }

  /// The gradient of each target, or an empty tensor for one on which no output depends.
  std::vector<Tensor> Run(const std::vector<Edge>& targets) {
    std::vector<Tensor> results(targets.size());
    Run(targets, [&](size_t i, Tensor gradient) { results[i] = std::move(gradient); });
    return results;
  }

  /// Hands over each of those gradients once the last node that adds to it has run.
  void Run(const std::vector<Edge>& targets, const std::function<void(size_t, Tensor)>& take) {
    std::unordered_multimap<const Node*, size_t> places;
    for (size_t i = 0; i < targets.size(); ++i) {
      if (State* state = Find(targets[i])) state->is_target = true;
      places.emplace(targets[i].node.get(), i);
    }
    for (State* each : std::views::reverse(order_)) {
      for (const Edge& input : each->node->inputs) {
        if (!Wants(input)) continue;
        each->runs = true;
        ++Find(input)->readers;
      }
    }
    const auto hand_over = [&](State& state) {
      if (!std::exchange(state.is_target, false)) return;
      std::vector<Tensor> found = std::move(state.gradients);
      found.resize(state.node->outputs.size());
      for (auto [place, end] = places.equal_range(state.node); place != end;) {
        const size_t i = place++->second;
        Tensor& gradient = found[targets[i].output];
        if (gradient.empty()) gradient = ZerosFor(state.node->outputs[targets[i].output]);
        take(i, place == end ? std::move(gradient) : Tensor(gradient));
      }
    };
    Seed();
    for (State* state : order_) {
      if (state->runs && !state->gradients.empty()) Differentiate(*state);
      hand_over(*state);
      for (const Edge& input : state->node->inputs) {
        State* source = state->runs ? Find(input) : nullptr;
        if (source != nullptr && source->is_target && !source->runs && --source->readers == 0)
          hand_over(*source);
      }
    }
    states_.clear();
  }

 private:
  struct State {
    Node* node;
    std::vector<Tensor> gradients = {};  // Of its outputs, once the first has come.
    uint32_t readers = 0;                // The edges to it from nodes that run.
    bool is_target = false;
    bool runs = false;  // Whether a target lies behind it.
  };

  State* Find(const Edge& edge) {
    const auto found = states_.find(edge.node.get());
    return found == states_.end() ? nullptr : &found->second;
  }
  bool Wants(const Edge& edge) {
    const State* state = Find(edge);
    return state != nullptr && (state->is_target || state->runs);
  }

  void Deliver(Tensor gradient, const Edge& edge) {
    const Node::Output& form = edge.node->outputs[edge.output];
    Require(gradient.shape() == form.shape, "expected a gradient of the shape {}, got {}",
            form.shape, gradient.shape());
    if (gradient.data_type() != form.type) gradient = gradient.AsType(form.type);
    if (gradient.device() != form.device) gradient = gradient.To(form.device);
    std::vector<Tensor>& sums = Find(edge)->gradients;
    sums.resize(edge.node->outputs.size());
    Accumulate(std::move(gradient), &sums[edge.output]);
  }

  void Seed() {
    const std::vector<Tensor>& given = options_.output_gradients;
    Require(given.empty() || given.size() == outputs_.size(),
            "expected a gradient for each of the {} outputs, got {}", outputs_.size(),
            given.size());
    for (size_t k = 0; k < outputs_.size(); ++k) {
      const Tensor& y = outputs_[k];
      Tensor dy = given.empty() ? Tensor() : given[k];
      if (dy.empty()) {
        Require(y.Size() == 1,
                "the result to differentiate has the shape {}; reduce it to one value, as with its "
                "sum or mean, or give its gradient",
                y.shape());
        dy = Tensor::Uninitialized(y.shape(), y.device(), y.data_type());
        dy.SetValue(1);
      }
      if (Wants(EdgeOf(y))) Deliver(std::move(dy), EdgeOf(y));
    }
  }

  void Differentiate(State& state) try {
    Node& node = *state.node;
    Require(node.derivative != nullptr,
            "an earlier backward pass has freed what it saved; compute the result anew, or set "
            "retain_graph in that pass");
    std::vector<Tensor> dy = state.is_target ? state.gradients : std::move(state.gradients);
    for (size_t k = 0; k < dy.size(); ++k) {
      if (dy[k].empty()) dy[k] = ZerosFor(node.outputs[k]);
    }
    wanted_.clear();
    for (const Edge& input : node.inputs) wanted_.push_back(Wants(input));

    std::vector<Tensor> results;
    {
      const GradMode mode(options_.create_graph && !node.first_order_only);
      results = node.derivative(dy, wanted_);
    }
    Require(results.size() == node.inputs.size(),
            "expected {} gradients, one for each input, got {}", node.inputs.size(),
            results.size());
    if (options_.create_graph && node.first_order_only) ForbidDerivative(node, dy, &results);
    if (node.saves && !options_.retain_graph && !options_.create_graph) node.derivative = nullptr;
    dy.clear();
    for (size_t i = 0; i < results.size(); ++i) {
      if (wanted_[i] && !results[i].empty()) Deliver(std::move(results[i]), node.inputs[i]);
    }
  } catch (Error& error) {
    error.AddPlace("the derivative of " + state.node->name);
    throw;
  }

  std::vector<Tensor> outputs_;  // They keep the nodes alive.
  const GradOptions& options_;
  std::unordered_map<const Node*, State> states_;
  std::vector<State*> order_;  // The newest first.
  std::vector<bool> wanted_;
};

// A gradient that its receiver may write to: no view of a smaller one, and nobody else's.
Tensor Owned(Tensor gradient, const Strides& strides) {
  if (!IsRecording()) gradient.set_requires_grad(false);
  if (TensorAccess::IsPrivate(gradient) && gradient.has_strides(strides)) return gradient;
  return gradient.has_strides(strides) ? gradient.Clone() : WithStrides(gradient, strides);
}

}  // namespace

std::unordered_set<const Node*> autograd::LeavesBehind(const std::vector<Tensor>& tensors) {
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> waiting(tensors.size());
  std::ranges::transform(tensors, waiting.begin(), TensorAccess::NodeOf);
  while (!waiting.empty()) {
    const Node* node = waiting.back();
    waiting.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    for (const Edge& input : node->inputs) waiting.push_back(input.node.get());
  }
  std::erase_if(seen, [](const Node* node) { return !node->inputs.empty(); });
  return seen;
}

void Backward(const Tensor& y, const GradOptions& options) {
  const GradMode mode(options.create_graph);
  BackwardPass pass({y}, 0, options);
  const std::vector<Edge> targets = pass.HeldOutputs();
  std::vector<Tensor> gradients = pass.Run(targets);
  for (size_t i = 0; i < targets.size(); ++i) {
    const auto holder = targets[i].node->outputs[targets[i].output].holder.lock();
    if (!holder) continue;
    const std::scoped_lock lock(holder->mutex);
    Accumulate(std::move(gradients[i]), &holder->gradient);
    holder->gradient = Owned(std::move(holder->gradient), holder->strides);
  }
}

void autograd::GradInTurn(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                          const GradOptions& options,
                          const std::function<void(size_t, Tensor)>& take) {
  std::vector<Edge> targets;
  uint64_t oldest = UINT64_MAX;
  for (const Tensor& x : inputs) {
    Require(x.requires_grad(),
            "input {} does not require a gradient; set that before the outputs are computed",
            targets.size());
    oldest = std::min(oldest, targets.emplace_back(EdgeOf(x)).node->order);
  }
  const GradMode mode(options.create_graph);
  BackwardPass(outputs, oldest, options).Run(targets, take);
}

std::vector<Tensor> Grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options) {
  std::vector<Tensor> gradients(inputs.size());
  autograd::GradInTurn(outputs, inputs, options,
                       [&](size_t i, Tensor gradient) { gradients[i] = std::move(gradient); });
  const GradMode mode(options.create_graph);
  for (size_t i = 0; i < gradients.size(); ++i) {
    Require(options.allow_unused || !gradients[i].empty(),
            "no output depends on input {}; set allow_unused if that is meant", i);
    if (gradients[i].empty() || options.create_graph) continue;
    const Strides strides = DenseStrides(gradients[i]);
    gradients[i] = Owned(std::move(gradients[i]), strides);
  }
  return gradients;
}

}  // namespace singa
