#include "io/image/sample.h"

#include "io/image/bitmap.h"
#include "io/image/codecs.h"
#include "io/image/image_type.h"
#include "io/image/resize.h"

namespace singa {

bool LooksLikeImage(std::string_view start) { return !ImageTypeOf(start).empty(); }

void RequireResize(const std::string& resize) { ParseResize(resize); }

void RequireImageShape(const Shape& sample) {
  Require(sample.size() == 3 && (sample[0] == 1 || sample[0] == 3) && Product(sample) > 0,
          "images need an input of shape [1 or 3, height, width], but the net's is {}", sample);
  const Extent size = {sample[1], sample[2]};
  Require(WithinImageLimits(size),
          "the input {} is too large for images, whose limits are {} pixels a side and {} in all",
          sample, kMaxImageSide, kMaxImagePixels);
  RequireImageMemory(size, Product(sample));
}

Tensor ImageSample(std::string_view bytes, const Shape& sample, const std::string& resize,
                   const ImageConf& /*conf*/) {
  RequireImageShape(sample);
  const ResizeMode mode = ParseResize(resize);
  const Extent size = {sample[1], sample[2]};
  return Tensor::From(WithBatch(1, sample),
                      FitBitmap(DecodeImage(bytes, size).bitmap, sample[0], size, mode).pixels);
}

}  // namespace singa
