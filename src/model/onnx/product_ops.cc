// Products of matrices.
#include <array>

#include "core/tensor/convolution_ops.h"
#include "core/tensor/int8_ops.h"
#include "model/onnx/op.h"

namespace singa::onnx {
namespace {

// x·weight, finished. `weight` is the call's second input as [inputs, outputs].
Tensor TimesWeight(const Call& c, const Tensor& x, const Tensor& weight,
                   std::span<const Tensor> addends) {
  const Value& given = c.inputs[1];
  if ((given.filters == nullptr || x.Size() == 0) && given.scale.empty())
    return Finished(c, MatMul(x, weight), addends);
  Require(x.nDim() > 0 && x.shape().back() == weight.shape(0), "it cannot multiply {} by {}",
          x.shape(), weight.shape());
  Shape shape = x.shape();
  shape.back() = weight.shape(1);
  Tensor bias;
  if (!addends.empty() && addends[0].nDim() == 1 && addends[0].Size() == shape.back()) {
    bias = addends[0].To(c.device);
    addends = addends.subspan(1);
  }
  if (!given.scale.empty())
    return Finished(c, CompactAffine(x, weight, given.scale, bias), addends);

  // Each row is an image of one pixel.
  const auto as_images = [](const Tensor& rows) {
    const size_t width = rows.shape().back();
    return Reshape(rows, {rows.Size() / width, width, 1, 1});
  };
  return Finished(c, shape, bias, addends, [&](Epilogue epilogue) {
    if (!epilogue.residual.empty()) epilogue.residual = as_images(epilogue.residual);
    return Reshape(Convolve({}, as_images(x), *given.filters, epilogue), shape);
  });
}

Tensor MatrixProduct(const Call& c) {
  if (IsFloating(c[0].data_type())) return TimesWeight(c, c[0], c[1], c.addends);
  return CastTo(MatMul(c[0].AsType(kInt64), c[1].AsType(kInt64)), c[0].data_type());
}

Tensor Gemm(const Call& c) {
  Require(c[0].nDim() == 2 && c[1].nDim() == 2, "it needs matrices, got {} and {}", c[0].shape(),
          c[1].shape());
  const auto times = [&](const Tensor& x, const char* name) {
    return c.Real(name, 1) == 1 ? x : x * c.Real(name, 1);
  };
  const auto turned = [&](const Tensor& x, const char* name) {
    return c.Int(name) != 0 ? Transpose(x) : x;
  };
  Tensors addends = c.addends;
  if (c.Has(2) && c.Real("beta", 1) != 0) addends.insert(addends.begin(), times(c[2], "beta"));
  return TimesWeight(c, times(turned(c[0], "transA"), "alpha"), turned(c[1], "transB"), addends);
}

Tensor ProductOfIntegers(const Call& c) {
  const auto centred = [&](size_t input) {
    Tensor x = c[input].AsType(kInt64);
    if (!c.Has(input + 2)) return x;
    const Tensor zero = c[input + 2].AsType(kInt64);
    return x - (input == 0 && zero.nDim() == 1 ? Unsqueeze(zero, 1) : zero);
  };
  return CastTo(MatMul(centred(0), centred(1)), kInt);
}

Tensor Contracted(const Call& c) {
  const AttributeProto* equation = c.Find("equation");
  if (equation == nullptr) Reject("it has no equation");
  return CastTo(Einsum(equation->s(), c.All()), c[0].data_type());
}

constexpr auto kProductOps = std::to_array<Op>({
    {"MatMul", SINGA_ONNX(MatrixProduct(c)), "", "xx"},
    {"Gemm", SINGA_ONNX(Gemm(c)), "alpha beta transA transB", "xxX"},
    {"MatMulInteger", SINGA_ONNX(ProductOfIntegers(c)), "", "ssSS"},
    {"Einsum", SINGA_ONNX(Contracted(c)), "equation", "x*"},
});

}  // namespace

std::span<const Op> ProductOps() { return kProductOps; }

}  // namespace singa::onnx
