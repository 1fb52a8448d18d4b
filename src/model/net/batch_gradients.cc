#include "model/net/batch_gradients.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/element_types.h"
#include "model/built_in.h"
#include "model/loss/targets.h"
#include "model/net/data_parallel.h"
#include "singa-like/core/tensor_index.h"

namespace singa {

BatchGradients::BatchGradients(const Predictor& predictor, TrainingClock& clock,
                               const Tensor& target, const Tensor& weights, size_t samples)
    : predictor_(predictor),
      clock_(clock),
      objective_(*predictor.loss(), predictor.Link()),
      target_(target),
      weights_(weights),
      head_(FindFusedHead()),
      plan_(head_ != nullptr ? predictor.PlanFor(head_->inputs[0]) : predictor.PlanForLoss()),
      whole_(clock.NewTape(samples)),
      averaging_(objective_.AveragingOver(target, whole_.share)),
      sums_(predictor.graph().params().size()) {}

BatchGradients::~BatchGradients() {
  if (tape_) plan_.Discard(*tape_);
}

const Graph::Node* BatchGradients::FindFusedHead() const {
  const Graph::Node& last = predictor_.graph().nodes().back();
  const bool fuses = predictor_.options().fuse && IsExactly<Dense>(*last.layer) &&
                     !last.conf.dense_conf().transpose() &&
                     IsComputing(last.layer->param_values()[0].data_type()) &&
                     objective_.FusesWithHead(target_) && weights_.empty();
  return fuses ? &last : nullptr;
}

Score BatchGradients::Rate(const Tensor& output, const Tensor& target) {
  const Graph& graph = predictor_.graph();
  const Shape& sample = graph.values()[graph.output()].shape;
  const bool fits = head_ != nullptr ? output.shape(1) == target.shape(1)
                                     : !Varies(sample) || SampleShape(output.shape()) ==
                                                              OutputSampleFor(sample, target);
  Require(fits, "the output has the shape {}, but the target {}",
          head_ != nullptr ? Shape{output.shape(0), output.shape(1), sample[1]} : output.shape(),
          target.shape());
  if (head_ == nullptr) {
    const bool rows =
        Varies(sample) && IsFloating(target.data_type()) && IsBuiltIn(*predictor_.loss());
    return objective_.Rate(output, rows ? AsRows(target) : target, &averaging_);
  }

  const auto learns = [&](size_t param) { return graph.params()[param].learns; };
  std::vector<Tensor> found;
  Score score =
      objective_.RateThrough(static_cast<const Dense&>(*head_->layer), output, target, averaging_,
                             std::ranges::any_of(head_->params, learns) ? &found : nullptr);
  for (size_t k = 0; k < head_->params.size(); ++k) {
    if (!learns(head_->params[k])) continue;
    const Tensor gradient = std::move(found[k]);
    AddGradient(head_->transposed[k] ? Transpose(gradient) : gradient, &sums_[head_->params[k]]);
  }
  return score;
}

void BatchGradients::Forward(const std::vector<Tensor>& inputs, const RandomKey& key, size_t end,
                             bool whole) {
  const size_t begin = std::exchange(done_, end);
  const auto part = [&](const Tensor& x) { return whole ? x : SliceRows(x, begin, end); };
  std::vector<Tensor> x(inputs.size());
  std::ranges::transform(inputs, x.begin(), part);
  Tape tape = whole ? whole_ : clock_.NewTape(end - begin);
  tape.first_sample = whole_.first_sample + begin;
  const Tensor output = plan_.Train(x, key, &tape);
  const Pending due = std::exchange(tape.pending, {});
  tape_ = std::move(tape);
  std::ranges::copy(due.statistics, std::back_inserter(pending_.statistics));
  for (const auto& [param, gain] : due.gains) RaiseGain(param, gain, &pending_.gains);

  const Score earlier = std::exchange(score_, Rate(output, part(target_)));
  if (!weights_.empty()) {
    score_.losses = ScaleSamples(score_.losses, part(weights_));
    score_.gradient = ScaleSamples(score_.gradient, part(weights_));
  }
  if (earlier.losses.empty()) return;
  score_.losses = Concatenate({earlier.losses, score_.losses});
  if (!score_.hits.empty()) score_.hits = Concatenate({earlier.hits, score_.hits});
  if (!score_.counted.empty()) score_.counted = earlier.counted + score_.counted;
}

void BatchGradients::Backward(bool last, std::function<void(size_t, Tensor)> early) {
  if (last && clock_.group()) StartSumOfScores(*clock_.group(), &score_);
  const Tape tape = std::exchange(tape_, std::nullopt).value();
  sums_ = plan_
              .Backward(tape, std::exchange(score_.gradient, {}),
                        {.sums = std::move(sums_), .over_group = last, .early = std::move(early)})
              .second;
}

}  // namespace singa
