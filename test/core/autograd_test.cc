#include "singa-like/core/autograd.h"

#include <thread>

#include "singa-like/core/platform.h"
#include "singa-like/core/tensor_index.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

Tensor Leaf(const std::vector<double>& values) {
  return Tensor::From({values.size()}, values).set_requires_grad();
}

TEST(Autograd, GradientsAddUpUntilTheyAreDropped) {
  const Tensor w = Leaf({1, -2});
  EXPECT_TRUE(w.grad().empty());
  for (int pass = 0; pass < 2; ++pass) Backward(Sum(w * w + w, {}));
  EXPECT_TRUE(Near(w.grad(), {6, -6}));
  ZeroGrad({w});
  EXPECT_TRUE(w.grad().empty());
}

TEST(Autograd, DerivativesOfAnyOrder) {
  const Tensor x = Leaf({2});
  Tensor y = Pow(x, 4);
  for (const double expected : {32, 48, 48, 24}) {
    y = Grad(y, x, {.create_graph = true});
    EXPECT_EQ(y.Item(), expected);
  }
  EXPECT_TRUE(x.grad().empty());
}

TEST(Autograd, NothingIsRecordedUnderNoGradOrAfterDetach) {
  Tensor w = Leaf({3});
  EXPECT_FALSE((w.Detach() * 2).requires_grad());
  const NoGrad guard;
  EXPECT_FALSE((w * 2).requires_grad());
  w -= 1;
  EXPECT_TRUE(w.requires_grad() && w.is_leaf());
  EXPECT_EQ(w.Item(), 2);
  std::thread([&] { EXPECT_TRUE((w * 2).requires_grad()); }).join();
}

TEST(Autograd, NoGradientVanishesInSilence) {
  Tensor w = Leaf({1, 2});
  EXPECT_THAT(Rejection([&] { w += 1; }), HasSubstr("Detach"));
  EXPECT_THAT(Rejection([&] { w.View({1}, {1}); }), HasSubstr("Detach"));
  EXPECT_THAT(Rejection([&] { w.data<double>(); }), HasSubstr("Detach"));
  EXPECT_THAT(Rejection([&] { Backward(w * 2); }), HasSubstr("reduce it to one value"));
  EXPECT_THAT(Rejection([&] { Grad(Sum(w, {}), Leaf({1})); }), HasSubstr("allow_unused"));

  EXPECT_THAT(Rejection([&] { Sum(w * w); }), HasSubstr("Sum(x, {})"));

  Tensor factor = Tensor::From<double>({2}, {3, 4});
  const Tensor changed = Sum(w * factor, {});
  factor += 1;
  EXPECT_THAT(Rejection([&] { Backward(changed); }), HasSubstr("changed in place"));
  EXPECT_TRUE(w.grad().empty());

  const Tensor used = Sum(w * w, {});
  Backward(used);
  EXPECT_THAT(Rejection([&] { Backward(used); }), HasSubstr("retain_graph"));
}

Tensor Cube(const Tensor& x, bool first_order_only) {
  Operation op("Cube", {x});
  if (first_order_only) op.FirstOrderOnly();
  return op.Result(x * x * x, [x = op.Save(x)](const Tensor& dy) { return 3 * dy * Square(*x); });
}

TEST(Autograd, AFunctionWithItsOwnDerivative) {
  const Tensor x = Leaf({2});
  EXPECT_EQ(Grad(Grad(Cube(x, false), x, {.create_graph = true}), x).Item(), 12);
  const Tensor slope = Grad(Cube(x, true), x, {.create_graph = true});
  EXPECT_EQ(slope.Item(), 12);
  EXPECT_THAT(Rejection([&] { Grad(slope, x); }), HasSubstr("Cube: only its first derivative"));
}

TEST(Autograd, AGuardWithinAnOperationDoesNotOutlastIt) {
  const Tensor x = Leaf({2});
  const auto twice = [&] {
    Operation op("twice", {x});
    const NoGrad guard;
    return op.Result(x * 2, [](const Tensor& dy) { return dy * 2; });
  };
  const Tensor y = twice();
  EXPECT_EQ(Grad(y * x, x).Item(), 8);
}

TEST(Autograd, AMillionOperationsDeepNeitherOverflowsNorLeaks) {
  constexpr int kDepth = 1'000'000;
  const auto device = std::make_shared<CppCPU>();
  const Tensor one = Full({}, 1, device, kFloat64).set_requires_grad();
  const size_t before = device->memory_use().in_use;
  for (const bool differentiated : {true, false}) {
    Tensor y = one;
    for (int i = 0; i < kDepth; ++i) y = y * one;
    EXPECT_EQ(differentiated ? Grad(y, one).Item() - kDepth : y.Item(), 1);
  }
  EXPECT_EQ(device->memory_use().in_use, before);
}

TEST(Autograd, AGradientWithItsOwnHistoryMakesNoCycle) {
  const auto device = std::make_shared<CppCPU>();
  {
    const Tensor w = Full({100}, 1, device).set_requires_grad();
    Backward(Sum(Exp(w * w), {}), {.create_graph = true});
    EXPECT_TRUE(w.grad().requires_grad());
  }
  EXPECT_EQ(device->memory_use().in_use, 0);
}

TEST(Integers, ArithmeticIsExactOrAnError) {
  constexpr int64_t kLarge = (int64_t{1} << 62) + 1;
  const Tensor x = Tensor::From<int64_t>({2}, {kLarge, -7});
  EXPECT_THAT((x + 2).ToVector<int64_t>(), testing::ElementsAre(kLarge + 2, -5));
  EXPECT_THAT(Map(MapOp::kFloorDivide, x, 2).ToVector<int64_t>(),
              testing::ElementsAre(kLarge / 2, -4));
  EXPECT_EQ(Sum<int64_t>(x), kLarge - 7);
  EXPECT_THAT(Equal(x, kLarge - 1).ToVector<bool>(), testing::ElementsAre(false, false));
  EXPECT_THAT(Rejection([&] { x * 2; }), HasSubstr("does not fit int64"));
}

}  // namespace
}  // namespace singa::test
