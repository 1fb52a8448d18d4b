#include <cmath>

#include "singa-like/core/nn_ops.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

// Which channel each element of a row-major [N, C, ...] array belongs to.
struct Channels {
  explicit Channels(const Shape& shape)
      : count(shape[1]), area(Product(SampleShape(SampleShape(shape)))), values(shape[0] * area) {}
  size_t operator()(size_t i) const { return i / area % count; }

  size_t count, area;
  size_t values;  ///< In each channel.
};

std::pair<Values, Values> MomentsReference(const Tensor& x) {
  const Channels channel(x.shape());
  const auto count = static_cast<double>(channel.values);
  const Values xs = ValuesOf(x);
  Values mean(channel.count);
  Values variance(channel.count);
  for (size_t i = 0; i < xs.size(); ++i) mean[channel(i)] += xs[i];
  for (double& sum : mean) sum /= count;
  for (size_t i = 0; i < xs.size(); ++i) {
    const double centred = xs[i] - mean[channel(i)];
    variance[channel(i)] += centred * centred / count;
  }
  return {mean, variance};
}

struct NormalizationAnswer {
  Values y, masked, dscale, dbias;
  Values dx, dx_with_constant_moments;
};

NormalizationAnswer NormalizationReference(const Normalization& norm, const Tensor& x,
                                           const Tensor& residual, const Tensor& dy) {
  const Channels channel(x.shape());
  const Values mean = ValuesOf(norm.moments.mean);
  const Values scale = ValuesOf(norm.scale);
  const Values bias = ValuesOf(norm.bias);
  Values deviation = ValuesOf(norm.moments.variance);
  for (double& value : deviation) value = std::sqrt(value + norm.epsilon);

  Values unit = ValuesOf(x);
  const Values zeros(unit.size());
  const Values sums(channel.count);
  NormalizationAnswer answer = {
      residual.empty() ? zeros : ValuesOf(residual), ValuesOf(dy), sums, sums, zeros, zeros};
  for (size_t i = 0; i < unit.size(); ++i) {
    const size_t c = channel(i);
    unit[i] = (unit[i] - mean[c]) / deviation[c];
    answer.y[i] += scale[c] * unit[i] + bias[c];
    if (norm.relu && answer.y[i] <= 0) answer.y[i] = answer.masked[i] = 0;
    answer.dscale[c] += answer.masked[i] * unit[i];
    answer.dbias[c] += answer.masked[i];
  }
  for (size_t i = 0; i < unit.size(); ++i) {
    const size_t c = channel(i);
    const double through_moments =
        (answer.dbias[c] + unit[i] * answer.dscale[c]) / static_cast<double>(channel.values);
    answer.dx[i] = (answer.masked[i] - through_moments) * scale[c] / deviation[c];
    answer.dx_with_constant_moments[i] = answer.masked[i] * scale[c] / deviation[c];
  }
  return answer;
}

class Normalizations : public DeviceTest {
 protected:
  static void CheckMoments(const Tensor& x) {
    const auto [mean, variance] = MomentsReference(x);
    const Moments moments = ChannelMoments(x);
    EXPECT_TRUE(Near(moments.mean, mean, tolerance())) << ToString(x.shape());
    EXPECT_TRUE(Near(moments.variance, variance, tolerance())) << ToString(x.shape());
    EXPECT_TRUE(SameBits(ChannelMoments(x).variance, moments.variance));
  }

  Normalization RandomNormalization(size_t channels, bool relu) {
    return {{Random({channels}), Random({channels}, 0.5, 2)},
            Random({channels}, -2, 2),
            Random({channels}),
            0.01,
            relu};
  }

  void Check(const Tensor& x, bool with_residual, bool relu) {
    SCOPED_TRACE(fmt::format("{}, residual {}, relu {}", ToString(x.shape()), with_residual, relu));
    Normalization norm = RandomNormalization(x.shape(1), relu);
    const Tensor residual = with_residual ? Random(x.shape()) : Tensor();
    const Tensor dy = ChannelsLast(Random(x.shape()));
    const Tensor dy_before = dy.Clone();
    const NormalizationAnswer answer = NormalizationReference(norm, x, residual, dy);

    const Tensor y = Normalize(norm, x, residual);
    EXPECT_EQ(y.shape(), x.shape());
    EXPECT_TRUE(y.has_strides(ChannelsLastStrides(x.shape())));
    EXPECT_TRUE(Near(y, answer.y, tolerance()));

    const Tensor output = with_residual ? y : Tensor();
    Tensor g = dy;
    Tensor again = dy;
    const NormalizationSums sums = NormalizeGradientSums(norm, x, &g, output);
    EXPECT_TRUE(NearInNorm(sums.scale, answer.dscale));
    EXPECT_TRUE(NearInNorm(sums.bias, answer.dbias));
    EXPECT_TRUE(SameBits(NormalizeGradientSums(norm, x, &again, output).scale, sums.scale));
    EXPECT_TRUE(SameBits(dy, dy_before));
    if (with_residual) {
      EXPECT_TRUE(Near(g, answer.masked));
      norm.relu = false;
    }
    const size_t count = Channels(x.shape()).values;
    EXPECT_TRUE(Near(NormalizeGradient(norm, x, g, sums, count), answer.dx, tolerance()));
    EXPECT_TRUE(
        Near(NormalizeGradient(norm, x, g, sums, 0), answer.dx_with_constant_moments, tolerance()));
  }

  void CheckEveryKind(const Tensor& x) {
    for (const bool with_residual : {false, true}) {
      for (const bool relu : {false, true}) Check(x, with_residual, relu);
    }
  }
};
SINGA_DEVICE_SUITE(Normalizations);

TEST_P(Normalizations, MatchAtAwkwardSizes) {
  for (const size_t size : kAwkwardSizes) {
    for (const Shape& shape : {Shape{3, size}, {size, 3}, {2, size, 1, 2}}) {
      CheckMoments(Random(shape, 1, 4));
      CheckEveryKind(Random(shape));
    }
  }
}

TEST_P(Normalizations, TakeAnyLayoutAndRank) {
  for (const Shape& shape : {Shape{4, 5}, {2, 8, 3}, {2, 16, 3, 5}, {2, 3, 2, 2, 2}}) {
    for (const Tensor& x : Layouts(Random(shape))) {
      CheckMoments(x);
      CheckEveryKind(x);
    }
  }
}

TEST_P(Normalizations, SplitLargeWork) {
  const Tensor x = Random({5, 33, 25, 24});
  CheckMoments(x);
  Check(x, true, true);
  Check(Reshape(x, {50, 1980}), false, true);
}

TEST_P(Normalizations, TakeABatchOfZero) {
  const Tensor none = Random({0, 3, 2, 2});
  EXPECT_EQ(ChannelMoments(none).mean.shape(), Shape{3});
  CheckEveryKind(none);
}

TEST_P(Normalizations, MomentsSurviveALargeMeanOrAnOutlyingFirstValue) {
  CheckMoments(Random({3001, 3}, 9999, 10001));
  const Tensor x = Random({3001, 3});
  SliceRows(x, 0, 1).SetValue(1000);
  CheckMoments(x);
  EXPECT_TRUE(Near(ChannelMoments(Make({257, 1}, Values(257, 100))).variance, Values{0}));
}

// The mask is computed twice, and must agree even where the output is within rounding of 0.
TEST_P(Normalizations, GradientIsMaskedExactlyWhereTheOutputIsZero) {
  Normalization norm = RandomNormalization(257, true);
  const Tensor crossing =
      norm.moments.mean - norm.bias * Sqrt(norm.moments.variance + norm.epsilon) / norm.scale;
  const Tensor x = Reshape(crossing, {1, 257});
  const Tensor passed = Normalize(norm, x) > 0;
  Tensor dy = Make({1, 257}, Values(257, 1));
  const NormalizationSums sums = NormalizeGradientSums(norm, x, &dy);
  EXPECT_TRUE(Near(sums.bias, ValuesOf(passed)));
  EXPECT_TRUE(Near(NormalizeGradient(norm, x, dy, sums, 0) != 0, passed));
}

TEST_P(Normalizations, PassNaNThroughTheReluAndKeepItInItsChannel) {
  const Tensor x = Make({2, 2}, {kNaN, 1, 2, 3});
  EXPECT_TRUE(Near(ChannelMoments(x).mean, {kNaN, 2}));
  EXPECT_TRUE(Near(ChannelMoments(x).variance, {kNaN, 1}));
  const Tensor ones = Make({2}, {1, 1});
  const Normalization norm = {{ones * 2, ones}, ones, ones * 0, 0, true};
  EXPECT_TRUE(Near(Normalize(norm, x), {kNaN, 0, 0, 1}, tolerance()));
  EXPECT_TRUE(
      Near(Normalize(norm, x, Make({2, 2}, {0, kNaN, 1, 1})), {kNaN, kNaN, 1, 2}, tolerance()));
}

TEST_P(Normalizations, RefuseWhatDoesNotFit) {
  const Normalization norm = RandomNormalization(3, false);
  const Tensor x = Random({2, 3});
  Tensor other = Random({4, 3});
  EXPECT_THROW(ChannelMoments(Random({3})), InputError);
  EXPECT_THROW(Normalize(norm, Random({2, 4})), InputError);
  EXPECT_THROW(Normalize(norm, x, other), InputError);
  EXPECT_THROW(NormalizeGradientSums(norm, x, &other), InputError);
  EXPECT_THROW(NormalizeGradient(norm, x, other, {norm.scale, norm.bias}, 2), InputError);
  EXPECT_THROW(NormalizeGradient(norm, x, x, {Random({2}), Random({2})}, 2), InputError);
}

}  // namespace
}  // namespace singa::test
