// Attention against its definition, one number at a time.
#include <cmath>

#include "singa-like/core/autograd.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_index.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using Sees = std::function<bool(size_t query, size_t key)>;

// For one sample.
std::vector<double> AttentionByDefinition(const Tensor& q, const Tensor& k, const Tensor& v,
                                          const Sees& sees) {
  const auto [qs, ks, vs] =
      std::array{q.ToVector<double>(), k.ToVector<double>(), v.ToVector<double>()};
  const size_t heads = q.shape(2);
  const size_t size = q.shape(3);
  std::vector<double> y(q.Size());
  for (size_t row = 0; row < q.shape(1) * heads; ++row) {
    double total = 0;
    for (size_t key = 0; key < k.shape(1); ++key) {
      if (!sees(row / heads, key)) continue;
      const size_t at = ((key * k.shape(2)) + (row % heads * k.shape(2) / heads)) * size;
      double score = 0;
      for (size_t i = 0; i < size; ++i) score += qs[(row * size) + i] * ks[at + i];
      const double weight = std::exp(score / std::sqrt(size));
      total += weight;
      for (size_t i = 0; i < size; ++i) y[(row * size) + i] += weight * vs[at + i];
    }
    for (size_t i = 0; i < size && total > 0; ++i) y[(row * size) + i] /= total;
  }
  return y;
}

using AttentionOp = DeviceTest;
SINGA_DEVICE_SUITE(AttentionOp);

TEST_P(AttentionOp, FollowsItsDefinitionWithEachKindOfMask) {
  constexpr size_t kTokens = 101;
  const Tensor q = Random({1, kTokens, 4, 3}, -3, 3);
  const Tensor k = Random({1, kTokens, 2, 3}, -3, 3);
  const Tensor v = Random({1, kTokens, 2, 3});
  std::vector<double> texts(kTokens);
  for (size_t i = 2; i < 99; ++i) texts[i] = i < 40 ? 1 : i < 41 ? 2 : 3;
  const Tensor mask = Make({1, kTokens}, texts);
  const auto expect = [&](const Tensor& queries, const AttentionOptions& options,
                          const Sees& sees) {
    EXPECT_TRUE(Near(Attend(queries, k, v, options), AttentionByDefinition(queries, k, v, sees),
                     tolerance()));
  };
  expect(q, {}, [](size_t /*i*/, size_t /*j*/) { return true; });
  expect(q, {.causal = true}, [](size_t i, size_t j) { return j <= i; });
  expect(SliceOn(q, 0, 3, 1), {.causal = true}, [](size_t i, size_t j) { return j <= i + 98; });
  expect(q, {.key_mask = mask}, [&](size_t /*i*/, size_t j) { return texts[j] != 0; });
  expect(q, {true, mask, mask}, [&](size_t i, size_t j) {
    return j <= i && texts[j] != 0 && (texts[i] == texts[j] || texts[i] == 0);
  });
}

TEST_P(AttentionOp, TakesScoresWhoseExpWouldOverflow) {
  const Tensor q = Make({1, 1, 1, 1}, {100});
  const Tensor k = Make({1, 3, 1, 1}, {20, -20, 20});
  EXPECT_TRUE(Near(Attend(q, k, Make({1, 3, 1, 1}, {1, 50, 3})), {2}, tolerance()));
}

TEST_P(AttentionOp, RotatesEachValueWithTheOneHalfAHeadOn) {
  const Tensor x = Make({1, 1, 1, 4}, {1, 2, 3, 4});
  const double fast = 5;
  const double slow = 0.5;
  EXPECT_TRUE(
      Near(RotatePositions(x, 5, 100),
           {std::cos(fast) - (3 * std::sin(fast)), (2 * std::cos(slow)) - (4 * std::sin(slow)),
            (3 * std::cos(fast)) + std::sin(fast), (4 * std::cos(slow)) + (2 * std::sin(slow))},
           tolerance()));
}

TEST(AttentionOnCpu, NeedsMemoryInLineWithTheLength) {
  const auto peak = [](size_t tokens) {
    const auto device = std::make_shared<CppCPU>(DeviceOptions{.threads = 1});
    const Tensor x = Full({1, tokens, 1, 8}, 0.5, device).set_requires_grad();
    Backward(Mean(Attend(x, x, x, {.causal = true})));
    return device->memory_use().peak;
  };
  EXPECT_LT(peak(4000), 10 * peak(400));
}

TEST(AttentionOnCpu, RefusesMasksThatMeanSomethingElse) {
  const Tensor x = Full({1, 3, 1, 2}, 1);
  const auto with = [&](const std::vector<float>& mask) {
    return Rejection([&] { Attend(x, x, x, {.key_mask = Tensor::From({1, mask.size()}, mask)}); });
  };
  EXPECT_THAT(with({0, 0, -1e4}), testing::HasSubstr("has -10000 at token 3"));
  EXPECT_THAT(with({17, 4, 0}), testing::HasSubstr("1 for a token and 0 for padding"));
  EXPECT_THAT(with({1, 1}), testing::HasSubstr("one value for each token"));
}

}  // namespace
}  // namespace singa::test
