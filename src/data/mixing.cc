#include "data/mixing.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/tensor/sparse_ops.h"
#include "data/sample_draws.h"
#include "model/loss/loss_types.h"
#include "model/loss/targets.h"
#include "singa-like/core/tensor_index.h"

namespace singa {
namespace {

/// Whether any of a sample's values names something, so that a value between two means nothing.
bool SamplesHoldIds(const ModelInfo& info, const Net& net) {
  const auto embeds = [](const LayerConf& layer) {
    const ColumnsConf& columns = layer.columns_conf();
    return layer.has_embedding_conf() || columns.category_size() + columns.text_size() > 0;
  };
  return info.has_text() || !std::ranges::all_of(net.input_types(), IsFloating) ||
         std::ranges::any_of(net.conf().layer(), embeds);
}

/// Whether the last two axes of a batch of targets are those of such images.
bool CoversImage(const Tensor& targets, const Shape& image) {
  return targets.nDim() > 2 && std::equal(image.end() - 2, image.end(), targets.shape().end() - 2);
}

void RequireMixableTargets(const char* name, const AugmentConf& conf, const Tensor& target,
                           const Shape& sample, const Net& net) {
  if (target.data_type() == kInt && target.nDim() > 1) {
    Require(conf.mixup() == 0,
            "augment: mixup cannot blend a label for each pixel or token; remove it, or for masks "
            "use cutmix");
    Require(CoversImage(target, sample),
            "augment: cutmix pastes each mask with its image, so it needs masks of the size of the "
            "images {}, got {}",
            sample, SampleShape(target.shape()));
    return;
  }
  Require(!net.loss()->conf().has_ignore_label(),
          "augment: {} cannot blend a label with the loss's ignore_label; remove one of them",
          name);
  const LossType* loss = TypeOf(net.loss().get());
  Require(target.data_type() != kInt || (loss != nullptr && loss->reads != LossType::kValues),
          "augment: {} turns labels into rows of probabilities only for a built-in loss on "
          "classes; for this loss, give the targets as such rows",
          name);
}

/// What is drawn for a batch.
struct MixPlan {
  /// The share that a sample keeps of itself.
  double kept = 1;
  /// For cutmix, the box that it takes from the other.
  bool pastes = false;
  std::pair<size_t, size_t> rows = {}, columns = {};
};

MixPlan DrawMixPlan(const Augmentation& augmentation, size_t index, const Shape& image) {
  const AugmentConf& conf = augmentation.conf;
  std::mt19937_64 generator(
      SampleDraws(augmentation, static_cast<int32_t>(index), SampleDraws::kMix).Seed());
  MixPlan plan = {.pastes = conf.mixup() == 0 || (conf.cutmix() > 0 && generator() % 2 == 1)};
  // Beta(α, α) is the share of one among two draws from Gamma(α). If both underflow, α is so
  // small that the share is 0 or 1.
  std::gamma_distribution gamma(plan.pastes ? conf.cutmix() : conf.mixup());
  const double first = gamma(generator);
  const double both = first + gamma(generator);
  plan.kept = both > 0 ? first / both : static_cast<double>(generator() % 2);
  if (!plan.pastes) return plan;

  // The box's centre is any pixel, and what then lies outside the image is lost.
  const auto span = [&](size_t length) {
    const size_t centre = generator() % length;
    const auto side = static_cast<size_t>(std::lround(length * std::sqrt(1 - plan.kept)));
    return std::pair(centre - std::min(centre, side / 2),
                     std::min(length, centre + side - side / 2));
  };
  plan.rows = span(image[1]);
  plan.columns = span(image[2]);
  const size_t area =
      (plan.rows.second - plan.rows.first) * (plan.columns.second - plan.columns.first);
  plan.kept = 1 - static_cast<double>(area) / static_cast<double>(image[1] * image[2]);
  return plan;
}

/// Each sample's partner.
Tensor Shifted(const Tensor& batch, const Tensor& before) {
  return SliceRows(Concatenate({before.To(batch.device()), batch}), 0, batch.shape(0));
}

Tensor Pasted(const Tensor& batch, const Tensor& before, const MixPlan& plan) {
  const auto box = [&](const Tensor& x) {
    return SliceOn(SliceOn(x, plan.rows.first, plan.rows.second, x.nDim() - 2), plan.columns.first,
                   plan.columns.second, x.nDim() - 1);
  };
  Tensor pasted = batch.Clone();
  box(pasted).CopyData(Shifted(box(batch), box(before)));
  return pasted;
}

Tensor Blended(const Tensor& batch, const Tensor& before, double kept) {
  return Map(MapOp::kAxpby, batch, Shifted(batch, before), kept, 1 - kept);
}

/// With weights, each of the two targets counts by its share of the mixed sample's weight.
Tensor BlendedTargets(const Batch& batch, const Batch& before, const Tensor& mixed_weights,
                      const Net& net, double kept) {
  const auto values = [&](const Tensor& target) {
    const Tensor placed = target.To(net.device());
    return target.data_type() == kInt
               ? RowsOfLabels(placed, Product(net.output_shape()), net.data_type())
               : placed.AsType(net.data_type());
  };
  const Tensor own = values(batch.target);
  const Tensor other = Shifted(own, values(before.target));
  // In this form, rounding never takes a probability above 1.
  if (mixed_weights.empty()) return other + kept * (own - other);
  const Tensor shares = Where(mixed_weights, kept * batch.weights / mixed_weights, kept);
  return other + ScaleSamples(own - other, Minimum(shares, 1).To(net.device()));
}

}  // namespace

bool Mixes(const AugmentConf& conf, const Dataset& data, const ModelInfo& info, const Net& net) {
  Require(conf.mixup() >= 0, "augment: mixup must be 0 or more, got {}", conf.mixup());
  Require(conf.cutmix() >= 0, "augment: cutmix must be 0 or more, got {}", conf.cutmix());
  if (conf.mixup() == 0 && conf.cutmix() == 0) return false;
  const char* name = conf.mixup() > 0 ? "mixup" : "cutmix";
  Require(!SamplesHoldIds(info, net),
          "augment: {} cannot blend ids, such as tokens or embedded categories; remove it", name);
  Require(std::ranges::none_of(data.Read(0, 1), IsSparse),
          "augment: {} cannot blend sparse rows; remove it", name);
  const std::vector<Shape> inputs = net.input_shapes();
  Require(conf.cutmix() == 0 || (inputs.size() == 1 && inputs[0].size() == 3),
          "augment: cutmix needs images [channels, height, width], but the samples have the shape "
          "{}; use mixup",
          data.sample_shape());
  RequireMixableTargets(name, conf, data.ReadTargets(0, 1), data.sample_shape(), net);
  return true;
}

Batch Mix(const Batch& batch, const Batch& before, const Net& net, const Augmentation& augmentation,
          size_t index) {
  const Shape image = SampleShape(batch.inputs[0].shape());
  const MixPlan plan = DrawMixPlan(augmentation, index, image);
  Batch mixed;
  for (size_t i = 0; i < batch.inputs.size(); ++i) {
    const Tensor x = batch.inputs[i].AsType(net.data_type());
    const Tensor first = before.inputs[i].AsType(net.data_type());
    mixed.inputs.push_back(plan.pastes ? Pasted(x, first, plan) : Blended(x, first, plan.kept));
  }
  if (!batch.weights.empty()) mixed.weights = Blended(batch.weights, before.weights, plan.kept);
  mixed.target = plan.pastes && CoversImage(batch.target, image)
                     ? Pasted(batch.target, before.target, plan)
                     : BlendedTargets(batch, before, mixed.weights, net, plan.kept);
  return mixed;
}

}  // namespace singa
