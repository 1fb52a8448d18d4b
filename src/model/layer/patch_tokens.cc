#include "singa-like/model/layer/patch_tokens.h"

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/model/filler.h"

namespace singa {

void PatchTokens::Build(const Shape& in) {
  Require(in.size() == 3, "needs images [channels, height, width], got samples of shape {}", in);
  AddParam({"class_token"}, {in[0]}, GaussianFiller(0.02));
  AddParam({"positions"}, {1 + Product({in[1], in[2]}), in[0]}, GaussianFiller(0.02));
}

std::optional<Shape> PatchTokens::OutputShape(const std::vector<Shape>& in) const {
  OnlyShape(in);
  return param("positions").shape();
}

Tensor PatchTokens::Compute(const Tensor& x) {
  Require(x.nDim() == 4 && SampleShape(x.shape()) == in_sample_shape(),
          "expected a batch of images {}, got {}", in_sample_shape(), x.shape());
  const Tensor first = Broadcast(param("class_token"), {x.shape(0), 1, x.shape(1)});
  return Concatenate({first, SwapAxes(FlattenAxes(x, 2), 1, 2)}, 1) + param("positions");
}

LayerTraits PatchTokens::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.takes_varying_axes = false;
  return traits;
}

}  // namespace singa
