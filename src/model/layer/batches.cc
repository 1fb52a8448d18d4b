#include "model/layer/batches.h"

#include <limits>
#include <utility>

#include "core/varying_axes.h"
#include "singa-like/core/autograd.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

void RequireGradientShape(const Tensor& dy, const Shape& expected) {
  Require(dy.shape() == expected, "expected a gradient of shape {}, got {}", expected, dy.shape());
}

void RequireCount(const std::vector<Tensor>& tensors, size_t count, const char* what) {
  Require(tensors.size() == count, "expected {} {}{}, got {}", count, what, count == 1 ? "" : "s",
          tensors.size());
}

const Shape& OnlyShape(const std::vector<Shape>& in) {
  Require(in.size() == 1, "takes one input, got {}", in.size());
  return in[0];
}

Tensor GradientThrough(const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
                       const Tensor& dy) {
  const GradMode recorded(true);
  const Tensor leaf = x.Detach().set_requires_grad();
  return Grad(function(leaf), leaf, {.output_gradients = {dy}});
}

size_t ChannelsOf(const Shape& sample) {
  Require(!sample.empty(), "needs samples with channels, [C, ...], got {}", sample);
  Require(sample[0] != kVaries, "the number of channels cannot vary, got samples {}", sample);
  return sample[0];
}

Tensor AlongChannels(const Tensor& values, const Tensor& x) {
  Require(x.nDim() >= 2 && x.shape(1) == values.Size(), "expected a batch [N, {}, ...], got {}",
          values.Size(), x.shape());
  Shape shape(x.nDim() - 1, 1);
  shape[0] = values.Size();
  return Reshape(values, shape);
}

Tensor SumOfEachChannel(const Tensor& x) {
  std::vector<size_t> axes = {0};
  for (size_t axis = 2; axis < x.nDim(); ++axis) axes.push_back(axis);
  return Reduce(ReduceOp::kSum, x, axes);
}

Shape OutputSample(const Shape& sample, const std::function<Shape(const Shape&)>& of_batch) {
  const auto at = [&](size_t size) {
    return SampleShape(of_batch(WithBatch(1, WithVarying(sample, size))));
  };
  return Varies(sample) ? WhereAlike(at(1U << 10U), at(1U << 12U)) : at(0);
}

size_t BatchAxis(int axis, const Shape& sample) {
  const auto last = static_cast<int>(sample.size());
  Require(-last <= axis && axis <= last, "axis must be in [{}, {}] for samples {}, got {}", -last,
          last, sample, axis);
  return axis < 0 ? last + 1 + axis : axis;
}

Shape JoinedShape(const std::vector<Shape>& pieces, size_t axis) {
  Shape joined = pieces[0];
  Require(axis < joined.size(), "the shape {} has no axis {}", joined, axis);
  for (size_t k = 1; k < pieces.size(); ++k) {
    Shape rest = pieces[k];
    const size_t length = axis < rest.size() ? std::exchange(rest[axis], joined[axis]) : 0;
    Require(rest == joined, "cannot join {} and {}: they may differ only along the axis", pieces[0],
            pieces[k]);
    if (length == kVaries || joined[axis] == kVaries) {
      joined[axis] = kVaries;
      continue;
    }
    Require(length < std::numeric_limits<size_t>::max() - joined[axis],
            "cannot join {} and {}: the result is too large", joined, pieces[k]);
    joined[axis] += length;
  }
  return joined;
}

std::vector<Tensor> Cut(const Tensor& x, const std::vector<size_t>& bounds, size_t axis) {
  std::vector<Tensor> pieces(bounds.size() - 1);
  for (size_t k = 0; k < pieces.size(); ++k) {
    pieces[k] = SliceOn(x, bounds[k], bounds[k + 1], axis).Clone();
  }
  return pieces;
}

}  // namespace singa
