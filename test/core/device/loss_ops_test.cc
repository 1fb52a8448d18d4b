#include <cmath>
#include <cstdint>
#include <numbers>

#include "core/tensor/training_ops.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

constexpr std::array kLossKinds = {LossKind::kSoftmaxCrossEntropy, LossKind::kSigmoidCrossEntropy,
                                   LossKind::kCrossEntropy, LossKind::kBinaryCrossEntropy,
                                   LossKind::kSquaredError};

// One output's part of the loss, and the loss's derivative by it. The sums are over its row.
std::pair<double, double> LossTerm(LossKind kind, double x, double t, double exp_sum,
                                   double t_sum) {
  const auto binary = [t](double p) { return -t * std::log(p) - (1 - t) * std::log(1 - p); };
  switch (kind) {
    case LossKind::kSoftmaxCrossEntropy:
      return {-t * std::log(std::exp(x) / exp_sum), std::exp(x) / exp_sum * t_sum - t};
    case LossKind::kSigmoidCrossEntropy:
      return {binary(1 / (1 + std::exp(-x))), 1 / (1 + std::exp(-x)) - t};
    case LossKind::kCrossEntropy:
      return {-t * std::log(x), -t / x};
    case LossKind::kBinaryCrossEntropy:
      return {binary(x), (x - t) / (x * (1 - x))};
    case LossKind::kSquaredError:
      return {(x - t) * (x - t) / 2, x - t};
  }
  return {kNaN, kNaN};
}

std::vector<int> SpreadLabels(size_t samples, size_t classes) {
  std::vector<int> labels(samples);
  for (size_t i = 0; i < samples; ++i)
    labels[i] = static_cast<int>((classes - 1 + i * 5) % classes);
  return labels;
}

class LossOps : public DeviceTest {
 protected:
  Tensor Predictions(LossKind kind, const Shape& shape) {
    const bool probabilities =
        kind == LossKind::kCrossEntropy || kind == LossKind::kBinaryCrossEntropy;
    return probabilities ? Random(shape, 0.05, 0.95) : Random(shape, -4, 4);
  }

  // `rows` are the values that `target` stands for.
  static void Check(LossKind kind, const Tensor& x, const Tensor& target, const Values& rows) {
    SCOPED_TRACE(fmt::format("LossKind {} of {}", static_cast<int>(kind), ToString(x.shape())));
    const size_t width = x.shape(1);
    const Values xs = ValuesOf(x);
    Values losses(x.shape(0));
    Values dx(xs.size());
    for (size_t row = 0; row < losses.size(); ++row) {
      double exp_sum = 0;
      double t_sum = 0;
      for (size_t i = row * width; i < (row + 1) * width; ++i) {
        exp_sum += std::exp(xs[i]);
        t_sum += rows[i];
      }
      for (size_t i = row * width; i < (row + 1) * width; ++i) {
        const auto [loss, slope] = LossTerm(kind, xs[i], rows[i], exp_sum, t_sum);
        losses[row] += loss;
        dx[i] = 0.25 * slope;
      }
    }
    const LossSpec spec = {.kind = kind, .gradient_scale = 0.25};
    Tensor gradient;
    const Tensor out = ComputeLoss(spec, x, target, &gradient);
    EXPECT_EQ(out.shape(), Shape{x.shape(0)});
    EXPECT_TRUE(Near(out, losses, tolerance()));
    EXPECT_EQ(gradient.shape(), x.shape());
    EXPECT_TRUE(Near(gradient, dx, tolerance()));
    EXPECT_TRUE(SameBits(ComputeLoss(spec, x, target, nullptr), out));
  }

  void CheckWithLabels(LossKind kind, const Tensor& x) const {
    const std::vector<int> labels = SpreadLabels(x.shape(0), x.shape(1));
    Values rows(x.Size());
    for (size_t i = 0; i < labels.size(); ++i) rows[i * x.shape(1) + labels[i]] = 1;
    Check(kind, x, Layouts(Labels(labels)).back(), rows);
  }

  Tensor Totals(const Values& values) const {
    return Tensor::From({values.size()}, values, device());
  }
};
SINGA_DEVICE_SUITE(LossOps);

TEST_P(LossOps, MatchOnRowsOfValues) {
  for (const LossKind kind : kLossKinds) {
    for (const size_t size : kAwkwardSizes) {
      const Tensor target = Random({3, size}, 0, 1);
      Check(kind, Predictions(kind, {3, size}), target, ValuesOf(target));
    }
    for (const Tensor& target : Layouts(Random({33, 3}, 0, 1))) {
      Check(kind, Layouts(Predictions(kind, {33, 3}))[1], target, ValuesOf(target));
    }
  }
}

TEST_P(LossOps, MatchOnLabels) {
  for (const LossKind kind : kLossKinds) {
    for (const Shape& shape : check::ScoreSizes()) CheckWithLabels(kind, Predictions(kind, shape));
  }
}

TEST_P(LossOps, OnLogitsHoldAtExtremes) {
  Tensor dx;
  const Tensor x = Make({3, 2}, {0, 200, 1e30, 1e30, -kInf, 3});
  const Values losses = {200, std::numbers::ln2, 0};
  for (const Tensor& target : {Labels({0, 1, 1}), Make({3, 2}, {1, 0, 0, 1, 0, 1})}) {
    EXPECT_TRUE(Near(ComputeLoss({}, x, target, &dx), losses, tolerance()));
    EXPECT_TRUE(Near(dx, {-1, 1, 0.5, -0.5, 0, 0}, tolerance()));
  }
  const Tensor wide =
      ComputeLoss({LossKind::kSigmoidCrossEntropy}, Make({4, 1}, {1000, 1000, -1000, -1000}),
                  Make({4, 1}, {0, 1, 0, 1}), &dx);
  EXPECT_TRUE(Near(wide, {1000, 0, 0, 1000}, tolerance()));
  EXPECT_TRUE(Near(dx, {1, 0, 0, -1}, tolerance()));
}

TEST_P(LossOps, OfCertainAndRightProbabilitiesAreZero) {
  const Tensor x = Make({1, 2}, {0, 1});
  for (const LossKind kind : {LossKind::kCrossEntropy, LossKind::kBinaryCrossEntropy}) {
    Tensor dx;
    EXPECT_TRUE(Near(ComputeLoss({kind}, x, x, &dx), Values{0}, tolerance()));
    EXPECT_TRUE(std::isfinite(Sum(dx)));
  }
}

TEST_P(LossOps, PassNaNAndGiveItForLabelsOutOfRange) {
  for (const LossKind kind : kLossKinds) {
    const Tensor x = Make({5, 2}, {0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, kNaN, 0.5});
    Tensor dx;
    const Values losses = ValuesOf(ComputeLoss({kind}, x, Labels({1, 2, -1, INT32_MAX, 0}), &dx));
    for (size_t i = 0; i < losses.size(); ++i) {
      EXPECT_EQ(std::isnan(losses[i]), i > 0) << static_cast<int>(kind) << ", row " << i;
    }
  }
}

TEST_P(LossOps, SkipTheIgnoredLabel) {
  for (const LossKind kind : kLossKinds) {
    for (const int ignored : {-1, 0}) {
      const Tensor x = Predictions(kind, {2, 3});
      SliceRows(x, 0, 1).SetValue(kNaN);
      Tensor dx;
      Tensor kept_dx;
      const Tensor losses = ComputeLoss({kind, ignored}, x, Labels({ignored, 2}), &dx);
      const Tensor kept = ComputeLoss({kind}, SliceRows(x, 1, 2), Labels({2}), &kept_dx);
      EXPECT_TRUE(Near(losses, {0, kept.Item()}));
      EXPECT_TRUE(Near(SliceRows(dx, 0, 1), {0, 0, 0}));
      EXPECT_TRUE(Near(SliceRows(dx, 1, 2), kept_dx));
    }
  }
}

TEST_P(LossOps, RefuseWhatDoesNotFit) {
  const Tensor x = Random({2, 3});
  EXPECT_THROW(ComputeLoss({}, x, Labels({0, 1, 2}), nullptr), InputError);
  EXPECT_THROW(ComputeLoss({}, x, Random({2, 4}), nullptr), InputError);
  EXPECT_THROW(ComputeHits(x, Labels({0}), 1), InputError);
}

TEST_P(LossOps, HitsMatchTheLabelsRank) {
  for (const Shape& shape : {Shape{0, 3}, {7, 2}, {257, 7}, {33, 33}, {5, 257}}) {
    const Tensor x = Random(shape, 0, 6).AsType(kInt).AsType(type());  // Many ties.
    const Values xs = ValuesOf(x);
    const std::vector<int> labels = SpreadLabels(shape[0], shape[1]);
    for (const size_t top_k : {1, 3, 100}) {
      Values hits;
      for (const size_t label : labels) {
        const double* row = &xs[hits.size() * shape[1]];
        size_t ahead = 0;
        for (size_t k = 0; k < shape[1]; ++k) {
          if (row[k] > row[label] || (row[k] == row[label] && k < label)) ++ahead;
        }
        hits.push_back(ahead < top_k ? 1 : 0);
      }
      EXPECT_TRUE(Near(ComputeHits(Layouts(x)[top_k % 2], Labels(labels), top_k), hits));
    }
  }
}

TEST_P(LossOps, HitsMissOnNaNAndLabelsOutOfRange) {
  const Tensor x = Make({5, 2}, {1, kNaN, kNaN, 1, 1, 2, 1, 2, 1, 2});
  EXPECT_TRUE(Near(ComputeHits(x, Labels({0, 0, 2, -1, 0}), 2), {0, 0, 0, 0, 1}));
}

TEST_P(LossOps, TallyAddsStepsUp) {
  Tensor totals = Totals(Values(kTotalsEntries, 0));
  Tally(Make({257}, Counting(257)), Make({257}, Values(257, 1)), {}, &totals);
  Tally(Make({3}, {1, 0, 3}), {}, Totals({2}), &totals);
  const Values values = ValuesOf(totals);
  EXPECT_EQ(values[kLossSum], 32900);
  EXPECT_EQ(values[kHitSum], 257);
  EXPECT_EQ(values[kSampleCount], 259);
  EXPECT_EQ(values[kStepCount], 2);
  EXPECT_EQ(values[kHalted], 0);
  Tally(Make({0}, {}), {}, {}, &totals);
  EXPECT_EQ(ValuesOf(totals)[kSampleCount], 259);
}

TEST_P(LossOps, TallyHaltsForGoodAtALossThatIsNotFinite) {
  for (const double bad : {kNaN, kInf}) {
    Tensor totals = Totals(Values(kTotalsEntries, 0));
    const Tensor ones = Make({2}, {1, 1});
    Tally(ones, ones, {}, &totals);
    Values expected = ValuesOf(totals);
    expected[kHalted] = 1;
    Tally(Make({2}, {1, bad}), ones, {}, &totals);
    Tally(ones, ones, {}, &totals);
    EXPECT_TRUE(Near(totals, expected));
  }
}

}  // namespace
}  // namespace singa::test
