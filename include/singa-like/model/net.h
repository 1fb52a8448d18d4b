#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "singa-like/model/layer.h"
#include "singa-like/model/loss.h"
#include "singa-like/model/metric.h"
#include "singa-like/model/optimizer.h"

namespace singa {

class Accumulator;

struct NetOptions {
  /// Null: the default CPU device.
  std::shared_ptr<Device> device = nullptr;
  DataType data_type = kFloat32;
  /// Decides the starting weights and dropout.
  uint64_t seed = 0;
  /// Runs neighbouring layers as one pass. Results differ only by rounding.
  bool fuse = true;
};

/// A parameter of a net.
struct NetParam {
  std::string name;  ///< "<layer>.<role>", as in files.
  Tensor value;      ///< A live view.
  ParamInfo info;
  /// What updates it, or null.
  Optimizer* optimizer = nullptr;
};

/// Thrown for a training step whose loss is not finite. The net is as it was before that step.
class DivergenceError : public Error {
 public:
  using Error::Error;
};

/// A graph of named layers, whose output is the last one's.
///
///     Net net(Shape{784});
///     net.Add(hidden);  net.Add(relu);  net.Add(scores);    // LayerConfs
///     net.Compile(CreateOptimizer(), CreateLoss());
///     net.TrainOnBatch(x, labels);
///
/// A batch is [N, sample shape...], and is moved to the net's device and type if need be. Where a
/// call takes a vector, that holds one batch for each input. Any number of threads may call the
/// const members at once.
class Net {
 public:
  /// A net with no layers yet, whose input is named "data".
  explicit Net(const Shape& input_shape, const NetOptions& options = {});
  explicit Net(const NetConf& conf, const NetOptions& options = {});
  Net(Net&&) noexcept;
  Net& operator=(Net&&) noexcept;
  ~Net();

  /// Creates a layer, or takes yours, and sets it up on the inputs that `conf` names.
  Layer& Add(const LayerConf& conf);
  Layer& Add(std::shared_ptr<Layer> layer, const LayerConf& conf);

  /// The inputs and layers, with every name filled in.
  NetConf conf() const;
  const NetOptions& options() const;
  const std::shared_ptr<Device>& device() const { return options().device; }
  DataType data_type() const { return options().data_type; }
  /// Shapes of one sample. An axis that varies from batch to batch is kVaries.
  std::vector<Shape> input_shapes() const;
  /// The net's own type, or the integer or boolean one that an InputConf names.
  std::vector<DataType> input_types() const;
  /// That of the only input. With several, one batch can feed them all: each of its rows, of this
  /// shape, holds their values one after another.
  Shape input_shape() const;
  Shape output_shape() const;
  std::vector<std::shared_ptr<Layer>> layers() const;
  Layer& layer(const std::string& name) const;
  /// Every parameter once, running statistics included, in the order of the layers.
  std::vector<NetParam> params() const;

  void ToDevice(const std::shared_ptr<Device>& device);
  void AsType(DataType type);
  /// A net with copies of the layers and their parameters, and no optimizer or loss.
  Net Clone(const std::shared_ptr<Device>& device = nullptr) const;

  /// The output in evaluation: the last layer's, or the named one's.
  Tensor Predict(const Tensor& x, const std::string& layer = "") const;
  Tensor Predict(const std::vector<Tensor>& inputs, const std::string& layer = "") const;

  // Incremental evaluation, of a net whose inputs go to diff_dense layers. See also Evaluator.

  /// The named diff_dense layer's output for x, which is dense or SparseRows.
  Accumulator Accumulate(const std::string& layer, const Tensor& x) const;
  /// That output after `changes` are added to its input. Refused if the weights have changed since.
  Accumulator Accumulate(const Accumulator& previous, const Tensor& changes) const;
  /// Runs the rest of the net. It takes an accumulator for each diff_dense layer that reads an
  /// input, in the order of the layers, and a batch for each input that another layer reads.
  Tensor PredictFrom(const std::vector<Accumulator>& accumulators,
                     const std::vector<Tensor>& inputs = {}) const;

  /// Sets what Update, Step and Evaluate use. For evaluation alone the optimizer may be null.
  void Compile(std::shared_ptr<Optimizer> optimizer, std::shared_ptr<Loss> loss);
  const std::shared_ptr<Optimizer>& optimizer() const;
  const std::shared_ptr<Loss>& loss() const;
  /// The last layer, if it is the loss's canonical link; else null. Steps and Evaluate then compute
  /// both from that layer's input, in one kernel.
  Layer* canonical_link() const;
  /// Stops the updates, decay and running statistics of the layers that `pattern`, with * and ?,
  /// matches. Batch norm among them uses its running statistics. A pattern that matches no layer
  /// is for parameters, such as "blocks.0.*".
  void Freeze(const std::string& pattern);
  /// Has `projection` change or replace the parameter's value after each step, after its other
  /// constraints. Null removes it. Files do not hold it.
  void SetProjection(const std::string& param, std::function<void(Tensor&)> projection);
  /// Live views of what optimizers and constraints keep between steps, as files hold it, named
  /// "<parameter>/<role>". It creates what is missing, so no other thread may use the net
  /// meanwhile.
  std::map<std::string, Tensor> TrainingState() const;
  /// The updates so far, which decide dropout.
  uint64_t steps() const;
  void set_steps(uint64_t steps);

  /// Trains as one net with those of the other processes, which all call this now and take the
  /// first one's parameters, training state, steps and seed. From then on, each passes its own part
  /// of a batch, of any size, to every training call. Gradients and a step's metrics are those of
  /// the whole batch, whose order is that of the processes. Evaluation stays local.
  /// `local_batchnorm` has batch norm normalise each part by itself. Null leaves the group.
  void SetGroup(std::shared_ptr<Group> group, bool local_batchnorm = false);
  /// Null, unless SetGroup gave it other processes.
  const std::shared_ptr<Group>& group() const;

  // Training in a loop of your own, by automatic differentiation.

  /// The net as a differentiable function of its inputs and its parameters(); see Layer::Call.
  Tensor Call(int flag, const std::vector<Tensor>& inputs);
  Tensor operator()(const Tensor& x);
  Tensor operator()(const std::vector<Tensor>& inputs);
  /// The parameters that learn, as leaves. Their gradients count among those held, so Update
  /// applies them, with all of the net's settings. Optimizer::Step also takes them.
  std::vector<Tensor> parameters() const;

  // Training in three separate parts.

  /// Forwards with kTrain stack up, as a layer's do.
  Tensor Forward(int flag, const Tensor& x);
  Tensor Forward(int flag, const std::vector<Tensor>& inputs);
  /// Undoes the last Forward, and adds the parameters' gradients to those held. Returns the
  /// gradient of each input on request, else nothing.
  std::vector<Tensor> Backward(const Tensor& dy, bool input_gradients = false);
  /// The gradients held, in the order of params(); empty where there is none.
  std::vector<Tensor> gradients() const;
  /// Gives them up, for an update of your own, and makes the changes that defer_stats put off.
  std::vector<Tensor> TakeGradients();
  /// Applies the gradients held, and drops them.
  void Update(const Progress& progress = {});
  /// Drops the saved Forwards and the gradients held.
  void ClearSaved();

  // Training in whole steps: forward, loss, backward and update. A step that throws, or whose loss
  // is not finite, leaves the net and its optimizer as they were. The one exception is a large
  // transformer that runs out of memory, since its weights are updated during the backward pass.

  /// The parts in which a step works through its batch, to save memory. Their gradients are summed,
  /// so the step is the same, except that batch norm normalises each part by itself.
  size_t accumulate() const;
  void set_accumulate(size_t parts);

  /// Queues a step and does not wait for it. After a loss that is not finite, steps change nothing
  /// until TakeMetrics has thrown.
  void Step(const Tensor& x, const Tensor& target, const Progress& progress = {});
  /// With `weights` [N], each sample's loss is multiplied by its own before the mean is taken.
  void Step(const std::vector<Tensor>& inputs, const Tensor& target, const Progress& progress = {},
            const Tensor& weights = {});
  /// Waits for the queued steps, and gives their metrics since the last call, or DivergenceError.
  Metrics TakeMetrics();
  /// Step, then TakeMetrics.
  Metrics TrainOnBatch(const Tensor& x, const Tensor& target, const Progress& progress = {});

  Metrics Evaluate(const Tensor& x, const Tensor& target) const;
  /// `output`, if given, receives what Predict would give.
  Metrics Evaluate(const std::vector<Tensor>& inputs, const Tensor& target,
                   Tensor* output = nullptr) const;
  /// Each sample's loss and, where Evaluate gives an accuracy, its score there; 0 if it is ignored.
  std::pair<Tensor, Tensor> EvaluateSamples(const std::vector<Tensor>& inputs,
                                            const Tensor& target) const;
  /// Each class's probability, [N, classes], from an `output` of Predict, as the loss reads it.
  Tensor Probabilities(const Tensor& output) const;

 private:
  friend class Evaluator;
  friend struct NetAccess;
  Net(const NetConf& conf, const NetOptions& options, bool blank);

  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace singa
