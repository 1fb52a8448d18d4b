#include "io/target_scaling.h"

#include <algorithm>
#include <functional>

#include "model/loss/reading.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

bool AllEqual(const std::vector<double>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

Tensor Beside(const Tensor& batch, const std::vector<double>& values) {
  return AlongOutputs(values, SampleShape(batch.shape())).To(batch.device());
}

}  // namespace

TargetScaling TargetScaling::Of(const ModelInfo& info) {
  Require(info.target_means_size() == info.target_stds_size(),
          "there are {} target_means, but {} target_stds", info.target_means_size(),
          info.target_stds_size());
  if (info.target_stds().empty()) return {{info.target_mean()}, {info.target_std()}};
  return {{info.target_means().begin(), info.target_means().end()},
          {info.target_stds().begin(), info.target_stds().end()}};
}

void TargetScaling::StoreIn(ModelInfo* info) const {
  ClearTargetScaling(info);
  if (AllEqual(means) && AllEqual(stds)) {
    info->set_target_mean(means.at(0));
    info->set_target_std(stds.at(0));
  } else {
    info->mutable_target_means()->Assign(means.begin(), means.end());
    info->mutable_target_stds()->Assign(stds.begin(), stds.end());
  }
}

bool TargetScaling::EatsDigits() const {
  return !std::ranges::equal(means, stds, std::not_fn(OffsetEatsDigits));
}

void ClearTargetScaling(ModelInfo* info) {
  info->clear_target_mean();
  info->clear_target_std();
  info->clear_target_means();
  info->clear_target_stds();
}

bool ScalesTargets(const ModelInfo& info) {
  return info.target_mean() != 0 || info.target_std() != 1 || !info.target_stds().empty();
}

void RequireTargetScaling(const ModelInfo& info, const Shape& output) {
  Require(info.target_stds().empty() || (info.target_mean() == 0 && info.target_std() == 1),
          "target_std and target_stds both give the targets' scaling; keep one");
  const std::vector<double> stds = TargetScaling::Of(info).stds;
  Require(stds.size() == 1 || (!Varies(output) && stds.size() == Product(output)),
          "there is a scaling for {} targets, but the net's output is {}", stds.size(), output);
  for (const double deviation : stds)
    Require(deviation > 0, "target_std must be above 0, got {}", deviation);
}

Tensor AlongOutputs(const std::vector<double>& values, const Shape& sample) {
  Require(values.size() == 1 || values.size() == Product(sample),
          "the model has {} targets, but these rows have the shape {}", values.size(), sample);
  return Tensor::From(values.size() == 1 ? Shape() : sample, values);
}

Tensor ScaleTargets(const Tensor& targets, const ModelInfo& info) {
  if (targets.empty() || !ScalesTargets(info)) return targets;
  const auto [means, stds] = TargetScaling::Of(info);
  return (targets.AsType(kFloat64) - Beside(targets, means)) / Beside(targets, stds);
}

Tensor UnscaleOutputs(const Tensor& outputs, const ModelInfo& info) {
  if (!ScalesTargets(info)) return outputs;
  const TargetScaling scaling = TargetScaling::Of(info);
  const Tensor wide = outputs.AsType(kFloat64);
  // Plain numbers are quicker, which counts where a single row is predicted.
  const Tensor values = scaling.stds.size() == 1
                            ? wide * scaling.stds[0] + scaling.means[0]
                            : wide * Beside(wide, scaling.stds) + Beside(wide, scaling.means);
  return scaling.EatsDigits() ? values : values.AsType(outputs.data_type());
}

Metrics InTargetUnits(Metrics metrics, const ModelInfo& info, const Net& net) {
  if (!ScalesTargets(info)) return metrics;
  const std::vector<double> stds = TargetScaling::Of(info).stds;
  if (!AllEqual(stds)) {
    metrics.rmse.reset();
    return metrics;
  }
  // Without a loss of its own, a regression is evaluated by the squared error.
  const LossType* loss = HasChosenLoss(net) ? TypeOf(net.loss().get()) : &FindLoss("mse");
  if (loss != nullptr) metrics.loss *= std::pow(stds[0], loss->degree);
  if (metrics.rmse) *metrics.rmse *= stds[0];
  return metrics;
}

}  // namespace singa
