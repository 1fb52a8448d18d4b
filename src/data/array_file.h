// Files that hold one array: IDX and NumPy's .npy.
#pragma once

#include <string>

#include "singa-like/core/tensor.h"

namespace singa {

/// Reads IDX or .npy, plain or gzip, recognised by content. The result is row-major on the host and
/// exact: kUChar for uint8 and bool, kInt for integers that fit it, else a floating type.
Tensor ReadArray(const std::string& path);

/// Replaces `path` with a .npy file.
void WriteNpy(const std::string& path, const Tensor& tensor);

}  // namespace singa
