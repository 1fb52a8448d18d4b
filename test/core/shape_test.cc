#include "singa-like/core/shape.h"

#include "singa-like/core/data_type.h"
#include "support/testing.h"

namespace singa::test {
namespace {

TEST(Shapes, CountTheirElements) {
  EXPECT_EQ(Product({}), 1);
  EXPECT_EQ(Product({2, 3, 4}), 24);
  EXPECT_EQ(Product({2, 0, 4}), 0);
  EXPECT_EQ(Product({1UL << 31U, 1UL << 31U}), 1UL << 62U);
  EXPECT_THROW(Product({1UL << 32U, 1UL << 32U}), InputError);
}

TEST(Shapes, GainAndLoseTheBatch) {
  EXPECT_EQ(WithBatch(5, {2, 3}), (Shape{5, 2, 3}));
  EXPECT_EQ(SampleShape({5, 2, 3}), (Shape{2, 3}));
  EXPECT_EQ(SampleShape({5}), Shape{});
}

TEST(Shapes, GiveStrides) {
  EXPECT_EQ(RowMajorStrides({2, 3, 4, 5}), (Strides{60, 20, 5, 1}));
  EXPECT_EQ(ChannelsLastStrides({2, 3, 4, 5}), (Strides{60, 1, 15, 3}));
  EXPECT_EQ(ChannelsLastStrides({2, 3, 4}), (Strides{12, 1, 3}));
  EXPECT_EQ(ChannelsLastStrides({2, 3}), (Strides{3, 1}));
}

TEST(Shapes, Print) {
  EXPECT_EQ(ToString({2, 3, 4}), "[2, 3, 4]");
  EXPECT_EQ(ToString({}), "[]");
}

TEST(DataTypes, HaveNamesAndSizes) {
  EXPECT_STREQ(Name(kFloat32), "float32");
  EXPECT_STREQ(Name(kDouble), "float64");
  EXPECT_STREQ(Name(kInt), "int32");
  EXPECT_STREQ(Name(kUChar), "uint8");
  EXPECT_EQ(SizeOf(kFloat32), 4);
  EXPECT_EQ(SizeOf(kFloat64), 8);
  EXPECT_EQ(SizeOf(kInt), 4);
  EXPECT_EQ(SizeOf(kUChar), 1);
}

}  // namespace
}  // namespace singa::test
