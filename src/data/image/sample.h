#pragma once

#include <string>
#include <string_view>

#include "singa-like/core/tensor.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// Whether a file's first 64 bytes are an image's, of a kind that we can read or not.
bool LooksLikeImage(std::string_view start);

/// Rejects a sample shape that is not [1 or 3, height, width], or is too large for an image.
void RequireImageShape(const Shape& sample);

/// An image file's bytes as a batch [1, C, H, W] of this sample shape, which has 1 or 3 channels:
/// kUChar, or kFloat32 for 16 `bits`. It warns if a setting of `conf` loses the picture, or if
/// its values are far from those that a model's `scaling` was fitted to.
Tensor ImageSample(std::string_view bytes, const Shape& sample, const std::string& resize,
                   const ImageConf& conf = {}, const Preprocessing& scaling = {});

}  // namespace singa
