#include "data/colour_jitter.h"

#include "singa-like/core/tensor_index.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

Tensor JitteredThrice(const Tensor& image, const std::string& settings, bool bgr = false) {
  return JitterColours(Broadcast(image, WithBatch(3, image.shape())), std::vector{0, 1, 2},
                       {Parse<AugmentConf>(settings), 1, 1}, bgr);
}

// What torchvision's four adjust functions give for the factors that these rows draw. Its weight of
// red is 0.2989, and ours is 0.299.
TEST(ColourJitter, AgreesWithTorchvision) {
  const Tensor image =
      Tensor::From<uint8_t>({3, 2, 2}, {250, 10, 90, 128, 40, 200, 90, 128, 20, 60, 230, 128});
  const std::string settings = "brightness: 0.4 contrast: 0.5 saturation: 0.8 hue: 0.5";
  const Tensor expected = Tensor::From<float>(
      {3, 3, 2, 2}, {85.88,  170.23, 116.67, 141.25, 80.43,  110.67, 170.10, 141.25, 164.17,
                     92.79,  114.88, 141.25, 43.53,  146.81, 231.58, 165.62, 227.94, 41.38,
                     150.73, 165.62, 114.68, 236.27, 120.50, 165.62, 165.16, 56.24,  59.92,
                     88.62,  12.74,  136.72, 110.68, 88.62,  82.91,  17.46,  152.76, 88.62});
  EXPECT_LT(Max(Abs(JitteredThrice(image, settings) - expected)).Item(), 0.03);
  EXPECT_TRUE(Near(Flip(JitteredThrice(Flip(image, 0), settings, true), 1),
                   JitteredThrice(image, settings), 1e-6));
}

TEST(ColourJitter, LeavesTheRangeOfOtherTypesOpenAndTakesGreyImages) {
  // The rows draw the brightness 1.131, 1.3007 and 0.6782, and the contrast 0.787, 0.9633, 1.2116.
  const Tensor image = Tensor::From<double>({1, 1, 2}, {-1000, 3000});
  EXPECT_TRUE(Near(JitteredThrice(image, "brightness: 0.4"),
                   {-1131, 3393, -1300.7, 3902.1, -678.2, 2034.6}, 2e-4));
  EXPECT_TRUE(Near(JitteredThrice(image, "contrast: 0.5"),
                   {-574, 2574, -926.6, 2926.6, -1423.2, 3423.2}, 2e-4));
}

TEST(ColourJitter, RefusesWhatItCannotChange) {
  const auto refusal = [](const std::string& settings, const Shape& sample) {
    return Rejection([&] { JittersColours(Parse<AugmentConf>(settings), sample); });
  };
  EXPECT_FALSE(JittersColours(Parse<AugmentConf>("hue: 0 flip: true"), {784}));
  EXPECT_THAT(refusal("saturation: 0.1", {1, 8, 8}), testing::HasSubstr("needs colour images"));
  EXPECT_THAT(refusal("contrast: 0.1", {784}), testing::HasSubstr("contrast needs images"));
  EXPECT_THAT(refusal("brightness: -1", {3, 8, 8}), testing::HasSubstr("0 or more"));
  EXPECT_THAT(refusal("hue: 18", {3, 8, 8}), testing::HasSubstr("at most 0.5"));
}

}  // namespace
}  // namespace singa::test
