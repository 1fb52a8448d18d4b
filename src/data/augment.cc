#include "data/augment.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "data/image/resize.h"
#include "data/sample_draws.h"
#include "model/loss/pixel_labels.h"

namespace singa {
namespace {

/// The area is uniform, and then the logarithm of the aspect, each over what fits into the image.
ImagePart RandomPart(Extent image, Extent sample, double min_area, const SampleDraws& draws) {
  const auto height = static_cast<double>(image.height);
  const auto width = static_cast<double>(image.width);
  const double aspect = static_cast<double>(sample.width) / static_cast<double>(sample.height);
  const double narrowest = aspect * 3 / 4;
  const double widest = aspect * 4 / 3;
  const double largest =
      std::min({height * width, height * height * widest, width * width / narrowest});
  const double area = draws.Between(0, std::min(min_area * height * width, largest), largest);
  const double chosen =
      std::exp(draws.Between(1, std::log(std::max(narrowest, area / (height * height))),
                             std::log(std::min(widest, width * width / area))));
  const auto side = [](double square, size_t most) {
    return std::clamp<size_t>(std::lround(std::sqrt(square)), 1, most);
  };
  const Extent size = {side(area / chosen, image.height), side(area * chosen, image.width)};
  return {draws.UpTo(2, image.height - size.height), draws.UpTo(3, image.width - size.width), size};
}

/// Crops from the image with `pad` pixels of `filler` on each side, and may then mirror that.
template <class T>
void ShiftAndFlip(const T* image, size_t channels, Extent size, const AugmentConf& conf,
                  const SampleDraws& draws, T filler, T* out) {
  const size_t pad = conf.pad();
  const size_t top = draws.UpTo(0, 2 * pad);
  const size_t left = draws.UpTo(1, 2 * pad);
  const bool flip = conf.flip() && draws.UpTo(2, 1) == 1;
  // Along an axis, the crop starts with `blank` pixels or leaves out `lost` pixels.
  const auto blank = [&](size_t start) { return pad - std::min(pad, start); };
  const auto lost = [&](size_t start) { return start - std::min(pad, start); };
  const size_t rows = size.height - blank(top) - lost(top);
  const size_t columns = size.width - blank(left) - lost(left);

  if (pad > 0) std::fill_n(out, channels * size.area(), filler);
  for (size_t c = 0; c < channels; ++c) {
    const T* from = image + (c * size.height + lost(top)) * size.width + lost(left);
    T* to = out + (c * size.height + blank(top)) * size.width + (flip ? lost(left) : blank(left));
    for (size_t y = 0; y < rows; ++y, from += size.width, to += size.width) {
      if (flip) {
        std::reverse_copy(from, from + columns, to);
      } else {
        std::copy_n(from, columns, to);
      }
    }
  }
}

template <class T>
void AugmentImage(const T* image, size_t channels, Extent whole, int32_t row,
                  const Augmentation& augmentation, Extent size, T* out) {
  const AugmentConf& conf = augmentation.conf;
  std::vector<T> resized;
  if (conf.min_area() < 1) {
    const ImagePart part =
        RandomPart(whole, size, conf.min_area(), {augmentation, row, SampleDraws::kPart});
    resized.resize(channels * size.area());
    // NOLINTNEXTLINE(readability-suspicious-call-argument): `size` is the result's
    ResizePart(image, channels, whole, part, resized.data(), size);
    image = resized.data();
  }
  ShiftAndFlip(image, channels, size, conf, {augmentation, row, SampleDraws::kShift}, T{0}, out);
}

}  // namespace

bool Augments(const AugmentConf& conf, const Shape& sample) {
  Require(conf.min_area() > 0 && conf.min_area() <= 1,
          "augment: min_area must be above 0 and at most 1, got {}", conf.min_area());
  if (conf.pad() == 0 && !conf.flip() && conf.min_area() == 1) return false;
  Require(sample.size() == 3,
          "augment: expected images [channels, height, width], but the samples have the shape {}; "
          "set input_shape if they are images, and else remove `augment`",
          sample);
  Require(conf.pad() < std::min(sample[1], sample[2]),
          "augment: pad must be below the height and the width of the images {}, got {}", sample,
          conf.pad());
  return true;
}

Tensor Augment(const Tensor& images, Rows rows, const Augmentation& augmentation) {
  Require(images.nDim() > 0 && images.shape(0) == rows.size(),
          "augment: expected {} images, but their shape is {}", rows.size(), images.shape());
  const Shape sample = SampleShape(images.shape());
  if (!Augments(augmentation.conf, sample)) return images.Clone();
  const Tensor plain = Contiguous(images);
  Tensor changed = Tensor::Uninitialized(plain.shape(), plain.device(), plain.data_type());
  const Extent size = {sample[1], sample[2]};
  const size_t values = Product(sample);
  Visit(plain.data_type(), [&]<class T>(T) {
    const T* in = plain.data<T>();
    T* out = changed.mutable_data<T>();
    for (size_t i = 0; i < rows.size(); ++i) {
      AugmentImage(in + i * values, sample[0], size, rows[i], augmentation, size, out + i * values);
    }
  });
  return changed;
}

void Augment(const Picture& image, int32_t row, const Augmentation& augmentation, Extent size,
             void* out) {
  std::visit(
      [&]<class T>(const BitmapOf<T>& bitmap) {
        AugmentImage(bitmap.pixels.data(), bitmap.channels, bitmap.size, row, augmentation, size,
                     static_cast<T*>(out));
      },
      image);
}

Mask AugmentMask(const Mask& mask, int32_t row, const Augmentation& augmentation, Extent size) {
  const AugmentConf& conf = augmentation.conf;
  const SampleDraws draws(augmentation, row, SampleDraws::kPart);
  const Mask resized =
      conf.min_area() < 1
          ? ResizeMaskPart(mask, RandomPart(mask.size, size, conf.min_area(), draws), size)
          : mask;
  Mask moved = resized;
  ShiftAndFlip(resized.pixels.data(), 1, size, conf, {augmentation, row, SampleDraws::kShift},
               kUnlabelled, moved.pixels.data());
  return moved;
}

Tensor AugmentMaps(const Tensor& maps, Rows rows, const Augmentation& augmentation) {
  const Extent size = {maps.shape(maps.nDim() - 2), maps.shape(maps.nDim() - 1)};
  Mask places = {1, size, std::vector<int32_t>(size.area())};
  std::iota(places.pixels.begin(), places.pixels.end(), 0);
  const double padding = IsOfPixels(maps) ? kUnlabelled : 0;
  std::vector<double> moved;
  moved.reserve(maps.Size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const Mask origins = AugmentMask(places, rows[i], augmentation, size);
    const std::vector<double> values = SliceRows(maps, i, i + 1).ToVector<double>();
    for (size_t plane = 0; plane < values.size(); plane += size.area()) {
      for (const int32_t origin : origins.pixels)
        moved.push_back(origin == kUnlabelled ? padding : values[plane + origin]);
    }
  }
  return Tensor::From(maps.shape(), moved).AsType(maps.data_type());
}

}  // namespace singa
