#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "core/device/filter_bank.h"
#include "model/net/constraints.h"
#include "model/net/graph.h"

namespace singa {

class Int8Stage;
struct NormHandover;

/// One layer's work, or that of several which run as one.
struct Stage {
  /// The layer that has the parameters and saves for Backward.
  size_t node;
  std::vector<size_t> inputs, outputs;
  std::function<std::vector<Tensor>(int flag, const std::vector<Tensor>&)> forward;
  std::function<MultiGradients(const std::vector<Tensor>&)> backward;
  /// What a convolution shares with the batch norms beside it, in training.
  std::shared_ptr<NormHandover> handover = nullptr;
  /// What `forward` calls, if it is a calibrated convolution's.
  std::shared_ptr<Int8Stage> int8 = nullptr;
  /// The same for a float one's, with the bounds and the function that end it.
  std::shared_ptr<FoldedLayer> folded = nullptr;
  Epilogue ending = {};
};

/// What training Forwards leave for the update.
struct Pending {
  std::vector<StatisticUpdate> statistics;
  Gains gains;
};

/// What a training Forward leaves for its Backward.
struct Tape {
  Share share;
  /// Where its first sample stands in the whole batch.
  size_t first_sample = 0;
  bool local_statistics = false;
  /// For each stage that began, how much its layer had saved before.
  std::vector<size_t> saved_before = {};
  /// The shape of each value that has one which varies.
  std::map<size_t, Shape> shapes = {};
  /// The values that were made in bfloat16, and so take their gradients.
  std::set<size_t> in_bfloat16 = {};
  Pending pending = {};
  uint64_t steps = 0;  ///< The net's, at the Forward.
};

struct BackwardOptions {
  bool input_gradients = false;
  /// What to add the parameters' gradients to. It is empty, or has a tensor for each parameter.
  std::vector<Tensor> sums = {};
  /// Whether to sum the result over the tape's processes.
  bool over_group = true;
  /// If given, it receives some gradients as soon as they are complete, and the result lacks those.
  /// Their parameters are not read again.
  std::function<void(size_t param, Tensor gradient)> early = nullptr;
};

/// The stages that compute one of a graph's values. It leaves the layers as they are, and is
/// immutable.
class Plan {
 public:
  Plan(const Graph& graph, size_t output, bool fuse);

  /// `known` holds the outputs of nodes that need not run.
  Tensor Evaluate(const std::vector<Tensor>& inputs,
                  const std::map<size_t, Tensor>& known = {}) const;
  /// Evaluates the layers one by one, and calls watch(the layer, its first input) for each.
  void Watch(const std::vector<Tensor>& inputs,
             const std::function<void(const Layer&, const Tensor&)>& watch) const;
  /// `key` holds the net's seed, and the tape is new but for its share. If it throws, the layers
  /// have saved nothing more.
  Tensor Train(const std::vector<Tensor>& inputs, const RandomKey& key, Tape* tape) const;
  /// Gives the gradients of the graph's parameters, and on request those of the inputs first.
  /// Whether or not it throws, what the Forward saved is gone.
  MultiGradients Backward(const Tape& tape, Tensor dy, BackwardOptions options) const;
  /// Calls the layers one by one, so that the thread's trace records them. With kTrain, `pending`
  /// receives the changes to running statistics.
  Tensor Trace(int flag, const std::vector<Tensor>& inputs, const RandomKey& key,
               Pending* pending) const;
  /// The shape that a value had in the tape's Forward.
  Shape ShapeIn(const Tape& tape, size_t value) const;
  /// Drops what the Forward saved.
  void Discard(const Tape& tape) const;

 private:
  using Call = std::function<std::vector<Tensor>(const Stage&, const std::vector<Tensor>&)>;

  void ClearSaved(const Tape& tape, size_t stage) const;
  /// Frees each value after its last reader.
  Tensor Run(const std::vector<Stage>& stages, const std::vector<Tensor>& inputs,
             const Call& call) const;
  /// The same, on a device that may keep images in bfloat16 from layer to layer. A convolution
  /// rounds its input, and the result stays so for as long as the layers take it.
  Tensor RunMixed(const std::vector<Stage>& stages, const std::vector<Tensor>& inputs,
                  const Call& call) const;
  bool Learns(const Stage& stage) const;
  /// Which values depend on something whose gradient is wanted.
  std::vector<bool> WantedGradients(bool input_gradients) const;
  /// For each stage, the learning parameters that no earlier one uses.
  std::vector<std::vector<size_t>> FirstUses() const;
  /// Adds what a stage's Backward gave to the gradients of those inputs that are wanted.
  void PassToInputs(const Stage& stage, const Tape& tape, const std::vector<Tensor>& dxs,
                    const std::vector<bool>& wanted, std::vector<Tensor>* gradients) const;

  const Graph& graph_;
  size_t output_;
  std::vector<Stage> unfused_, stages_;
  std::vector<Stage> evaluation_;  // Fused further, since nothing is saved and no weight changes.
};

/// Either may be empty. It adds in place only where nothing else sees the sum's memory, since a
/// layer may hand one tensor to several of its inputs.
void AddGradient(Tensor more, Tensor* sum);

/// Replaces runs of stages by one that does their work in fewer passes over memory. A value that
/// has a second reader, or is the `output`, stays. `flag` is kTrain or kEval.
void Fuse(const Graph& graph, size_t output, int flag, std::vector<Stage>* stages);

}  // namespace singa
