#include "singa-like/model/layer/pooling.h"

#include <algorithm>
#include <cmath>

#include "core/device/op_types.h"
#include "core/tensor/grid_ops.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/sides.h"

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
  window_ = WindowOf(conf.pooling_conf(), in_sample);
  out_sample_shape_ = OutputSample(in_sample, [&](const Shape& x) {
    return is_planar() ? PoolingShape(SpecFor(x), x)
                       : WindowedShape(WindowFor(x), x, conf.pooling_conf().ceil());
  });
}

bool Pooling::is_planar() const { return IsPlanar(window_) && conf().pooling_conf().count_pad(); }

GridWindow Pooling::WindowFor(const Shape& x) const {
  RequireSetUp();
  GridWindow window = window_;
  if (!conf().pooling_conf().global_pooling() || x.size() != window.size() + 2) return window;
  for (size_t axis = 2; WindowAxis & w : window) w.kernel = x[axis++];
  return window;
}

PoolingSpec Pooling::SpecFor(const Shape& x) const {
  const PoolingConf& c = conf().pooling_conf();
  return {PlanarWindow(WindowFor(x)), c.pool() == PoolingConf::MAX, c.ceil()};
}

Tensor Pooling::PoolAnyGrid(const Tensor& x) const {
  const PoolingConf& c = conf().pooling_conf();
  const PoolKind average = c.count_pad() ? PoolKind::kAverage : PoolKind::kAverageWithoutPadding;
  return PoolGrid(WindowFor(x.shape()), x,
                  c.pool() == PoolingConf::MAX ? PoolKind::kMaximum : average, c.ceil());
}

const Tensor Pooling::Forward(int flag, const Tensor& x) {
  if (!is_planar()) {
    Tensor y = PoolAnyGrid(x);
    if (flag == kTrain) Save(x);
    return y;
  }
  if (flag != kTrain) return Pool(SpecFor(x.shape()), x);
  Tensor choice;
  Tensor y = Pool(SpecFor(x.shape()), x, &choice);
  Save(choice);
  SaveShape(x.shape());
  return y;
}

const Gradients Pooling::Backward(int /*flag*/, const Tensor& dy) {
  if (!is_planar())
    return {GradientThrough(std::bind_front(&Pooling::PoolAnyGrid, this), Restore(), dy), {}};
  const Shape x_shape = Restore().shape();
  return {PoolGradient(SpecFor(x_shape), dy, Restore(), x_shape), {}};
}

LayerTraits Pooling::traits() const {
  LayerTraits traits = UsualTraits(this);
  if (!is_planar()) return traits;
  traits.takes_bfloat16 = true;
  if (!Varies(in_sample_shape()))
    traits.lipschitz = [this](double p) { return PoolingBound(*this, p); };
  return traits;
}

}  // namespace singa
