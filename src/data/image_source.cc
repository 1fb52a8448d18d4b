#include "data/image_source.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "data/augment.h"
#include "io/file.h"
#include "io/host_memory.h"

namespace singa {

DecodedImage DecodeImageFile(const std::string& path, Extent needed) {
  return At(path, [&] {
    const ByteSource file = ByteSource::Open(path);
    Require(file.size() <= kMaxImageFileBytes,
            "the file has {} bytes, but the limit for an image is {}; if it is one, shrink it",
            file.size(), kMaxImageFileBytes);
    RequireHostMemory(static_cast<double>(file.size()), "the image's file", "shrink it");
    return DecodeImage(file.Read(0, file.size()), needed);
  });
}

ImageSource::ImageSource(std::vector<std::string> paths, ImageOptions options)
    : options_(std::move(options)),
      paths_(std::move(paths)),
      checksums_(paths_.size()),
      faults_(paths_.size()) {
  const size_t slots = options_.group->ShareOf(paths_.size()).size();
  const size_t budget = options_.cache_bytes;
  const bool fits = sample_bytes() <= budget / std::max<size_t>(slots, 1);
  if (fits) cache_ = NewBatch(slots);
  uint8_t* cache = fits ? cache_.mutable_data<uint8_t>() : nullptr;
  larger_.resize(fits && options_.for_parts ? slots : 0);
  std::atomic<size_t> used = cache_.MemSize();

  ForOwnFiles(*options_.group, paths_.size(), options_.threads, [&](size_t i) {
    DecodedImage image;
    try {
      image = DecodeImageFile(paths_[i], options_.size);
    } catch (const OutOfMemory&) {
      throw;  // The image may be sound, and a set must not depend on what memory is free.
    } catch (const InputError& error) {
      Require(options_.skip_bad, "{}{}", error.what(), options_.advice);
      faults_[i] = error.what();
      return;
    }
    if (options_.inspect) options_.inspect(paths_[i], image);
    const Bitmap sample = Sample(image.bitmap);
    checksums_[i] = ExtendChecksum(0, sample.pixels);
    if (fits) std::ranges::copy(sample.pixels, cache + SlotOf(i) * sample_bytes());
    if (larger_.empty()) return;
    const size_t bytes = options_.channels * LargerSize(image.bitmap.size).area();
    if (used.fetch_add(bytes) + bytes <= budget) larger_[SlotOf(i)] = Larger(image.bitmap);
  });
  options_.inspect = nullptr;
  if (used > budget) larger_.clear();
}

void ImageSource::Join() {
  Group& group = *options_.group;
  ShareFindings(group, &faults_);
  for (size_t i = 0; i < paths_.size(); ++i) {
    if (faults_[i].empty()) kept_.push_back(i);
  }
  std::erase(faults_, "");
  if (group.size() == 1 || kept_.empty()) return;

  Tensor checksums =
      Tensor::From({paths_.size()}, std::vector<double>(checksums_.begin(), checksums_.end()));
  group.Sum(&checksums);
  std::copy_n(checksums.data<double>(), checksums.Size(), checksums_.begin());
  // A look at two files of the others' catches a folder that only has the same names.
  for (const size_t row : {size() / 2, size() / 2 + 1}) {
    const std::string path = FileOf(row % size());
    Require(ExtendChecksum(0, Sample(DecodeImageFile(path, options_.size).bitmap).pixels) ==
                checksums_[kept_[row % size()]],
            "{}: the image differs from that of process {}; give every process the same data", path,
            HolderOf(row % size()));
  }
}

Tensor ImageSource::tensor() const {
  return options_.for_parts || holders() != nullptr || !faults_.empty() ? Tensor() : cache_;
}

bool ImageSource::Holds(Rows rows) const {
  return std::ranges::all_of(rows,
                             [&](int32_t row) { return HolderOf(row) == options_.group->rank(); });
}

Shape ImageSource::sample_shape() const {
  return {options_.channels, options_.size.height, options_.size.width};
}

std::vector<Tensor> ImageSource::Read(Rows rows) const {
  Tensor batch = NewBatch(rows.size());
  auto* out = batch.mutable_data<uint8_t>();
  if (!cache_.empty() && Holds(rows)) {
    const auto* cache = cache_.data<uint8_t>();
    for (const int32_t row : rows)
      out = std::copy_n(cache + SlotOf(kept_[row]) * sample_bytes(), sample_bytes(), out);
    return {batch};
  }
  for (const int32_t row : rows) {
    Bitmap sample;
    Reload(row, &sample);
    out = std::ranges::copy(sample.pixels, out).out;
  }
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
  if (larger_.empty() || !Holds(rows)) {
    Bitmap sample;
    for (size_t i = 0; i < rows.size(); ++i) augment(i, Larger(Reload(rows[i], &sample)));
  } else {
    for (size_t i = 0; i < rows.size(); ++i) augment(i, larger_[SlotOf(kept_[rows[i]])]);
  }
  return {batch};
}

uint32_t ImageSource::Checksum() const {
  std::vector<uint32_t> of_samples(kept_.size());
  std::ranges::transform(kept_, of_samples.begin(), [&](size_t file) { return checksums_[file]; });
  return ExtendChecksum(0, of_samples);
}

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
  Bitmap image = DecodeImageFile(FileOf(row), options_.size).bitmap;
  *sample = Sample(image);
  Require(ExtendChecksum(0, sample->pixels) == checksums_[kept_[row]],
          "{}: the image has changed since the run first read it", FileOf(row));
  return image;
}

}  // namespace singa
