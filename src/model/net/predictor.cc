#include "model/net/predictor.h"

#include <utility>

#include "core/tensor/dispatch.h"
#include "core/tensor/integers.h"
#include "core/tensor/sparse_ops.h"
#include "core/varying_axes.h"
#include "model/loss/not_finite.h"
#include "model/net/incremental.h"

namespace singa {

Shape Predictor::JoinedShape() const {
  if (graph_.input_count() == 1) return graph_.values()[0].shape;
  size_t total = 0;
  for (size_t i = 0; i < graph_.input_count(); ++i) {
    const Graph::Value& input = graph_.values()[i];
    Require(!Varies(input.shape),
            "the inputs cannot be joined into rows, because an axis of \"{}\" varies; pass one "
            "batch for each input",
            input.name);
    total += Product(input.shape);
  }
  return {total};
}

std::vector<Tensor> Predictor::CutIntoInputs(const Tensor& joined) const {
  Require(joined.nDim() == 2 && SampleShape(joined.shape()) == JoinedShape(),
          "the net has {} inputs, got 1 of shape {}; pass one batch for each, or rows of all their "
          "{} values",
          graph_.input_count(), joined.shape(), JoinedShape()[0]);
  const Tensor rows = joined.To(options_.device);
  std::vector<Tensor> inputs;
  for (size_t column = 0; inputs.size() < graph_.input_count();) {
    const Shape& sample = graph_.values()[inputs.size()].shape;
    const size_t begin = std::exchange(column, column + Product(sample));
    inputs.push_back(Reshape(SliceOn(rows, begin, column, 1), WithBatch(rows.shape(0), sample)));
  }
  return inputs;
}

std::vector<Tensor> Predictor::Conform(const std::vector<Tensor>& inputs, bool traced) const {
  if (inputs.size() == 1 && graph_.input_count() > 1)
    return Conform(CutIntoInputs(inputs[0]), traced);
  Require(inputs.size() == graph_.input_count(), "the net has {} inputs, got {}",
          graph_.input_count(), inputs.size());
  std::vector<Tensor> conformed;
  for (const Tensor& x : inputs) {
    const Graph::Value& input = graph_.values()[conformed.size()];
    Require(traced || !IsTracked(x),
            "input \"{}\" requires a gradient, which would not flow through this call; call the "
            "net as a function, net(x), or detach the input (Detach)",
            input.name);
    const bool sparse = IsSparse(x);
    if (sparse) RequireSparseReaders(graph_, conformed.size(), x);
    Require(sparse || (x.nDim() > 0 && Matches(SampleShape(x.shape()), input.shape)),
            "input \"{}\" takes a batch of samples of shape {}, got the shape {}", input.name,
            input.shape, x.shape());
    Require(x.shape(0) == inputs[0].shape(0), "input \"{}\" has {} samples, but the first has {}",
            input.name, x.shape(0), inputs[0].shape(0));
    const Tensor given = traced ? x : x.Detach();
    if (input.type) {
      conformed.push_back(At("input \"" + input.name + '"', [&] {
                            return AsExactly(given, *input.type);
                          }).To(options_.device));
    } else {
      conformed.push_back(given.To(options_.device).AsType(sparse ? kFeature : options_.data_type));
    }
  }
  return conformed;
}

const Plan& Predictor::PlanFor(size_t value) const {
  const std::scoped_lock lock(mutex_);
  return plans_.try_emplace(value, graph_, value, options_.fuse).first->second;
}

const Plan& Predictor::PlanForLoss() const {
  return PlanFor(Link() != nullptr ? graph_.nodes().back().inputs[0] : graph_.output());
}

Loss& Predictor::RequireLoss() const {
  Require(loss_ != nullptr, "the net has no loss; call Compile first");
  return *loss_;
}

Layer* Predictor::Link() const {
  if (!loss_ || graph_.nodes().empty()) return nullptr;
  const Graph::Node& last = graph_.nodes().back();
  const bool plain = last.inputs.size() == 1 && last.params.empty();
  return plain && last.layer->IsCanonicalLinkOf(*loss_) ? last.layer.get() : nullptr;
}

Score Predictor::Rate(const std::vector<Tensor>& inputs, const Tensor& target,
                      Tensor* prediction) const {
  const Objective objective(RequireLoss(), Link());
  const Tensor output = PlanForLoss().Evaluate(Conform(inputs));
  if (prediction != nullptr)
    *prediction = Link() != nullptr ? Link()->Forward(kEval, std::vector{output}).at(0) : output;
  const Shape sample = OutputSampleFor(graph_.values()[graph_.output()].shape, target);
  Require(SampleShape(output.shape()) == sample || !Varies(graph_.values()[graph_.output()].shape),
          "the output has the shape {}, but the target {}", output.shape(), target.shape());
  Score score = objective.Rate(
      output,
      objective.Conform(target.Detach(), {output.shape(), options_.data_type, options_.device}));
  RequireFiniteScores(output, score.losses);
  return score;
}

}  // namespace singa
