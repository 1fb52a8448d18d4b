// The CPU's float32 convolutions at sizes that reach each way of blocking and of splitting the
// work, against its float64 ones, which take another way and which convolution_test.cc checks.
#include <cmath>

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
  for (const Case& c : {Case{9, 16, 16, 22, 25, 1, 1}, Case{3, 33, 70, 17, 9, 0, 1},
                        Case{2, 9, 50, 8, 13, 3, 1}, Case{1, 200, 180, 14, 14, 1, 1},
                        Case{18, 170, 190, 14, 13, 2, 1}, Case{5, 24, 40, 15, 18, 1, 2}}) {
    const ConvolutionSpec spec = {{{3, 3}, {c.stride, c.stride}, {c.pad, c.pad}}};
    const Tensor x = UniformImages({c.batch, c.channels, c.height, c.width}, 1);
    const Tensor w = UniformImages({c.filters, c.channels, 3, 3}, 2);
    const Tensor bias = UniformImages({c.filters}, 3);
    const Tensor dy = UniformImages(ConvolutionShape(spec, x.shape(), w.shape()), 4);
    const auto all_directions = [&](const std::shared_ptr<Device>& device, DataType type) {
      const auto on = [&](const Tensor& t) { return t.To(device).AsType(type); };
      const auto [dx, dweight] = ConvolveGradients(spec, on(x), on(dy), on(w));
      return std::vector{dx, dweight, Convolve(spec, on(x), on(w), on(bias)),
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
