#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/image/source.h"
#include "data/mask/coding.h"

namespace singa {

/// Image files whose targets are mask files. A process keeps the masks of the images that it holds,
/// if they fit, and else decodes them again for each reading.
class MaskedImages : public SampleSource {
 public:
  /// Collective. It checks all masks, of which there is one for each of the images' rows.
  MaskedImages(std::shared_ptr<const ImageSource> images, std::vector<std::string> masks,
               MaskCoding coding);

  const ImageSource& images() const { return *images_; }

  Tensor ReadTargets(Rows rows) const override;
  Tensor ReadAugmentedTargets(Rows rows, const Augmentation& augmentation) const override;
  /// Rejects a net without a score for each pixel and for each class of the masks.
  std::shared_ptr<const SampleSource> For(const Net& net) const override;
  bool slow() const override { return images_->slow() || kept_.empty(); }
  uint32_t Checksum() const override { return ExtendChecksum(images_->Checksum(), checksums_); }

  size_t size() const override { return images_->size(); }
  Shape sample_shape() const override { return images_->sample_shape(); }
  std::vector<Tensor> Read(Rows rows) const override { return images_->Read(rows); }
  std::vector<Tensor> ReadAugmented(Rows rows, const Augmentation& augmentation) const override {
    return images_->ReadAugmented(rows, augmentation);
  }
  size_t threads() const override { return images_->threads(); }
  Group* holders() const override { return images_->holders(); }
  size_t HolderOf(size_t row) const override { return images_->HolderOf(row); }
  std::string FileOf(size_t row) const override { return images_->FileOf(row); }

 private:
  /// In the sample's size, and in that of the copy that random parts are taken from, if any are.
  struct Fitted {
    Mask sample, larger;
  };

  /// Rejects a set whose masks seem to mean class 1 by the white that is ignored, and warns of
  /// single ones. `partial` are the rows with pixels that do not count.
  void CheckWhite(const std::vector<size_t>& partial) const;
  Fitted Fit(const Mask& whole) const;
  /// choose(row, its masks) for each row, as a batch.
  template <class Choose>
  Tensor Collect(Rows rows, const Choose& choose) const;

  std::shared_ptr<const ImageSource> images_;
  MaskCoding coding_;
  // For each row.
  std::vector<std::string> paths_;
  std::vector<uint32_t> checksums_;
  std::vector<int32_t> highest_;  // Of its classes.
  std::vector<Fitted> kept_;      // None if they do not fit.
};

}  // namespace singa
