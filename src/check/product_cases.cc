// Matrix products, dense and sparse, and convolutions.
#include <fmt/format.h>

#include "check/op_case.h"
#include "check/sizes.h"
#include "core/tensor/between_norms.h"
#include "core/tensor/convolution_chain.h"
#include "core/tensor/convolution_ops.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/int8_ops.h"
#include "core/tensor/product_ops.h"
#include "core/tensor/sparse_ops.h"
#include "singa-like/core/tensor_math.h"

namespace singa::check {
namespace {

std::vector<Tensor> Products(const ProductSize& size, Operands& make) {
  const auto [m, k, n] = size;
  const Tensor a = make.Random({m, k});
  const Tensor b = make.Random({k, n});
  const Tensor a_by_columns = Transpose(make.Random({k, m}));
  const Tensor b_by_columns = Transpose(make.Random({n, k}));
  const Tensor bias = make.Random({n});
  const Tensor wider = make.Random({m, n + 3});
  Tensor part = SliceOn(wider, 1, n + 1, 1);
  Mult(0.5, a_by_columns, b_by_columns, -2, &part);
  return {Mult(a, b),
          Mult(a_by_columns, b),
          Affine(a, b, bias),
          Affine(a, b_by_columns, bias),
          RectifiedAffine(a, b, bias),
          wider};
}

std::vector<Tensor> SparseProducts(size_t samples, size_t inputs, size_t outputs, Operands& make) {
  SparseRows rows;
  for (size_t i = 0; i < samples; ++i) {
    std::vector<Feature> features(i % 6);  // Some have none, and some an index twice.
    for (size_t j = 0; j < features.size(); ++j)
      features[j] = {static_cast<int32_t>((i + (j * j * 7)) % inputs),
                     0.25 * static_cast<double>(j + 1)};
    rows.AddRow(features);
  }
  const Tensor packed = Tensor(rows).To(make.device());
  const Tensor weight = make.Random({inputs, outputs});
  const Tensor start = make.Random({outputs});
  const Tensor dy = make.Random({samples, outputs});
  return {SparseProduct(packed, weight, start), SparseProduct(packed, weight, dy),
          SparseWeightGradient(packed, dy, inputs)};
}

void AddConvolutions(const ConvolutionSize& size, std::vector<OpCase>& cases) {
  const ConvolutionSpec spec = {size.window, size.groups};
  const auto add = [&](const char* op, auto compute) {
    cases.push_back(
        {op, size.Text(), Rounding::kProducts, [=](Operands& make) -> std::vector<Tensor> {
           const Tensor x = make.Random(size.x);
           const Tensor weight = make.Random(size.WeightShape());
           const Tensor like_y = make.Random(ConvolutionShape(spec, size.x, size.WeightShape()));
           return compute(x, weight, like_y, make.Random({size.outputs}));
         }});
  };
  using T = const Tensor&;
  add("convolution", [=](T x, T weight, T residual, T bias) {
    return std::vector{Convolve(spec, x, weight, bias),
                       Convolve(spec, x, FilterBank(weight, {}), {bias, residual, 0, 1.5}),
                       Convolve(spec, x, FilterBank(weight),
                                {.bias = bias, .function = Pointwise{MapOp::kSwish}})};
  });
  add("convolution's gradients", [=](T x, T weight, T dy, T /*bias*/) {
    const auto [dx, dweight] = ConvolveGradients(spec, x, dy, weight);
    return std::vector{dx, dweight};
  });
  if (size.x[0] == 1) return;  // Either gradient alone takes the same kernels, or nearly.
  add("convolution's gradients, apart", [=](T x, T weight, T dy, T /*bias*/) {
    return std::vector{ConvolveInputGradient(spec, dy, weight, x.shape()),
                       ConvolveWeightGradient(spec, x, dy)};
  });
}

std::vector<Tensor> Chain(Operands& make) {
  const ConvolutionSpec plain;
  const ConvolutionSpec deep = {{{3, 3}, {1, 1}, {1, 1}}, 20};
  const FilterBank widen(make.Random({20, 3, 1, 1}), {});
  const FilterBank filter(make.Random({20, 1, 3, 3}), {});
  const std::array<ChainLink, 2> links = {{{plain, widen, {.low = 0}}, {deep, filter, {}}}};
  return {ConvolveChain(links, make.Random({1, 3, 84, 80}))};
}

std::vector<Tensor> Gated(Operands& make) {
  const Tensor x = make.Random({2, 5, 9, 8});
  const Tensor gate = make.Random({2, 5, 1, 1});
  const FilterBank filters(make.Random({7, 5, 1, 1}), {});
  return {ConvolveGated({}, x, gate, filters, {.residual = make.Random({2, 7, 9, 8})})};
}

// A device that does not work in pieces takes the operations one by one, as a net does there.
std::vector<Tensor> BetweenNorms(Operands& make) {
  const Tensor ones = Full({5}, 1, make.device(), make.type());
  const Normalization norm = {{make.Random({5}), ones}, make.Random({5}), make.Random({5})};
  const ConvolutionBetweenNorms joined = {
      {}, norm, ChannelsLast(make.Random({3, 5, 4, 6})), make.Random({7, 5, 1, 1})};
  const Tensor dy = make.Random({3, 7, 4, 6});
  if (DeviceAccess::BackendOf(*make.device()).cores() > 0) {
    Moments moments;
    const Tensor y = joined.Forward({}, &moments);
    const auto found = joined.Backward(dy, {}, true, true);
    return {y, moments.variance, found.input, found.weight, found.sums.scale};
  }
  const Tensor x = Normalize(norm, joined.x);
  const Tensor y = Convolve({}, x, joined.weight);
  auto [dx, dweight] = ConvolveGradients({}, x, dy, joined.weight);
  return {y, ChannelMoments(y).variance, dx, dweight,
          NormalizeGradientSums(norm, joined.x, &dx).scale};
}

}  // namespace

void AddProductCases(std::vector<OpCase>& cases) {
  for (const ProductSize& size : ProductSizes()) {
    cases.push_back({"matrix product",
                     fmt::format("[{0}, {1}] * [{1}, {2}]", size.m, size.k, size.n),
                     Rounding::kProducts, [=](Operands& make) { return Products(size, make); }});
  }
  for (const size_t rows : {1, 21}) {
    cases.push_back({"product with 16-bit weights", fmt::format("[{}, 75] * [75, 37]", rows),
                     Rounding::kProducts, [=](Operands& make) {
                       const Tensor x = make.Random({rows, 75});
                       const Tensor weight = Transpose(make.Coarse({37, 75}));
                       const auto product = [&](DataType type) {
                         return x.data_type() == kFloat32
                                    ? CompactAffine(x, weight.AsType(type), {}, {})
                                    : Mult(x, weight);
                       };
                       return std::vector{product(kBfloat16), product(kFloat16)};
                     }});
  }
  for (const size_t outputs : {1, 7, 33, 68, 257}) {
    const size_t samples = outputs == 68 ? 131 : 7;
    cases.push_back({"sparse product", fmt::format("[{}, 19] * [19, {}]", samples, outputs),
                     Rounding::kFew,
                     [=](Operands& make) { return SparseProducts(samples, 19, outputs, make); }});
  }
  for (const ConvolutionSize& size : ConvolutionSizes()) AddConvolutions(size, cases);
  cases.push_back({"chain of convolutions", "[1, 3, 84, 80]", Rounding::kProducts, Chain});
  cases.push_back({"gated convolution", "[2, 5, 9, 8]", Rounding::kProducts, Gated});
  cases.push_back(
      {"convolution with batch norm", "[3, 5, 4, 6]", Rounding::kProducts, BetweenNorms});
}

}  // namespace singa::check
