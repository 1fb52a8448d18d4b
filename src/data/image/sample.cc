#include "data/image/sample.h"

#include <utility>

#include "data/image/bitmap.h"
#include "data/image/codecs.h"
#include "data/image/pixel_loss.h"
#include "data/image/pixels.h"
#include "data/image/resize.h"
#include "data/image/type.h"

namespace singa {

bool LooksLikeImage(std::string_view start) { return !ImageTypeOf(start).empty(); }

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
                   const ImageConf& conf, const Preprocessing& scaling) {
  RequireImageShape(sample);
  const ResizeMode mode = ParseResize(resize);
  const Extent size = {sample[1], sample[2]};
  const PixelFormat format = PixelFormat::Of(conf);
  DecodedImage image = DecodeImage(bytes, NeededFor(size, format));
  PixelLoss loss = FindPixelLoss(image, format);
  const Picture picture =
      FitPicture(OpaquePicture(std::move(image), format), sample[0], size, mode, format);
  if (loss.kind == PixelLoss::kNone && HasFarLevels(picture, scaling))
    loss.kind = PixelLoss::kFarLevels;
  // A program that serves a camera's frames must not be warned of each dark one.
  if (loss.kind != PixelLoss::kBlank)
    WarnOfPixelLosses({&loss, 1}, [](size_t) { return "the image"; }, /*for_job=*/false);
  return std::visit(
      [&](const auto& fitted) { return Tensor::From(WithBatch(1, sample), fitted.pixels); },
      picture);
}

}  // namespace singa
