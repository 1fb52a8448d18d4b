#include "singa-like/core/tensor_math.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

class Gathers : public DeviceTest {
 protected:
  void Check(const Tensor& x, const std::vector<int>& rows) const {
    const Values values = ValuesOf(x);
    const size_t width = x.Size() / x.shape(0);
    Values expected;
    for (const size_t row : rows) {
      expected.insert(expected.end(), &values[row * width], &values[row * width] + width);
    }
    const Tensor out = GatherRows(x, Labels(rows));
    EXPECT_EQ(out.shape(), WithBatch(rows.size(), SampleShape(x.shape())));
    EXPECT_EQ(out.data_type(), x.data_type());
    EXPECT_TRUE(Near(out, expected)) << ToString(x.stride());
  }
};
SINGA_DEVICE_SUITE(Gathers);

TEST_P(Gathers, TakeRowsOfAnyTypeSizeAndLayout) {
  for (const DataType stored : {type(), kInt, kUChar}) {
    for (const Shape& shape : {Shape{5}, {5, 257}, {5, 3, 2, 7}}) {
      for (const Tensor& x : Layouts(Random(shape, 0, 255).AsType(stored))) Check(x, {4, 0, 2, 2});
    }
  }
  Check(Random({5, 3}), {});
}

TEST_P(Gathers, SplitLargeWork) {
  std::vector<int> rows(401);
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<int>(i * i % 7);
  Check(Random({7, 257}), rows);
}

TEST_P(Gathers, RefuseRowsThatDoNotExist) {
  const Tensor x = Random({5, 3});
  for (const int row : {5, -1}) {
    if (device()->is_host()) {
      EXPECT_THROW(GatherRows(x, Labels({0, row})), InputError);
    } else {
      EXPECT_TRUE(Near(GatherRows(x, Labels({row})), Values(3, kNaN)));
    }
  }
  EXPECT_THROW(GatherRows(x, Make({1}, {0})), InputError);
}

}  // namespace
}  // namespace singa::test
