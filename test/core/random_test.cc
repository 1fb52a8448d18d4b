#include "singa-like/core/random.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/device/scalar_formulas.h"
#include "singa-like/core/platform.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

class RandomTensors : public DeviceTest {
 protected:
  Tensor Zeros(const Shape& shape) const { return {shape, device(), type()}; }
  Tensor Step(double step) const { return Tensor::From({1}, Values{step}, device()); }
};
SINGA_DEVICE_SUITE(RandomTensors);

enum class Draw { kUniform, kGaussian, kBernoulli };
constexpr std::array kDraws = {Draw::kUniform, Draw::kGaussian, Draw::kBernoulli};

Tensor Drawn(Draw draw, Tensor like, const RandomKey& key) {
  if (draw == Draw::kBernoulli) return BernoulliLike(like, 0.5, key);
  draw == Draw::kUniform ? Uniform(-1, 1, &like, key) : Gaussian(0, 1, &like, key);
  return like;
}

// The mean of (x − centre)^power.
double MomentOf(const Values& values, double centre, int power) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value - centre, power);
  return sum / static_cast<double>(values.size());
}

TEST_P(RandomTensors, AreTheSameOnAnyLayoutTypeAndDevice) {
  const Shape shape = {3, 5, 2, 7};
  for (const Draw draw : kDraws) {
    const RandomKey key = {.seed = 7, .stream = 2, .step = Tensor::From({1}, Values{3})};
    const Tensor expected = Drawn(draw, Tensor(shape, kFloat64), key);
    for (const Tensor& like : Layouts(Zeros(shape))) {
      EXPECT_TRUE(Near(Drawn(draw, like, {.seed = 7, .stream = 2, .step = Step(3)}), expected,
                       tolerance()));
    }
  }
}

TEST(LargeRandomTensors, AreTheSameWhenTransposedAndNeedLittleMoreMemory) {
  const auto device = Platform::CreateDevice("cpu");
  Tensor transposed = Transpose(Tensor({2049, 2051}, device));
  Uniform(0, 1, &transposed, {.seed = 7, .first_sample = 3});
  EXPECT_LT(device->memory_use().peak, 1.1 * transposed.MemSize());
  Tensor expected(transposed.shape(), device);
  Uniform(0, 1, &expected, {.seed = 7, .first_sample = 3});
  EXPECT_TRUE(SameBits(transposed, expected));
}

TEST_P(RandomTensors, DoNotDependOnHowTheBatchIsSplit) {
  for (const Draw draw : kDraws) {
    const Tensor whole = Drawn(draw, Zeros({7, 3, 11}), {.seed = 1});
    for (size_t first = 0; first < 5; ++first) {
      const Tensor part = Drawn(draw, Zeros({3, 3, 11}), {.seed = 1, .first_sample = first});
      EXPECT_TRUE(SameBits(part, SliceRows(whole, first, first + 3))) << first;
    }
    const Tensor large = Drawn(draw, Zeros({1001, 101}), {.seed = 1});
    EXPECT_TRUE(SameBits(Drawn(draw, Zeros({2, 101}), {.seed = 1, .first_sample = 999}),
                         SliceRows(large, 999, 1001)));
    EXPECT_EQ(Drawn(draw, Zeros({0, 3}), {}).shape(), (Shape{0, 3}));
  }
}

TEST_P(RandomTensors, ChangeWithEveryPartOfTheKey) {
  const std::vector<RandomKey> keys = {{},
                                       {.seed = 1},
                                       {.seed = 1UL << 32U},
                                       {.stream = 1},
                                       {.step = Step(1)},
                                       {.step = Step(2)},
                                       {.first_sample = 1UL << 40U}};
  Values all;
  for (const RandomKey& key : keys) {
    for (const double value : ValuesOf(Drawn(Draw::kUniform, Zeros({1, 16}), key))) {
      all.push_back(value);
    }
  }
  std::ranges::sort(all);
  EXPECT_EQ(std::ranges::adjacent_find(all), all.end());
  EXPECT_TRUE(SameBits(Drawn(Draw::kUniform, Zeros({9}), {.step = Step(0)}),
                       Drawn(Draw::kUniform, Zeros({9}), {})));
}

// The answers published with the generator, for a key and counter of all zeros and all ones.
TEST_P(RandomTensors, ComeFromPhilox) {
  Tensor x = Zeros({4});
  Uniform(0, 0x1p32, &x, {});
  EXPECT_TRUE(Near(x, Make({4}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8})));
  EXPECT_THAT(Philox(UINT64_MAX, UINT32_MAX, UINT32_MAX, UINT64_MAX).word,
              testing::ElementsAre(0x408f276dU, 0x41c83b0eU, 0xa20bc7c6U, 0x6d5451fdU));
}

// Each limit below is about five standard errors of 20,000 draws.

TEST_P(RandomTensors, UniformHasItsRangeAndMoments) {
  Tensor x = Zeros({20000});
  Uniform(2, 5, &x, {.seed = 3});
  const Values values = ValuesOf(x);
  EXPECT_NEAR(MomentOf(values, 0, 1), 3.5, 0.031);
  EXPECT_NEAR(MomentOf(values, 3.5, 2), 0.75, 0.024);
  EXPECT_GE(std::ranges::min(values), 2);
  EXPECT_LT(std::ranges::max(values), 5);
}

TEST_P(RandomTensors, UniformNeverRoundsUpToItsEnd) {
  Tensor x = Zeros({257});
  Uniform(1 << 22, (1 << 22) + 1, &x, {});  // float32 has steps of ½ here.
  EXPECT_LT(std::ranges::max(ValuesOf(x)), (1 << 22) + 1);
}

TEST_P(RandomTensors, GaussianHasItsMomentsAndUnrelatedNeighbours) {
  Tensor x = Zeros({20000});
  Gaussian(1, 2, &x, {.seed = 3});
  const Tensor unit = (x - 1) / 2;
  const Values values = ValuesOf(unit);
  EXPECT_NEAR(MomentOf(values, 0, 1), 0, 0.036);
  EXPECT_NEAR(MomentOf(values, 0, 2), 1, 0.05);
  EXPECT_NEAR(MomentOf(values, 0, 3), 0, 0.14);
  EXPECT_NEAR(MomentOf(values, 0, 4), 3, 0.35);
  for (size_t lag = 1; lag <= 4; ++lag) {
    const Tensor products = SliceRows(unit, lag, 20000) * SliceRows(unit, 0, 20000 - lag);
    EXPECT_NEAR(Sum(products) / 20000, 0, 0.036) << lag;
  }
}

TEST_P(RandomTensors, BernoulliHoldsItsValueOrZero) {
  const Tensor mask = BernoulliLike(Zeros({20000}), 0.25, {.seed = 3}, 4);
  EXPECT_NEAR(Sum(mask == 4) / 20000, 0.25, 0.016);
  EXPECT_EQ(Sum(mask == 4) + Sum(mask == 0), 20000);
  EXPECT_EQ(Sum(BernoulliLike(Zeros({257}), 1, {})), 257);
  EXPECT_EQ(Sum(BernoulliLike(Zeros({257}), 0, {})), 0);
}

TEST_P(RandomTensors, RefuseImpossibleSettings) {
  Tensor x = Zeros({3});
  EXPECT_THROW(Uniform(2, 1, &x, {}), InputError);
  EXPECT_THROW(Gaussian(0, -1, &x, {}), InputError);
  EXPECT_THROW(BernoulliLike(x, 1.5, {}), InputError);
  EXPECT_THROW(BernoulliLike(x, kNaN, {}), InputError);
  EXPECT_THROW(Uniform(0, 1, &x, {.step = Labels({1})}), InputError);
}

TEST(Permutations, HoldEachIndexOnceAndFollowTheirKey) {
  std::vector<int32_t> order = Permutation(257, 1, 2);
  EXPECT_EQ(order, Permutation(257, 1, 2));
  EXPECT_NE(order, Permutation(257, 2, 2));
  EXPECT_NE(order, Permutation(257, 1, 3));
  std::ranges::sort(order);
  EXPECT_EQ(Values(order.begin(), order.end()), Counting(257));
  EXPECT_TRUE(Permutation(0, 1, 2).empty());
  EXPECT_THROW(Permutation(1UL << 32U, 1, 2), InputError);
}

TEST(Permutations, AreEquallyLikely) {
  std::map<std::vector<int32_t>, int> counts;
  for (uint32_t stream = 0; stream < 6000; ++stream) ++counts[Permutation(3, 0, stream)];
  EXPECT_EQ(counts.size(), 6);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 1000, 145);
}

}  // namespace
}  // namespace singa::test
