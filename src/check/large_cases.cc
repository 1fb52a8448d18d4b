// An H100 runs over a thousand blocks at once. Only beyond that do a kernel's threads take a second
// turn of their loop, and do a reduction's slices need a second launch.
#include "check/op_case.h"
#include "core/tensor/norm_ops.h"
#include "core/tensor/training_ops.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_math.h"

namespace singa::check {

void AddLargeCases(std::vector<OpCase>& cases) {
  const auto add = [&](const char* op, const Shape& shape, auto compute) {
    cases.push_back({op, ToString(shape), Rounding::kFew,
                     [=](Operands& make) { return compute(make.Random(shape), make); }, true});
  };
  add("copy", {1031, 1153},
      [](const Tensor& x, Operands& /*make*/) { return std::vector{Contiguous(Transpose(x))}; });
  add("add", {1031, 1156},
      [](const Tensor& x, Operands& make) { return std::vector{x + make.Random({1156})}; });
  add("sum", {8500, 33},
      [](const Tensor& x, Operands& /*make*/) { return std::vector{Sum(x, 0)}; });
  add("softmax", {9001, 3}, [](const Tensor& x, Operands& make) {
    Tensor gradient;
    const Tensor losses = ComputeLoss({}, x, make.Indices({9001}, 3), &gradient);
    return std::vector{SoftMax(x), losses, gradient};
  });
  add("batch norm's moments", {140001, 33}, [](const Tensor& x, Operands& /*make*/) {
    const Moments moments = ChannelMoments(x);
    return std::vector{moments.mean, moments.variance};
  });
}

}  // namespace singa::check
