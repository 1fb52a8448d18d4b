#include "model/optimizer/operator_norm.h"

#include "model/optimizer/lanczos.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/layer/batch_norm.h"
#include "singa-like/model/layer/convolution.h"
#include "singa-like/model/layer/dense.h"

namespace singa {
namespace {

// Σx² over the axes from `first` on.
Tensor SquaresFrom(size_t first, const Tensor& x) {
  std::vector<size_t> axes;
  for (size_t axis = first; axis < x.nDim(); ++axis) axes.push_back(axis);
  return Reduce(ReduceOp::kSumSquares, x, axes);
}

}  // namespace

bool OperatorNorm::Has(const Layer& layer) {
  return dynamic_cast<const Dense*>(&layer) != nullptr ||
         dynamic_cast<const Convolution*>(&layer) != nullptr ||
         dynamic_cast<const BatchNorm*>(&layer) != nullptr;
}

OperatorNorm::OperatorNorm(Layer& layer, double p) : layer_(&layer), p_(p) {}

bool OperatorNorm::Iterates() const {
  return p_ == 2 && dynamic_cast<BatchNorm*>(layer_) == nullptr;
}

LinearMap OperatorNorm::Map() const {
  const Tensor weight = layer_->param_values()[0];
  const auto* convolution = dynamic_cast<Convolution*>(layer_);
  if (convolution == nullptr) return AsLinearMap(weight);
  const Shape image = WithBatch(1, layer_->in_sample_shape());
  const ConvolutionSpec spec = convolution->spec();
  return {image, [=](const Tensor& v) { return Convolve(spec, v, weight); },
          [=](const Tensor& u) { return ConvolveInputGradient(spec, u, weight, image); }};
}

Tensor OperatorNorm::Kept() {
  return Iterates() ? iteration_.Vector(Map().input, layer_->param_values()[0]) : Tensor();
}

double OperatorNorm::Compute() const {
  return Iterates() ? LargestSingularValue(Map(), layer_->param_values()[0])
                    : InClosedForm().Item();
}

Tensor OperatorNorm::Measure(const Tensor& halted) {
  if (!Iterates()) return InClosedForm();
  return Length(iteration_.Advance(Map(), layer_->param_values()[0], halted).image);
}

Tensor OperatorNorm::InClosedForm() const {
  const Tensor weight = layer_->param_values()[0];
  Tensor sums;  // For each channel: of what leaves it for p = 1, and of what reaches it for p = ∞.
  if (const auto* norm = dynamic_cast<BatchNorm*>(layer_)) {
    sums = Abs(weight) / Sqrt(norm->runningVariance() + 1e-6);
  } else if (const auto* convolution = dynamic_cast<Convolution*>(layer_)) {
    const Shape& w = weight.shape();
    const size_t groups = convolution->spec().groups;
    const Tensor grouped = Reshape(weight, {groups, w[0] / groups, w[1], w[2], w[3]});
    sums = Reduce(ReduceOp::kSumAbs, grouped, {p_ == 1 ? 1U : 2U, 3, 4});
  } else {
    sums = Reduce(ReduceOp::kSumAbs, weight, {p_ == 1 ? 1U : 0U});
  }
  return Reduce(ReduceOp::kMax, sums);
}

Tensor BatchGain(Layer& layer, const Tensor& x, const Tensor& output) {
  Tensor in;
  Tensor out;
  if (const auto* norm = dynamic_cast<BatchNorm*>(&layer)) {
    const Tensor by_channel = SquaresFrom(2, x);
    in = Sum(by_channel, 1);
    out = Mult(by_channel, Square(norm->bnScale()) / (norm->runningVariance() + norm->epsilon()));
  } else {
    const std::vector<Tensor> params = layer.param_values();
    Shape per_channel(output.nDim() - 1, 1);
    per_channel[0] = output.shape(1);
    in = SquaresFrom(1, x);
    out = SquaresFrom(1, params.size() > 1 ? output - Reshape(params[1], per_channel) : output);
  }
  return Sqrt(Reduce(ReduceOp::kMax, (out + 1e-8) / (in + 1e-8)));
}

}  // namespace singa
