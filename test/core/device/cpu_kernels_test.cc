// The CPU's float32 convolutions at sizes that reach each way of blocking and of splitting the
// work, against its float64 ones, which take another way and which convolution_test.cc checks.
#include <fmt/ranges.h>
#include <bit>
#include <cmath>

#include "core/device/cpu/onednn.h"
#include "core/tensor/convolution_ops.h"
#include "singa-like/core/random.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

Tensor UniformImages(const Shape& shape, uint64_t seed) {
  Tensor x(shape);
  Uniform(-1, 1, &x, {.seed = seed});
  return ChannelsLast(x);
}

double RelativeError(const Tensor& actual, const Tensor& exact) {
  return std::sqrt(Sum(Square(actual.AsType(kFloat64) - exact)) / Sum(Square(exact)));
}

TEST(CpuConvolution, IsAccurateOnAnyNumberOfThreads) {
  struct Case {
    size_t batch, channels, filters, height, width, pad, stride;
  };
  for (const Case& c :
       {Case{9, 16, 16, 22, 25, 1, 1}, Case{3, 33, 70, 17, 9, 0, 1}, Case{2, 9, 50, 8, 13, 3, 1},
        Case{1, 200, 180, 14, 14, 1, 1}, Case{18, 170, 190, 14, 13, 2, 1},
        Case{5, 24, 40, 15, 18, 1, 2}, Case{40, 20, 67, 18, 15, 0, 1},
        Case{1, 260, 500, 7, 7, 1, 1}, Case{1, 70, 150, 9, 9, 1, 2}, Case{17, 3, 21, 30, 27, 1, 1},
        Case{1, 2, 400, 9, 9, 1, 2}}) {
    const ConvolutionSpec spec = {{{3, 3}, {c.stride, c.stride}, {c.pad, c.pad}}};
    const Tensor x = UniformImages({c.batch, c.channels, c.height, c.width}, 1);
    const Tensor w = UniformImages({c.filters, c.channels, 3, 3}, 2);
    const Tensor bias = UniformImages({c.filters}, 3);
    const Tensor dy = UniformImages(ConvolutionShape(spec, x.shape(), w.shape()), 4);
    const auto all_directions = [&](const std::shared_ptr<Device>& device, DataType type) {
      const auto on = [&](const Tensor& t) { return t.To(device).AsType(type); };
      const auto [dx, dweight] = ConvolveGradients(spec, on(x), on(dy), on(w));
      const FilterBank constant(on(w), {});
      const Epilogue epilogue = {on(bias), on(dy), -1, 20};
      return std::vector{Convolve(spec, on(x), constant, epilogue),
                         dx,
                         dweight,
                         Convolve(spec, on(x), on(w), on(bias)),
                         ConvolveInputGradient(spec, on(dy), on(w), x.shape()),
                         ConvolveWeightGradient(spec, on(x), on(dy))};
    };
    const std::vector<Tensor> exact = all_directions(x.device(), kFloat64);
    for (const int threads : {1, 2, 3, 16}) {
      const auto actual =
          all_directions(std::make_shared<CppCPU>(DeviceOptions{.threads = threads}), kFloat32);
      for (size_t i = 0; i < actual.size(); ++i) {
        EXPECT_LT(RelativeError(actual[i], exact[i]), 2e-6)
            << c.channels << " channels, " << threads << " threads, direction " << i;
      }
    }
  }
}

TEST(CpuConvolution, WinogradKeepsItsErrorBoundsOnRectifiedInputs) {
  const ConvolutionSpec spec = {{{3, 3}, {1, 1}, {1, 1}}};
  for (const size_t channels : {8, 64, 65, 512}) {
    const size_t batch = channels > 100 ? 2 : 32;
    const Tensor x = ReLU(UniformImages({batch, channels, 13, 16}, 1));
    const Tensor w = UniformImages({channels, channels, 3, 3}, 2);
    const Tensor dy = UniformImages(x.shape(), 3);
    const auto wide = [](const Tensor& t) { return t.AsType(kFloat64); };
    const auto [dx, dweight] = ConvolveGradients(spec, x, dy, w);
    const auto [exact_dx, exact_dweight] = ConvolveGradients(spec, wide(x), wide(dy), wide(w));
    const double bound = channels <= 64 ? 5e-6 : 2e-5;
    const double errors[] = {RelativeError(Convolve(spec, x, w), Convolve(spec, wide(x), wide(w))),
                             RelativeError(dx, exact_dx), RelativeError(dweight, exact_dweight)};
    for (const double error : errors) EXPECT_LT(error, bound) << channels << " channels";
    RecordProperty(fmt::format("channels_{}", channels),
                   fmt::format("{:.1e}", fmt::join(errors, " ")));
  }
}

TEST(CpuConvolution, WinogradLosesNoNanAndCanBeTurnedOff) {
  const ConvolutionSpec spec = {{{3, 3}, {1, 1}, {1, 1}}};
  Tensor x = UniformImages({2, 16, 12, 12}, 1);
  const Tensor w = UniformImages({16, 16, 3, 3}, 2);
  const auto direct = std::make_shared<CppCPU>(DeviceOptions{.winograd = false});
  const Tensor exact = Convolve(spec, x.AsType(kFloat64), w.AsType(kFloat64));
  EXPECT_LT(RelativeError(Convolve(spec, x.To(direct), w), exact),
            RelativeError(Convolve(spec, x, w), exact));

  x.CopyDataFromHostPtr(&kNaN, 1, 12 * 3 + 4);  // At the corner of four tiles.
  const Tensor plain = Convolve(spec, x.To(direct), w);
  const Tensor fast = Convolve(spec, x, w);
  EXPECT_EQ(Sum(plain != plain), 9 * 16);                // NOLINT(misc-redundant-expression)
  EXPECT_EQ(Sum((plain != plain) * (fast == fast)), 0);  // NOLINT(misc-redundant-expression)
}

TEST(CpuProduct, ThroughOneDnnTakesEachLayout) {
  const cpu::OneDnn library(cpu::Team(2), false);
  const Tensor bias = UniformImages({9}, 3);
  for (const Tensor& a : {UniformImages({5, 7}, 1), Transpose(UniformImages({7, 5}, 1))}) {
    for (const Tensor& b : {UniformImages({7, 9}, 2), Transpose(UniformImages({9, 7}, 2))}) {
      Tensor c({5, 9});
      c.SetValue(kNaN);
      library.MatMul(2, a, b, bias, 0, c);
      EXPECT_TRUE(Near(c, Mult(a, b) * 2 + bias, 1e-5));
      library.MatMul(1, a, b, {}, 0, c);
      EXPECT_TRUE(Near(c, Mult(a, b), 1e-5));
      Tensor part = SliceOn(UniformImages({5, 12}, 4), 1, 10, 1);
      const Tensor expected = Mult(a, b) - part;
      library.MatMul(1, a, b, {}, -1, part);
      EXPECT_TRUE(Near(part, expected, 1e-5));
    }
  }
}

TEST(CpuBfloat16, IsRefusedClearlyWithoutItsInstructions) {
  if (cpu::OneDnn::HasBfloat16()) GTEST_SKIP() << "this processor has them";
  EXPECT_THAT(Rejection([] { const CppCPU device({.precision = Precision::kBfloat16}); }),
              testing::HasSubstr("has no bfloat16 instructions"));
}

TEST(CpuBfloat16, WarnsThatItIsSlowWithoutAmx) {
  if (!cpu::OneDnn::HasBfloat16()) GTEST_SKIP() << "this processor has no bfloat16";
  const Warnings warnings;
  const CppCPU device({.precision = Precision::kBfloat16});
  if (cpu::OneDnn::HasAmx()) {
    EXPECT_THAT(warnings.messages(), testing::IsEmpty());
  } else {
    EXPECT_THAT(warnings.messages(), testing::ElementsAre(testing::HasSubstr("has no AMX")));
  }
}

TEST(CpuBfloat16, RoundsOnlyTheOperands) {
  if (!cpu::OneDnn::HasBfloat16()) GTEST_SKIP() << "this processor has no bfloat16";
  const auto device = std::make_shared<CppCPU>(DeviceOptions{.precision = Precision::kBfloat16});
  const auto on_device = [&](const Tensor& t) { return t.To(device); };
  const auto rounded = [](const Tensor& t) {  // To the nearest, and ties to even.
    std::vector<float> values = t.ToVector<float>();
    for (float& value : values) {
      const auto bits = std::bit_cast<uint32_t>(value);
      value = std::bit_cast<float>((bits + 0x7FFFU + ((bits >> 16U) & 1U)) & 0xFFFF0000U);
    }
    return Tensor::From(t.shape(), values).AsType(kFloat64);
  };
  const ConvolutionSpec spec = {{{3, 3}, {1, 1}, {1, 1}}};
  const auto results = [&](const auto& take) {
    const Tensor x = take(UniformImages({3, 20, 9, 8}, 1));
    const Tensor w = take(UniformImages({20, 20, 3, 3}, 2));
    const auto [dx, dweight] = ConvolveGradients(spec, x, take(UniformImages(x.shape(), 3)), w);
    return std::vector{
        Convolve(spec, x, w), dx, dweight,
        Mult(take(UniformImages({5, 33}, 4)), Transpose(take(UniformImages({7, 33}, 5))))};
  };
  const std::vector<Tensor> actual = results(on_device);
  const std::vector<Tensor> exact = results(rounded);
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_LT(RelativeError(actual[i], exact[i]), 2e-6);
}

TEST(CpuProduct, TakesRowsThatLieAPageApart) {
  const Tensor a = UniformImages({13, 1024}, 1);
  const Tensor b = UniformImages({1024, 150}, 2);
  const Tensor wide = a.AsType(kFloat64);
  const Tensor exact = Sum(Reshape(wide, {13, 1024, 1}) * b.AsType(kFloat64), 1);
  EXPECT_LT(RelativeError(Mult(a, b), exact), 1e-6);
  EXPECT_LT(RelativeError(Mult(wide, b.AsType(kFloat64)), exact), 1e-14);
}

}  // namespace
}  // namespace singa::test
