// The header of NumPy's .npy files, versions 1 to 3.
#pragma once

#include <string>
#include <string_view>

#include "data/content_reader.h"
#include "io/elements.h"

namespace singa {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
/// NumPy writes about 128.
inline constexpr size_t kMaxNpyHeaderBytes = size_t{1} << 20U;

struct ArrayHeader {
  ElementFormat format;
  Shape shape;
  bool column_major = false;
};

/// Reads what follows kNpyMagic, up to the first element.
ArrayHeader ReadNpyHeader(ContentReader* reader);

/// All that stands before the elements of a row-major array.
std::string MakeNpyHeader(const Shape& shape, DataType type);

}  // namespace singa
