#include <cfloat>
#include <cmath>
#include <numbers>

#include "singa-like/core/tensor_math.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

constexpr double kSettingA = -0.5;
constexpr double kSettingB = 0.75;

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }
double Normal(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double TanhOfCubic(double x) {
  return std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}

double Softplus(double x) { return x > 40 ? x : std::log1p(std::exp(x)); }

// NOLINTNEXTLINE(readability-function-cognitive-complexity): a table of formulas
double MapReference(MapOp op, double x, double y) {
  const double a = kSettingA;
  const double b = kSettingB;
  // clang-format off
  switch (op) {
    using enum MapOp;
    case kAdd: return x + y;
    case kSubtract: return x - y;
    case kMultiply: return x * y;
    case kDivide: return x / y;
    case kPow: return std::pow(x, y);
    case kMaximum: return std::isunordered(x, y) ? kNaN : std::max(x, y);
    case kMinimum: return std::isunordered(x, y) ? kNaN : std::min(x, y);
    case kLess: return x < y ? 1 : 0;
    case kLessEqual: return x <= y ? 1 : 0;
    case kEqual: return x == y ? 1 : 0;
    case kNotEqual: return x != y ? 1 : 0;
    case kAxpby: return a * x + b * y;
    case kAbs: return std::abs(x);
    case kSign: return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case kSqrt: return std::sqrt(x);
    case kExp: return std::exp(x);
    case kLog: return std::log(x);
    case kSin: return std::sin(x);
    case kCos: return std::cos(x);
    case kTan: return std::tan(x);
    case kAsin: return std::asin(x);
    case kAcos: return std::acos(x);
    case kAtan: return std::atan(x);
    case kSinh: return std::sinh(x);
    case kCosh: return std::cosh(x);
    case kAsinh: return std::asinh(x);
    case kAcosh: return std::acosh(x);
    case kAtanh: return std::atanh(x);
    case kSigmoid: return Logistic(x);
    case kTanh: return std::tanh(x);
    case kSwish: return x * Logistic(x);
    case kRelu: return x > 0 || std::isnan(x) ? x : y * x;
    case kClip: return std::isnan(x) ? x : std::min(std::max(x, a), b);
    case kReluGradient: return y > 0 ? x : a * x;
    case kSigmoidGradient: return x * y * (1 - y);
    case kTanhGradient: return x * (1 - y * y);
    case kSwishGradient: return x * Logistic(y) * (1 + y * Logistic(-y));
    case kClipGradient: return a <= y && y <= b ? x : 0;
    case kLog1p: return std::log1p(x);
    case kRsqrt: return 1 / std::sqrt(x);
    case kErf: return std::erf(x);
    case kFloor: return std::floor(x);
    case kRound: return std::nearbyint(x);
    case kFloorDivide: return std::floor(x / y);
    case kRemainder: return x - y * std::floor(x / y);
    case kGelu: return x * Normal(x);
    case kTanhGelu: return x * (1 + TanhOfCubic(x)) / 2;
    case kGeluGradient: return x * (Normal(y) + y * std::exp(-y * y / 2) / std::sqrt(2 * std::numbers::pi));
    case kTanhGeluGradient:
      return x * (1 + TanhOfCubic(y)) / 2 *
             (1 + y * (1 - TanhOfCubic(y)) * std::sqrt(2 / std::numbers::pi) * (1 + 0.134145 * y * y));
    case kHardSwish: return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case kHardSigmoid: return std::clamp(a * x + b, 0.0, 1.0);
    case kElu: return x > 0 ? b * x : a * std::expm1(x);
    case kSoftplus: return Softplus(x);
    case kMish: return x * std::tanh(Softplus(x));
    case kHardSwishGradient: return y <= -3 ? 0 : y >= 3 ? x : x * (2 * y + 3) / 6;
    case kHardSigmoidGradient: return 0 < a * y + b && a * y + b < 1 ? a * x : 0;
    case kEluGradient: return x * (y > 0 ? b : a * std::exp(y));
    case kSoftplusGradient: return x * Logistic(y);
    case kMishGradient: return x * (std::tanh(Softplus(y)) + y * Logistic(y) / std::pow(std::cosh(Softplus(y)), 2));
    case kCount: break;
  }
  // clang-format on
  return kNaN;
}

std::vector<MapOp> MapOpsFrom(MapOp first, MapOp last) {
  std::vector<MapOp> ops;
  for (int op = static_cast<int>(first); op <= static_cast<int>(last); ++op) {
    ops.push_back(static_cast<MapOp>(op));
  }
  return ops;
}

std::vector<MapOp> AllMapOps() { return MapOpsFrom(MapOp::kAdd, MapOp::kRemainder); }

// Where exponentials overflow or vanish in either type, and the ends of float32.
Values FiniteExtremes() {
  Values values;
  for (const double size :
       {0.0,  1e-42, 1e-30, 1e-4, 0.5,   0.75,  1.0,   2.0,   3.0,  9.5,
        20.0, 87.0,  88.5,  89.0, 104.0, 709.0, 710.0, 750.0, 1e30, double{FLT_MAX}}) {
    values.insert(values.end(), {static_cast<float>(size), -static_cast<float>(size)});
  }
  return values;
}

Values Extremes() {
  Values values = FiniteExtremes();
  values.insert(values.end(), {kInf, -kInf, kNaN});
  return values;
}

class Maps : public DeviceTest {
 protected:
  // x and y have the result's shape, or are numbers.
  static void Check(MapOp op, const Operand& x, const Operand& y) {
    const Tensor out = Map(op, x, y, kSettingA, kSettingB);
    const Values xs = x.is_tensor ? ValuesOf(x.tensor) : Values(out.Size(), x.number);
    const Values ys = y.is_tensor ? ValuesOf(y.tensor) : Values(out.Size(), y.number);
    Values expected(xs.size());
    const bool narrow = type() == kFloat32;
    for (size_t i = 0; i < expected.size(); ++i) {
      const double exact = MapReference(op, xs[i], ys[i]);
      expected[i] = narrow ? static_cast<float>(exact) : exact;
    }
    EXPECT_TRUE(Near(out, expected, tolerance())) << "MapOp " << static_cast<int>(op);
  }

  void CheckEveryPair(MapOp op, const Values& xs, const Values& ys) const {
    const Shape shape = {xs.size(), ys.size()};
    Check(op, Contiguous(Broadcast(Make({xs.size(), 1}, xs), shape)),
          Contiguous(Broadcast(Make({ys.size()}, ys), shape)));
  }
};
SINGA_DEVICE_SUITE(Maps);

TEST_P(Maps, MatchTheirFormulasAtAwkwardSizes) {
  for (const size_t size : kAwkwardSizes) {
    const Tensor x = Random({size}, -3, 3);
    const Tensor y = Random({size}, -2, 2);
    for (const MapOp op : AllMapOps()) Check(op, x, y);
  }
}

TEST_P(Maps, TakeANumberOnEitherSide) {
  const Tensor x = Random({33}, -3, 3);
  for (const MapOp op : AllMapOps()) {
    Check(op, x, 0.5);
    Check(op, x, 2.0);
    Check(op, 1.5, x);
  }
}

TEST_P(Maps, TakeAnyPairOfLayouts) {
  const std::vector<Tensor> ys = Layouts(Random({2, 5, 3, 7}));
  for (const Tensor& x : Layouts(Random({2, 5, 3, 7}))) {
    for (const Tensor& y : ys) Check(MapOp::kSubtract, x, y);
  }
  for (const MapOp op : AllMapOps()) Check(op, ys[1], Transpose(Random({7, 3, 5, 2})));
}

TEST_P(Maps, SplitLargeWork) {
  const Tensor x = Random({331, 307});
  Check(MapOp::kSwish, x, 0.0);
  Check(MapOp::kAxpby, x, Broadcast(Random({307}), x.shape()));
}

TEST_P(Maps, ArithmeticFollowsIeeeAtExtremes) {
  for (const MapOp op : MapOpsFrom(MapOp::kAdd, MapOp::kNotEqual)) {
    CheckEveryPair(op, Extremes(), Extremes());
  }
  CheckEveryPair(MapOp::kAxpby, Extremes(), {0, 1, kInf, -kInf, kNaN});
}

TEST_P(Maps, FunctionsHoldAtExtremes) {
  for (const MapOp op : MapOpsFrom(MapOp::kAbs, MapOp::kClip)) {
    CheckEveryPair(op, Extremes(), {0.25});
  }
  for (const MapOp op : MapOpsFrom(MapOp::kLog1p, MapOp::kRound))
    CheckEveryPair(op, Extremes(), {0});
  EXPECT_TRUE(Near(ReLU(Make({5}, {-kInf, -1, 2, kInf, kNaN})), {0, 0, 2, kInf, kNaN}));
}

TEST_P(Maps, DerivativesHoldAtExtremes) {
  for (const MapOp op : {MapOp::kReluGradient, MapOp::kSwishGradient, MapOp::kClipGradient}) {
    CheckEveryPair(op, {-1, 0, 0.5, kNaN}, FiniteExtremes());
  }
  for (const MapOp op : {MapOp::kSigmoidGradient, MapOp::kTanhGradient}) {
    CheckEveryPair(op, {-1, 0, 0.5, kNaN}, {-1, 0, 1e-30, 1, kNaN});
  }
}

TEST_P(Maps, SmallResultsKeepTheirRelativePrecision) {
  const auto check = [&](MapOp op, const Values& inputs) {
    const Tensor x = Make({inputs.size()}, inputs);
    const Values xs = ValuesOf(x);
    const Values ys = ValuesOf(Map(op, x));
    for (size_t i = 0; i < xs.size(); ++i) {
      EXPECT_NEAR(ys[i] / MapReference(op, xs[i], 0), 1, tolerance())
          << "MapOp " << static_cast<int>(op) << " of " << xs[i];
    }
  };
  check(MapOp::kExp, {-80, -30, -5});
  check(MapOp::kSigmoid, {-80, -30, -5});
  check(MapOp::kSwish, {-80, -30, 1e-20});
  check(MapOp::kTanh, {1e-20, -1e-6, 1e-3, 0.05, 0.3});
  check(MapOp::kLog, {0.9999, 1.0001});
}

TEST_P(Maps, BroadcastByNumPysRule) {
  EXPECT_TRUE(
      Near(Make({2, 1}, {10, 20}) - Make({3}, {1, 2, 3}), Make({2, 3}, {9, 8, 7, 19, 18, 17})));
  for (const Tensor& x : Layouts(Random({2, 17, 3, 5}))) {
    for (const Shape& shape : {Shape{}, {5}, {17, 1, 1}, {2, 1, 1, 1}, {2, 1, 3, 1}}) {
      const Tensor y = Random(shape);
      const Tensor repeated = Contiguous(Broadcast(y, x.shape()));
      EXPECT_TRUE(SameBits(x - y, x - repeated)) << ToString(shape);
      EXPECT_TRUE(SameBits(y - x, repeated - x)) << ToString(shape);
    }
  }
  EXPECT_EQ((Random({0, 3}) + Random({1, 3})).shape(), (Shape{0, 3}));
}

TEST_P(Maps, ResultsLieAsTheFirstFullOperandDoes) {
  const Tensor image = ChannelsLast(Random({2, 3, 4, 5}));
  EXPECT_EQ((image + Contiguous(image)).stride(), image.stride());
  EXPECT_EQ((Random({3, 1, 1}) * image).stride(), image.stride());
  EXPECT_TRUE((Contiguous(image) + image).is_contiguous());
}

TEST_P(Maps, WorkInPlace) {
  const Tensor y = Random({3, 11}, 1, 2);
  for (const MapOp op : AllMapOps()) {
    const Tensor x = Random({3, 11}, 1, 2);
    const Tensor expected = Map(op, x, y, kSettingA, kSettingB);
    for (Tensor& first : Layouts(x)) {
      MapInto(&first, op, first, y, kSettingA, kSettingB);
      EXPECT_TRUE(Near(first, expected, tolerance())) << static_cast<int>(op);
    }
    Tensor second = y.Clone();
    MapInto(&second, op, x, second, kSettingA, kSettingB);
    EXPECT_TRUE(SameBits(second, expected)) << static_cast<int>(op);
  }
}

TEST_P(Maps, WriteNothingPastTheirOutput) {
  for (const size_t size : kAwkwardSizes) {
    const Tensor block({size + 20}, device(), type());
    Tensor part = SliceRows(block, 1, size + 1);
    part += 1;
    EXPECT_EQ(Sum(block), size);
  }
}

TEST_P(Maps, HaveOperators) {
  Tensor x = Make({3}, {1, 2, 4});
  EXPECT_TRUE(Near(-x + 8 / x * 2 - 1, {14, 5, -1}));
  EXPECT_TRUE(Near(x < 2, {1, 0, 0}));
  EXPECT_TRUE(Near(x <= 2, {1, 1, 0}));
  EXPECT_TRUE(Near(x > 2, {0, 0, 1}));
  EXPECT_TRUE(Near(x >= 2, {0, 1, 1}));
  EXPECT_TRUE(Near(x == 2, {0, 1, 0}));
  EXPECT_TRUE(Near(x != 2, {1, 0, 1}));
  EXPECT_TRUE(Near(Clip(Square(x), 2, 9), {2, 4, 9}));
  const Tensor copy = x;
  x *= x;
  x -= 2;
  x /= 2;
  EXPECT_TRUE(Near(copy, {-0.5, 1, 7}));
}

TEST_P(Maps, KeepIntegersExact) {
  const Tensor x = Labels({16777217, -7, 2});
  const Tensor y = Labels({2, 2, 2});
  EXPECT_EQ((x + y).data_type(), kInt);
  EXPECT_TRUE(Near(x + y, {16777219, -5, 4}));
  EXPECT_TRUE(Near(x * 3, {50331651, -21, 6}));
  EXPECT_TRUE(Near(x == 16777216, {0, 0, 0}));
  EXPECT_TRUE(Near(Maximum(Abs(x), y), {16777217, 7, 2}));
  EXPECT_TRUE(Near(y.AsType(kUChar) * 100, {200, 200, 200}));
}

TEST_P(Maps, RefuseOperandsThatDoNotFit) {
  Tensor x = Random({2, 3});
  EXPECT_THAT(Rejection([&] { x + Random({2}); }),
              testing::AllOf(testing::HasSubstr("[2, 3]"), testing::HasSubstr("[2]")));
  EXPECT_THAT(Rejection([&] { x + Labels({1, 2, 3}); }), testing::HasSubstr("int32"));
  EXPECT_THROW(x += Random({4, 2, 3}), InputError);
  EXPECT_THROW(x + Tensor(), InputError);
  EXPECT_THROW(Map(MapOp::kAdd, 1.0, 2.0), InputError);
}

}  // namespace
}  // namespace singa::test
