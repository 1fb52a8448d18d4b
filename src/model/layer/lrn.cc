#include "singa-like/model/layer/lrn.h"

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

// For each channel, the mean over its window of `size`, or over the windows that it lies in. Those
// differ for an even size, where pooling gives one row more than there are channels.
Tensor MeanOfNeighbours(const Tensor& x, size_t size, bool transposed) {
  const size_t channels = x.shape(1);
  const size_t pixels = Product(SampleShape(x.shape())) / channels;
  // A row-major [N, C, pixels] is a channels-last image of height C with a channel for each pixel.
  const Tensor images = Transpose(Reshape(x, {x.shape(0), channels, 1, pixels}), {0, 3, 1, 2});
  const Tensor means = Pool({{.kernel = {size, 1}, .pad = {size / 2, 0}}, false}, images);
  const size_t first = transposed ? means.shape(2) - channels : 0;
  return Reshape(Transpose(SliceOn(means, first, first + channels, 2), {0, 2, 3, 1}), x.shape());
}

}  // namespace

void LRN::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  ChannelsOf(in_sample);
  Require(local_size() > 0, "needs lrn_conf.local_size above 0");
  Require(k() > 0, "k must be above 0, got {}", k());
  Require(alpha() >= 0, "alpha must not be negative, got {}", alpha());
}

const Tensor LRN::Forward(int flag, const Tensor& x) {
  RequireSetUp();
  Require(x.nDim() >= 2 && x.shape(1) > 0, "expected a batch [N, C, ...], got {}", x.shape());
  const Tensor input = Contiguous(x);
  Tensor base = MeanOfNeighbours(Square(input), local_size(), false);
  MapInto(&base, MapOp::kAxpby, base, 1.0, alpha(), k());
  Tensor gain = Log(base);  // Pow has no vector form.
  MapInto(&gain, MapOp::kExp, gain *= -beta());
  Tensor y = input * gain;
  if (flag == kTrain) {
    Save(input);
    Save(base);
    Save(gain);
  }
  return y;
}

// dx = dy·gain − 2·alpha·beta·x·mean(dy·y/base)
const Gradients LRN::Backward(int /*flag*/, const Tensor& dy) {
  const Tensor gain = Restore();
  const Tensor base = Restore();
  const Tensor x = Restore();
  RequireGradientShape(dy, x.shape());
  if (!context().input_gradient) return {};
  Tensor dx = gain * dy;
  Tensor shares = dx * x;
  shares = MeanOfNeighbours(shares /= base, local_size(), true);
  MapInto(&dx, MapOp::kAxpby, dx, shares *= x, 1, -2 * alpha() * beta());
  return {dx, {}};
}

LayerTraits LRN::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.traceable = false;
  return traits;
}

}  // namespace singa
