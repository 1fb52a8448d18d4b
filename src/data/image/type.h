// Recognises types of images, which go by names such as "JPEG" and "camera raw".
#pragma once

#include <cstddef>
#include <string_view>

namespace singa {

/// How much of a file's start shows its type.
inline constexpr size_t kImageStart = 64;

/// What to do with an image of a type that is not supported.
inline constexpr const char* kImageRemedy =
    "convert them to JPEG or PNG, as ImageMagick's `mogrify -format png FILES` does";

/// The type that a file's first bytes show, or empty.
std::string_view ImageTypeOf(std::string_view start);
/// The same with the help of the file's extension, such as ".jpg", in lower case. That decides only
/// where the content does not: for a damaged file, or a type with no sure signature.
std::string_view ImageTypeOf(std::string_view start, std::string_view extension);

bool IsSupportedImageType(std::string_view type);

}  // namespace singa
