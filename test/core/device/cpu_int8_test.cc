// Each int8 kernel gives the very bits of its composition, on every instruction set.
#include "check/composed_device.h"
#include "core/tensor/int8_ops.h"
#include "singa-like/core/tensor_index.h"
#include "support/instruction_sets.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

using testing::HasSubstr;
using OnDevice = std::function<std::vector<Tensor>(const std::shared_ptr<Device>&)>;

void ExpectBitsOfComposition(const OnDevice& compute) {
  const std::vector<Tensor> expected = compute(check::NewComposedDevice());
  for (int turn = 0; const char* set : kInstructionSets) {
    const std::vector<Tensor> actual = compute(CpuLimitedTo(set, {.threads = 1 + (turn++ % 3)}));
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(SameBits(actual[i], expected[i])) << set << ", result " << i;
  }
}

Tensor RandomBytes(const Shape& shape, uint64_t seed) {
  return (UniformImages(shape, seed) * 140 + 128).AsType(kUChar);
}

struct Int8Case {
  Shape x, weight;
  size_t stride = 1, pad = 0, groups = 1, dilation = 1;
};

TEST(CpuInt8, ConvolutionIsExact) {
  for (const Int8Case& c : std::vector<Int8Case>{{{2, 3, 17, 15}, {19, 3, 7, 7}, 2, 3},
                                                 {{1, 1, 9, 9}, {8, 1, 3, 3}, 1, 1},
                                                 {{3, 16, 11, 13}, {88, 16, 1, 1}},
                                                 {{2, 7, 5, 4}, {5, 7, 1, 1}, 2},
                                                 {{1, 40, 1, 1}, {131, 40, 1, 1}},
                                                 {{2, 24, 10, 9}, {48, 24, 3, 3}, 1, 1},
                                                 {{3, 17, 13, 21}, {35, 17, 3, 3}},
                                                 {{2, 10, 9, 8}, {6, 5, 3, 2}, 1, 2, 2, 2},
                                                 {{2, 4, 6, 6}, {8, 1, 3, 3}, 1, 1, 4},
                                                 {{2, 144, 9, 7}, {144, 1, 3, 3}, 1, 1, 144},
                                                 {{3, 75, 12, 9}, {75, 1, 3, 3}, 2, 1, 75},
                                                 {{1, 5, 11, 14}, {5, 1, 5, 5}, 1, 4, 5, 2},
                                                 {{2, 33, 4, 9}, {33, 1, 1, 7}, 1, 0, 33}}) {
    SCOPED_TRACE(ToString(c.weight));
    const ConvolutionSpec spec = {{{c.weight[2], c.weight[3]},
                                   {c.stride, c.stride},
                                   {c.pad, c.pad},
                                   {c.dilation, c.dilation}},
                                  c.groups};
    const Shape out = ConvolutionShape(spec, c.x, c.weight);
    ExpectBitsOfComposition([&](const auto& device) {
      const Int8Weight weight = QuantizeWeight(UniformImages(c.weight, 1).To(device), true);
      const FilterBank filters(weight.values, {});
      const Tensor bytes = RandomBytes(c.x, 2).To(device);
      const Tensor real = UniformImages(c.x, 3).To(device);
      const Tensor scale = weight.scale * 0.3;
      const Tensor bias = UniformImages({out[1]}, 4).To(device) * 50 + 100;
      const auto convolve = [&](const Tensor& x, const Tensor& residual, DataType type) {
        return ConvolveInt8(spec, x, {0.007F, 121}, filters,
                            {scale, bias, residual.Clone(device), 0.3F, 3, 250}, type);
      };
      return std::vector{convolve(bytes, {}, kUChar), convolve(real, {}, kFloat32),
                         convolve(bytes, RandomBytes(out, 5), kFloat32),
                         convolve(real, RandomBytes(out, 6), kUChar),
                         convolve(bytes, UniformImages(out, 7), kUChar)};
    });
  }
}

TEST(CpuInt8, TheLargestBytesAndWeightsDoNotSaturate) {
  for (const size_t groups : {1, 8}) {
    for (const char* set : kInstructionSets) {
      const auto device = CpuLimitedTo(set);
      const Int8Weight weight = QuantizeWeight(Full({8, 8 / groups, 3, 3}, -1, device), true);
      const Tensor y = ConvolveInt8({{{3, 3}}, groups}, Full({1, 8, 3, 3}, 255, device, kUChar), {},
                                    FilterBank(weight.values),
                                    {Full({8}, 1, device), Full({8}, 0, device)}, kFloat32);
      EXPECT_TRUE(
          Near(y, Values(8, 255 * Sum(weight.values) / 8)));
    }
  }
}

TEST(CpuInt8, RefusesWhatItCannotComputeExactly) {
  const auto convolve = [](double x, double weight) {
    ConvolveInt8({}, Full({1, 2, 1, 1}, x), {},
                 FilterBank(Full({1, 2, 1, 1}, weight, nullptr, kInt8)),
                 {Full({1}, 1), Full({1}, 0)}, kFloat32);
  };
  EXPECT_THAT(Rejection([&] { convolve(1, 65); }), HasSubstr("more than 128"));
  EXPECT_THAT(Rejection([&] { convolve(kNaN, 64); }), HasSubstr("holds NaN"));
  EXPECT_THAT(Rejection([] { QuantizeWeight(Full({2, 2}, kInf), false); }), HasSubstr("infinity"));
}

TEST(CpuInt8, PoolingTakesTheLargestByte) {
  ExpectBitsOfComposition([](const auto& device) {
    const Tensor x = RandomBytes({2, 37, 9, 8}, 1).To(device);
    return std::vector{PoolBytes({{{3, 3}, {2, 2}, {1, 1}}, true}, x),
                       PoolBytes({{{2, 2}, {2, 2}}, true, true}, x)};
  });
}

const std::vector<Shape>& CompactSizes() {  // Rows, depth and outputs.
  static const std::vector<Shape> sizes = {{1, 1, 1},     {1, 77, 1043},  {3, 192, 70},  {8, 31, 5},
                                           {101, 67, 81}, {13, 700, 211}, {410, 1100, 9}};
  return sizes;
}

TEST(CpuInt8, ProductIsExact) {
  for (const Shape& size : CompactSizes()) {
    SCOPED_TRACE(ToString(size));
    ExpectBitsOfComposition([&](const auto& device) {
      const Int8Weight weight =
          QuantizeWeight(UniformImages({size[2], size[1]}, 1).To(device), false);
      const Tensor x = UniformImages({size[0], size[1]}, 2).To(device);
      return std::vector{
          CompactAffine(x, Transpose(weight.values), weight.scale, {}),
          CompactAffine(x * 1e20, Transpose(weight.values), weight.scale, weight.scale),
          CompactAffine(x * 0, Transpose(weight.values), weight.scale, weight.scale)};
    });
  }
}

TEST(CpuInt8, ProductHoldsItsLargestSumAndKeepsNanToItsRow) {
  for (const size_t rows : {2, 9}) {
    const Tensor x = Full({rows, kMaxInt8Depth}, 1);
    Index(x, {0, 5}).SetValue(kNaN);
    Values expected(rows, -128.0 * kMaxInt8Depth);
    expected[0] = kNaN;
    const Tensor weight = Full({kMaxInt8Depth, 1}, -128, nullptr, kInt8);
    EXPECT_TRUE(Near(CompactAffine(x, weight, Full({1}, 1), {}), expected, 1e-6));
  }
}

TEST(CpuHalves, ProductIsThatOfTheWidenedWeight) {
  for (const Shape& size : CompactSizes()) {
    const Tensor x = UniformImages({size[0], size[1]}, 1);
    const Tensor bias = UniformImages({size[2]}, 2);
    for (const DataType type : {kBfloat16, kFloat16}) {
      const Tensor weight = UniformImages({size[1], size[2]}, 3).AsType(type);
      const Tensor exact =
          Affine(x.AsType(kFloat64), weight.AsType(kFloat64), bias.AsType(kFloat64));
      for (const char* set : kInstructionSets) {
        const Tensor y = CompactAffine(x.To(CpuLimitedTo(set, {.threads = 3})), weight, {}, bias);
        EXPECT_LT(RelativeError(y, exact), 1e-6) << ToString(size) << Name(type) << set;
      }
    }
  }
}

}  // namespace
}  // namespace singa::test
