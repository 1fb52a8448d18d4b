#include <algorithm>
#include <cmath>

#include "singa-like/core/tensor_math.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

constexpr std::array kValueReductions = {ReduceOp::kSum, ReduceOp::kSumAbs, ReduceOp::kSumSquares,
                                         ReduceOp::kMax, ReduceOp::kMin};

// The values that each element of the result is made from.
std::vector<Values> GroupsOf(const Tensor& x, const Shape& axes, Shape* kept) {
  Shape order;
  for (size_t axis = 0; axis < x.nDim(); ++axis) {
    if (std::ranges::count(axes, axis) != 0) continue;
    order.push_back(axis);
    kept->push_back(x.shape(axis));
  }
  order.insert(order.end(), axes.begin(), axes.end());
  const Values values = ValuesOf(Transpose(x, order));
  const size_t length = values.size() / Product(*kept);
  std::vector<Values> groups;
  for (size_t i = 0; i < values.size(); i += length) {
    groups.emplace_back(&values[i], &values[i] + length);
  }
  return groups;
}

double ReduceReference(ReduceOp op, const Values& group) {
  if (op == ReduceOp::kMax) return std::ranges::max(group);
  if (op == ReduceOp::kMin) return std::ranges::min(group);
  if (op == ReduceOp::kArgMax) {
    return static_cast<double>(std::ranges::max_element(group) - group.begin());
  }
  double sum = 0;
  for (const double x : group) {
    sum += op == ReduceOp::kSum ? x : std::abs(x) * (op == ReduceOp::kSumAbs ? 1 : std::abs(x));
  }
  return sum;
}

class Reductions : public DeviceTest {
 protected:
  static void Check(const Tensor& x, const Shape& axes) {
    Shape kept;
    const std::vector<Values> groups = GroupsOf(x, axes, &kept);
    std::vector<ReduceOp> ops(kValueReductions.begin(), kValueReductions.end());
    if (axes.size() == 1) ops.push_back(ReduceOp::kArgMax);
    for (const ReduceOp op : ops) {
      Values expected;
      for (const Values& group : groups) expected.push_back(ReduceReference(op, group));
      const Tensor out = Reduce(op, x, axes);
      EXPECT_EQ(out.shape(), kept);
      EXPECT_EQ(out.data_type(), op == ReduceOp::kArgMax ? kInt : type());
      EXPECT_TRUE(Near(out, expected, op == ReduceOp::kArgMax ? 0 : tolerance()))
          << "ReduceOp " << static_cast<int>(op) << " of " << ToString(x.shape()) << " over "
          << ToString(axes) << " with strides " << ToString(x.stride());
      EXPECT_TRUE(SameBits(Reduce(op, x, axes), out));
    }
  }
};
SINGA_DEVICE_SUITE(Reductions);

TEST_P(Reductions, MatchAtAwkwardSizes) {
  for (const auto& [shape, axes] : check::ReductionSizes()) {
    Check(Random(shape, -2, -1), axes);
    Check(Random(shape, 1, 2), axes);
  }
}

TEST_P(Reductions, TakeAnyAxesOfAnyLayout) {
  for (const Tensor& x : Layouts(Random({2, 5, 3, 4}))) {
    for (const Shape& axes : {Shape{0}, {1}, {2}, {3}, {0, 2}, {3, 1}, {2, 3}, {0, 2, 3}}) {
      Check(x, axes);
    }
    EXPECT_TRUE(Near(Reduce(ReduceOp::kMax, x), Reduce(ReduceOp::kMax, x, {0, 1, 2, 3})));
  }
  Check(Broadcast(Random({3, 1}), {2, 3, 4}), {2});
}

TEST_P(Reductions, SumInFloat64) {
  Values values(257, 1);
  values.front() = 1e8;
  values.back() = -1e8;
  const Tensor x = Make({257}, values);
  EXPECT_EQ(Sum(x, 0).Item(), 255);
  EXPECT_TRUE(
      Near(Sum(Contiguous(Broadcast(Reshape(x, {257, 1}), {257, 17})), 0), Values(17, 255)));
}

TEST_P(Reductions, PassNaNFromAnyPlace) {
  for (const size_t place : {0, 5, 16, 32}) {
    Values values = Counting(33);
    values[place] = values[32] = kNaN;
    for (const Tensor& x : Layouts(Broadcast(Make({33}, values), {2, 33}))) {
      for (const ReduceOp op : kValueReductions)
        EXPECT_TRUE(Near(Reduce(op, x, {1}), {kNaN, kNaN}));
      EXPECT_TRUE(Near(ArgMax(x, 1), Values(2, static_cast<double>(place))));
    }
  }
}

TEST_P(Reductions, FindTheFirstMaximumAndInfinities) {
  const Tensor x = Make({3, 3}, {1, 4, 4, -kInf, -kInf, -kInf, kInf, kInf, kInf});
  EXPECT_TRUE(Near(ArgMax(x, 1), {1, 0, 0}));
  EXPECT_TRUE(Near(Max(x, 1), {4, -kInf, kInf}));
  EXPECT_TRUE(Near(Min(x, 1), {1, -kInf, kInf}));
  EXPECT_TRUE(Near(Average(x, 1), {3, -kInf, kInf}, tolerance()));
}

TEST_P(Reductions, TakeIntegers) {
  const Tensor x = Labels({16777217, 2, -4});
  EXPECT_EQ(Sum(x), 16777215);
  EXPECT_EQ(Max(x, 0).Item(), 16777217);
  EXPECT_EQ(Sum(Labels({200, 200}).AsType(kUChar), 0).Item(), 400);
  EXPECT_EQ(Sum(Labels({-(1 << 30), -(1 << 30)}), 0).Item(), INT32_MIN);
  EXPECT_THROW(Sum(Labels({1 << 30, 1 << 30}), 0), InputError);
  const Tensor mean = Average(Labels({200, 201}).AsType(kUChar), 0);
  EXPECT_EQ(mean.data_type(), kFloat32);
  EXPECT_EQ(mean.Item(), 200.5);
}

TEST_P(Reductions, TakeABatchOfZero) {
  const Tensor none = Random({0, 3});
  LeaveNaNs({3}, device(), type());
  EXPECT_TRUE(Near(Sum(none, 0), {0, 0, 0}));
  EXPECT_EQ(Sum(none), 0);
  EXPECT_EQ(ArgMax(none, 1).shape(), Shape{0});
  EXPECT_THROW(Max(none, 0), InputError);
}

TEST_P(Reductions, RefuseWrongAxes) {
  const Tensor x = Random({2, 3});
  EXPECT_THROW(Sum(x, 2), InputError);
  EXPECT_THROW(Average(x, 2), InputError);
  EXPECT_THROW(Reduce(ReduceOp::kSum, x, {1, 1}), InputError);
  EXPECT_THROW(Reduce(ReduceOp::kArgMax, x, {0, 1}), InputError);
}

}  // namespace
}  // namespace singa::test
