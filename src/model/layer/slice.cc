#include "singa-like/model/layer/slice.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/varying_axes.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "singa-like/core/tensor_compat.h"

namespace singa {

void Slice::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  const auto& points = conf.slice_conf().slice_point();
  Require(!points.empty(), "needs slice_conf.slice_point, where the second piece begins");
  constexpr int kMaxPieces = 4096;
  Require(points.size() < kMaxPieces, "it would cut {} pieces, but the limit is {}",
          points.size() + 1, kMaxPieces);
  Require(points[0] > 0 && std::ranges::adjacent_find(points, std::greater_equal()) == points.end(),
          "slice_point must rise, from 1 on, got {}", Shape(points.begin(), points.end()));
  axis_ = BatchAxis(conf.slice_conf().axis(), in_sample);
  out_sample_shape_ = GetOutputSampleShape(0);
}

std::vector<size_t> Slice::BoundsWithin(size_t length) const {
  const auto& points = conf().slice_conf().slice_point();
  std::vector<size_t> bounds = {0};
  bounds.insert(bounds.end(), points.begin(), points.end());
  Require(bounds.back() < length, "slice_point must be below {}, the length of axis {}, got {}",
          length, axis_, bounds.back());
  bounds.push_back(length);
  return bounds;
}

const Shape Slice::GetOutputSampleShape(int k) {
  RequireSetUp();
  Require(k >= 0 && std::cmp_less(k, output_count()), "there is no output {} among {}", k,
          output_count());
  Shape shape = in_sample_shape();
  if (axis_ == 0) return shape;
  const std::vector<size_t> bounds = BoundsWithin(shape[axis_ - 1]);
  shape[axis_ - 1] = bounds[k + 1] == kVaries ? kVaries : bounds[k + 1] - bounds[k];
  return shape;
}

const std::vector<Tensor> Slice::Forward(int flag, const std::vector<Tensor>& inputs) {
  RequireSetUp();
  RequireCount(inputs, 1, "input");
  const Tensor& x = inputs[0];
  std::vector<Tensor> pieces = Cut(x, BoundsWithin(x.shape(axis_)), axis_);
  if (flag == kTrain) SaveShape(x.shape());
  return pieces;
}

const MultiGradients Slice::Backward(int /*flag*/, const std::vector<Tensor>& grads) {
  RequireCount(grads, output_count(), "gradient");
  const auto joined = [&] {
    RequireSetUp();
    std::vector<Shape> shapes(grads.size());
    std::ranges::transform(grads, shapes.begin(), [](const Tensor& dy) { return dy.shape(); });
    const Shape shape = JoinedShape(shapes, axis_);
    Require(Matches(SampleShape(shape), in_sample_shape()),
            "the gradients make up a batch {}, but the layer's samples are {}", shape,
            in_sample_shape());
    return shape;
  };
  Shape shape = saved_count() > 0 ? Restore().shape() : joined();
  const std::vector<size_t> bounds = BoundsWithin(shape[axis_]);
  for (size_t k = 0; k < grads.size(); ++k) {
    shape[axis_] = bounds[k + 1] - bounds[k];
    RequireGradientShape(grads[k], shape);
  }
  return {{context().input_gradient ? ConcatOn(grads, static_cast<int>(axis_)) : Tensor()}, {}};
}

LayerTraits Slice::traits() const {
  LayerTraits traits = UsualTraits(this, 1);
  traits.on_sample = [this](SampleSteps& s) {
    const std::vector<size_t> bounds = BoundsWithin(s.inputs[0].size);
    for (size_t k = 0; k < output_count(); ++k)
      s.outputs.push_back(s.Part(s.inputs[0], bounds[k], bounds[k + 1]));
  };
  return traits;
}

}  // namespace singa
