#include <algorithm>
#include <cmath>

#include "core/tensor/norm_ops.h"
#include "core/tensor/pooling_ops.h"
#include "singa-like/core/nn_ops.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

constexpr std::array kEveryLimits = {Limits{}, Limits::Relu(), Limits{-0.5, 0.75}};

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
    const double held = std::clamp(answer.y[i], norm.limits.low, norm.limits.high);
    if (held != answer.y[i] || (held == 0 && norm.limits == Limits::Relu())) answer.masked[i] = 0;
    answer.y[i] = held;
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

  Normalization RandomNormalization(size_t channels, const Limits& limits) {
    return {{Random({channels}), Random({channels}, 0.5, 2)},
            Random({channels}, -2, 2),
            Random({channels}),
            0.01,
            limits};
  }

  void Check(const Tensor& x, bool with_residual, const Limits& limits) {
    SCOPED_TRACE(
        fmt::format("{}, residual {}, low {}", ToString(x.shape()), with_residual, limits.low));
    Normalization norm = RandomNormalization(x.shape(1), limits);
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
      norm.limits = {};
    }
    const size_t count = Channels(x.shape()).values;
    EXPECT_TRUE(Near(NormalizeGradient(norm, x, g, sums, count), answer.dx, tolerance()));
    EXPECT_TRUE(
        Near(NormalizeGradient(norm, x, g, sums, 0), answer.dx_with_constant_moments, tolerance()));
  }

  void CheckEveryKind(const Tensor& x) {
    for (const Limits& limits : kEveryLimits) Check(x, false, limits);
    for (const Limits& limits : {Limits{}, Limits::Relu()}) Check(x, true, limits);
  }

  void CheckPooled(const Normalization& norm, const PoolingSpec& spec, const Tensor& x) {
    SCOPED_TRACE(fmt::format("{}, kernel {}, low {}", ToString(x.shape()), spec.window.kernel[0],
                             norm.limits.low));
    Tensor choice;
    Tensor chosen;
    Tensor separate_choice;
    const Tensor y = NormalizeAndPool(norm, spec, x, &choice, &chosen);
    EXPECT_TRUE(Near(y, Pool(spec, Normalize(norm, x), &separate_choice)));
    EXPECT_TRUE(Near(choice, separate_choice));
    EXPECT_TRUE(Near(y, Normalize(norm, chosen)));
    EXPECT_TRUE(SameBits(NormalizeAndPool(norm, spec, x), y));

    Tensor dy = Random(y.shape());
    const NormalizationAnswer answer =
        NormalizationReference(norm, x, {}, PoolGradient(spec, dy, choice, x.shape()));
    EXPECT_TRUE(Near(y, Pool(spec, Make(x.shape(), answer.y)), tolerance()));
    const NormalizationSums sums = NormalizeGradientSums(norm, chosen, &dy);
    EXPECT_TRUE(NearInNorm(sums.scale, answer.dscale));
    EXPECT_TRUE(NearInNorm(sums.bias, answer.dbias));
    const auto dx = [&](size_t count) {
      LeaveNaNs(x.shape(), device(), type());
      return NormalizeAndPoolGradient(norm, spec, x, dy, choice, sums, count);
    };
    EXPECT_TRUE(Near(dx(Channels(x.shape()).values), answer.dx, tolerance()));
    EXPECT_TRUE(Near(dx(0), answer.dx_with_constant_moments, tolerance()));
  }
};
SINGA_DEVICE_SUITE(Normalizations);

TEST_P(Normalizations, MatchAtAwkwardSizes) {
  for (const Shape& shape : check::NormalizationSizes()) {
    CheckMoments(Random(shape, 1, 4));
    if (Product(shape) < 2000) {
      CheckEveryKind(Random(shape));
    } else {
      Check(Random(shape), true, Limits::Relu());
      Check(Random(shape), false, kEveryLimits[2]);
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

TEST_P(Normalizations, JoinMaxPoolingOverManyWindows) {
  const std::vector<PoolingSpec> specs = {{{{2, 2}, {2, 2}}},
                                          {{{2, 2}, {2, 2}}, true, true},
                                          {{{3, 3}, {2, 2}, {1, 1}}},
                                          {{{3, 2}, {1, 3}, {0, 1}}},
                                          {{{7, 6}}}};
  for (const PoolingSpec& spec : specs) {
    for (const Limits& limits : kEveryLimits) {
      Normalization norm = RandomNormalization(4, limits);
      norm.scale = Make({4}, {1.5, -0.75, 0, -2});
      CheckPooled(norm, spec, Random({2, 4, 7, 6}));
    }
  }
  for (const auto& [shape, window] : check::PoolingSizes())
    CheckPooled(RandomNormalization(shape[1], Limits::Relu()), {window}, Random(shape));
}

TEST_P(Normalizations, PassTheGradientAtAClipsBoundsButNotAtAReluZero) {
  const Tensor one = Make({1}, {1});
  Normalization norm = {{one * 0, one}, one, one * 0, 0, {0, 6}};
  const Tensor x = Make({1, 1, 2, 4}, {-1, 0, 0, -1, 6, 7, 7, 6});
  const Tensor dy = Make(x.shape(), Values(8, 1));
  EXPECT_TRUE(Near(NormalizeGradient(norm, x, dy, {}, 0), {0, 1, 1, 0, 1, 0, 0, 1}));

  // The clip makes each pair equal, so the first is chosen, though the second may be larger.
  const PoolingSpec pairs = {{{1, 2}, {1, 2}}};
  Tensor choice;
  EXPECT_TRUE(Near(NormalizeAndPool(norm, pairs, x, &choice), {0, 0, 6, 6}));
  EXPECT_TRUE(Near(
      NormalizeAndPoolGradient(norm, pairs, x, Make({1, 1, 2, 2}, Values(4, 1)), choice, {}, 0),
      {0, 0, 1, 0, 1, 0, 0, 0}));

  norm.limits = Limits::Relu();
  EXPECT_TRUE(Near(NormalizeGradient(norm, x, dy, {}, 0), {0, 0, 0, 0, 1, 1, 1, 1}));
}

TEST_P(Normalizations, PassNaNThroughThePoolingFromAnyPlace) {
  const Tensor x = Make({1, 4, 2, 2}, {kNaN, 1, 2, 3, 1, kNaN, 3, 2, 1, 2, kNaN, 3, 3, 2, 1, kNaN});
  for (const Limits& limits : kEveryLimits) {
    EXPECT_TRUE(
        Near(NormalizeAndPool(RandomNormalization(4, limits), {{{2, 2}}}, x), Values(4, kNaN)));
  }
}

TEST_P(Normalizations, TakeABatchOfZero) {
  const Tensor none = Random({0, 3, 2, 2});
  EXPECT_EQ(ChannelMoments(none).mean.shape(), Shape{3});
  CheckEveryKind(none);
  CheckPooled(RandomNormalization(3, {}), {{{2, 2}}}, none);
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
  Normalization norm = RandomNormalization(257, Limits::Relu());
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
  const Normalization norm = {{ones * 2, ones}, ones, ones * 0, 0, Limits::Relu()};
  EXPECT_TRUE(Near(Normalize(norm, x), {kNaN, 0, 0, 1}, tolerance()));
  EXPECT_TRUE(
      Near(Normalize(norm, x, Make({2, 2}, {0, kNaN, 1, 1})), {kNaN, kNaN, 1, 2}, tolerance()));
}

TEST_P(Normalizations, RefuseWhatDoesNotFit) {
  const Normalization norm = RandomNormalization(3, {});
  const Tensor x = Random({2, 3});
  Tensor other = Random({4, 3});
  EXPECT_THROW(ChannelMoments(Random({3})), InputError);
  EXPECT_THROW(Normalize(norm, Random({2, 4})), InputError);
  EXPECT_THROW(Normalize(norm, x, other), InputError);
  EXPECT_THROW(NormalizeGradientSums(norm, x, &other), InputError);
  EXPECT_THROW(NormalizeGradient(norm, x, other, {norm.scale, norm.bias}, 2), InputError);
  EXPECT_THROW(NormalizeGradient(norm, x, x, {Random({2}), Random({2})}, 2), InputError);
  Tensor dy = x;
  EXPECT_THROW(NormalizeGradientSums(RandomNormalization(3, {0, 6}), x, &dy, x), InputError);
  const Tensor images = Random({1, 3, 2, 2});
  EXPECT_THROW(NormalizeAndPool(norm, {{{2, 2}}, false}, images), InputError);
  EXPECT_THROW(NormalizeAndPool(norm, {{{2, 2}}}, x), InputError);
  EXPECT_THROW(NormalizeAndPoolGradient(norm, {{{2, 2}}}, images, images, images, {}, 0),
               InputError);
}

}  // namespace
}  // namespace singa::test
