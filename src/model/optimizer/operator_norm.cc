#include "model/optimizer/operator_norm.h"

#include "model/layer/batches.h"
#include "model/optimizer/lanczos.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

bool Iterates(const LinearPart& part, double p) { return p == 2 && part.map.apply; }

}  // namespace

double NormOfLinearPart(const Layer& layer, const Tensor& like, double p) {
  const LinearPart part = layer.traits().linear_part();
  return Iterates(part, p) ? LargestSingularValue(part.map, like) : part.norm(p).Item();
}

Tensor OperatorNorm::Kept() {
  const LinearPart part = layer_->traits().linear_part();
  return Iterates(part, p_) ? iteration_.Vector(part.map.input, layer_->param_values()[0])
                            : Tensor();
}

Tensor OperatorNorm::Measure(const Tensor& halted) {
  const LinearPart part = layer_->traits().linear_part();
  if (!Iterates(part, p_)) return part.norm(p_);
  return Length(iteration_.Advance(part.map, layer_->param_values()[0], halted).image);
}

Tensor BatchGain(const Layer& layer, const Tensor& x, const Tensor& output) {
  const Tensor image = layer.traits().linear_part().squared_image(x, output);
  return Sqrt(Max((image + 1e-8) / (SquaresFrom(1, x) + 1e-8)));
}

Tensor SquaresFrom(size_t first, const Tensor& x) {
  std::vector<size_t> axes;
  for (size_t axis = first; axis < x.nDim(); ++axis) axes.push_back(axis);
  return Reduce(ReduceOp::kSumSquares, x, axes);
}

Tensor SquaresBeforeBias(const Tensor& y, const Tensor& bias) {
  return SquaresFrom(1, bias.empty() ? y : y - AlongChannels(bias, y));
}

}  // namespace singa
