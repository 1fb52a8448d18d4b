#include <cstdint>

#include "singa-like/core/tensor.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

class Views : public DeviceTest {};
SINGA_DEVICE_SUITE(Views);

TEST_P(Views, ChannelsLastChangesTheMemoryButNotTheCounting) {
  const Tensor x = ChannelsLast(Make({1, 2, 2, 2}, Counting(8)));
  EXPECT_TRUE(Near(x, Counting(8)));
  EXPECT_TRUE(Near(x.View({8}, {1}), {0, 4, 1, 5, 2, 6, 3, 7}));
  EXPECT_FALSE(x.is_contiguous());
  EXPECT_TRUE(ChannelsLast(x).SharesMemoryWith(x));
  EXPECT_TRUE(Contiguous(x).is_contiguous());
}

TEST_P(Views, AxesOfSizeOneDoNotMatter) {
  const Tensor gray = Random({2, 1, 3, 4});
  EXPECT_TRUE(gray.has_strides(ChannelsLastStrides(gray.shape())));
  EXPECT_TRUE(ChannelsLast(gray).SharesMemoryWith(gray));
  EXPECT_TRUE(Transpose(Random({1, 5})).is_contiguous());
}

TEST_P(Views, ReshapeCountsInRowMajorOrder) {
  for (const Tensor& x : Layouts(Make({2, 3, 2, 2}, Counting(24)))) {
    for (const Shape& shape : {Shape{24}, {2, 12}, {2, 3, 4}, {4, 1, 6}, {2, 3, 2, 2, 1}}) {
      EXPECT_TRUE(Near(Reshape(x, shape), Make(shape, Counting(24)))) << ToString(x.stride());
    }
  }
  const Tensor x = Random({2, 6});
  EXPECT_TRUE(Reshape(x, {3, 4}).SharesMemoryWith(x));
  EXPECT_THAT(Rejection([&] { Reshape(x, {5}); }), testing::HasSubstr("[2, 6]"));
}

TEST_P(Views, TransposePermutesAxes) {
  const Tensor x = Make({2, 1, 3}, Counting(6));
  EXPECT_TRUE(Near(Transpose(x), Make({3, 1, 2}, {0, 3, 1, 4, 2, 5})));
  EXPECT_TRUE(Near(Transpose(x, {2, 0, 1}), Make({3, 2, 1}, {0, 3, 1, 4, 2, 5})));
  EXPECT_TRUE(Transpose(x).SharesMemoryWith(x));
  for (const Shape& axes : {Shape{0, 1}, {0, 1, 1}, {0, 1, 3}}) {
    EXPECT_THROW(Transpose(x, axes), InputError) << ToString(axes);
  }
}

TEST_P(Views, SlicesWriteThroughAndTouchNothingElse) {
  for (const Tensor& x : Layouts(Make({3, 4}, Counting(12)))) {
    Tensor middle = SliceOn(SliceRows(x, 1, 3), 1, 3, 1);
    EXPECT_TRUE(Near(middle, {5, 6, 9, 10}));
    middle.SetValue(-1);
    EXPECT_TRUE(Near(x, {0, 1, 2, 3, 4, -1, -1, 7, 8, -1, -1, 11}));
    EXPECT_EQ(SliceRows(x, 3, 3).shape(), (Shape{0, 4}));
    EXPECT_THROW(SliceRows(x, 2, 4), InputError);
    EXPECT_THROW(SliceRows(x, 2, 1), InputError);
    EXPECT_THROW(SliceOn(x, 0, 1, 2), InputError);
  }
}

TEST_P(Views, BroadcastRepeats) {
  const Tensor x = Make({2, 1}, {1, 2});
  const Tensor wide = Broadcast(x, {2, 2, 2});
  EXPECT_TRUE(wide.SharesMemoryWith(x));
  EXPECT_TRUE(Near(wide, {1, 1, 2, 2, 1, 1, 2, 2}));
  EXPECT_THROW(Broadcast(x, {3, 2}), InputError);
  EXPECT_THROW(Broadcast(x, {2}), InputError);
  Tensor own = wide.Clone();
  SliceRows(own, 0, 1).SetValue(0);
  EXPECT_TRUE(Near(own, {0, 0, 0, 0, 1, 1, 2, 2}));
}

TEST_P(Views, RepeatedElementsCannotTakeDifferentValues) {
  Tensor wide = Broadcast(Make({1}, {1}), {3});
  EXPECT_THROW(wide.CopyData(Random({3})), InputError);
  EXPECT_THROW(wide += Random({3}), InputError);
}

TEST_P(Views, StayInsideTheirBlock) {
  const Tensor x = Make({6}, Counting(6));
  EXPECT_TRUE(Near(x.View({2, 2}, {3, 1}, 1), {1, 2, 4, 5}));
  EXPECT_TRUE(Near(SliceRows(x, 2, 4).View({2}, {2}, 1), {3, 5}));
  EXPECT_THROW(x.View({2, 2}, {3, 1}, 2), InputError);
  EXPECT_THROW(x.View({2, 2}, {1}), InputError);
  EXPECT_THROW(x.View({3}, {1UL << 63U}), InputError);
  EXPECT_THROW(x.View({2}, {1}, SIZE_MAX), InputError);
  EXPECT_THROW(SliceRows(x, 2, 4).View({1}, {1}, SIZE_MAX), InputError);
}

TEST_P(Views, HostCopiesCountInRowMajorOrder) {
  const std::vector<int32_t> values = {-1, -2, -3, -4, -5};
  for (Tensor& x : Layouts(Make({1, 2, 2, 3}, Counting(12)))) {
    x.CopyDataFromHostPtr(values.data(), 5, 4);
    EXPECT_TRUE(Near(x, {0, 1, 2, 3, -1, -2, -3, -4, -5, 9, 10, 11}));
    std::vector<float> first(6, 99);
    x.GetValue(first.data(), 5);
    EXPECT_THAT(first, testing::ElementsAre(0, 1, 2, 3, -1, 99));
    EXPECT_THROW(x.CopyDataFromHostPtr(values.data(), 5, 8), InputError);
    EXPECT_THROW(x.CopyDataFromHostPtr(values.data(), 5, SIZE_MAX), InputError);
    EXPECT_THROW(x.GetValue(first.data(), 13), InputError);
  }
}

TEST_P(Views, PartialCopiesCountInRowMajorOrder) {
  for (const Tensor& source : Layouts(Tensor::From({2, 3, 2}, Counting(12)).AsType(kInt))) {
    for (Tensor& x : Layouts(Tensor({1, 2, 2, 2}, device(), type()))) {
      CopyDataToFrom(&x, source, 4, 3, 5);
      EXPECT_TRUE(Near(x, {0, 0, 0, 5, 6, 7, 8, 0}));
      EXPECT_THROW(CopyDataToFrom(&x, source, 4, 5, 0), InputError);
      EXPECT_THROW(CopyDataToFrom(&x, source, 4, 0, 9), InputError);
      EXPECT_THROW(CopyDataToFrom(&x, source, 4, SIZE_MAX, 0), InputError);
    }
  }
}

TEST_P(Views, CopyDataTakesAnyShapeOfTheSameSize) {
  for (const Tensor& source : Layouts(Make({3, 2, 4}, Counting(24)))) {
    for (Tensor& x : Layouts(Tensor({2, 3, 2, 2}, device(), type()))) {
      x.CopyData(source);
      EXPECT_TRUE(Near(x, Counting(24)));
    }
  }
  EXPECT_THROW(Random({3}).CopyData(Random({4})), InputError);
}

TEST_P(Views, LargeCopiesBetweenLayoutsKeepEveryValue) {
  const Values values = Counting(Product({3, 33, 31, 35}));
  for (const Tensor& x : Layouts(Make({3, 33, 31, 35}, values))) EXPECT_TRUE(Near(x, values));
}

TEST_P(Views, AnOverlappingSourceIsReadBeforeItIsWritten) {
  Tensor x = Make({5}, Counting(5));
  SliceRows(x, 1, 5).CopyData(SliceRows(x, 0, 4));
  EXPECT_TRUE(Near(x, {0, 0, 1, 2, 3}));
  CopyDataToFrom(&x, x, 3, 0, 2);
  EXPECT_TRUE(Near(x, {1, 2, 3, 2, 3}));
  CopyDataToFrom(&x, x, 4, 1, 0);
  EXPECT_TRUE(Near(x, {1, 1, 2, 3, 2}));

  Tensor square = Make({3, 3}, Counting(9));
  square.CopyData(Transpose(square));
  EXPECT_TRUE(Near(square, {0, 3, 6, 1, 4, 7, 2, 5, 8}));
  square += Transpose(square);
  EXPECT_TRUE(Near(square, {0, 4, 8, 4, 8, 12, 8, 12, 16}));
  square -= SliceRows(square, 0, 1);
  EXPECT_TRUE(Near(square, {0, 0, 0, 4, 4, 4, 8, 8, 8}));
}

}  // namespace
}  // namespace singa::test
