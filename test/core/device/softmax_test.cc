#include <cmath>

#include "singa-like/core/nn_ops.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

class SoftMaxes : public DeviceTest {
 protected:
  void Check(const Tensor& x) {
    SCOPED_TRACE(ToString(x.shape()) + ToString(x.stride()));
    const size_t classes = x.shape(1);
    const size_t area = Product(SampleShape(SampleShape(x.shape())));
    const Tensor dy = Random(x.shape());
    const Values dys = ValuesOf(dy);
    Values y = ValuesOf(x);
    Values dx(y.size());
    for (size_t place = 0; place < y.size() / classes; ++place) {
      const size_t first = place / area * classes * area + place % area;
      const size_t end = first + classes * area;
      double sum = 0;
      double dot = 0;
      for (size_t i = first; i < end; i += area) sum += y[i] = std::exp(y[i]);
      for (size_t i = first; i < end; i += area) dot += (y[i] /= sum) * dys[i];
      for (size_t i = first; i < end; i += area) dx[i] = y[i] * (dys[i] - dot);
    }
    const Tensor out = SoftMax(x);
    EXPECT_EQ(out.shape(), x.shape());
    EXPECT_TRUE(NearInNorm(out, y));
    EXPECT_TRUE(SameBits(SoftMax(x), out));
    EXPECT_TRUE(NearInNorm(SoftMaxGradient(out, dy), dx));
  }
};
SINGA_DEVICE_SUITE(SoftMaxes);

TEST_P(SoftMaxes, MatchAtAwkwardSizes) {
  for (const Shape& shape : check::ScoreSizes()) {
    Check(Random(shape, -5, 5));
    Check(Random(shape, -500, -495));
  }
}

TEST_P(SoftMaxes, WorkOverTheChannelsOfAnyLayout) {
  for (const Tensor& x : Layouts(Random({2, 5, 3, 4}))) Check(x);
}

TEST_P(SoftMaxes, HoldAtExtremes) {
  const Tensor x = Make({4, 3}, {1e30, 0, -1e30, -kInf, 7, 7, 1, kNaN, 2, 1000, 1000, -1000});
  EXPECT_TRUE(Near(SoftMax(x), {1, 0, 0, 0, 0.5, 0.5, kNaN, kNaN, kNaN, 0.5, 0.5, 0}, tolerance()));
}

TEST_P(SoftMaxes, RefuseWhatDoesNotFit) {
  EXPECT_THROW(SoftMax(Random({2, 3}).AsType(kInt)), InputError);
  EXPECT_THROW(SoftMaxGradient(Random({2, 3}), Random({3, 2})), InputError);
}

}  // namespace
}  // namespace singa::test
