#include "singa-like/model/layer/pooling.h"

#include <algorithm>
#include <cmath>

#include "core/device/op_types.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/sides.h"
#include "model/settings.h"

namespace singa {
namespace {

// An input reaches at most `overlap` outputs: whole in a maximum, and divided in an average.
double PoolingBound(const Pooling& layer, double p) {
  const PoolingSpec spec = layer.SpecFor(WithBatch(1, layer.in_sample_shape()));
  const Shape out = layer.GetOutputSampleShape();
  double overlap = 1;
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t kernel = spec.window.kernel[axis];
    const size_t stride = spec.window.stride[axis];
    const size_t padded = layer.in_sample_shape()[1 + axis] + 2 * spec.window.pad[axis];
    overlap *= static_cast<double>(std::min(DivideUp(kernel, stride), out[1 + axis]));
    if (!spec.maximum)
      overlap /= static_cast<double>(std::min(kernel, padded - (out[1 + axis] - 1) * stride));
  }
  return std::pow(overlap, 1 / p);
}

}  // namespace

void Pooling::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  const PoolingConf& c = conf.pooling_conf();
  Require(in_sample.size() == 3, "needs images, [C, H, W], got {}", in_sample);
  if (c.global_pooling()) RequireOnly(c, {"pool", "global_pooling"}, "global pooling");
  const auto both = [](bool set, uint32_t value) { return std::vector(set ? 1 : 0, value); };
  spec_ = {{Sides("kernel_size", both(c.has_kernel_size(), c.kernel_size()),
                  IfSet(c.has_kernel_h(), c.kernel_h()), IfSet(c.has_kernel_w(), c.kernel_w()), 0),
            Sides("stride", both(c.has_stride(), c.stride()), IfSet(c.has_stride_h(), c.stride_h()),
                  IfSet(c.has_stride_w(), c.stride_w()), 1),
            Sides("pad", both(c.has_pad(), c.pad()), IfSet(c.has_pad_h(), c.pad_h()),
                  IfSet(c.has_pad_w(), c.pad_w()), 0)},
           c.pool() == PoolingConf::MAX,
           c.ceil()};
  Require(c.global_pooling() || (spec_.window.kernel[0] > 0 && spec_.window.kernel[1] > 0),
          "needs pooling_conf.kernel_size above 0, or global_pooling");
  out_sample_shape_ =
      OutputSample(in_sample, [&](const Shape& x) { return PoolingShape(SpecFor(x), x); });
}

PoolingSpec Pooling::SpecFor(const Shape& x) const {
  RequireSetUp();
  PoolingSpec spec = spec_;
  if (conf().pooling_conf().global_pooling() && x.size() == 4) spec.window.kernel = {x[2], x[3]};
  return spec;
}

const Tensor Pooling::Forward(int flag, const Tensor& x) {
  if (flag != kTrain) return Pool(SpecFor(x.shape()), x);
  Tensor choice;
  Tensor y = Pool(SpecFor(x.shape()), x, &choice);
  Save(choice);
  SaveShape(x.shape());
  return y;
}

const Gradients Pooling::Backward(int /*flag*/, const Tensor& dy) {
  const Shape x_shape = Restore().shape();
  return {PoolGradient(SpecFor(x_shape), dy, Restore(), x_shape), {}};
}

LayerTraits Pooling::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.takes_bfloat16 = true;
  if (!Varies(in_sample_shape()))
    traits.lipschitz = [this](double p) { return PoolingBound(*this, p); };
  return traits;
}

}  // namespace singa
