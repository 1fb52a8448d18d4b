#include "singa-like/core/tensor_compat.h"

#include <cmath>
#include <utility>

#include "support/testing.h"

namespace singa::test {
namespace {

class SingaFunctions : public DeviceTest {
 protected:
  Tensor Matrix() const { return Make({2, 3}, {1, 2, 3, 4, 5, 6}); }
};
SINGA_DEVICE_SUITE(SingaFunctions);

TEST_P(SingaFunctions, ResizeKeepsTheValuesOnlyIfTheirNumberStays) {
  Tensor m = Matrix();
  const Tensor before = m;
  EXPECT_TRUE(Near(m.Resize({3, 2}), Make({3, 2}, {1, 2, 3, 4, 5, 6})));
  EXPECT_TRUE(m.block() == before.block());
  EXPECT_TRUE(Near(m.Resize({4}), {0, 0, 0, 0}));
  EXPECT_FALSE(m.block() == before.block());
  EXPECT_EQ(m.device(), device());
  EXPECT_EQ(m.data_type(), type());
  EXPECT_TRUE(Near(Resize(Tensor(), {}), {0}));
}

TEST_P(SingaFunctions, MembersTransposeAndBroadcastTheHandle) {
  Tensor m = Matrix();
  EXPECT_FALSE(m.transpose());
  EXPECT_TRUE(Near(std::as_const(m).T(), {1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(m.shape(), (Shape{2, 3}));
  m.T();
  EXPECT_TRUE(m.transpose());
  EXPECT_THAT(Rejection([&] { m.block()->data(); }), testing::HasSubstr("Contiguous"));
  EXPECT_FALSE(m.Transpose().Broadcast({4, 1, 1}).transpose());
  EXPECT_EQ(m.Transpose({1, 2, 0}).shape(), (Shape{2, 3, 4}));
  EXPECT_THAT(Rejection([&] { m.T(); }), testing::HasSubstr("matrix"));
}

TEST_P(SingaFunctions, NormsAreDividedByTheSize) {
  const Tensor x = Make({4}, {3, 0, -4, 0});
  EXPECT_EQ(x.L1(), 1.75F);
  EXPECT_EQ(x.L2(), 1.25F);
  EXPECT_THROW(Tensor().L1(), InputError);
}

TEST_P(SingaFunctions, RepeatIsNumPys) {
  const Tensor m = Matrix();
  EXPECT_TRUE(Near(m.Repeat({2}, 0), Make({4, 3}, {1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6})));
  EXPECT_TRUE(Near(m.Repeat({2, 0, 1}, -1), Make({2, 3}, {1, 1, 3, 4, 4, 6})));
  Tensor flat = Random({12});
  flat.RepeatData({2}, Noaxis, 2, m.T());
  EXPECT_TRUE(Near(flat, {1, 1, 4, 4, 2, 2, 5, 5, 3, 3, 6, 6}));
  EXPECT_THAT(Rejection([&] { m.Repeat({1, 2}, 1); }), testing::HasSubstr("one count, or 3"));
  EXPECT_THROW(m.Repeat({1}, 2), InputError);
}

TEST(SingaBlock, IsTheTensorsOwnPartOfTheMemory) {
  const Tensor m = Tensor::From<float>({2, 2}, {1, 2, 3, 4});
  const Tensor row = SliceRows(m, 1, 2);
  EXPECT_EQ(row.block()->size(), 8);
  EXPECT_EQ(*static_cast<const float*>(row.block()->data()), 3);
  const uint64_t version = m.version();
  *static_cast<float*>(row.block()->mutable_data()) = 7;
  EXPECT_GT(m.version(), version);
  EXPECT_TRUE(Near(m, {1, 2, 7, 4}));
  EXPECT_TRUE(Tensor().block() == nullptr);
}

TEST_P(SingaFunctions, WriteIntoTheBlockOfOut) {
  const Tensor x = Make({3}, {1, 2, 4});
  using Function = void (*)(const Operand&, const Operand&, Tensor*);
  for (const auto& [function, expected] :
       std::vector<std::pair<Function, std::vector<double>>>{{Add, {3, 4, 6}},
                                                             {Sub, {-1, 0, 2}},
                                                             {EltwiseMult, {2, 4, 8}},
                                                             {Div, {0.5, 1, 2}},
                                                             {Pow, {1, 4, 16}},
                                                             {LT, {1, 0, 0}},
                                                             {LE, {1, 1, 0}},
                                                             {GT, {0, 0, 1}},
                                                             {GE, {0, 1, 1}},
                                                             {EQ, {0, 1, 0}}}) {
    Tensor out = x.Clone();
    const Tensor view = out;
    function(out, 2.0F, &out);
    EXPECT_TRUE(Near(view, expected, tolerance()));
    Tensor fresh;
    function(x, Make({3}, {2, 2, 2}), &fresh);
    EXPECT_TRUE(Near(fresh, expected, tolerance()));
  }
  Tensor out = Make({3}, {0, 0, 0});
  Square(x, &out);
  Axpy(2, x, &out);
  Axpy(Make({1}, {-1}), x, &out);
  EXPECT_TRUE(Near(out, {2, 6, 20}));
  ReLUBackward(x, Make({3}, {-1, 0, 3}), &out);
  EXPECT_TRUE(Near(out, {0, 0, 4}));
  EXPECT_TRUE(Near(Div(4, x), {4, 2, 1}));

  Tensor turned = Transpose(Matrix());
  EXPECT_THAT(Rejection([&] { Abs(Matrix(), &turned); }), testing::HasSubstr("[3, 2]"));
  EXPECT_THROW(Add(x, x, nullptr), InputError);
}

TEST_P(SingaFunctions, RoundAsTheStandardLibraryDoes) {
  const Tensor x = Make({14}, {-2.5, -1.5, -0.5, -0.2, 0, std::nextafter(0.5F, 0.0F), 0.5, 2.5, 2.7,
                               8388607.5, 8388609, -1e30, INFINITY, NAN});
  using Pair = std::pair<Tensor (*)(const Tensor&), double (*)(double)>;
  for (const auto& [ours, standard] : std::vector<Pair>{
           {Floor, std::floor}, {Ceil, std::ceil}, {Round, std::round}, {RoundE, std::nearbyint}}) {
    std::vector<double> expected = x.ToVector<double>();
    for (double& value : expected) value = standard(value);
    EXPECT_TRUE(Near(ours(x), expected));
    EXPECT_TRUE(Near(ours(Labels({-3, 7})), {-3, 7}));
  }
}

TEST_P(SingaFunctions, KnowTheirIdentities) {
  const Tensor x = Transpose(Random({3, 4}, 0.5, 1));
  for (const Tensor& same : {Acos(Cos(x)), Asin(Sin(x)), Atan(Tan(x)), Acosh(Cosh(x)),
                             Asinh(Sinh(x)), Atanh(Tanh(x)), Log(Cosh(x) + Sinh(x))}) {
    EXPECT_TRUE(Near(same, x, tolerance()));
  }
  EXPECT_TRUE(Near(Sin(x) / Cos(x), Tan(x), tolerance()));
  EXPECT_TRUE(Near(SoftPlus(Make({3}, {-1000, 0, 1000})), {0, std::log(2), 1000}, tolerance()));
  EXPECT_TRUE(Near(SoftSign(Make({2}, {-3, 1})), {-0.75, 0.5}));
}

TEST_P(SingaFunctions, CombineRowsAndColumns) {
  const Tensor row = Make({3}, {1, 2, 4});
  const Tensor column = Make({2}, {1, 2});
  const auto after = [&](void (*function)(const Tensor&, Tensor*), const Tensor& v) {
    Tensor m = Matrix();
    function(v, &m);
    return m;
  };
  EXPECT_TRUE(Near(after(AddRow, row), {2, 4, 7, 5, 7, 10}));
  EXPECT_TRUE(Near(after(SubRow, row), {0, 0, -1, 3, 3, 2}));
  EXPECT_TRUE(Near(after(MultRow, row), {1, 4, 12, 4, 10, 24}));
  EXPECT_TRUE(Near(after(DivRow, row), {1, 1, 0.75, 4, 2.5, 1.5}));
  EXPECT_TRUE(Near(after(AddColumn, column), {2, 3, 4, 6, 7, 8}));
  EXPECT_TRUE(Near(after(SubColumn, column), {0, 1, 2, 2, 3, 4}));
  EXPECT_TRUE(Near(after(MultColumn, column), {1, 2, 3, 8, 10, 12}));
  EXPECT_TRUE(Near(after(DivColumn, column), {1, 2, 3, 2, 2.5, 3}));
  EXPECT_THAT(Rejection([&] { after(SubRow, column); }), testing::HasSubstr("as long as its rows"));

  Tensor m = Matrix();
  AddRow(10, 2, row, &m);
  AddColumn(100, -1, column, &m);
  EXPECT_TRUE(Near(m, {88, 76, 54, 182, 170, 148}));
}

TEST_P(SingaFunctions, ReduceAndMultiply) {
  Tensor row = Make({1, 3}, {0, 0, 0});
  Tensor column;
  SumRows(Matrix(), &row);
  SumColumns(Matrix(), &column);
  EXPECT_TRUE(Near(row, {5, 7, 9}));
  EXPECT_TRUE(Near(column, {6, 15}));
  EXPECT_TRUE(Near(SumAll(Matrix()), Make({1}, {21})));
  EXPECT_TRUE(Near(RowMax(Matrix()), {3, 6}));
  Mult(Matrix(), Make({3}, {1, 0, -2}), &column);
  EXPECT_TRUE(Near(column, {-5, -8}));

  const Tensor x = Log(Make({1, 2, 2}, {1, 3, 2, 2}));
  EXPECT_TRUE(Near(SoftMax(x, 1), {0.125, 0.375, 0.25, 0.25}, tolerance()));
  EXPECT_TRUE(Near(SoftMax(x, -1), {0.25, 0.75, 0.5, 0.5}, tolerance()));
  EXPECT_TRUE(Near(SoftMaxBackward(Make({1, 2, 2}, {1, 0, 0, 1}), -1, SoftMax(x, -1)),
                   {0.1875, -0.1875, -0.25, 0.25}, tolerance()));
  EXPECT_THROW(SoftMax(x, 3), InputError);
}

TEST_P(SingaFunctions, CutAndJoin) {
  const Tensor m = Matrix();
  EXPECT_FALSE(CopyRows(m, 0, 2).SharesMemoryWith(m));
  EXPECT_TRUE(CopyColumns(m, 1, 3).is_contiguous());
  EXPECT_TRUE(Near(ConcatenateRows({CopyRows(m, 1, 2), m}), {4, 5, 6, 1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(Near(ConcatenateColumns({SliceColumns(m, 2, 3), CopyColumns(m, 0, 2)}),
                   Make({2, 3}, {3, 1, 2, 6, 4, 5})));
  EXPECT_THAT(Rejection([&] { ConcatOn({m, Transpose(m)}, -1); }),
              testing::HasSubstr("only on axis 1"));
  EXPECT_THROW(ConcatOn({}, 0), InputError);
}

TEST_P(SingaFunctions, DrawAgainWhatASeedGave) {
  const auto draw = [&] {
    Tensor x({1000}, device(), type());
    Uniform(2, 4, &x);
    return x;
  };
  SetRandSeed(1);
  const Tensor first = draw();
  EXPECT_FALSE(Near(draw(), first));
  SetRandSeed(2);
  EXPECT_FALSE(Near(draw(), first));
  SetRandSeed(1);
  Tensor x = draw();
  EXPECT_TRUE(Near(x, first));
  EXPECT_NEAR(Sum(x), 3000, 80);  // Each bound is about four deviations.
  Gaussian(-1, 2, &x);
  EXPECT_NEAR(Sum(x), -1000, 260);
  Bernoulli(0.2, &x);
  EXPECT_NEAR(Sum(x == 1), 200, 50);
}

TEST(DefaultDevice, IsThePlatforms) {
  const Tensor x(Shape{2}, defaultDevice);
  EXPECT_EQ(x.device(), Platform::GetDefaultDevice());
  EXPECT_TRUE(x.device() == defaultDevice);
  EXPECT_EQ(defaultDevice->name(), "cpu");
}

}  // namespace
}  // namespace singa::test
