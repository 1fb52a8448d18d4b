#include "singa-like/model/evaluator.h"

#include <cmath>
#include <cstring>

#include "core/device/op_types.h"
#include "core/tensor/sparse_ops.h"
#include "model/net/incremental.h"
#include "model/net/parts.h"
#include "model/net/sample_program.h"

namespace singa {

using internal::WeightStamp;

namespace {

// Rejects features whose sums int16 cannot hold. No magnitude in `start` is above `largest`.
void RequireShortSums(std::span<const Feature> features, const Tensor& weight, const int16_t* start,
                      int32_t largest) {
  double bound = largest;
  for (const Feature& feature : features) {
    Require(std::abs(feature.value) <= INT16_MAX &&
                feature.value == static_cast<int16_t>(feature.value),
            "an int8 accumulator takes whole numbers within int16, but input {} has the value {}; "
            "use Net::Accumulate, or the float model",
            feature.index, feature.value);
    bound += 128 * std::abs(feature.value);
  }
  const auto* rows = static_cast<const int8_t*>(weight.address());
  for (size_t j = 0; bound > INT16_MAX && j < weight.shape(1); ++j) {
    double sum = start != nullptr ? start[j] : 0;
    for (const Feature& feature : features)
      sum += feature.value * rows[(feature.index * weight.shape(1)) + j];
    Require(INT16_MIN <= sum && sum <= INT16_MAX,
            "the sum for output {} is {}, which an int16 accumulator cannot hold; use "
            "Net::Accumulate, or the float model",
            j, sum);
  }
}

}  // namespace

struct Evaluator::Parts {
  // A diff_dense layer that reads an input.
  struct Source {
    std::shared_ptr<const DiffDense> layer;
    std::string place;
    WeightStamp stamp;  // Of the tensors that the program was made for.
    size_t inputs, outputs, bytes;
    void* slot;
    bool int8;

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

  // *state = parent + features·W. Without a parent it starts at the bias, or in int8 at 0.
  void Accumulate(const Source& source, const State* parent, std::span<const Feature> features,
                  State* state) const {
    Require(state->stamp_.IsOf(*source.layer),
            "the state to fill is not one of this layer's; make it with NewState");
    RequireIndices(features, source.inputs);
    const void* weight = source.layer->weight().address();
    const void* start = parent != nullptr ? parent->values_.data() : nullptr;
    if (source.int8) {
      RequireShortSums(features, source.layer->weight(), static_cast<const int16_t*>(start),
                       parent != nullptr ? parent->largest_ : 0);
      state->largest_ = program->int8_kernels().accumulate(
          features, static_cast<const int8_t*>(weight), source.outputs,
          static_cast<const int16_t*>(start), reinterpret_cast<int16_t*>(state->values_.data()));
    } else {
      program->SumRows(features, weight, source.outputs,
                       parent != nullptr ? start : source.layer->bias().address(),
                       state->values_.data());
    }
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
    const bool int8 = node.conf.has_int8();
    Require(!int8 || net.data_type() == kFloat32, "int8 layers compute in float32, not {}",
            Name(net.data_type()));
    parts_->sources.push_back(
        {layer, node.place, WeightStamp(*layer), layer->num_input(), layer->num_output(),
         layer->num_output() * (int8 ? sizeof(int16_t) : SizeOf(net.data_type())),
         parts_->program->Slot(node), int8});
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
    parts_->Accumulate(source, nullptr, features, state);
  });
}

void Evaluator::Update(const State& parent, std::span<const Feature> changes, State* child) const {
  Require(child != nullptr, "Update needs a state to fill");
  const Parts::Source& source = parts_->SourceOf(parent);
  At(source.place, [&] {
    source.RequireCurrent(parent);
    parts_->Accumulate(source, &parent, changes, child);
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
    const void* values = states[i]->values_.data();
    if (source.int8) {
      p.program->int8_kernels().widen(
          {static_cast<const int16_t*>(values), source.outputs},
          static_cast<const float*>(source.layer->weight_scale().address()),
          static_cast<const float*>(source.layer->bias().address()),
          static_cast<float*>(source.slot));
    } else {
      std::memcpy(source.slot, values, source.bytes);
    }
  }
  p.program->Run(outputs);
}

}  // namespace singa
