// The precision bfloat16 on the CPU rounds the operands of large products, where the processor
// gains by it, and changes nothing else.
#include <fmt/ranges.h>
#include <cmath>
#include <functional>

#include "core/tensor/convolution_ops.h"
#include "singa-like/core/tensor_index.h"
#include "support/numeric.h"
#include "support/scoped_variable.h"

namespace singa::test {
namespace {

using Take = std::function<Tensor(const Tensor&)>;
using Compute = std::function<std::vector<Tensor>(const Take&)>;

Take On(const DeviceOptions& options) {
  return [device = std::make_shared<CppCPU>(options)](const Tensor& x) { return x.To(device); };
}

constexpr const char* kEmulated = "AVX2_EMULATED_BF16";

bool Rounds(const Take& take) {
  const Tensor x = take(FullLike(Tensor({64, 64}), 1 + 0x1p-12));
  return Mult(x, x).ToVector<float>()[0] == 64;
}

void ExpectRoundedOperands(const Compute& compute) {
  for (const auto& [set, threads] : {std::pair{"ALL", 1}, {"ALL", 3}, {kEmulated, 2}}) {
    const ScopedVariable limit("ONEDNN_MAX_CPU_ISA", set);
    const Take take = On({.threads = threads, .precision = Precision::kBfloat16});
    const bool emulates = std::string_view(set) == kEmulated &&
                          CppCPU().description().find("AVX2") != std::string::npos;
    const DataType held = emulates || Rounds(take) ? kBfloat16 : kFloat32;
    const auto exact = compute([&](const Tensor& x) { return x.AsType(held).AsType(kFloat64); });
    const auto actual = compute(take);
    for (size_t i = 0; i < exact.size(); ++i)
      EXPECT_LT(RelativeError(actual[i], exact[i]), 2e-6) << set << ", result " << i;
  }
}

TEST(CpuBfloat16, RoundsTheOperandsOfAProductInEachLayout) {
  for (const Shape& sizes : {Shape{32, 64, 64}, {101, 67, 65}, {37, 450, 1601}, {203, 129, 97}}) {
    SCOPED_TRACE(ToString(sizes));
    const size_t rows = sizes[0];
    const size_t columns = sizes[1];
    const size_t depth = sizes[2];
    ExpectRoundedOperands([&](const Take& take) {
      std::vector<Tensor> results;
      for (const Tensor& a : {take(UniformImages({rows, depth}, 1)),
                              Transpose(take(UniformImages({depth, rows}, 2)))}) {
        results.push_back(Mult(a, take(UniformImages({depth, columns}, 3))));
        results.push_back(Mult(a, Transpose(take(UniformImages({columns, depth}, 4)))));
      }
      return results;
    });
  }
}

TEST(CpuBfloat16, RoundsTheOperandsOfAConvolutionInEachDirection) {
  struct Case {
    Shape x, weight;
    size_t stride, pad, groups;
  };
  for (const Case& c : {Case{{3, 66, 9, 8}, {70, 66, 1, 1}, 1, 0, 1},
                        Case{{9, 64, 15, 18}, {98, 64, 3, 3}, 2, 1, 1},
                        Case{{2, 132, 7, 9}, {128, 66, 2, 3}, 1, 1, 2}}) {
    SCOPED_TRACE(ToString(c.weight));
    const ConvolutionSpec spec = {
        {{c.weight[2], c.weight[3]}, {c.stride, c.stride}, {c.pad, c.pad}}, c.groups};
    ExpectRoundedOperands([&](const Take& take) {
      const Tensor x = take(UniformImages(c.x, 1));
      const Tensor weight = take(UniformImages(c.weight, 2));
      const Tensor dy = take(UniformImages(ConvolutionShape(spec, c.x, c.weight), 3));
      const auto [dx, dweight] = ConvolveGradients(spec, x, dy, weight);
      return std::vector{Convolve(spec, x, weight), dx, dweight};
    });
  }
}

TEST(CpuBfloat16, KeepsANanToItsOwnRowOfAnOddDepth) {
  const Take take = On({.precision = Precision::kBfloat16});
  std::vector<float> values(size_t{40} * 65, 1);
  values[65] = NAN;  // It follows the first row's last value, which has no neighbour.
  const Tensor y = Mult(take(Tensor::From({40, 65}, values)), take(FullLike(Tensor({65, 64}), 1)));
  const std::vector<float> sums = y.ToVector<float>();
  for (size_t i = 0; i < sums.size(); ++i)
    ASSERT_TRUE(i / 64 == 1 ? std::isnan(sums[i]) : sums[i] == 65) << i;
}

TEST(CpuBfloat16, LeavesSmallProductsInFloat32) {
  const auto product = [](const Take& take) {
    return Mult(take(UniformImages({5, 33}, 1)), take(UniformImages({33, 7}, 2))).ToVector<float>();
  };
  EXPECT_EQ(product(On({.precision = Precision::kBfloat16})), product(On({})));
}

}  // namespace
}  // namespace singa::test
