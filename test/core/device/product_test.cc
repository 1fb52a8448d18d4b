#include "singa-like/core/tensor_math.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

// alpha·a·b + beta·c, with c repeated if it is one row.
Values ProductReference(double alpha, const Tensor& a, const Tensor& b, double beta = 0,
                        const Values& c = {0}) {
  const size_t inner = a.shape(1);
  const size_t columns = b.shape(1);
  const Values a_values = ValuesOf(a);
  const Values b_values = ValuesOf(b);
  const double* left = a_values.data();
  const double* right = b_values.data();
  Values out(a.shape(0) * columns);
  for (size_t i = 0; i < out.size(); ++i) {
    const size_t row = i / columns;
    const size_t column = i % columns;
    double sum = 0;
    for (size_t k = 0; k < inner; ++k) sum += left[row * inner + k] * right[k * columns + column];
    out[i] = alpha * sum + beta * c[i % c.size()];
  }
  return out;
}

class Products : public DeviceTest {
 protected:
  // Row-major and column-major, each also as a slice of a wider matrix, and with gaps both ways.
  std::vector<Tensor> Arrangements(const Tensor& x) const {
    std::vector<Tensor> forms = Layouts(x);
    Tensor wide({x.shape(0) + 3, x.shape(1) + 3}, device(), type());
    wide.SetValue(kNaN);
    for (const Tensor& block : {wide, Transpose(Contiguous(Transpose(wide)))}) {
      forms.push_back(SliceOn(SliceRows(block, 1, x.shape(0) + 1), 2, x.shape(1) + 2, 1));
      forms.back().CopyData(x);
    }
    return forms;
  }

  void CheckEveryTransposition(size_t m, size_t k, size_t n) {
    SCOPED_TRACE("M, K, N = " + ToString({m, k, n}));
    const Tensor a = Random({m, k});
    const Tensor b = Random({k, n});
    const Tensor bias = Random({n});
    const Values plain = ProductReference(1, a, b);
    const Values offsets = ValuesOf(bias);
    Values shifted = plain;
    for (size_t i = 0; i < shifted.size(); ++i) shifted[i] += offsets[i % n];
    for (const Tensor& left : {a, Transpose(Contiguous(Transpose(a)))}) {
      for (const Tensor& right : {b, Transpose(Contiguous(Transpose(b)))}) {
        SCOPED_TRACE(ToString(left.stride()) + ToString(right.stride()));
        LeaveNaNs({m, n}, device(), type());
        const Tensor product = Mult(left, right);
        EXPECT_EQ(product.shape(), (Shape{m, n}));
        EXPECT_TRUE(NearInNorm(product, plain));
        EXPECT_TRUE(SameBits(Mult(left, right), product));
        EXPECT_TRUE(NearInNorm(Affine(left, right, bias), shifted));
      }
    }
  }
};
SINGA_DEVICE_SUITE(Products);

TEST_P(Products, MatchAtAwkwardSizes) {
  for (const auto& [m, k, n] : check::ProductSizes()) CheckEveryTransposition(m, k, n);
}

TEST_P(Products, TakeSlicesAndGaps) {
  for (const Shape& size : {Shape{5, 7, 19}, {1, 7, 3}, {4, 1, 3}, {4, 7, 1}}) {
    const Tensor a = Random({size[0], size[1]});
    const Tensor b = Random({size[1], size[2]});
    const Values expected = ProductReference(1, a, b);
    for (const Tensor& left : Arrangements(a)) {
      for (const Tensor& right : Arrangements(b)) {
        EXPECT_TRUE(NearInNorm(Mult(left, right), expected))
            << ToString(size) << ToString(left.stride()) << ToString(right.stride());
      }
    }
  }
  const Tensor repeated = Broadcast(Random({7}), {7, 7});
  EXPECT_TRUE(NearInNorm(Mult(repeated, Transpose(repeated)),
                         ProductReference(1, repeated, Transpose(repeated))));
}

TEST_P(Products, ScaleAndAccumulateIntoAnyLayout) {
  for (const size_t inner : {7, 600}) {
    const Tensor a = Random({5, inner});
    const Tensor b = Random({inner, 19});
    const Tensor start = Random({5, 19});
    for (const auto& [alpha, beta] : {std::pair{1.0, 1.0}, {-0.5, 2.0}, {2.0, 0.0}, {0.0, 0.5}}) {
      const Values expected = ProductReference(alpha, a, b, beta, ValuesOf(start));
      for (Tensor& c : Arrangements(start)) {
        const Tensor shared = c;
        if (beta == 0) c.SetValue(kNaN);
        Mult(alpha, a, b, beta, &c);
        EXPECT_TRUE(NearInNorm(shared, expected)) << alpha << ", " << beta << ToString(c.stride());
      }
    }
  }
}

TEST_P(Products, WriteNothingOutsideASlice) {
  const Tensor block({7, 24}, device(), type());
  Tensor c = SliceOn(SliceRows(block, 1, 6), 2, 21, 1);
  Mult(1, Random({5, 3}, 1, 2), Random({3, 19}, 1, 2), 0, &c);
  EXPECT_EQ(Sum(block != 0), c.Size());
}

TEST_P(Products, MayOverwriteAnOperand) {
  Tensor a = Random({33, 33});
  const Values expected = ProductReference(1, a, a, 1, ValuesOf(a));
  Mult(1, a, a, 1, &a);
  EXPECT_TRUE(NearInNorm(a, expected));
}

TEST_P(Products, TakeAVector) {
  EXPECT_TRUE(
      Near(Mult(Make({2, 3}, Counting(6)), Make({3}, {1, 10, 100})), Make({2}, {210, 543})));
}

TEST_P(Products, PassNaNEvenTimesZero) {
  EXPECT_TRUE(
      Near(Mult(Make({2, 2}, {0, 1, 1, 1}), Make({2, 2}, {kNaN, 1, 1, 1})), {kNaN, 1, kNaN, 2}));
}

TEST_P(Products, OfNothingAreZero) {
  const Tensor a = Random({2, 0});
  const Tensor b = Random({0, 2});
  LeaveNaNs({2, 2}, device(), type());
  EXPECT_TRUE(Near(Mult(a, b), {0, 0, 0, 0}));
  EXPECT_TRUE(Near(Affine(a, b, Make({2}, {1, 2})), {1, 2, 1, 2}));
  Tensor c = Make({2, 2}, {1, 2, 3, kNaN});
  Mult(1, a, b, 2, &c);
  EXPECT_TRUE(Near(c, {2, 4, 6, kNaN}));
  Mult(1, a, b, 0, &c);
  EXPECT_TRUE(Near(c, {0, 0, 0, 0}));
  EXPECT_EQ(Affine(b, c, Random({2})).shape(), (Shape{0, 2}));
}

TEST_P(Products, RefuseOperandsThatDoNotFit) {
  const Tensor a = Random({2, 3});
  Tensor c = Random({3, 3});
  EXPECT_THAT(Rejection([&] { Mult(a, Random({4, 5})); }),
              testing::AllOf(testing::HasSubstr("[2, 3]"), testing::HasSubstr("[4, 5]")));
  EXPECT_THROW(Mult(Random({2, 2, 3}), c), InputError);
  EXPECT_THROW(Mult(a, c.AsType(type() == kFloat32 ? kFloat64 : kFloat32)), InputError);
  EXPECT_THROW(Mult(1, a, Random({3, 3}), 0, &c), InputError);
  EXPECT_THROW(Affine(a, c, Random({2})), InputError);
}

}  // namespace
}  // namespace singa::test
