// Pooling and batch normalisation, apart and joined.
#include "check/op_case.h"
#include "check/sizes.h"
#include "core/tensor/pooling_ops.h"

namespace singa::check {
namespace {

Normalization SomeNormalization(size_t channels, const Limits& limits, Operands& make) {
  return {{make.Random({channels}), make.Random({channels}, 0.5, 2)},
          make.Random({channels}, -2, 2),
          make.Random({channels}),
          1e-5,
          limits};
}

std::vector<Tensor> PoolBothWays(const PoolingSpec& spec, const Shape& shape, Operands& make) {
  Tensor choice;
  const Tensor y = Pool(spec, make.Coarse(shape), &choice);
  return {y, PoolGradient(spec, make.Random(y.shape()), choice, shape)};
}

std::vector<Tensor> NormalizeAndPoolBothWays(const PoolingSpec& spec, const Shape& shape,
                                             Operands& make) {
  const Normalization norm = SomeNormalization(shape[1], Limits::Relu(), make);
  const Tensor x = make.Coarse(shape);
  Tensor choice;
  Tensor chosen;
  const Tensor y = NormalizeAndPool(norm, spec, x, &choice, &chosen);
  Tensor dy = make.Random(y.shape());
  const NormalizationSums sums = NormalizeGradientSums(norm, chosen, &dy);
  return {y, chosen,
          NormalizeAndPoolGradient(norm, spec, x, dy, choice, sums, x.Size() / shape[1])};
}

std::vector<Tensor> NormalizeBothWays(const Shape& shape, bool with_residual, Operands& make) {
  Normalization norm =
      SomeNormalization(shape[1], with_residual ? Limits::Relu() : Limits{-0.5, 1.5}, make);
  const Tensor x = make.Coarse(shape);
  const Tensor y = Normalize(norm, x, with_residual ? make.Coarse(shape) : Tensor());
  Tensor dy = make.Random(shape);
  const NormalizationSums sums = NormalizeGradientSums(norm, x, &dy, with_residual ? y : Tensor());
  if (with_residual) norm.limits = {};
  return {y, sums.scale, sums.bias, NormalizeGradient(norm, x, dy, sums, x.Size() / shape[1]),
          NormalizeGradient(norm, x, dy, sums, 0)};
}

}  // namespace

void AddImageCases(std::vector<OpCase>& cases) {
  for (bool ceil = false; const PoolingSize& size : PoolingSizes()) {
    ceil = !ceil;
    const auto add = [&](const char* op, bool maximum, const auto& run) {
      cases.push_back(
          {op, size.Text() + (ceil ? ", rounded up" : ""), Rounding::kFew,
           [=](Operands& make) { return run({size.window, maximum, ceil}, size.x, make); }});
    };
    add("max pooling", true, PoolBothWays);
    add("average pooling", false, PoolBothWays);
    add("batch norm with max pooling", true, NormalizeAndPoolBothWays);
  }
  cases.push_back({"max pooling", "with NaN", Rounding::kNone, [](Operands& make) {
                     return std::vector{Pool({{{2, 2}, {2, 2}}},
                                             make.Of({1, 1, 2, 4}, {1, NAN, 2, 3, 0, 1, 4, 2}))};
                   }});
  for (const Shape& shape : NormalizationSizes()) {
    const auto add = [&](const char* op, const auto& run) {
      cases.push_back({op, ToString(shape), Rounding::kFew, run});
    };
    add("batch norm's moments", [=](Operands& make) {
      const Moments moments = ChannelMoments(make.Random(shape, 1, 4));
      return std::vector{moments.mean, moments.variance};
    });
    add("batch norm with a clip",
        [=](Operands& make) { return NormalizeBothWays(shape, false, make); });
    add("batch norm with add and ReLU",
        [=](Operands& make) { return NormalizeBothWays(shape, true, make); });
  }
}

}  // namespace singa::check
