#include "serve/examiner.h"

#include <algorithm>
#include <utility>

#include "io/target_scaling.h"
#include "model/loss/reading.h"
#include "serve/output_kind.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

/// A process without samples has no overlaps of its own.
std::vector<Overlap> SumOverlaps(Group& group, std::vector<Overlap> overlaps, size_t classes) {
  overlaps.resize(classes);
  std::vector<double> counts;
  for (const Overlap& overlap : overlaps) {
    for (const size_t count : {overlap.labelled, overlap.predicted, overlap.both})
      counts.push_back(static_cast<double>(count));
  }
  Tensor sums = Tensor::From({counts.size()}, counts);
  group.Sum(&sums);
  const std::vector<int64_t> all = sums.ToVector<int64_t>();
  for (auto next = all.begin(); Overlap & overlap : overlaps) {
    for (size_t* count : {&overlap.labelled, &overlap.predicted, &overlap.both}) *count = *next++;
  }
  return overlaps;
}

Metrics JoinMeans(Group& group, const Metrics& own) {
  constexpr double kNone = -1;
  const std::vector<double> figures = {static_cast<double>(own.samples),
                                       own.loss,
                                       own.accuracy.value_or(kNone),
                                       own.rmse.value_or(kNone),
                                       own.pixels ? static_cast<double>(*own.pixels) : kNone,
                                       static_cast<double>(own.overlaps.size())};
  const auto all = group.Gather(Tensor::From({figures.size()}, figures)).ToVector<double>();
  const auto given = [](double value) {
    return value == kNone ? std::nullopt : std::optional(value);
  };
  Metrics joined;
  size_t classes = 0;
  for (size_t i = 0; i < all.size(); i += figures.size()) {
    joined += {.samples = static_cast<size_t>(all[i]),
               .loss = all[i + 1],
               .accuracy = given(all[i + 2]),
               .rmse = given(all[i + 3]),
               .pixels = given(all[i + 4])};
    classes = std::max(classes, static_cast<size_t>(all[i + 5]));
  }
  if (classes > 0) joined.overlaps = SumOverlaps(group, own.overlaps, classes);
  return joined;
}

/// Of all the values of some samples.
double WeightedSum(const Tensor& values, const Tensor& weights) {
  const size_t count = weights.Size();
  const Tensor rows = Reshape(values, {count, values.Size() / count}).AsType(kFloat64);
  return Sum(Sum(rows, 1).To(weights.device()) * weights);
}

/// 1 for each of the `losses` that counts, and 0 for the others.
Tensor CountedLosses(const Net& net, const Tensor& losses, const Tensor& targets) {
  if (losses.Size() != targets.Size()) return Full(losses.shape(), 1);
  const Tensor labels = targets.AsType(kFloat64);
  const Tensor counted = labels != IgnoredLabelOf(net).value_or(kUnlabelled);
  return losses.nDim() > 1 ? counted * (labels != kUnlabelled) : counted;
}

}  // namespace

Examiner::Examiner(Model model, const Tensor& targets, const Tensor& weights)
    : model_(std::move(model)),
      card_(Question::Of(model_, targets), targets, weights),
      weighted_(!weights.empty()) {}

void Examiner::Add(const std::vector<Tensor>& inputs, const Tensor& targets, const Tensor& weights,
                   Tensor* outputs) {
  const bool predicts = card_.question().kind != Question::kOther;
  model_.Rate(inputs, targets, outputs, predicts, [&](const RatedPart& part) {
    AddPart(part, SliceRows(targets, part.begin, part.end),
            weighted_ ? SliceRows(weights, part.begin, part.end) : Tensor());
  });
}

void Examiner::AddPart(const RatedPart& part, const Tensor& targets, const Tensor& weights) {
  means_ += part.metrics;
  has_accuracy_ = part.metrics.accuracy.has_value();
  if (part.begin == part.end) return;
  if (weighted_) {
    weighted_count_ +=
        WeightedSum(CountedLosses(model_.net(), part.score.losses, targets), weights);
    weighted_losses_ += WeightedSum(part.score.losses, weights);
    if (!part.score.hits.empty()) weighted_hits_ += WeightedSum(part.score.hits, weights);
  }
  const Question& question = card_.question();
  if (question.kind == Question::kOther) return;
  const bool needs_probabilities = question.ranks() || question.kind == Question::kLabels;
  card_.Add(needs_probabilities ? ClassScoresOf(model_.net(), model_.info(), part.outputs)
                                : Reshape(part.outputs, {part.end - part.begin, question.width}),
            targets, weights);
}

void Examiner::Join(Group& group) {
  means_ = JoinMeans(group, means_);
  means_.of_tokens = PredictsTokens(model_.net());
  card_.Join(group);
  if (!weighted_) return;
  Tensor sums = Tensor::From<double>({3}, {weighted_count_, weighted_losses_, weighted_hits_});
  group.Sum(&sums);
  const std::vector<double> all = sums.ToVector<double>();
  weighted_count_ = all[0];
  weighted_losses_ = all[1];
  weighted_hits_ = all[2];
}

Metrics Examiner::Result() const {
  Metrics metrics = means_;
  if (weighted_count_ > 0) {
    metrics.loss = weighted_losses_ / weighted_count_;
    if (metrics.accuracy) metrics.accuracy = weighted_hits_ / weighted_count_;
  }
  metrics = InTargetUnits(metrics, model_.info(), model_.net());
  card_.Fill(&metrics);
  return metrics;
}

}  // namespace singa
