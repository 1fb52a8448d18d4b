// What several layers do with a batch: work on its channels, or on pieces along one axis.
#pragma once

#include <functional>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

void RequireGradientShape(const Tensor& dy, const Shape& expected);
/// There are `count` tensors. `what` is their name, in the singular.
void RequireCount(const std::vector<Tensor>& tensors, size_t count, const char* what);

/// Rejects any number of inputs but one.
const Shape& OnlyShape(const std::vector<Shape>& in);

/// The gradient of x for y = function(x), which it computes again.
Tensor GradientThrough(const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
                       const Tensor& dy);

/// C of a sample [C, ...].
size_t ChannelsOf(const Shape& sample);
/// A view of `values` [C] that broadcasts against the batch x [N, C, ...].
Tensor AlongChannels(const Tensor& values, const Tensor& x);
/// [C] from [N, C, ...].
Tensor SumOfEachChannel(const Tensor& x);

/// The shape of an output sample, from a function of a batch's shape. Its axes that depend on a
/// varying one vary too.
Shape OutputSample(const Shape& sample, const std::function<Shape(const Shape&)>& of_batch);

/// The axis of a batch of such samples that a setting means. A negative one counts from the end.
size_t BatchAxis(int axis, const Shape& sample);
/// The shape of pieces put end to end. They must agree in all other axes.
Shape JoinedShape(const std::vector<Shape>& pieces, size_t axis);
/// Copies of the parts of x between neighbouring `bounds`. Views would have gaps, which `data` and
/// most kernels do not take.
std::vector<Tensor> Cut(const Tensor& x, const std::vector<size_t>& bounds, size_t axis);

}  // namespace singa
