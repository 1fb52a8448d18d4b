#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "data/image/pixel_loss.h"
#include "data/image/pixels.h"
#include "data/run_ahead.h"
#include "data/sample_source.h"
#include "data/threads.h"

namespace singa {

struct ImageOptions {
  size_t channels;
  Extent size;
  ResizeMode resize;
  /// Whether ReadAugmented will take random parts, which need more of an image than its sample.
  bool for_parts;
  bool skip_bad;
  /// Follows a bad file's error.
  std::string advice;
  size_t cache_bytes;
  Group* group;
  /// Those that decode; 0 for the cores allowed.
  size_t threads = 0;
  PixelFormat format = {};
  /// Whether a JPEG is decoded at its full size, so that it is cut just as its mask is.
  bool whole = false;
  /// That of the model that the images are for, if it has been trained.
  Preprocessing scaling = {};
  /// If set, it sees each image that can be read and its size in the file, on any thread, and may
  /// throw.
  std::function<void(const std::string& path, const Picture&, Extent)> inspect = {};

  /// What DecodeImage is to keep.
  Extent needed() const { return whole ? Extent() : NeededFor(size, format); }
};

/// Image files as samples. It keeps them decoded if they fit, and else decodes them again
/// for each reading, on the reader's thread and to the same bits. Each process of a group does so
/// for its own share of the files.
class ImageSource : public SampleSource {
 public:
  /// Decodes this process's files. A bad one is an error, or is left out on request.
  ImageSource(std::vector<std::string> paths, ImageOptions options);
  /// Collective, and due before any other call: learns what the other processes found.
  void Join();

  /// Each sample's place among the paths that were given.
  const std::vector<size_t>& kept() const { return kept_; }
  /// The error of each file that was left out.
  const std::vector<std::string>& faults() const { return faults_; }
  /// Warns of samples that have lost their picture, and if all are the same. `name` is the set's.
  void WarnOfLosses(const std::string& name, bool for_job) const;
  const ImageOptions& options() const { return options_; }
  /// The size of the copy that random parts are taken from.
  Extent LargerSize(Extent image) const;
  size_t cached_bytes() const;
  /// A row's size in its file, if this process holds it.
  Extent FullSizeOf(size_t row) const { return full_sizes_[kept_.at(row)]; }
  /// Its EXIF orientation, likewise.
  int OrientationOf(size_t row) const { return orientations_[kept_.at(row)]; }

  size_t size() const override { return kept_.size(); }
  Shape sample_shape() const override;
  std::vector<Tensor> Read(Rows rows) const override;
  std::vector<Tensor> ReadAugmented(Rows rows, const Augmentation& augmentation) const override;
  Tensor tensor() const override;
  bool slow() const override { return cache_.empty() || (options_.for_parts && larger_.empty()); }
  size_t threads() const override { return ThreadsOrCores(options_.threads); }
  Group* holders() const override { return options_.group->size() > 1 ? options_.group : nullptr; }
  size_t HolderOf(size_t row) const override { return ReaderOf(kept_.at(row), *options_.group); }
  std::string FileOf(size_t row) const override { return paths_[kept_.at(row)]; }
  uint32_t Checksum() const override;

 private:
  size_t BytesAt(Extent size) const {
    return options_.channels * size.area() * SizeOf(options_.format.data_type());
  }
  size_t sample_bytes() const { return BytesAt(options_.size); }
  Tensor NewBatch(size_t count) const;
  Picture Decode(const std::string& path) const;
  Picture Sample(const Picture& image) const;
  Picture Larger(const Picture& image) const;
  /// A file's place among this process's own.
  size_t SlotOf(size_t file) const { return file / options_.group->size(); }
  bool Holds(Rows rows) const;
  /// Decodes a row's file again, and makes sure that it still gives the same sample.
  Picture Reload(size_t row, Picture* sample) const;

  ImageOptions options_;
  // For each file that was given.
  std::vector<std::string> paths_;
  std::vector<uint32_t> checksums_;
  std::vector<PixelLoss> losses_;
  std::vector<Extent> full_sizes_;
  std::vector<int> orientations_;
  std::vector<std::string> faults_;  // After Join, only those that there are.
  std::vector<size_t> kept_;
  // By slot. Each is empty if it does not fit.
  Tensor cache_;
  std::vector<Picture> larger_;
};

/// The largest picture takes half of this, in the widest type and with no compression.
inline constexpr uint64_t kMaxImageFileBytes = uint64_t{4} << 30U;

/// An image file's bytes. Errors leave it to the caller to name the path.
std::string ReadImageFile(const std::string& path);
/// DecodeImage for a file, which errors name.
DecodedImage DecodeImageFile(const std::string& path, Extent needed = {});

}  // namespace singa
