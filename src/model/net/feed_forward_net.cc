#include "singa-like/model/feed_forward_net.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "model/built_in.h"
#include "model/loss/objective.h"
#include "model/loss/reading.h"
#include "singa-like/core/tensor_compat.h"

namespace singa {
namespace {

void PrintEpoch(const FeedForwardNet::Epoch& epoch) {
  std::string line = fmt::format("epoch {}: rate {:g}, loss {:.4f}, metric {:.4f}", epoch.index,
                                 epoch.learning_rate, epoch.train.first, epoch.train.second);
  if (epoch.validation) {
    line += fmt::format("; validation loss {:.4f}, metric {:.4f}", epoch.validation->first,
                        epoch.validation->second);
  }
  std::cerr << line + '\n';
}

// Calls visit(begin, end) for each batch. No samples make one empty batch.
template <class Visitor>
void ForEachBatch(size_t samples, size_t batch_size, const Visitor& visit) {
  Require(batch_size > 0, "the batch size must be above 0");
  size_t begin = 0;
  do {
    const size_t end = begin + std::min(batch_size, samples - begin);
    visit(begin, end);
    begin = end;
  } while (begin < samples);
}

template <class T>
std::shared_ptr<T> Borrowed(T* object) {
  return {std::shared_ptr<T>(), object};
}

// Top-1 accuracy comes free with the net's own metrics, which know what the loss reads.
bool NetScores(const Metric* metric, const Net& net, const Tensor& y) {
  const auto* accuracy = dynamic_cast<const Accuracy*>(metric);
  return accuracy != nullptr && IsExactly<Accuracy>(*accuracy) && accuracy->top_k() == 1 &&
         net.loss() && Objective(*net.loss()).Classifies(y, Product(net.output_shape())) &&
         (Product(net.output_shape()) > 1 || !ReadsValues(net.loss().get()));
}

// Each sample's score, which is 0 if the loss ignores its label.
Tensor ScoreSamples(Metric& metric, const Net& net, const Tensor& x, const Tensor& y) {
  const Tensor output = net.Predict(x);
  const Tensor target = PlaceTarget(y, {output.shape(), output.data_type(), output.device()});
  const auto ignored = IgnoredLabelOf(net);
  if (!ignored) return metric.Forward(output, target);
  const Tensor counts = target != *ignored;
  const Tensor scores = metric.Forward(output, target * counts);
  return scores * Reshape(counts, scores.shape()).AsType(scores.data_type());
}

// The metric's mean over batches.
class MetricMean {
 public:
  MetricMean(Metric* metric, const Net& net, const Tensor& y)
      : metric_(metric), net_(net), from_net_(NetScores(metric, net, y)) {}

  void Add(const Tensor& x, const Tensor& y) {
    if (metric_ != nullptr && !from_net_) sum_ += Sum(ScoreSamples(*metric_, net_, x, y));
  }
  FeedForwardNet::Scores With(const Metrics& metrics) const {
    return {metrics.loss,
            from_net_ ? metrics.accuracy.value_or(0) : sum_ / std::max<size_t>(metrics.samples, 1)};
  }

 private:
  Metric* metric_;
  const Net& net_;
  bool from_net_;
  double sum_ = 0;
};

}  // namespace

FeedForwardNet::FeedForwardNet(NetOptions options)
    : options_(std::move(options)), on_epoch_(PrintEpoch) {}

FeedForwardNet::FeedForwardNet(Net net) : net_(std::move(net)), on_epoch_(PrintEpoch) {}

const Net& FeedForwardNet::net() const {
  Require(net_.has_value(), "the net has no layers; call Add first");
  return *net_;
}

Net& FeedForwardNet::net() { return const_cast<Net&>(std::as_const(*this).net()); }

std::shared_ptr<Layer> FeedForwardNet::Add(const LayerConf& conf, const Shape* sample_shape) {
  return Add(nullptr, conf, sample_shape);
}

std::shared_ptr<Layer> FeedForwardNet::Add(std::shared_ptr<Layer> layer, const LayerConf& conf,
                                           const Shape* sample_shape) {
  if (net_) {
    if (sample_shape != nullptr) {
      Require(*sample_shape == net_->output_shape(),
              "layer \"{}\" expects samples of shape {}, but the layer before gives {}",
              conf.name(), *sample_shape, net_->output_shape());
    }
    net_->Add(std::move(layer), conf);
  } else {
    Require(sample_shape != nullptr,
            "the first layer needs the shape of one sample: Add(conf, &shape)");
    Net first(*sample_shape, options_);
    first.Add(std::move(layer), conf);
    net_ = std::move(first);
  }
  return net_->layers().back();
}

std::shared_ptr<Layer> FeedForwardNet::Add(const std::shared_ptr<Layer>& layer) {
  Require(layer != nullptr && !layer->in_sample_shape().empty(),
          "Add needs a layer that is set up, or else its settings too");
  LayerConf conf;
  layer->ToProto(&conf);
  const Shape sample_shape = layer->in_sample_shape();
  std::vector<Tensor> kept = layer->param_values();
  for (Tensor& value : kept) value = value.Clone();
  Add(layer, conf, &sample_shape);  // A Net sets its layers up itself.
  std::vector<Tensor> values = layer->param_values();
  for (size_t i = 0; i < kept.size(); ++i) values.at(i).CopyData(kept[i]);
  return layer;
}

void FeedForwardNet::Compile(bool shuffle, Optimizer* optimizer, Loss* loss, Metric* metric) {
  Require(loss != nullptr || metric != nullptr, "Compile needs a loss or a metric");
  net().Compile(Borrowed(optimizer), Borrowed(loss));
  if (optimizer != nullptr) {  // For those who call Apply themselves, with GetParamNames.
    for (const ParamSpec& spec : GetParamSpecs()) optimizer->Register(spec.name(), spec);
  }
  metric_ = metric;
  shuffle_ = shuffle;
}

void FeedForwardNet::RequireSamples(const Tensor& x, const Tensor& y) const {
  const Shape sample = net().input_shapes().at(0);
  Require(x.nDim() > 0 && SampleShape(x.shape()) == sample,
          "expected samples of shape {}, got the shape {}", sample, x.shape());
  Require(y.nDim() > 0 && y.shape(0) == x.shape(0), "{} samples need as many targets, got {}",
          x.shape(0), y.shape());
  // Here the error names the row within the whole set, and comes before any training.
  const size_t outputs = Product(net().output_shape());
  const Loss* loss = net().loss().get();
  if (TypeOf(loss) != nullptr && outputs > 1 && y.Size() == x.shape(0))
    RequireLabels(y, outputs, loss->conf());
}

FeedForwardNet::Scores FeedForwardNet::TrainOnBatch(int epoch, const Tensor& x, const Tensor& y) {
  MetricMean metric(metric_, net(), y);
  metric.Add(x, y);
  return metric.With(net().TrainOnBatch(x, y, {.epoch = epoch}));
}

FeedForwardNet::Scores FeedForwardNet::TrainEpoch(int epoch, size_t batch_size, const Tensor& x,
                                                  const Tensor& y) {
  const size_t samples = x.shape(0);
  Tensor order;
  if (shuffle_) {  // By the steps so far, so that each call of Train has other orders.
    const auto stream = static_cast<uint32_t>(net().steps());
    order = Tensor::From({samples}, Permutation(samples, net().options().seed, stream), x.device());
  }
  MetricMean metric(metric_, net(), y);
  ForEachBatch(samples, batch_size, [&](size_t begin, size_t end) {
    const auto take = [&](const Tensor& all) {
      return shuffle_ ? GatherRows(all, SliceRows(order, begin, end)) : SliceRows(all, begin, end);
    };
    const Tensor batch = take(x);
    const Tensor targets = take(y);
    metric.Add(batch, targets);
    net().Step(batch, targets, {.epoch = epoch});
  });
  return metric.With(net().TakeMetrics());
}

FeedForwardNet::Scores FeedForwardNet::Validate(size_t batch_size, const Tensor& x,
                                                const Tensor& y) const {
  Metrics metrics;
  MetricMean metric(metric_, net(), y);
  ForEachBatch(x.shape(0), batch_size, [&](size_t begin, size_t end) {
    metrics += net().Evaluate(SliceRows(x, begin, end), SliceRows(y, begin, end));
    metric.Add(SliceRows(x, begin, end), SliceRows(y, begin, end));
  });
  return metric.With(metrics);
}

std::vector<FeedForwardNet::Epoch> FeedForwardNet::Train(size_t batch_size, int epochs,
                                                         const Tensor& x, const Tensor& y,
                                                         double validation_share) {
  if (validation_share == 0) return Train(batch_size, epochs, x, y, {}, {});
  Require(0 < validation_share && validation_share < 1,
          "the validation share must be in [0, 1), got {}", validation_share);
  RequireSamples(x, y);
  const size_t samples = x.shape(0);
  const size_t cut = samples - std::llround(validation_share * samples);
  Require(0 < cut && cut < samples, "a validation share of {} leaves one part of {} samples empty",
          validation_share, samples);
  return Train(batch_size, epochs, SliceRows(x, 0, cut), SliceRows(y, 0, cut),
               SliceRows(x, cut, samples), SliceRows(y, cut, samples));
}

std::vector<FeedForwardNet::Epoch> FeedForwardNet::Train(size_t batch_size, int epochs,
                                                         const Tensor& x, const Tensor& y,
                                                         const Tensor& validation_x,
                                                         const Tensor& validation_y) {
  Require(net().optimizer() != nullptr && net().loss() != nullptr,
          "Train needs an optimizer and a loss; call Compile first");
  Require(epochs >= 0, "the epochs must not be negative, got {}", epochs);
  At("the training set", [&] { RequireSamples(x, y); });
  Require(x.shape(0) > 0, "the training set has no samples");
  const bool validates = validation_x.Size() > 0 || validation_y.Size() > 0;
  if (validates) At("the validation set", [&] { RequireSamples(validation_x, validation_y); });

  // GatherRows would make these copies for every batch.
  const Tensor samples = Contiguous(x);
  const Tensor targets = Contiguous(y).To(x.device());
  std::vector<Epoch> history;
  for (int index = 0; index < epochs; ++index) {
    Epoch epoch = {index, net().optimizer()->GetLearningRate(index),
                   TrainEpoch(index, batch_size, samples, targets)};
    if (validates) epoch.validation = Validate(batch_size, validation_x, validation_y);
    if (on_epoch_) on_epoch_(epoch);
    history.push_back(epoch);
  }
  return history;
}

std::pair<Tensor, Tensor> FeedForwardNet::EvaluateOnBatch(const Tensor& x, const Tensor& y) const {
  Loss* const loss = net().loss().get();
  Require(loss != nullptr || metric_ != nullptr,
          "the net has no loss or metric; call Compile first");
  std::pair<Tensor, Tensor> scores;
  if (loss != nullptr) scores = net().EvaluateSamples({x}, y);
  if (!NetScores(metric_, net(), y)) {
    scores.second = metric_ != nullptr ? ScoreSamples(*metric_, net(), x, y) : Tensor();
  }
  return scores;
}

std::pair<Tensor, Tensor> FeedForwardNet::Evaluate(const Tensor& x, const Tensor& y,
                                                   size_t batch_size) const {
  RequireSamples(x, y);
  std::vector<Tensor> losses;
  std::vector<Tensor> scores;
  ForEachBatch(x.shape(0), batch_size, [&](size_t begin, size_t end) {
    auto [loss, score] = EvaluateOnBatch(SliceRows(x, begin, end), SliceRows(y, begin, end));
    losses.push_back(std::move(loss));
    scores.push_back(std::move(score));
  });
  const auto join = [](const std::vector<Tensor>& parts) {
    return parts[0].empty() ? Tensor() : ConcatRows(parts).ToHost();
  };
  return {join(losses), join(scores)};
}

Tensor FeedForwardNet::Predict(const Tensor& x, size_t batch_size) const {
  Tensor output = Tensor::Uninitialized(WithBatch(x.shape(0), net().output_shape()), x.device(),
                                        net().data_type());
  ForEachBatch(x.shape(0), batch_size, [&](size_t begin, size_t end) {
    SliceRows(output, begin, end).CopyData(net().Predict(SliceRows(x, begin, end)));
  });
  return output;
}

std::vector<Tensor> FeedForwardNet::Backward(int /*flag*/, const Tensor& dy) {
  net().Backward(dy);
  return net().TakeGradients();
}

std::vector<std::shared_ptr<Layer>> FeedForwardNet::layers() const {
  return net_ ? net_->layers() : std::vector<std::shared_ptr<Layer>>();
}

std::vector<ParamSpec> FeedForwardNet::GetParamSpecs() const {
  const NetConf conf = net().conf();
  std::vector<ParamSpec> specs;
  for (const LayerConf& layer : conf.layer()) {
    if (layer.has_share()) continue;
    for (ParamSpec& spec : net().layer(layer.name()).param_specs()) {
      if (!spec.has_tie()) specs.push_back(std::move(spec));
    }
  }
  return specs;
}

std::vector<std::string> FeedForwardNet::GetParamNames() const {
  std::vector<std::string> names;
  for (const ParamSpec& spec : GetParamSpecs()) names.push_back(spec.name());
  return names;
}

std::vector<Tensor> FeedForwardNet::GetParamValues() const {
  std::vector<Tensor> values;
  for (const NetParam& param : net().params()) values.push_back(param.value);
  return values;
}

void FeedForwardNet::ToDevice(const std::shared_ptr<Device>& device) {
  Require(device != nullptr, "cannot move a net to a null device");
  if (net_) return net_->ToDevice(device);
  options_.device = device;
}

void FeedForwardNet::ToHost() { ToDevice(defaultDevice); }

void FeedForwardNet::AsType(DataType type) {
  if (net_) return net_->AsType(type);
  options_.data_type = type;
}

FeedForwardNet FeedForwardNet::Clone(const std::shared_ptr<Device>& device) const {
  return FeedForwardNet(net().Clone(device));
}

}  // namespace singa
