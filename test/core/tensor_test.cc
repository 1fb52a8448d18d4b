#include "singa-like/core/tensor.h"

#include <cstdint>
#include <sstream>

#include "singa-like/core/platform.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Tensors : public DeviceTest {};
SINGA_DEVICE_SUITE(Tensors);

std::string Printed(const Tensor& x) {
  std::ostringstream out;
  out << x;
  return out.str();
}

TEST_P(Tensors, StartAsRowMajorZeros) {
  LeaveNaNs({2, 3, 4}, device(), type());
  const Tensor x({2, 3, 4}, device(), type());
  EXPECT_TRUE(Near(x, Values(24, 0)));
  EXPECT_EQ(x.stride(), (Strides{12, 4, 1}));
  EXPECT_EQ(x.nDim(), 3);
  EXPECT_EQ(x.shape(2), 4);
  EXPECT_EQ(x.MemSize(), 24 * SizeOf(type()));
  EXPECT_EQ(x.device(), device());
  EXPECT_THROW(x.shape(3), InputError);
}

TEST_P(Tensors, MayHaveNoAxesOrNoElements) {
  EXPECT_EQ(Make({}, {2.5}).Item(), 2.5);
  Tensor none({0, 3}, device(), type());
  EXPECT_FALSE(none.empty());
  EXPECT_EQ(none.Size(), 0);
  none.SetValue(1);
  EXPECT_EQ(none.Clone().AsType(kInt).ToHost().shape(), (Shape{0, 3}));
  EXPECT_EQ(Reshape(none, {0, 1, 3}).nDim(), 3);
  EXPECT_THROW(none.Item(), InputError);
  EXPECT_THROW(Make({2}, {1, 2}).Item(), InputError);
}

TEST_P(Tensors, CopiesShareAndClonesDoNot) {
  Tensor x = Make({3}, {1, 2, 3});
  const Tensor copy = x;
  const Tensor clone = x.Clone();
  x.SetValue(7);
  EXPECT_TRUE(copy.SharesMemoryWith(x));
  EXPECT_TRUE(Near(copy, {7, 7, 7}));
  EXPECT_FALSE(clone.SharesMemoryWith(x));
  EXPECT_TRUE(Near(clone, {1, 2, 3}));
}

TEST_P(Tensors, ClonesKeepTheOrderInMemory) {
  const Tensor x = ChannelsLast(Random({2, 3, 4, 5}));
  EXPECT_EQ(x.Clone().stride(), x.stride());
  EXPECT_EQ(Tensor::UninitializedLike(x).stride(), x.stride());
  const Tensor far = x.Clone(Platform::GetDefaultDevice());
  EXPECT_EQ(far.device(), Platform::GetDefaultDevice());
  EXPECT_EQ(far.stride(), x.stride());
  EXPECT_TRUE(SameBits(far, x));
}

TEST_P(Tensors, RebindingLeavesCopiesAlone) {
  const Tensor first = Make({2, 2}, {1, 2, 3, 4});
  Tensor x = first;
  x.Reshape({4});
  EXPECT_EQ(x.shape(), Shape{4});
  x.ResetLike(Labels({1, 2, 3}));
  EXPECT_EQ(x.data_type(), kInt);
  EXPECT_TRUE(Near(x, {0, 0, 0}));
  x = first;
  x.ToDevice(Platform::GetDefaultDevice());
  EXPECT_EQ(first.device(), device());
  EXPECT_TRUE(Near(first, Make({2, 2}, {1, 2, 3, 4})));
}

TEST_P(Tensors, ConvertingToWhatTheyAreCostsNothing) {
  const Tensor x = Random({3});
  EXPECT_TRUE(x.AsType(type()).SharesMemoryWith(x));
  EXPECT_TRUE(x.To(device()).SharesMemoryWith(x));
  EXPECT_TRUE(x.Contiguous().SharesMemoryWith(x));
}

TEST_P(Tensors, IntegersRoundTowardsZeroAndSaturate) {
  const Tensor x = Make({9}, {1.9, -1.9, 255.5, 256, 2147483648.0, -3e9, kInf, -kInf, kNaN});
  EXPECT_TRUE(
      Near(x.AsType(kInt), {1, -1, 255, 256, INT32_MAX, INT32_MIN, INT32_MAX, INT32_MIN, 0}));
  EXPECT_TRUE(Near(x.AsType(kUChar), {1, 0, 255, 255, 255, 0, 255, 0, 0}));
  EXPECT_TRUE(Near(Labels({-1, 7, 300}).AsType(kUChar), {0, 7, 255}));
  EXPECT_TRUE(Near(Labels({INT32_MAX, 16777217}).AsType(kFloat64), {INT32_MAX, 16777217}));
  Tensor bytes({2}, device(), kUChar);
  bytes.SetValue(1000);
  EXPECT_TRUE(Near(bytes, {255, 255}));
}

TEST_P(Tensors, ConvertBetweenAllTypesInAnyLayout) {
  for (const DataType from : {kFloat32, kFloat64, kInt, kUChar}) {
    for (const Tensor& x : Layouts(Make({2, 3, 5, 7}, Counting(210)).AsType(from))) {
      for (const DataType to : {kFloat32, kFloat64, kInt, kUChar}) {
        EXPECT_EQ(x.AsType(to).data_type(), to);
        EXPECT_TRUE(Near(x.AsType(to), Counting(210))) << Name(from) << " to " << Name(to);
      }
    }
  }
}

TEST_P(Tensors, EveryWriteRaisesTheVersionOfAllViews) {
  Tensor x = Random({2, 2});
  const Tensor other = Random({2, 2});
  const Tensor row = SliceRows(x, 1, 2);
  const float value = 3;
  const std::vector<std::function<void()>> writes = {[&] { x.SetValue(1); },
                                                     [&] { x.CopyData(other); },
                                                     [&] { x.CopyDataFromHostPtr(&value, 1); },
                                                     [&] { CopyDataToFrom(&x, other, 2); },
                                                     [&] { x += other; },
                                                     [&] { Mult(1, other, other, 0, &x); },
                                                     [&] { x.mutable_address(); },
                                                     [&] { Transpose(x).SetValue(2); }};
  for (size_t i = 0; i < writes.size(); ++i) {
    const uint64_t before = row.version();
    writes[i]();
    EXPECT_GT(row.version(), before) << "write " << i;
  }
}

TEST_P(Tensors, ReadingKeepsTheVersion) {
  const Tensor x = Random({2, 2});
  const uint64_t before = x.version();
  EXPECT_EQ(ValuesOf(Mult(x, x.Clone()) + Transpose(x) + Sum(x, 0)).size(), 4);
  EXPECT_EQ(x.version(), before);
}

TEST_P(Tensors, RefuseSizesThatOverflowOrCannotBeHad) {
  EXPECT_THROW(Tensor({1UL << 32U, 1UL << 32U}, device(), type()), InputError);
  EXPECT_THROW(Tensor({1UL << 62U}, device(), type()), Error);  // Only the bytes overflow.
  EXPECT_THROW(Tensor({SIZE_MAX}, device(), kUChar), Error);    // Only their rounding does.
  EXPECT_THROW(Tensor({1UL << 50U}, device(), type()), Error);
  EXPECT_THROW(Tensor(Shape(kMaxRank + 1, 1), device(), type()), InputError);
  EXPECT_EQ(Tensor(Shape(kMaxRank, 1), device(), type()).Item(), 0);
}

TEST_P(Tensors, UninitializedRefusesStridesThatLeaveGapsOrOverlap) {
  EXPECT_EQ(Tensor::Uninitialized({2, 3}, device(), type(), {1, 2}).stride(), (Strides{1, 2}));
  EXPECT_THROW(Tensor::Uninitialized({2, 3}, device(), type(), {4, 1}), InputError);
  EXPECT_THROW(Tensor::Uninitialized({2, 2}, device(), type(), {1, 1}), InputError);
  EXPECT_THROW(Tensor::Uninitialized({2, 3}, device(), type(), {1}), InputError);
}

TEST_P(Tensors, PrintValuesThenShapeTypeAndDevice) {
  const std::string text = Printed(Transpose(Make({2, 2}, {1.5, 2.5, 3.5, kNaN})));
  EXPECT_THAT(text, AllOf(HasSubstr("[2, 2]"), HasSubstr(Name(type())), HasSubstr("nan"),
                          HasSubstr(device()->name())));
  EXPECT_LT(text.find("3.5"), text.find("2.5")) << text;
  EXPECT_THAT(Printed(Make({1}, {65}).AsType(kUChar)), HasSubstr("65"));
  EXPECT_THAT(Printed(Labels({123456789})), HasSubstr("123456789"));
  EXPECT_THAT(Printed(Make({}, {2.5})), HasSubstr("2.5"));
  EXPECT_THAT(Printed(Make({0, 3}, {})), HasSubstr("[0, 3]"));
}

TEST_P(Tensors, PrintOnlyTheEndsOfLongAxes) {
  const std::string text = Printed(Make({50, 60}, Counting(3000)));
  EXPECT_THAT(text, AllOf(HasSubstr("..."), HasSubstr("2999"), testing::Not(HasSubstr("1530"))));
  EXPECT_LT(text.size(), 1000);
}

TEST(HostTensors, AreFloat32OnTheDefaultDevice) {
  Tensor x(Shape{2});
  EXPECT_EQ(x.data_type(), kFloat32);
  EXPECT_EQ(x.device(), Platform::GetDefaultDevice());
  const uint64_t before = x.version();
  x.mutable_data<float>()[1] = 4;
  EXPECT_GT(x.version(), before);
  EXPECT_EQ(x.data<float>()[1], 4);
  EXPECT_THAT(x.ToVector<int32_t>(), ElementsAre(0, 4));
}

TEST(HostTensors, DataNeverGivesAnotherTypeOrAPermutedBuffer) {
  Tensor x = Transpose(Tensor::From({2, 3}, Counting(6)));
  EXPECT_THAT(Rejection([&] { x.data<double>(); }), HasSubstr("Contiguous()"));
  EXPECT_THROW(x.mutable_data<double>(), InputError);
  x.Contiguous();
  EXPECT_EQ(x.data<double>()[1], 3);
  EXPECT_THAT(Rejection([&] { x.data<float>(); }),
              AllOf(HasSubstr("float32"), HasSubstr("float64")));
  EXPECT_EQ(*SliceRows(x, 1, 2).data<double>(), 1);
}

TEST_P(Tensors, DataIsForHostMemoryOnly) {
  Tensor x = Labels({4, 5});
  if (!device()->is_host()) {
    EXPECT_THAT(Rejection([&] { x.data<int32_t>(); }), HasSubstr("ToHost()"));
  }
  EXPECT_EQ(x.ToHost().data<int32_t>()[1], 5);
}

TEST(HostTensors, ValuesMustFillTheShape) {
  EXPECT_THAT(Rejection([] { Tensor::From({2, 3}, Counting(5)); }), HasSubstr("[2, 3]"));
}

TEST(EmptyTensors, HaveNothingAndCannotBeUsed) {
  const Tensor none;
  EXPECT_TRUE(none.empty());
  EXPECT_EQ(none.Size(), 0);
  EXPECT_FALSE(none.SharesMemoryWith(Tensor()));
  EXPECT_FALSE(Printed(none).empty());
  EXPECT_THROW(none.Item(), InputError);
  EXPECT_THROW(none + 1, InputError);
  EXPECT_THROW(Sum(none), InputError);
  EXPECT_THROW(Mult(none, none), InputError);
  EXPECT_THROW(Reshape(none, {1}), InputError);
  EXPECT_THROW(Tensor(Shape{1}).CopyData(none), InputError);
}

TEST(Float16Statistics, SurviveSumsBeyondTheType) {
  const Tensor x = Tensor::From<float>({4}, {40960, 40960, 24576, 24576}).AsType(kFloat16);
  const Tensor y = Tensor::From<float>({2}, {-200, 200}).AsType(kFloat16);
  const Tensor z = Tensor::From<float>({2}, {300, 400}).AsType(kFloat16);
  for (const auto& [result, expected] :
       {std::pair(Mean(x), 32768), std::pair(Std(x, {}, false, 0), 8192),
        std::pair(Var(y, {}, false, 0), 40000), std::pair(Norm(z), 500)}) {
    EXPECT_EQ(result.data_type(), kFloat16);
    EXPECT_EQ(result.Item(), expected);
  }
}

TEST(WrappedMemory, IsSharedAndKeptAlive) {
  auto values = std::make_shared<std::vector<double>>(std::vector<double>{1, 2, 3, 4, 5});
  const std::weak_ptr<void> watch = values;
  Tensor column = SliceRows(Tensor::Wrap(values->data(), {3}, {2}, kFloat64, values), 1, 3);
  column *= 10;
  EXPECT_THAT(*values, testing::ElementsAre(1, 2, 30, 4, 50));
  EXPECT_THROW(Tensor::Wrap(nullptr, {1}, {1}, kFloat32, nullptr), InputError);
  values.reset();
  EXPECT_FALSE(watch.expired());
  column = {};
  EXPECT_TRUE(watch.expired());
}

}  // namespace
}  // namespace singa::test
