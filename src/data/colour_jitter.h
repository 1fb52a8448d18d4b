// Random changes to the brightness, contrast, saturation and hue of images.
#pragma once

#include "data/augment.h"

namespace singa {

/// Whether these settings change any colour. It rejects wrong ones, and samples that they do not
/// suit.
bool JittersColours(const AugmentConf& conf, const Shape& sample);

/// A float32 copy of host images [rows, C, H, W], or a float64 one, with the four changes in that
/// order. uint8 images stay within 0 and 255 after each; other types have no known range. `bgr`
/// says that blue comes first.
Tensor JitterColours(const Tensor& images, Rows rows, const Augmentation& augmentation, bool bgr);

}  // namespace singa
