#include "model/optimizer/lanczos.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "singa-like/model/lipschitz.h"
#include "support/models.h"

namespace singa::test {
namespace {

// One-sided Jacobi SVD: once rotations have made the rows orthogonal, their lengths are the
// singular values.
double NormByJacobi(std::vector<Values> rows) {
  const auto dot = [](const Values& a, const Values& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  for (int sweep = 0; sweep < 20; ++sweep) {
    for (size_t i = 0; i < rows.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        Values& a = rows[i];
        Values& b = rows[j];
        const double angle = std::atan2(2 * dot(a, b), dot(a, a) - dot(b, b)) / 2;
        const double c = std::cos(angle);
        const double s = std::sin(angle);
        for (size_t k = 0; k < a.size(); ++k)
          std::tie(a[k], b[k]) = std::pair(c * a[k] + s * b[k], c * b[k] - s * a[k]);
      }
    }
  }
  double squares = 0;
  for (const Values& row : rows) squares = std::max(squares, dot(row, row));
  return std::sqrt(squares);
}

class Lanczos : public ModelTest {
 protected:
  double NormOf(const Shape& shape, const Values& values) {
    const Tensor matrix = Make(shape, values);
    return LargestSingularValue(AsLinearMap(matrix), matrix);
  }
};
SINGA_DEVICE_SUITE(Lanczos);

TEST_P(Lanczos, ALayersNormIsThatOfAnExactSvd) {
  for (const auto& [shape, layer] :
       {std::pair("60", "type: 'dense' dense_conf { num_output: 80"),
        {"50", "type: 'dense' dense_conf { num_output: 1"},
        {"1", "type: 'dense' dense_conf { num_output: 7"},
        {"[2, 7, 7]", "type: 'convolution' convolution_conf { num_output: 3 kernel_size: 3 pad: 1"},
        {"[4, 6, 5]",
         "type: 'convolution' convolution_conf { num_output: 6 kernel_size: [3, 2] stride: 2 pad: "
         "1 "
         "dilation: [1, 2] group: 2"}}) {
    const Net net = MakeNet(
        fmt::format("input {{ shape: {} }} layer {{ {} bias_term: false }} }}", shape, layer));
    const size_t inputs = Product(net.input_shape());
    std::vector<Values> matrix;
    for (size_t i = 0; i < inputs; ++i) {
      Values unit(inputs);
      unit[i] = 1;
      matrix.push_back(ValuesOf(net.Predict(Make(WithBatch(1, net.input_shape()), unit))));
    }
    const double exact = NormByJacobi(matrix);
    EXPECT_NEAR(BoundLipschitz(net).layers.at(0).value_or(0), exact, 2e-6 * exact) << layer;
  }
}

TEST_P(Lanczos, SeparatesCloseSingularValuesInFewProducts) {
  // The sums of neighbours have the singular values 2·cos(kπ/2n). 1,000 products of power iteration
  // leave an error of about 1e-4.
  constexpr size_t kSize = 100;
  Values sums((kSize - 1) * kSize);
  for (size_t i = 0; i + 1 < kSize; ++i) sums[i * kSize + i] = sums[i * kSize + i + 1] = 1;
  const Tensor matrix = Make({kSize - 1, kSize}, sums);
  const LinearMap map = AsLinearMap(matrix);
  size_t steps = 0;
  const auto counted = [&](const Tensor& v) {
    ++steps;
    return map.apply(v);
  };
  EXPECT_NEAR(LargestSingularValue({map.input, counted, map.transpose}, matrix),
              2 * std::cos(std::numbers::pi / (2 * kSize)), 4e-6);
  EXPECT_LE(steps, kSize + 5);
}

TEST_P(Lanczos, TakesDegenerateMatrices) {
  EXPECT_EQ(NormOf({2, 2}, {0, 0, 0, 0}), 0);
  EXPECT_NEAR(NormOf({2, 2}, {0, 3, 3, 0}), 3, 1e-6);
  EXPECT_NEAR(NormOf({2, 2}, {1e-12, 2e-12, 2e-12, 4e-12}), 5e-12, 5e-18);
  EXPECT_NEAR(NormOf({2, 2}, {1e12, 2e12, 2e12, 4e12}), 5e12, 5e6);
  EXPECT_TRUE(std::isnan(NormOf({2, 2}, {1, kNaN, 0, 1})));
}

}  // namespace
}  // namespace singa::test
