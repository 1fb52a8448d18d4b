// Products with weights in bfloat16 or float16, which are widened as they are read.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/half_product.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/gemv-inl.h"
#include "core/device/cpu/kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// A slab of the weight is widened at once. Its rows lie an odd number of cache lines apart.
constexpr size_t kSlabDepth = 256;
constexpr size_t kSlabColumns = 192;
constexpr size_t kSlabStride = kSlabColumns + 16;

// b [depth, columns], whose columns are unbroken, as a row-major slab.
template <class Half>
HWY_NOINLINE void WidenSlab(Matrix<Half> b, size_t depth, size_t columns, float* slab) {
  constexpr size_t kAtOnce = 16;
  alignas(64) float widened[kAtOnce * kSlabDepth];
  for (size_t first = 0; first < columns; first += kAtOnce) {
    for (size_t j = 0; j < kAtOnce; ++j) {
      ForVectors<float>(depth, [&](size_t k, size_t n) {
        Prefetch(b.values, (first + j + kAtOnce) * b.column_stride + k);
        Store(first + j < columns ? LoadAs<float>(&b(k, first + j), n) : Vec<float>(0),
              widened + j * kSlabDepth + k);
      });
    }
    TransposeInto(widened, kSlabDepth, 1, kAtOnce, depth, slab + first, kSlabStride);
  }
}

}  // namespace

void VectorBackend::MatMulHalves(const Tensor& a, const Tensor& weight, const Tensor& bias,
                                 Tensor& c) const {
  const size_t columns = weight.shape(1);
  const size_t depth = weight.shape(0);
  const size_t rows = c.Size() / columns;
  auto* const out = Out<float>(c);
  VisitAmong<Bfloat16, Float16>(weight.data_type(), [&]<class Half>(Half) {
    const Matrix<Half> b = {In<Half>(weight), 1, depth};
    if (rows == 1) {
      return team_.For(columns, depth, [&](Part part) {
        DotAllColumns(In<float>(a), b.From(0, part.begin), depth, part.end - part.begin,
                      out + part.begin);
        for (size_t j = part.begin; j < part.end && !bias.empty(); ++j)
          out[j] += In<float>(bias)[j];
      });
    }
    const size_t parts = team_.Parts(DivideUp(columns, 16), rows * depth);
    const size_t strips = RoundUp(DivideUp(columns, kSlabColumns), parts);
    const size_t width = RoundUp(DivideUp(columns, strips), 16);
    const size_t block = EvenBlock(depth, kSlabDepth, 1);
    const Scratch<float> slabs(c, kSlabDepth * kSlabStride, parts);
    const Scratch<float> scratch(c, Product<float>::ScratchSize(), parts);
    team_.Deal(DivideUp(columns, width), parts, [&](size_t thread, size_t strip) {
      const size_t j = strip * width;
      for (size_t k = 0; k < depth; k += block) {
        const Product<float> slab = {.rows = rows,
                                     .columns = std::min(width, columns - j),
                                     .depth = std::min(block, depth - k),
                                     .a = {In<float>(a) + k, depth, 1},
                                     .b = {slabs[thread], kSlabStride, 1},
                                     .c = out + j,
                                     .c_stride = columns,
                                     .beta = k > 0 ? 1.0F : 0.0F,
                                     .bias = bias.empty() ? nullptr : In<float>(bias) + j,
                                     .b_in_place = true,
                                     .paired = pairs_ && PairsPay(rows, columns, depth)};
        WidenSlab(b.From(k, j), slab.depth, slab.columns, slabs[thread]);
        slab.Run(scratch[thread]);
      }
    });
  });
}

void VectorBackend::MatMulCompact(const Tensor& a, const Tensor& weight, const Tensor& scale,
                                  const Tensor& bias, Tensor& c) {
  scale.empty() ? MatMulHalves(a, weight, bias, c) : MatMulInt8(a, weight, scale, bias, c);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
