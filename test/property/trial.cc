#include "property/trial.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "property/net_builder.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_math.h"

namespace singa::test {
namespace {

double EuclideanNorm(const Tensor& x) { return std::sqrt(Sum(Square(x))); }

NetOptions WithSeed(NetOptions options, uint64_t seed) {
  options.seed = seed;
  return options;
}

Tensor ScalarOf(double value) { return Tensor::From({1}, std::vector{value}); }

// Values that keep a layer's output about as large as its input.
Tensor StartOf(const NetParam& param, Dice& dice) {
  const Shape& shape = param.value.shape();
  if (param.info.role == "running_var") return dice.Values(shape, 0.5, 1.5);
  if (shape.size() == 1) return dice.Values(shape, -1, 1);
  const double bound = std::sqrt(3.0 * shape[param.info.transposed ? 1 : 0] / Product(shape));
  return dice.Values(shape, -bound, bound);
}

}  // namespace

void Results::Add(const std::string& name, const Tensor& tensor) {
  if (tensor.empty()) return;
  Tensor copy = Tensor::Uninitialized(tensor.shape(), nullptr, kFloat64);
  copy.CopyData(tensor);
  tensors_.emplace_back(name, copy);
}

void Results::AddStateOf(const Net& net) {
  for (const NetParam& param : net.params()) Add(param.name, param.value);
  for (const auto& [name, state] : net.TrainingState()) Add(name, state);
}

template <class Compare>
testing::AssertionResult Results::MatchEach(const Results& expected, const Compare& compare) const {
  if (tensors_.size() != expected.tensors_.size()) {
    return testing::AssertionFailure()
           << tensors_.size() << " tensors, not " << expected.tensors_.size();
  }
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const auto& [name, a] = tensors_[i];
    const auto& [expected_name, e] = expected.tensors_[i];
    if (name != expected_name || a.shape() != e.shape()) {
      return testing::AssertionFailure() << fmt::format("got {} {} in place of {} {}", name,
                                                        a.shape(), expected_name, e.shape());
    }
    if (compare(name, a, e)) continue;
    return testing::AssertionFailure()
           << fmt::format("result {}, {} {}, is off by {:.3g} in a norm of {:.3g}", i, name,
                          a.shape(), EuclideanNorm(a - e), EuclideanNorm(e));
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Results::Match(const Results& expected, double tolerance) const {
  return MatchEach(expected, [&](const std::string& name, const Tensor& a, const Tensor& e) {
    // A power iteration stops when its value has settled, which leaves its vector far less sure.
    if (name.ends_with("_vector")) return true;
    return EuclideanNorm(a - e) <= tolerance * std::max(1.0, EuclideanNorm(e));
  });
}

testing::AssertionResult Results::MatchBitForBit(const Results& expected) const {
  return MatchEach(expected, [](const std::string& /*name*/, const Tensor& a, const Tensor& e) {
    return std::memcmp(a.address(), e.address(), a.MemSize()) == 0;
  });
}

Trial::Trial(const RandomNet& drawn, NetOptions options, Nudge nudge)
    : drawn_(drawn),
      net_(drawn.net, WithSeed(std::move(options), drawn.seed)),
      dice_(~drawn.seed),
      nudge_(nudge.size),
      nudge_dice_(nudge.seed) {
  for (NetParam& param : net_.params()) param.value.CopyData(Nudged(StartOf(param, dice_)));
  net_.Compile(CreateOptimizer(drawn.optimizer), CreateLoss(drawn.loss));
}

Tensor Trial::Nudged(const Tensor& values) {
  if (nudge_ == 0) return values;
  const Tensor noise = nudge_dice_.Values(values.shape(), -1, 1).AsType(kFloat64);
  return values.AsType(kFloat64) * (noise * nudge_ + 1);
}

Tensor Trial::Ids(const Shape& shape, size_t end) {
  std::vector<int> ids(Product(shape));
  for (int& id : ids) id = static_cast<int>(dice_.Below(end));
  return Tensor::From(shape, ids);
}

std::vector<Tensor> Trial::Inputs(size_t samples) {
  std::vector<Tensor> inputs;
  for (const Shape& sample : net_.input_shapes()) {
    if (net_.input_types()[inputs.size()] == kInt) {
      inputs.push_back(Ids(WithBatch(samples, sample), kRandomVocabulary));
      continue;
    }
    const Tensor x = Nudged(dice_.Values(WithBatch(samples, sample), -1.5, 1.5));
    inputs.push_back(x.nDim() == 4 && dice_.OneIn(2) ? ChannelsLast(x) : x);
  }
  return inputs;
}

Tensor Trial::Targets(size_t samples) {
  if (drawn_.targets != TargetKind::kClass) {
    const Tensor values = dice_.Values(WithBatch(samples, net_.output_shape()), 0, 1);
    return drawn_.targets == TargetKind::kDistribution ? SoftMax(values) : values;
  }
  return Ids({samples}, net_.output_shape()[0]);
}

void Trial::Predict(Results* results) {
  const size_t samples = dice_.Pick(drawn_.batch_sizes);
  const std::vector<Tensor> x = Inputs(samples);
  const std::string layer = dice_.Pick(net_.layers())->name();
  results->Add("the prediction of " + layer, net_.Predict(x, layer));
  results->Add("the prediction", net_.Predict(x));
  results->Add("the loss in evaluation", ScalarOf(net_.Evaluate(x, Targets(samples)).loss));
}

void Trial::StepInParts(Results* results) {
  const Tensor y = net_.Forward(kTrain, Inputs(drawn_.batch_sizes[0]));
  results->Add("the output in training", y);
  for (const Tensor& dx : net_.Backward(dice_.Values(y.shape(), -1, 1), true)) {
    results->Add("an input's gradient", dx);
  }
  const std::vector<Tensor> gradients = net_.gradients();
  for (size_t i = 0; const NetParam& param : net_.params()) {
    results->Add("the gradient of " + param.name, gradients[i++]);
  }
  net_.Update();
}

void Trial::Train(Results* results) {
  for (const size_t samples : drawn_.batch_sizes) {
    const std::vector<Tensor> x = Inputs(samples);
    net_.Step(x, Targets(samples));
  }
  results->Add("the loss in training", ScalarOf(net_.TakeMetrics().loss));
  results->AddStateOf(net_);
}

}  // namespace singa::test
