#pragma once

#include <cstdint>

#include "data/image/pixels.h"
#include "data/mask/mask.h"
#include "data/sample_source.h"
#include "singa-like/proto/job.pb.h"

namespace singa {

/// What happens to a sample depends only on these and on its row in its source.
struct Augmentation {
  const AugmentConf& conf;
  uint64_t seed;
  uint32_t epoch;
};

/// Whether these settings move any pixels. It rejects wrong ones, and samples that are no images.
bool Augments(const AugmentConf& conf, const Shape& sample);

/// A changed copy of host images [rows, C, H, W] of any type and strides.
Tensor Augment(const Tensor& images, Rows rows, const Augmentation& augmentation);

/// The same for one image, into a sample of `size` and of the image's type. With min_area the image
/// may have any size.
void Augment(const Picture& image, int32_t row, const Augmentation& augmentation, Extent size,
             void* out);

/// The same changes to those images' targets [rows, ..., H, W], by nearest neighbour. Padding is
/// kUnlabelled among kInt classes, and 0 among values.
Tensor AugmentMaps(const Tensor& maps, Rows rows, const Augmentation& augmentation);
Mask AugmentMask(const Mask& mask, int32_t row, const Augmentation& augmentation, Extent size);

}  // namespace singa
