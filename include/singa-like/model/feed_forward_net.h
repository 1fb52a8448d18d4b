#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "singa-like/model/net.h"

namespace singa {

/// SINGA's interface to a Net with one input. New code is better served by Net itself.
///
///     FeedForwardNet net;
///     net.Add(first, &sample_shape);  net.Add(second);      // LayerConfs
///     net.Compile(true, &sgd, &loss, &accuracy);
///     net.Train(100, epochs, x, labels);
class FeedForwardNet {
 public:
  /// The mean loss, and the metric's mean, which is 0 without a metric.
  using Scores = std::pair<float, float>;
  struct Epoch {
    int index = 0;  ///< Counted from 0, as the learning rate's generator gets it.
    double learning_rate = 0;
    Scores train = {};
    std::optional<Scores> validation = {};
  };

  FeedForwardNet() : FeedForwardNet(NetOptions{}) {}
  explicit FeedForwardNet(NetOptions options);
  /// Takes a net that has its layers, such as a loaded one.
  explicit FeedForwardNet(Net net);

  /// Creates a layer, or takes yours, and sets it up. The first needs the shape of one sample.
  std::shared_ptr<Layer> Add(const LayerConf& conf, const Shape* sample_shape = nullptr);
  std::shared_ptr<Layer> Add(std::shared_ptr<Layer> layer, const LayerConf& conf,
                             const Shape* sample_shape = nullptr);
  /// Takes a layer that is set up already. Its parameters keep their values.
  std::shared_ptr<Layer> Add(const std::shared_ptr<Layer>& layer);

  /// The three stay yours, and must live for as long as the net trains or evaluates. Training needs
  /// the first two, and evaluation one of the last two.
  void Compile(bool shuffle, Optimizer* optimizer, Loss* loss, Metric* metric);

  /// Validates after each epoch, on the last `validation_share` of the samples or on those given.
  std::vector<Epoch> Train(size_t batch_size, int epochs, const Tensor& x, const Tensor& y,
                           double validation_share = 0);
  std::vector<Epoch> Train(size_t batch_size, int epochs, const Tensor& x, const Tensor& y,
                           const Tensor& validation_x, const Tensor& validation_y);
  /// One step. A metric other than top-1 Accuracy costs a pass in evaluation before it.
  Scores TrainOnBatch(int epoch, const Tensor& x, const Tensor& y);
  /// What Train calls after each epoch. At first it prints a line to standard error; null is
  /// silent.
  void set_on_epoch(std::function<void(const Epoch&)> on_epoch) { on_epoch_ = std::move(on_epoch); }

  /// Each sample's loss and metric, on the host. One that Compile was not given is empty.
  std::pair<Tensor, Tensor> Evaluate(const Tensor& x, const Tensor& y,
                                     size_t batch_size = 128) const;
  /// The same in one pass, on the net's device.
  std::pair<Tensor, Tensor> EvaluateOnBatch(const Tensor& x, const Tensor& y) const;
  /// The last layer's output, row-major on x's device.
  Tensor Predict(const Tensor& x, size_t batch_size = 128) const;
  Tensor PredictOnBatch(const Tensor& x) const { return Predict(x, x.shape(0) + 1); }

  Tensor Forward(int flag, const Tensor& x) { return net().Forward(flag, x); }
  /// The last Forward's gradients, one for each of GetParamValues(). Earlier Forwards are dropped.
  std::vector<Tensor> Backward(int flag, const Tensor& dy);

  std::vector<std::shared_ptr<Layer>> layers() const;
  /// Each parameter once, in the order of the layers.
  std::vector<std::string> GetParamNames() const;
  std::vector<ParamSpec> GetParamSpecs() const;
  std::vector<Tensor> GetParamValues() const;

  void ToDevice(const std::shared_ptr<Device>& device);
  void ToHost();
  void AsType(DataType type);
  /// Copies the layers and their parameters. The copy is yet to be compiled.
  FeedForwardNet Clone(const std::shared_ptr<Device>& device = nullptr) const;

  /// The net behind it, for SaveNet and Model::Snapshot. It exists from the first Add on.
  Net& net();
  const Net& net() const;

 private:
  Scores TrainEpoch(int epoch, size_t batch_size, const Tensor& x, const Tensor& y);
  Scores Validate(size_t batch_size, const Tensor& x, const Tensor& y) const;
  void RequireSamples(const Tensor& x, const Tensor& y) const;

  NetOptions options_;  // Until there is a net.
  std::optional<Net> net_;
  Metric* metric_ = nullptr;
  bool shuffle_ = true;
  std::function<void(const Epoch&)> on_epoch_;
};

}  // namespace singa
