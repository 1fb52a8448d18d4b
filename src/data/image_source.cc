#include "data/image_source.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "data/augment.h"
#include "data/image_threads.h"
#include "io/file.h"

namespace singa {

DecodedImage DecodeImageFile(const std::string& path, Extent needed) {
  const std::string bytes = ReadFile(path);
  return At(path, [&] { return DecodeImage(bytes, needed); });
}

ImageSource::ImageSource(const std::vector<std::string>& paths, ImageOptions options)
    : options_(std::move(options)) {
  const size_t count = paths.size();
  const size_t budget = options_.cache_bytes;
  const bool fits = sample_bytes() <= budget / std::max<size_t>(count, 1);
  Tensor samples = fits ? NewBatch(count) : Tensor();
  uint8_t* cache = fits ? samples.mutable_data<uint8_t>() : nullptr;
  std::vector<Bitmap> larger(fits && options_.for_parts ? count : 0);
  std::atomic<size_t> used = fits ? count * sample_bytes() : 0;
  std::vector<uint32_t> checksums(count);
  std::vector<std::string> faults(count);

  ForEachFile(count, [&](size_t i) {
    DecodedImage image;
    try {
      image = DecodeImageFile(paths[i], options_.size);
    } catch (const InputError& error) {
      Require(options_.skip_bad, "{}{}", error.what(), options_.advice);
      faults[i] = error.what();
      return;
    }
    if (options_.inspect) options_.inspect(paths[i], image);
    const Bitmap sample = Sample(image.bitmap);
    checksums[i] = ExtendChecksum(0, sample.pixels);
    if (fits) std::ranges::copy(sample.pixels, cache + i * sample_bytes());
    if (larger.empty()) return;
    const size_t bytes = options_.channels * LargerSize(image.bitmap.size).area();
    if (used.fetch_add(bytes) + bytes <= budget) larger[i] = Larger(image.bitmap);
  });
  options_.inspect = nullptr;
  if (used > budget) larger.clear();

  for (size_t i = 0; i < count; ++i) {
    if (!faults[i].empty()) {
      faults_.push_back(std::move(faults[i]));
      continue;
    }
    if (fits && kept_.size() < i) {
      std::copy_n(cache + i * sample_bytes(), sample_bytes(),
                  cache + kept_.size() * sample_bytes());
    }
    if (!larger.empty()) larger_.push_back(std::move(larger[i]));
    kept_.push_back(i);
    paths_.push_back(paths[i]);
    checksums_.push_back(checksums[i]);
  }
  if (fits && !kept_.empty())
    samples_ = SamplesOf(SliceRows(samples, 0, kept_.size()), SampleShape(samples.shape()));
}

Shape ImageSource::sample_shape() const {
  return {options_.channels, options_.size.height, options_.size.width};
}

std::vector<Tensor> ImageSource::Read(Rows rows) const {
  if (samples_) return samples_->Read(rows);
  Tensor batch = NewBatch(rows.size());
  auto* out = batch.mutable_data<uint8_t>();
  ForEachFile(rows.size(), [&](size_t i) {
    Bitmap sample;
    Reload(rows[i], &sample);
    std::ranges::copy(sample.pixels, out + i * sample_bytes());
  });
  return {batch};
}

std::vector<Tensor> ImageSource::ReadAugmented(Rows rows, const Augmentation& augmentation) const {
  if (!Augments(augmentation.conf, sample_shape()) || augmentation.conf.min_area() == 1) {
    return SampleSource::ReadAugmented(rows, augmentation);
  }
  Tensor batch = NewBatch(rows.size());
  auto* out = batch.mutable_data<uint8_t>();
  const auto augment = [&](size_t i, const Bitmap& image) {
    Augment(image, rows[i], augmentation, options_.size, out + i * sample_bytes());
  };
  if (larger_.empty()) {
    ForEachFile(rows.size(), [&](size_t i) {
      Bitmap sample;
      augment(i, Larger(Reload(rows[i], &sample)));
    });
  } else {
    for (size_t i = 0; i < rows.size(); ++i) augment(i, larger_.at(rows[i]));
  }
  return {batch};
}

uint32_t ImageSource::Checksum() const { return ExtendChecksum(0, checksums_); }

Tensor ImageSource::NewBatch(size_t count) const {
  return Tensor::Uninitialized(WithBatch(count, sample_shape()), nullptr, kUChar);
}

Bitmap ImageSource::Sample(const Bitmap& image) const {
  return FitBitmap(image, options_.channels, options_.size, options_.resize);
}

Extent ImageSource::LargerSize(Extent image) const {
  constexpr double kDetail = 1.5;  // The most pixels for one of the sample's, along each side.
  constexpr double kLongest = 2;   // Of a panorama, this many times the sample's length is kept.
  const auto height = static_cast<double>(options_.size.height);
  const auto width = static_cast<double>(options_.size.width);
  // The image's sides, in units of the sample's.
  const double tall = static_cast<double>(image.height) / height;
  const double wide = static_cast<double>(image.width) / width;
  const auto side = [](double pixels) { return std::max<size_t>(1, std::lround(pixels)); };
  if (options_.resize != ResizeMode::kCrop) {
    const double detail = std::clamp(std::max(tall, wide), 1.0, kDetail);
    return {side(height * detail), side(width * detail)};
  }
  const double shorter = std::min(tall, wide);
  const double detail = std::min(shorter, kDetail);
  return {side(height * detail * std::min(tall / shorter, kLongest)),
          side(width * detail * std::min(wide / shorter, kLongest))};
}

Bitmap ImageSource::Larger(const Bitmap& image) const {
  return FitBitmap(image, options_.channels, LargerSize(image.size), options_.resize);
}

Bitmap ImageSource::Reload(size_t row, Bitmap* sample) const {
  Bitmap image = DecodeImageFile(paths_.at(row), options_.size).bitmap;
  *sample = Sample(image);
  Require(ExtendChecksum(0, sample->pixels) == checksums_[row],
          "{}: the image has changed since the run first read it", paths_[row]);
  return image;
}

}  // namespace singa
