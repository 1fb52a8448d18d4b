#include "data/augment.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "support/confs.h"
#include "support/images.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

/// The image as rows 0 to count - 1 get it, each as a vector.
std::vector<std::vector<double>> Variants(const Tensor& image, size_t count,
                                          const std::string& settings) {
  std::vector<int32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  const Tensor all = Augment(Broadcast(image, WithBatch(count, image.shape())), rows,
                             {Parse<AugmentConf>(settings), 1, 1});
  std::vector<std::vector<double>> variants;
  variants.reserve(count);
  for (size_t i = 0; i < count; ++i)
    variants.push_back(SliceRows(all, i, i + 1).ToVector<double>());
  return variants;
}

TEST(Augment, TakesEveryPaddedCropAndItsMirrorEquallyOften) {
  const Extent size = {3, 4};
  const auto value = [&](size_t c, size_t y, size_t x) {
    return y < size.height && x < size.width ? 1 + c * 50 + y * 10 + x : 0;
  };
  std::map<std::vector<double>, int> counts;
  for (size_t i = 0; i < 18; ++i) {
    const Bitmap crop = Paint(2, size, [&](size_t c, size_t y, size_t x) {
      return value(c, y + i % 3 - 1, (i < 9 ? x : size.width - 1 - x) + i / 3 % 3 - 1);
    });
    counts[TensorOf(crop).ToVector<double>()] = 0;
  }
  for (const auto& variant : Variants(TensorOf(Paint(2, size, value)), 1800, "pad: 1 flip: true")) {
    ++counts[variant];
  }
  EXPECT_EQ(counts.size(), 18U);
  for (const auto& [crop, count] : counts) EXPECT_NEAR(count, 100, 40);  // Four deviations.
}

TEST(Augment, FlipsOnlyOnRequest) {
  const Tensor image = Tensor::From<int>({1, 1, 3}, {1, 2, 3});
  const auto flipped = Variants(image, 20, "flip: true");
  EXPECT_EQ(std::set(flipped.begin(), flipped.end()),
            (std::set<std::vector<double>>{{1, 2, 3}, {3, 2, 1}}));
  const auto shifted = Variants(TensorOf(Speckles(1, {3, 3})), 200, "pad: 1");
  EXPECT_EQ(std::set(shifted.begin(), shifted.end()).size(), 9U);
}

TEST(Augment, TakesPartsOfTheAreasAndAspectsAsked) {
  // The channels hold each pixel's row and column, so their slopes give the part's sides.
  const Extent size = {40, 60};
  const Bitmap ramps = Paint(2, size, [](size_t c, size_t y, size_t x) { return c == 0 ? y : x; });
  std::set<double> areas;
  std::set<double> aspects;
  for (const auto& part : Variants(TensorOf(ramps).AsType(kFloat64), 200, "min_area: 0.25")) {
    const size_t middle = size.area() / 2 + size.width / 2;
    const double tall = part[middle + size.width] - part[middle];
    const double wide = part[size.area() + middle + 1] - part[size.area() + middle];
    areas.insert(tall * wide);
    aspects.insert(wide / tall);
  }
  EXPECT_NEAR(*areas.begin(), 0.25, 0.02);
  EXPECT_NEAR(*areas.rbegin(), 1, 0.03);
  EXPECT_NEAR(*aspects.begin(), 0.75, 0.04);
  EXPECT_NEAR(*aspects.rbegin(), 4.0 / 3, 0.05);
}

TEST(Augment, DependsOnlyOnSeedEpochAndRow) {
  const auto conf = Parse<AugmentConf>("pad: 2 flip: true min_area: 0.3");
  const Tensor images = Reshape(TensorOf(Speckles(9, {12, 10})), {3, 3, 12, 10});
  const std::vector<int32_t> rows = {7, 3, 900};
  const Tensor all = Augment(images, rows, {conf, 5, 2});
  EXPECT_EQ(all.data_type(), kUChar);
  EXPECT_TRUE(Near(Augment(SliceRows(images, 2, 3), Rows(rows).last(1), {conf, 5, 2}),
                   SliceRows(all, 2, 3)));
  EXPECT_TRUE(Near(Augment(ChannelsLast(images), rows, {conf, 5, 2}), all));
  EXPECT_FALSE(Near(Augment(images, rows, {conf, 6, 2}), all));
  EXPECT_FALSE(Near(Augment(images, rows, {conf, 5, 3}), all));
  for (const DataType type : {kFloat32, kInt}) {
    EXPECT_THAT(Augment(images.AsType(type), rows, {conf, 5, 2}).ToVector<double>(),
                testing::Pointwise(testing::DoubleNear(1), all.ToVector<double>()));
  }
}

TEST(Augment, ChecksItsSettings) {
  const auto refusal = [](const std::string& settings, const Shape& sample) {
    return Rejection([&] { Augments(Parse<AugmentConf>(settings), sample); });
  };
  EXPECT_FALSE(Augments(Parse<AugmentConf>("pad: 0 min_area: 1"), {784}));
  EXPECT_TRUE(Augments(Parse<AugmentConf>("flip: true"), {1, 8, 8}));
  EXPECT_THAT(refusal("flip: true", {784}), HasSubstr("[784]"));
  EXPECT_THAT(refusal("pad: 8", {1, 8, 9}), HasSubstr("pad must be below"));
  for (const char* area : {"min_area: 0", "min_area: 1.5", "min_area: nan"}) {
    EXPECT_THAT(refusal(area, {1, 8, 8}), HasSubstr("min_area must be"));
  }
}

}  // namespace
}  // namespace singa::test
