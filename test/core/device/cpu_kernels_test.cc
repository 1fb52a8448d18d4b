// The CPU's float32 convolutions at sizes that reach each way of blocking and of splitting the
// work, against its float64 ones, which take another way and which convolution_test.cc checks.
#include <fmt/ranges.h>
#include <cmath>

#include "core/tensor/convolution_ops.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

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

TEST(CpuConvolution, JoinsNarrowGroups) {
  for (const Shape& sizes : {Shape{32, 4, 4}, {6, 1, 2}, {9, 5, 3}, {7, 2, 2}, {4, 8, 1}}) {
    SCOPED_TRACE(ToString(sizes));
    const size_t groups = sizes[0];
    const ConvolutionSpec spec = {{{3, 2}, {1, 2}, {1, 0}}, groups};
    const auto all_directions = [&](DataType type) {
      const Tensor x = UniformImages({3, groups * sizes[1], 9, 11}, 1).AsType(type);
      const Tensor w = UniformImages({groups * sizes[2], sizes[1], 3, 2}, 2).AsType(type);
      const Tensor y = Convolve(spec, x, w);
      const auto [dx, dweight] =
          ConvolveGradients(spec, x, UniformImages(y.shape(), 3).AsType(type), w);
      return std::vector{y, dx, dweight};
    };
    const std::vector<Tensor> actual = all_directions(kFloat32);
    const std::vector<Tensor> exact = all_directions(kFloat64);
    for (size_t i = 0; i < exact.size(); ++i) EXPECT_LT(RelativeError(actual[i], exact[i]), 1e-6);
  }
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
