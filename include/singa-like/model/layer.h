#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <stack>  // Layers written for SINGA expect it.
#include <string>
#include <utility>
#include <vector>

#include "singa-like/core/group.h"
#include "singa-like/core/random.h"
#include "singa-like/core/tensor.h"
#include "singa-like/model/layer_traits.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

// Layers written for SINGA use these names unqualified.
using std::string;
using std::vector;

/// The input's gradient, and one for each of param_values(). One that is not wanted, or that
/// belongs to a running statistic, is empty.
using Gradients = std::pair<Tensor, std::vector<Tensor>>;
/// The same for a layer with several inputs.
using MultiGradients = std::pair<std::vector<Tensor>, std::vector<Tensor>>;

class Loss;
struct GradientSink;

/// What a parameter is, and how files hold it.
struct ParamInfo {
  /// Its name within the layer, as PyTorch has it: "weight", "running_mean".
  std::string role;
  bool learnable = true;
  /// Whether files hold this matrix transposed.
  bool transposed = false;
  /// \internal Whether the layer can also predict with it in int8 or, if it is a matrix, in 16
  /// bits.
  bool compactable = false;
  /// \internal If above 0, the coefficient of an L2 regularizer that it has unless its ParamSpec
  /// names one.
  double l2 = 0;

  /// The view of the parameter, or of a tensor shaped like it, that files hold.
  Tensor OnDisk(const Tensor& value) const { return transposed ? Transpose(value) : value; }
};

/// A change to a running statistic: value ← (1 − share)·value + share·scale·batch.
struct StatisticUpdate {
  Tensor value;
  Tensor batch;
  double share = 0;
  double scale = 1;
  /// Whether it waits for the optimizer's step.
  bool deferred = false;
  /// Whether `batch` is of all processes' samples already. Else their Nets average it.
  bool of_whole_batch = false;
};

/// What a Net tells a layer before its Setup, and before Forward and Backward while training.
struct LayerContext {
  RandomKey key;
  /// Whether Backward need compute these at all.
  bool input_gradient = true;
  bool param_gradients = true;
  /// Whether a Net is training the layer. Running statistics then wait for it, so that a failed
  /// step changes none.
  bool in_net = false;
  /// Whether the net has frozen the layer, which then leaves its running statistics alone.
  bool frozen = false;
  /// Where several processes train: this one's part of the batch, and whether statistics are to be
  /// taken over that part alone.
  Share share = {};
  bool local_statistics = false;
  /// Whether a Forward with kTrain is to compute what one with kEval does. That is how a call in
  /// evaluation is differentiated.
  bool evaluating = false;
  /// For Setup: the type of each input. Without any, they have the layer's floating type.
  std::vector<DataType> input_types = {};
  /// \internal For the Backward of the library's own layers.
  const GradientSink* sink = nullptr;
};

/// A function of one or several batches, with parameters. To write one, override Setup, Forward and
/// Backward, in their forms for one tensor or for several. A Net calls the latter, which default to
/// the former. To write only the forward function, derive from Module.
///
/// Forward(kTrain) saves what Backward needs. Forwards stack up and Backwards undo them last first,
/// so a layer can be applied several times. Forward(kEval) changes nothing, so threads can share a
/// layer. Inputs and outputs are saved, not copied: Backward refuses one that has been changed.
///
/// The `const` on returned values is SINGA's; its users' overrides have it.
class Layer {
 public:
  /// `type` is what layer_type() gives; without one, the type in the settings.
  explicit Layer(std::string type);
  Layer() : Layer("") {}
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  virtual const std::string layer_type() const;
  const std::string& name() const { return name_; }

  /// Reads the settings and creates the parameters. Shapes are those of one sample. An override
  /// calls the same form of this class first.
  virtual void Setup(const Shape& in_sample, const LayerConf& conf);
  virtual void Setup(const std::vector<Shape>& in_samples, const LayerConf& conf);
  /// For Setup({{3}, {4}}, conf), which means two inputs but would fit both forms.
  template <size_t Count>
  void Setup(const size_t (&in_samples)[Count][1], const LayerConf& conf) {
    std::vector<Shape> shapes(Count);
    for (size_t i = 0; i < Count; ++i) shapes[i] = {in_samples[i][0]};
    Setup(shapes, conf);
  }

  /// The shape of the (first) input's samples.
  const Shape& in_sample_shape() const { return in_sample_shape_; }
  /// Default: out_sample_shape_, which Setup sets to the (first) input's shape.
  virtual const Shape GetOutputSampleShape() const { return out_sample_shape_; }
  virtual const Shape GetOutputSampleShape(int /*k*/) { return GetOutputSampleShape(); }
  virtual size_t output_count() const { return 1; }

  /// `flag` is kTrain or kEval.
  virtual const Tensor Forward(int flag, const Tensor& input);
  virtual const std::vector<Tensor> Forward(int flag, const std::vector<Tensor>& inputs);
  virtual const Gradients Backward(int flag, const Tensor& grad);
  virtual const MultiGradients Backward(int flag, const std::vector<Tensor>& grads);

  /// The layer as a differentiable function of its inputs and its parameters(). A layer that is not
  /// set up yet takes its shapes from the inputs. Calls need no Backward, and come in any order.
  /// Threads take turns with those that train or are recorded.
  std::vector<Tensor> Call(int flag, const std::vector<Tensor>& inputs);
  /// Call, in the mode of the Module that is running. Outside one it is kTrain while operations are
  /// recorded, and kEval under NoGrad.
  Tensor operator()(const Tensor& x);
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs);
  /// The parameters that learn, as leaves that receive their gradients from calls. They share the
  /// memory of param_values(), so take them again after ToDevice or AsType.
  std::vector<Tensor> parameters();

  /// Live views of the parameters, running statistics included. Default: those of AddParam.
  virtual const std::vector<Tensor> param_values();
  /// For a parameter that AddParam did not make: learnable, with the role "param<i>".
  virtual ParamInfo param_info(size_t i) const;
  /// One for each parameter; the default name is "<layer>.<role>".
  std::vector<ParamSpec> param_specs();
  std::vector<std::string> param_names();
  ParamSpec param_specs(size_t i);
  std::string param_name(size_t i) { return param_specs(i).name(); }

  /// Move and convert the parameters. Before Setup they choose where and how it creates them.
  virtual void ToDevice(std::shared_ptr<Device> device);
  virtual void AsType(DataType dtype);
  /// The settings from which Setup makes this layer again.
  virtual void ToProto(LayerConf* conf) const;

  virtual LayerTraits traits() const { return {}; }
  /// The multiplications and additions of Forward's products, for one sample.
  virtual double flops() const { return 0; }

  /// Whether this activation is the loss's canonical link: whether the gradient of the two
  /// together, at its input, is its output less the target. A net that ends so computes just that.
  virtual bool IsCanonicalLinkOf(const Loss& /*loss*/) const { return false; }

  /// Makes the changes to running statistics that defer_stats has put off. A Net does this at its
  /// update; with a loop of your own, call it beside Optimizer::Apply.
  void CommitStatistics();

  /// Drops what Forwards saved, but for the first `keep` tensors.
  virtual void ClearSaved(size_t keep = 0);
  size_t saved_count() const { return saved_.size(); }

  const LayerContext& context() const { return context_; }

 protected:
  /// Only a layer that is not set up yet can be moved.
  Layer(Layer&&) = default;

  /// Creates the next parameter, filled by its ParamSpec's filler or else by `filler`. Fillers
  /// take the shape on disk as [outputs, inputs, ...].
  void AddParam(ParamInfo info, const Shape& shape, const FillerConf& filler,
                const Strides& strides = {});
  /// \internal With the setting `int8`, creates the last parameter: the first one's scales.
  /// Otherwise nothing.
  void AddWeightScale();
  /// \internal That parameter, or an empty tensor.
  const Tensor& weight_scale() const {
    return param(conf_.has_int8() ? params_.size() - 1 : SIZE_MAX);
  }
  /// Parameter i, or an empty tensor if there are not that many. It carries gradients only while a
  /// call is running, so ask for it there and do not keep it.
  const Tensor& param(size_t i) const;
  /// The parameter that AddParam made with this role.
  const Tensor& param(const std::string& role) const;
  /// Copies `value` into parameter i, which before Setup is its starting value. Filters may come as
  /// a matrix with a row for each, as SINGA keeps them.
  void SetParam(size_t i, const Tensor& value);
  void UpdateStatistics(std::vector<StatisticUpdate> updates);

  void Save(const Tensor& tensor);
  /// Saves only a shape, which Restore().shape() gives back.
  void SaveShape(const Shape& shape);
  /// Takes back what was saved last. Throws if it has been written to since.
  Tensor Restore();
  /// A key that no other call, layer or step has.
  RandomKey NextRandomKey();

  const LayerConf& conf() const { return conf_; }
  /// For a constructor: the settings with which a call or a Net will set the layer up.
  LayerConf& preset() { return conf_; }
  /// Throws unless Setup was called.
  void RequireSetUp() const;

  std::string name_;
  Shape out_sample_shape_;
  /// If Setup fills it, as SINGA's layers do, it stands for the settings' `param` entries.
  std::vector<ParamSpec> param_specs_;

 private:
  friend class LayerCall;
  friend class Module;
  friend struct LayerAccess;
  struct Tracking;

  /// Takes the settings and the input's shape. Reset also drops the parameters.
  void Configure(const Shape& in_sample, const LayerConf& conf);
  void Reset(const Shape& in_sample, const LayerConf& conf);
  /// Appends a parameter, with the value that SetParam gave it before Setup, if any.
  void Append(const Tensor& value, ParamInfo info);
  void set_context(LayerContext context);
  std::vector<StatisticUpdate> TakeStatisticUpdates();

  /// param_values(), with a leaf in place of each one that learns.
  virtual std::vector<Tensor> Leaves();
  /// The same for the first of them, which are those that the layer holds itself.
  std::vector<Tensor> LeavesOf(const std::vector<Tensor>& values);
  /// Makes parameter i the memory of `leaf`, which is another layer's or a view of that.
  virtual void Bind(size_t i, const Tensor& leaf);
  /// The parts of Call that a Module does in its own way.
  virtual void SetUpForCall(const std::vector<Shape>& in_samples);
  virtual std::vector<Tensor> Trace(int flag, const std::vector<Tensor>& inputs,
                                    const std::shared_ptr<void>& owner);

  std::string type_;
  LayerConf conf_;
  Shape in_sample_shape_;
  std::shared_ptr<Device> device_;
  DataType data_type_ = kFloat32;
  std::vector<Tensor> params_;
  std::vector<ParamInfo> param_infos_;
  std::map<size_t, Tensor> early_values_;
  std::vector<std::pair<Tensor, uint64_t>> saved_;  // Each with its version then.
  std::vector<StatisticUpdate> statistic_updates_;
  LayerContext context_;
  std::shared_ptr<Tracking> tracking_;
  std::unique_ptr<std::recursive_mutex> turn_ = std::make_unique<std::recursive_mutex>();
  uint32_t random_calls_ = 0;
  bool set_up_ = false;
  bool is_child_ = false;
  bool blank_ = false;  // Whether AddParam gives zeros, whatever the filler.
};

}  // namespace singa
