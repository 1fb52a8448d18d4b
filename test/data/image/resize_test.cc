#include "data/image/resize.h"

#include <algorithm>
#include <cmath>

#include "data/image/sample.h"
#include "support/images.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// The share of input `from` in output `to`, before the shares are scaled to sum to 1.
double Triangle(double from, double to, double start, double length, double outputs) {
  const double step = length / outputs;
  return std::max(0.0, 1 - std::abs(from + 0.5 - start - (to + 0.5) * step) / std::max(step, 1.0));
}

TEST(ResizePart, IsTheTriangleFilterInTwoDimensions) {
  const Extent size = {13, 17};
  const auto image = TensorOf(Speckles(2, size)).ToVector<double>();
  for (const ImagePart& part : {ImagePart{0, 0, size}, {2, 5, {9, 7}}, {12, 0, {1, 17}}}) {
    for (const Extent out : {Extent{1, 1}, {4, 5}, {9, 7}, {9, 30}, {26, 3}}) {
      std::vector<double> expected;
      for (size_t i = 0; i < 2 * out.area(); ++i) {
        const size_t out_y = i / out.width % out.height;
        double sum = 0;
        double total = 0;
        for (size_t y = 0; y < size.height; ++y) {
          for (size_t x = 0; x < size.width; ++x) {
            const double weight = Triangle(y, out_y, part.top, part.size.height, out.height) *
                                  Triangle(x, i % out.width, part.left, part.size.width, out.width);
            sum += weight * image[i / out.area() * size.area() + y * size.width + x];
            total += weight;
          }
        }
        expected.push_back(sum / total);
      }
      std::vector<double> actual(expected.size());
      ResizePart(image.data(), 2, size, part, actual.data(), out);
      EXPECT_THAT(actual, testing::Pointwise(testing::DoubleNear(1e-9), expected));
    }
  }
}

TEST(FitBitmap, AveragesFineStripes) {
  const Bitmap stripes = Paint(1, {64, 64}, [](size_t, size_t, size_t x) { return x % 2 * 200; });
  // At the edges part of the filter is missing.
  EXPECT_THAT(FitBitmap(stripes, 1, {1, 4}, ResizeMode::kStretch).pixels,
              ElementsAre(98, 100, 100, 102));
}

TEST(FitBitmap, CropsStretchesOrPads) {
  const Bitmap wide = {1, {2, 4}, {7, 14, 21, 28, 70, 140, 210, 245}};
  EXPECT_THAT(FitBitmap(wide, 1, {2, 2}, ResizeMode::kCrop).pixels, ElementsAre(14, 21, 140, 210));
  // The weights are 3, 3 and 1 sevenths, from each end.
  EXPECT_THAT(FitBitmap(wide, 1, {2, 2}, ResizeMode::kStretch).pixels,
              ElementsAre(12, 23, 120, 215));
  EXPECT_THAT(FitBitmap(wide, 1, {4, 4}, ResizeMode::kPad).pixels,
              ElementsAre(0, 0, 0, 0, 7, 14, 21, 28, 70, 140, 210, 245, 0, 0, 0, 0));
  const Bitmap thread = Paint(1, {500, 1}, [](size_t, size_t, size_t) { return 255; });
  EXPECT_THAT(FitBitmap(thread, 1, {1, 3}, ResizeMode::kPad).pixels, ElementsAre(0, 255, 0));
  EXPECT_THAT(FitBitmap(thread, 1, {1, 3}, ResizeMode::kCrop).pixels, ElementsAre(255, 255, 255));
}

TEST(ImageSample, TakesLumaOrRepeatsGrey) {
  const Bitmap colours = {3, {1, 4}, {255, 0, 0, 9, 0, 255, 0, 9, 0, 0, 255, 9}};
  EXPECT_TRUE(Near(ImageSample(PngOf(colours), {1, 1, 4}, "crop"), {76, 150, 29, 9}));
  const Tensor repeated = ImageSample(PngOf({1, {1, 2}, {5, 6}}), {3, 1, 2}, "pad");
  EXPECT_EQ(repeated.shape(), (Shape{1, 3, 1, 2}));
  EXPECT_TRUE(Near(repeated, {5, 6, 5, 6, 5, 6}));
}

TEST(ImageSample, RejectsWrongSettings) {
  EXPECT_THAT(Rejection([] { ImageSample("", {784}, "crop"); }), HasSubstr("[1 or 3, height"));
  EXPECT_THAT(Rejection([] { ImageSample("", {4, 8, 8}, "crop"); }), HasSubstr("[4, 8, 8]"));
  EXPECT_THAT(Rejection([] { RequireResize("fit"); }), HasSubstr("crop, stretch or pad"));
}

}  // namespace
}  // namespace singa::test
