#include <map>

#include "core/tensor/convolution_ops.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

using ConvolutionCase = check::ConvolutionSize;

size_t OutputSide(const ConvolutionCase& c, size_t axis) {
  const size_t reach = c.window.dilation[axis] * (c.window.kernel[axis] - 1) + 1;
  return (c.x[axis + 2] + 2 * c.window.pad[axis] - reach) / c.window.stride[axis] + 1;
}

struct ConvolutionAnswer {
  Values y, dx, dweight;
};

// Visits each product of the cross-correlation once, for all three directions.
ConvolutionAnswer ConvolutionReference(const ConvolutionCase& c, const Values& x,
                                       const Values& weight, const Values& dy) {
  ConvolutionAnswer answer = {Values(dy.size()), Values(x.size()), Values(weight.size())};
  const auto& [kernel, stride, pad, dilation] = c.window;
  const size_t height = c.x[2];
  const size_t width = c.x[3];
  const size_t depth = c.x[1] / c.groups;
  const size_t taps = kernel[0] * kernel[1];
  const size_t out_width = OutputSide(c, 1);
  const size_t out_area = OutputSide(c, 0) * out_width;
  const double* input = x.data();
  const double* weights = weight.data();
  double* dx = answer.dx.data();
  double* dweight = answer.dweight.data();
  for (size_t out = 0; out < dy.size(); ++out) {
    const size_t sample = out / out_area / c.outputs;
    const size_t k = out / out_area % c.outputs;
    const size_t first_plane = sample * c.x[1] + k / (c.outputs / c.groups) * depth;
    const double gradient = dy[out];
    double sum = 0;
    for (size_t tap = 0; tap < taps; ++tap) {
      // A place in the padding before the image wraps around to a huge one.
      const size_t row =
          out % out_area / out_width * stride[0] + tap / kernel[1] * dilation[0] - pad[0];
      const size_t column = out % out_width * stride[1] + tap % kernel[1] * dilation[1] - pad[1];
      if (row >= height || column >= width) continue;
      for (size_t d = 0; d < depth; ++d) {
        const size_t i = ((first_plane + d) * height + row) * width + column;
        const size_t j = (k * depth + d) * taps + tap;
        sum += input[i] * weights[j];
        dx[i] += gradient * weights[j];
        dweight[j] += gradient * input[i];
      }
    }
    answer.y[out] = sum;
  }
  return answer;
}

class Convolutions : public DeviceTest {
 protected:
  void Check(const ConvolutionCase& c, bool every_layout = false) {
    SCOPED_TRACE(c.Text());
    const Tensor x = Random(c.x);
    const Tensor weight = Random(c.WeightShape());
    const Tensor bias = Random({c.outputs});
    const Tensor dy = Random({c.x[0], c.outputs, OutputSide(c, 0), OutputSide(c, 1)});

    // Every target draws the same values, and the reference is slow.
    static std::map<std::pair<std::string, Values>, ConvolutionAnswer> answers;
    const auto [entry, is_new] = answers.try_emplace({c.Text(), ValuesOf(bias)});
    if (is_new)
      entry->second = ConvolutionReference(c, ValuesOf(x), ValuesOf(weight), ValuesOf(dy));

    CheckOn(c, ChannelsLast(x), ChannelsLast(weight), bias, ChannelsLast(dy), entry->second);
    if (!every_layout) return;
    const std::vector<Tensor> xs = Layouts(x);
    for (size_t i = 0; i < xs.size(); ++i) {
      CheckOn(c, xs[i], Layouts(weight)[i], Layouts(bias).back(), Layouts(dy)[i], entry->second);
    }
  }

 private:
  void CheckOn(const ConvolutionCase& c, const Tensor& x, const Tensor& weight, const Tensor& bias,
               const Tensor& dy, const ConvolutionAnswer& answer) const {
    const ConvolutionSpec spec = {c.window, c.groups};
    const auto check = [&](const char* what, const Shape& shape, const Values& expected,
                           const std::function<Tensor()>& compute) {
      LeaveNaNs(shape, device(), type());
      const Tensor result = compute();
      EXPECT_EQ(result.shape(), shape) << what;
      EXPECT_TRUE(result.has_strides(ChannelsLastStrides(shape))) << what;
      EXPECT_TRUE(NearInNorm(result, expected)) << what;
      EXPECT_TRUE(SameBits(compute(), result)) << what;
    };
    check("y", dy.shape(), answer.y, [&] { return Convolve(spec, x, weight); });
    check("dx", c.x, answer.dx, [&] { return ConvolveInputGradient(spec, dy, weight, c.x); });
    check("dweight", weight.shape(), answer.dweight,
          [&] { return ConvolveWeightGradient(spec, x, dy); });
    const auto [dx, dweight] = ConvolveGradients(spec, x, dy, weight);
    EXPECT_TRUE(NearInNorm(dx, answer.dx)) << "dx with dweight";
    EXPECT_TRUE(NearInNorm(dweight, answer.dweight)) << "dweight with dx";
    EXPECT_TRUE(
        NearInNorm(Convolve(spec, x, weight, bias) - Reshape(bias, {c.outputs, 1, 1}), answer.y))
        << "y with a bias";
  }
};
SINGA_DEVICE_SUITE(Convolutions);

Window ThreeByThree(size_t pad) { return {.kernel = {3, 3}, .pad = {pad, pad}}; }

TEST_P(Convolutions, AreCrossCorrelations) {
  const Tensor y = Convolve({{.kernel = {2, 2}}}, Make({1, 1, 2, 3}, {1, 2, 3, 4, 5, 6}),
                            Make({1, 1, 2, 2}, {1, 10, 100, 1000}), Make({1}, {0.5}));
  EXPECT_TRUE(Near(y, Make({1, 1, 1, 2}, {5421.5, 6532.5})));
}

TEST_P(Convolutions, TakeAnyLayout) {
  Check({{2, 4, 5, 6}, 6, {{3, 2}, {2, 1}, {1, 0}}, 2}, true);
  Check({{2, 3, 4, 5}, 5, ThreeByThree(1)}, true);
}

TEST_P(Convolutions, MatchAtAwkwardSizes) {
  for (const ConvolutionCase& size : check::ConvolutionSizes()) Check(size);
}

TEST_P(Convolutions, SeeEveryChangeOfTheirWeights) {
  const ConvolutionSpec spec = {ThreeByThree(1)};
  const Tensor x = Random({1, 16, 4, 4});
  Tensor weight = ChannelsLast(Random({16, 16, 3, 3}));
  const Tensor y = Convolve(spec, x, weight);
  const Tensor dx = ConvolveInputGradient(spec, x, weight, x.shape());
  weight *= 2;
  EXPECT_TRUE(NearInNorm(Convolve(spec, x, weight), ValuesOf(y * 2)));
  EXPECT_TRUE(NearInNorm(ConvolveInputGradient(spec, x, weight, x.shape()), ValuesOf(dx * 2)));
}

TEST_P(Convolutions, KeepANaNWithinItsSample) {
  const Tensor x = Random({3, 16, 5, 5});
  SliceRows(x, 1, 2).SetValue(kNaN);
  const Tensor y = Convolve({ThreeByThree(1)}, x, Random({16, 16, 3, 3}));
  EXPECT_TRUE(Near(Reduce(ReduceOp::kSum, y != y, {1, 2, 3}),
                   {0, 400, 0}));  // NOLINT(misc-redundant-expression)
}

TEST_P(Convolutions, TakeABatchOfZero) { Check({{0, 3, 5, 5}, 4, ThreeByThree(1)}); }

TEST_P(Convolutions, RefuseWhatDoesNotFit) {
  const ConvolutionSpec spec = {ThreeByThree(0)};
  const Tensor x = Random({1, 4, 5, 5});
  const Tensor weight = Random({6, 4, 3, 3});
  EXPECT_THROW(Convolve(spec, Random({1, 3, 5, 5}), weight), InputError);
  EXPECT_THROW(Convolve(spec, Random({4, 5, 5}), weight), InputError);
  EXPECT_THROW(Convolve(spec, Random({1, 4, 2, 5}), weight), InputError);
  EXPECT_THROW(Convolve(spec, x, Random({6, 4, 2, 2})), InputError);
  EXPECT_THROW(Convolve(spec, x, weight, Random({4})), InputError);
  EXPECT_THROW(Convolve(spec, x.AsType(kInt), weight.AsType(kInt)), InputError);
  EXPECT_THROW(Convolve({spec.window, 4}, x, Random({6, 1, 3, 3})), InputError);
  EXPECT_THROW(Convolve({spec.window, 0}, x, weight), InputError);
  EXPECT_THROW(Convolve({{{3, 3}, {0, 1}}}, x, weight), InputError);
  EXPECT_THROW(Convolve({{.kernel = {3, 3}, .dilation = {1, 0}}}, x, weight), InputError);
  EXPECT_THROW(Convolve({{.kernel = {3, 3}, .pad = {1UL << 63U, 0}}}, x, weight), InputError);
  EXPECT_THROW(Convolve({{.kernel = {3, 3}, .dilation = {1UL << 63U, 1}}}, x, weight), InputError);
  const Tensor wrong_dy = Random({1, 6, 4, 3});
  EXPECT_THROW(ConvolveInputGradient(spec, wrong_dy, weight, x.shape()), InputError);
  EXPECT_THROW(ConvolveWeightGradient(spec, x, wrong_dy), InputError);
  EXPECT_THROW(ConvolveWeightGradient({spec.window, 0}, x, Random({1, 6, 3, 3})), InputError);
}

}  // namespace
}  // namespace singa::test
