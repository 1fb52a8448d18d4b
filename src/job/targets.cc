#include "job/targets.h"

#include <fmt/ranges.h>

#include "data/standardizer.h"
#include "io/target_scaling.h"
#include "model/loss/loss_types.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// A row's values are separate targets. Those of an image or a sequence share one scaling.
TargetScaling FitTargetScaling(const Tensor& targets, const Shape& output) {
  const size_t count = output.size() == 1 && !Varies(output) ? output[0] : 1;
  const Tensor columns = Reshape(targets, {targets.Size() / count, count});
  TargetScaling scaling = {{}, {}};
  for (size_t k = 0; k < count; ++k) {
    const Standardizer found =
        StandardizerOf(SliceOn(columns, k, k + 1, 1).ToVector<double>(), "the targets");
    scaling.means.push_back(found.mean);
    scaling.stds.push_back(found.deviation);
  }
  return scaling;
}

/// The delta of scaled targets is easily taken for one in their own units.
void ExplainHuberDelta(const LossConf& loss, JobData* data) {
  constexpr double kRareDeviations = 5;
  if (loss.type() != "huber" || !ScalesTargets(data->info)) return;
  std::vector<double> deltas = TargetScaling::Of(data->info).stds;
  for (double& delta : deltas) delta *= loss.delta();
  const std::string note = fmt::format(
      "the Huber loss's delta {} counts standard deviations of the scaled targets, so it is {:.6g} "
      "in their own units",
      loss.delta(), fmt::join(deltas, ", "));
  if (loss.delta() < kRareDeviations) return data->description.push_back(note);
  Warn(note + "; few errors are that large, so the loss acts as mse does");
}

}  // namespace

void ChooseTargetScaling(const Job& job, const Net& net, JobData* data) {
  const DataConf& conf = job.conf().data();
  if (conf.scale_targets()) {
    const Tensor& targets = data->train.targets();
    const LossType* loss = TypeOf(net.loss().get());
    job.Require("data.scale_targets",
                (loss == nullptr || loss->reads == LossType::kValues) && !targets.empty() &&
                    IsFloating(targets.data_type()),
                "scale_targets is for a regression, but these targets are classes; leave it out");
    job.Require("data.scale_targets", !net.loss()->conf().has_ignore_label(),
                "scale_targets would hide the loss's ignore_label; leave those samples out");
    if (!HasTargetScaling(data->info)) {
      job.At("data.scale_targets",
             [&] { FitTargetScaling(targets, net.output_shape()).StoreIn(&data->info); });
    }
  } else if (conf.has_scale_targets()) {
    ClearTargetScaling(&data->info);
  }
  ExplainHuberDelta(net.loss()->conf(), data);
}

}  // namespace singa
