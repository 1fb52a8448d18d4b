// Decodes an image, and resizes it in each way. The other types' headers get their turn too.
#include "data/image/resize.h"
#include "fuzz/target.h"
#include "fuzz/targets/data_checks.h"

SINGA_FUZZ_TARGET(bmp, bytes) {
  using singa::ResizeMode;
  using singa::fuzz::Expect;
  const singa::Extent size = {1 + (bytes.size() % 7), 1 + (bytes.size() % 11)};
  const size_t channels = bytes.size() % 2 == 0 ? 3 : 1;
  const singa::Bitmap image = singa::DecodeImage(bytes, size).bitmap;
  Expect(image.pixels.size() == image.channels * image.size.area(), "a value for each pixel");
  if (image.size.area() > 10'000) return;
  for (const ResizeMode mode : {ResizeMode::kCrop, ResizeMode::kStretch, ResizeMode::kPad}) {
    const singa::Bitmap fitted = FitBitmap(image, channels, size, mode);
    Expect(fitted.pixels.size() == channels * size.area(), "the size that was asked for");
    Expect(!image.IsGrey() || fitted.IsGrey(), "grey stays grey");
  }
}
