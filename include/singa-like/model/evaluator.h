#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "singa-like/model/layer/diff_dense.h"
#include "singa-like/model/net.h"

namespace singa {

namespace internal {
struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes;
};
}  // namespace internal

/// Evaluates a net on the CPU one sample at a time, from the few inputs that changed, as a game's
/// search does. The net begins with diff_dense layers, whose outputs the caller keeps as States.
///
///     Evaluator evaluator(net);                             // One for each thread.
///     Evaluator::State root = evaluator.NewState(), child = root;
///     evaluator.Refresh({{3}, {17}}, &root);                // All inputs that are not 0.
///     evaluator.Update(root, {{17, -1}, {25, +1}}, &child);
///     const double score = evaluator.Evaluate(child);
///
/// Refresh, Update and Evaluate take no lock, allocate nothing and stay on the caller's thread. One
/// that throws has changed no state. They read the net's parameters where they lie, so nothing may
/// write those meanwhile; once the weights have changed, states are refused until refreshed.
///
/// For a quantised net, a state holds int16 sums of int8 weights, so updates are exact. A feature's
/// value must then be a whole number, and a sum that outgrows int16 is an error.
class Evaluator {
 public:
  /// A diff_dense layer's output for one sample. It is a value: copy it, keep a stack of them, or
  /// hand it to another evaluator of the net. It also serves layers that share those weights.
  class State {
   private:
    friend class Evaluator;

    std::vector<internal::CacheLine> values_;
    internal::WeightStamp stamp_;
    int32_t largest_ = 0;  // Of the magnitudes of int16 accumulators.
    bool refreshed_ = false;
  };

  /// Rejects a net that it cannot run, and names the layer. It may outlive the net.
  explicit Evaluator(const Net& net);
  Evaluator(Evaluator&&) noexcept;
  Evaluator& operator=(Evaluator&&) noexcept;
  ~Evaluator();

  /// Room for the output of the named diff_dense layer, or of the first.
  State NewState(const std::string& layer = "") const;

  /// Computes a state from all of a sample's inputs that are not 0.
  void Refresh(std::span<const Feature> features, State* state) const;
  void Refresh(std::initializer_list<Feature> features, State* state) const {
    Refresh(std::span(features), state);
  }
  /// The state after each change's value is added to its input. `child` may be the parent itself.
  void Update(const State& parent, std::span<const Feature> changes, State* child) const;
  void Update(const State& parent, std::initializer_list<Feature> changes, State* child) const {
    Update(parent, std::span(changes), child);
  }

  /// The net's only output, from a state for each diff_dense layer that reads an input, in the
  /// order of the layers.
  template <std::same_as<State>... States>
  double Evaluate(const State& first, const States&... others) {
    double output = 0;
    Evaluate(std::array{&first, &others...}, std::span(&output, 1));
    return output;
  }
  /// The same for any number of outputs.
  void Evaluate(std::span<const State* const> states, std::span<double> outputs);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace singa
