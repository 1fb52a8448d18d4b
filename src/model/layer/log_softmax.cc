#include "singa-like/model/layer/log_softmax.h"

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "singa-like/core/nn_ops.h"

namespace singa {
namespace {

int64_t AxisOfClasses(const LogSoftmaxConf& c, const Shape& sample) {
  Require(c.has_axis() || sample.size() != 2,
          "samples {} may be [tokens, classes] or [classes, length]; give the axis, -1 or 1",
          sample);
  const size_t axis = BatchAxis(c.axis(), sample);
  Require(axis > 0, "axis 0 is the batch; a sample's axes count from 1");
  return static_cast<int64_t>(axis);
}

}  // namespace

std::optional<Shape> LogSoftmaxLayer::OutputShape(const std::vector<Shape>& in) const {
  AxisOfClasses(conf().logsoftmax_conf(), OnlyShape(in));
  return in[0];
}

Tensor LogSoftmaxLayer::Compute(const Tensor& x) {
  return LogSoftmax(x, AxisOfClasses(conf().logsoftmax_conf(), SampleShape(x.shape())));
}

LayerTraits LogSoftmaxLayer::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.by_token = in_sample_shape().size() > 1 && conf().logsoftmax_conf().axis() == -1;
  return traits;
}

}  // namespace singa
