#include "data/image/source.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "data/augment.h"
#include "data/host_memory.h"
#include "io/file.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

uint32_t PictureChecksum(const Picture& picture) {
  const auto bytes = BytesOf(picture);
  return ExtendChecksum(0, bytes.data(), bytes.size());
}

}  // namespace

std::string ReadImageFile(const std::string& path) {
  const ByteSource file = ByteSource::Open(path);
  Require(file.size() <= kMaxImageFileBytes,
          "the file has {} bytes, but the limit for an image is {}; if it is one, shrink it",
          file.size(), kMaxImageFileBytes);
  RequireHostMemory(static_cast<double>(file.size()), "the image's file", "shrink it");
  return file.Read(0, file.size());
}

DecodedImage DecodeImageFile(const std::string& path, Extent needed) {
  return At(path, [&] { return DecodeImage(ReadImageFile(path), needed); });
}

ImageSource::ImageSource(std::vector<std::string> paths, ImageOptions options)
    : options_(std::move(options)),
      paths_(std::move(paths)),
      checksums_(paths_.size()),
      losses_(paths_.size()),
      full_sizes_(paths_.size()),
      orientations_(paths_.size()),
      faults_(paths_.size()) {
  const size_t slots = options_.group->ShareOf(paths_.size()).size();
  const size_t budget = options_.cache_bytes;
  const bool fits = sample_bytes() <= budget / std::max<size_t>(slots, 1);
  if (fits) cache_ = NewBatch(slots);
  auto* cache = fits ? static_cast<std::byte*>(cache_.mutable_address()) : nullptr;
  larger_.resize(fits && options_.for_parts ? slots : 0);
  std::atomic<size_t> used = cache_.MemSize();

  ForOwnFiles(*options_.group, paths_.size(), options_.threads, [&](size_t i) {
    DecodedImage image;
    try {
      image = DecodeImageFile(paths_[i], options_.needed());
    } catch (const OutOfMemory&) {
      throw;  // The image may be sound, and a set must not depend on what memory is free.
    } catch (const InputError& error) {
      Require(options_.skip_bad, "{}{}", error.what(), options_.advice);
      faults_[i] = error.what();
      return;
    }
    losses_[i] = FindPixelLoss(image, options_.format);
    orientations_[i] = image.orientation;
    const Extent full_size = full_sizes_[i] = image.full_size;
    const Picture picture =
        At(paths_[i], [&] { return OpaquePicture(std::move(image), options_.format); });
    if (options_.inspect) options_.inspect(paths_[i], picture, full_size);
    const Picture sample = Sample(picture);
    if (losses_[i].kind == PixelLoss::kNone && HasFarLevels(sample, options_.scaling))
      losses_[i].kind = PixelLoss::kFarLevels;
    checksums_[i] = PictureChecksum(sample);
    if (fits) std::ranges::copy(BytesOf(sample), cache + SlotOf(i) * sample_bytes());
    if (larger_.empty()) return;
    const size_t bytes = BytesAt(LargerSize(ExtentOf(picture)));
    if (used.fetch_add(bytes) + bytes <= budget) larger_[SlotOf(i)] = Larger(picture);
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

  // All but a file's reader have zeros for it.
  std::vector<double> found;
  for (size_t i = 0; i < paths_.size(); ++i) {
    found.push_back(checksums_[i]);
    found.push_back(losses_[i].kind);
    found.push_back(losses_[i].hidden_on);
  }
  Tensor sums = Tensor::From({found.size()}, found);
  group.Sum(&sums);
  const std::vector<double> all = sums.ToVector<double>();
  for (size_t i = 0; i < paths_.size(); ++i) {
    checksums_[i] = static_cast<uint32_t>(all[3 * i]);
    losses_[i] = {static_cast<PixelLoss::Kind>(static_cast<uint8_t>(all[3 * i + 1])),
                  static_cast<uint8_t>(all[3 * i + 2])};
  }
  // A look at two files of the others' catches a folder that only has the same names.
  for (const size_t row : {size() / 2, size() / 2 + 1}) {
    const std::string path = FileOf(row % size());
    Require(PictureChecksum(Sample(Decode(path))) == checksums_[kept_[row % size()]],
            "{}: the image differs from that of process {}; give every process the same data", path,
            HolderOf(row % size()));
  }
}

void ImageSource::WarnOfLosses(const std::string& name, bool for_job) const {
  WarnOfPixelLosses(losses_, [&](size_t file) { return paths_[file]; }, for_job);
  const auto like_first = [&](size_t file) { return checksums_[file] == checksums_[kept_[0]]; };
  if (size() < 2 || !std::ranges::all_of(kept_, like_first)) return;
  Warn(fmt::format(
      "{}: all {} images are the same once they are decoded and resized, so a net cannot tell them "
      "apart; check the files, data.image and data.resize",
      name, size()));
}

size_t ImageSource::cached_bytes() const {
  size_t bytes = cache_.MemSize();
  for (const Picture& picture : larger_) bytes += BytesOf(picture).size();
  return bytes;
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
  auto* out = static_cast<std::byte*>(batch.mutable_address());
  if (!cache_.empty() && Holds(rows)) {
    const auto* cache = static_cast<const std::byte*>(cache_.address());
    for (const int32_t row : rows)
      out = std::copy_n(cache + SlotOf(kept_[row]) * sample_bytes(), sample_bytes(), out);
    return {batch};
  }
  for (const int32_t row : rows) {
    Picture sample;
    Reload(row, &sample);
    out = std::ranges::copy(BytesOf(sample), out).out;
  }
  return {batch};
}

std::vector<Tensor> ImageSource::ReadAugmented(Rows rows, const Augmentation& augmentation) const {
  if (!Augments(augmentation.conf, sample_shape()) || augmentation.conf.min_area() == 1) {
    return SampleSource::ReadAugmented(rows, augmentation);
  }
  Tensor batch = NewBatch(rows.size());
  auto* out = static_cast<std::byte*>(batch.mutable_address());
  const auto augment = [&](size_t i, const Picture& image) {
    Augment(image, rows[i], augmentation, options_.size, out + i * sample_bytes());
  };
  if (larger_.empty() || !Holds(rows)) {
    Picture sample;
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
  return Tensor::Uninitialized(WithBatch(count, sample_shape()), nullptr,
                               options_.format.data_type());
}

Picture ImageSource::Decode(const std::string& path) const {
  return OpaquePicture(DecodeImageFile(path, options_.needed()), options_.format);
}

Picture ImageSource::Sample(const Picture& image) const {
  return FitPicture(image, options_.channels, options_.size, options_.resize, options_.format);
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

Picture ImageSource::Larger(const Picture& image) const {
  return FitPicture(image, options_.channels, LargerSize(ExtentOf(image)), options_.resize,
                    options_.format);
}

Picture ImageSource::Reload(size_t row, Picture* sample) const {
  Picture image = Decode(FileOf(row));
  *sample = Sample(image);
  Require(PictureChecksum(*sample) == checksums_[kept_[row]],
          "{}: the image has changed since the run first read it", FileOf(row));
  return image;
}

}  // namespace singa
