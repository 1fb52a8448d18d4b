#include "singa-like/model/layer/upsample.h"

#include "core/tensor/resize_ops.h"
#include "core/varying_axes.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/settings.h"
#include "singa-like/core/grid_ops.h"

namespace singa {
namespace {

// `like` is the second input's batch, or empty.
Interpolation InterpolationOf(const UpsampleConf& c, const Shape& x, const Shape& like) {
  Interpolation how = {{c.size().begin(), c.size().end()},
                       {c.scale().begin(), c.scale().end()},
                       ToLower(c.mode()),
                       c.align_corners()};
  if (!like.empty()) {
    RequireOnly(c, {"mode", "align_corners"}, "resizing to a second input");
    Require(like.size() == x.size() && like.size() > 2,
            "its two inputs need channels and equally many axes after them");
    how.size.assign(like.begin() + 2, like.end());
  }
  if (how.size.empty() && how.scale.empty()) how.scale = {2};
  return how;
}

}  // namespace

std::optional<Shape> Upsample::OutputShape(const std::vector<Shape>& in) const {
  Require(in.size() <= 2, "takes one input, and perhaps one whose size to give it, got {}",
          in.size());
  const Shape like = in.size() == 2 ? WithBatch(1, WithVarying(in[1], 1)) : Shape();
  Shape out = OutputSample(in[0], [&](const Shape& x) {
    return InterpolatedShape(x, InterpolationOf(conf().upsample_conf(), x, like));
  });
  if (in.size() == 2) std::copy(in[1].begin() + 1, in[1].end(), out.begin() + 1);
  return out;
}

std::vector<Tensor> Upsample::Compute(const std::vector<Tensor>& inputs) {
  const Tensor& x = inputs.at(0);
  const Shape like = inputs.size() > 1 ? inputs[1].shape() : Shape();
  return {Interpolate(x, InterpolationOf(conf().upsample_conf(), x.shape(), like))};
}

LayerTraits Upsample::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.one_input = false;
  return traits;
}

}  // namespace singa
