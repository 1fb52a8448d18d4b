#include "data/image/type.h"

#include <algorithm>
#include <array>
#include <string>

#include "data/image/codecs.h"

namespace singa {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::string_view kRawType = "camera raw";

struct Signature {
  std::string_view type;
  size_t at;
  std::string_view bytes;
};

// The first match counts.
constexpr Signature kSignatures[] = {
    {"JPEG", 0, "\xFF\xD8\xFF"},
    {"PNG", 0, "\x89PNG"},
    {"GIF", 0, "GIF87a"},
    {"GIF", 0, "GIF89a"},
    {"WebP", 8, "WEBPVP8"},
    {"AVIF", 4, "ftypavi"},
    {"HEIC", 4, "ftyphei"},
    {"HEIC", 4, "ftyphev"},
    {"HEIC", 4, "ftypmif1"},
    {"HEIC", 4, "ftypmsf1"},
    {kRawType, 4, "ftypcrx "},
    {kRawType, 0, "II*\0\x10\0\0\0CR"sv},
    {kRawType, 0, "IIRO\x08"},
    {kRawType, 0, "IIU\0"sv},
    {kRawType, 0, "FUJIFILMCCD-RAW"},
    {"TIFF", 0, "II*\0"sv},
    {"TIFF", 0, "MM\0*"sv},
    {"TIFF", 0, "II+\0"sv},
    {"TIFF", 0, "MM\0+"sv},
    {"JPEG XL", 0, "\xFF\x0A"},
    {"JPEG XL", 0, "\0\0\0\x0CJXL "sv},
    {"JPEG 2000", 0, "\0\0\0\x0CjP  "sv},
    {"JPEG 2000", 0, "\xFF\x4F\xFF\x51"},
    {"Photoshop", 0, "8BPS\0"sv},
    {"OpenEXR", 0, "v/1\x01"},
    {"QOI", 0, "qoif\0"sv},
};

struct Extensions {
  std::string_view type;
  std::string_view list;  // Each ends in a space.
};

constexpr Extensions kExtensions[] = {
    {"JPEG", ".jpg .jpeg .jpe .jfif "},
    {"PNG", ".png "},
    {"BMP", ".bmp "},
    {kRawType, ".arw .cr2 .cr3 .crw .dng .nef .nrw .orf .pef .raf .rw2 .srw "},
    {"Netpbm", ".pbm .pgm .ppm .pnm "},
    {"DICOM", ".dcm "},
    {"ICO", ".ico "},
    {"SVG", ".svg "},
    {"TGA", ".tga "},
};

/// "BM" alone would take a table with a first column of BMI. The header's length follows.
bool StartsLikeBmp(std::string_view start) {
  constexpr std::array<uint32_t, 7> kHeaderLengths = {12, 40, 52, 56, 64, 108, 124};
  return start.size() >= 18 && start.starts_with("BM") &&
         std::ranges::count(kHeaderLengths, NumberAt(start, 14, 4)) > 0;
}

}  // namespace

std::string_view ImageTypeOf(std::string_view start) {
  for (const Signature& signature : kSignatures) {
    if (start.size() > signature.at && start.substr(signature.at).starts_with(signature.bytes)) {
      return signature.type;
    }
  }
  return StartsLikeBmp(start) ? "BMP" : "";
}

std::string_view ImageTypeOf(std::string_view start, std::string_view extension) {
  const std::string_view shown = ImageTypeOf(start);
  // Most cameras' raw files start as TIFF does.
  if (extension.empty() || (!shown.empty() && shown != "TIFF")) return shown;
  const std::string word = std::string(extension) + ' ';
  for (const Extensions& extensions : kExtensions) {
    if (extensions.list.find(word) == std::string_view::npos) continue;
    if (shown.empty() || extensions.type == kRawType) return extensions.type;
  }
  return shown;
}

bool IsSupportedImageType(std::string_view type) {
  return type == "JPEG" || type == "PNG" || type == "BMP";
}

}  // namespace singa
