#include "singa-like/model/evaluator.h"

#include <cstring>

#include "core/device/op_types.h"
#include "core/tensor/sparse_ops.h"
#include "model/net/incremental.h"
#include "model/net/parts.h"
#include "model/net/sample_program.h"

namespace singa {

using internal::WeightStamp;

struct Evaluator::Parts {
  // A diff_dense layer that reads an input.
  struct Source {
    std::shared_ptr<const DiffDense> layer;
    std::string place;
    WeightStamp stamp;  // Of the tensors that the program was made for.
    size_t inputs, outputs, bytes;
    void* slot;

    void RequireUnmoved() const {
      Require(stamp.IsOf(*layer),
              "the weights have been moved or converted since the Evaluator was made; make a new "
              "one");
    }
    void RequireCurrent(const State& state) const {
      RequireUnmoved();
      Require(state.refreshed_, "the state has no values yet; call Refresh first");
      state.stamp_.RequireCurrent(*layer);
    }
  };

  // The first layer that has the state's weights. Without one, the first of all, to refuse it.
  const Source& SourceOf(const State& state) const {
    for (const Source& source : sources) {
      if (state.stamp_.IsOf(*source.layer)) return source;
    }
    return sources[0];
  }

  // *state = start + features·W
  void Accumulate(const Source& source, const void* start, std::span<const Feature> features,
                  State* state) const {
    Require(state->stamp_.IsOf(*source.layer),
            "the state to fill is not one of this layer's; make it with NewState");
    RequireIndices(features, source.inputs);
    program->SumRows(features, source.layer->weight().address(), source.outputs, start,
                     state->values_.data());
    state->stamp_.Renew();
    state->refreshed_ = true;
  }

  std::unique_ptr<SampleProgram> program;
  std::vector<Source> sources;
  std::string last_place;
  size_t outputs = 0;
};

Evaluator::Evaluator(const Net& net) : parts_(std::make_unique<Parts>()) {
  const Graph& graph = net.parts_->graph;
  const std::vector<size_t> nodes = FeatureNodes(graph);
  Require(net.device()->is_host(),
          "{} is on {}, but an Evaluator runs on the CPU; give it a Clone of the net there",
          graph.nodes()[nodes[0]].place, net.device()->name());
  parts_->program = SampleProgram::For(graph, net.options());
  for (const size_t i : nodes) {
    const Graph::Node& node = graph.nodes()[i];
    const auto layer = std::static_pointer_cast<const DiffDense>(node.layer);
    parts_->sources.push_back({layer, node.place, WeightStamp(*layer), layer->num_input(),
                               layer->num_output(), layer->num_output() * SizeOf(net.data_type()),
                               parts_->program->Slot(node)});
  }
  parts_->last_place = graph.nodes().back().place;
  parts_->outputs = Product(net.output_shape());
}

Evaluator::Evaluator(Evaluator&&) noexcept = default;
Evaluator& Evaluator::operator=(Evaluator&&) noexcept = default;
Evaluator::~Evaluator() = default;

Evaluator::State Evaluator::NewState(const std::string& layer) const {
  for (const Parts::Source& source : parts_->sources) {
    if (!layer.empty() && source.layer->name() != layer) continue;
    State state;
    state.values_.resize(DivideUp(source.bytes, sizeof(internal::CacheLine)));
    state.stamp_ = source.stamp;
    return state;
  }
  Reject(R"("{}" is not a diff_dense layer that reads an input, as "{}" is)", layer,
         parts_->sources[0].layer->name());
}

void Evaluator::Refresh(std::span<const Feature> features, State* state) const {
  Require(state != nullptr, "Refresh needs a state to fill");
  const Parts::Source& source = parts_->SourceOf(*state);
  At(source.place, [&] {
    source.RequireUnmoved();
    parts_->Accumulate(source, source.layer->bias().address(), features, state);
  });
}

void Evaluator::Update(const State& parent, std::span<const Feature> changes, State* child) const {
  Require(child != nullptr, "Update needs a state to fill");
  const Parts::Source& source = parts_->SourceOf(parent);
  At(source.place, [&] {
    source.RequireCurrent(parent);
    parts_->Accumulate(source, parent.values_.data(), changes, child);
  });
}

void Evaluator::Evaluate(std::span<const State* const> states, std::span<double> outputs) {
  Parts& p = *parts_;
  Require(states.size() == p.sources.size(),
          "expected a state for each of the {} diff_dense layers that read inputs, got {}",
          p.sources.size(), states.size());
  Require(outputs.size() == p.outputs, "{} has {} outputs, but there is room for {}; pass a span",
          p.last_place, p.outputs, outputs.size());
  for (size_t i = 0; i < states.size(); ++i) {
    const Parts::Source& source = p.sources[i];
    At(source.place, [&] {
      Require(states[i] != nullptr, "its state is null");
      source.RequireCurrent(*states[i]);
    });
    std::memcpy(source.slot, states[i]->values_.data(), source.bytes);
  }
  p.program->Run(outputs);
}

}  // namespace singa
