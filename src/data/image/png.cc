#include "data/image/png.h"

#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <new>
#include <span>

#include "data/deflation.h"
#include "data/image/codecs.h"

namespace singa {
namespace {

/// Owns libpng's state, and turns its failures into InputErrors.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : png(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, Fail, Ignore)),
        info(png_create_info_struct(png)),
        rest_(bytes) {
    if (info == nullptr) {
      png_destroy_read_struct(&png, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(png, this, Take);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  /// Runs calls of libpng. A failure jumps out of them, so they must hold nothing to destroy.
  template <class Calls>
  void Run(const Calls& calls) {
    if (setjmp(png_jmpbuf(png)) != 0) {
      Require(!cut_, "the PNG image is cut short");
      Reject("the PNG image is damaged: {}", message_.data());
    }
    calls();
  }

  png_structp png;
  png_infop info;

 private:
  [[noreturn]] static void Fail(png_structp png, const char* message) {
    auto& kept = static_cast<PngReader*>(png_get_error_ptr(png))->message_;
    std::snprintf(kept.data(), kept.size(), "%s", message);
    png_longjmp(png, 1);
  }
  /// Its warnings are about chunks that do not hold pixels.
  static void Ignore(png_structp /*png*/, const char* /*message*/) {}
  static void Take(png_structp png, png_bytep out, size_t count) {
    PngReader& reader = *static_cast<PngReader*>(png_get_io_ptr(png));
    reader.cut_ = count > reader.rest_.size();
    if (reader.cut_) png_longjmp(png, 1);
    reader.rest_.remove_prefix(reader.rest_.copy(reinterpret_cast<char*>(out), count));
  }

  std::string_view rest_;
  bool cut_ = false;
  std::array<char, 200> message_{};
};

std::vector<Colour> PaletteOf(png_structp png, png_infop info) {
  if (png_get_color_type(png, info) != PNG_COLOR_TYPE_PALETTE) {
    if (png_get_bit_depth(png, info) > 1) return {};
    return {{0, 0, 0}, {255, 255, 255}};
  }
  png_colorp entries = nullptr;
  int count = 0;
  png_get_PLTE(png, info, &entries, &count);
  std::vector<Colour> palette;
  for (const png_color& entry : std::span(entries, count))
    palette.push_back({entry.red, entry.green, entry.blue});
  return palette;
}

std::string WritePng(Extent extent, png_uint_32 format, const void* pixels) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.height = extent.height;
  image.width = extent.width;
  image.format = format;
  // NOLINTNEXTLINE(bugprone-implicit-widening-of-multiplication-result): within the limits
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (!png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels, 0, nullptr))
    throw Error(fmt::format("EncodePng: {}", image.message));
  bytes.resize(size);
  return bytes;
}

}  // namespace

StoredImage DecodePng(std::string_view bytes, bool keep_palette) {
  PngReader reader(bytes);
  png_structp png = reader.png;
  png_infop info = reader.info;
  reader.Run([&] {
    // Texts and profiles are not even unpacked.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours have the better message.
    png_read_info(png, info);
  });
  StoredImage image;
  image.full_size = image.size = {png_get_image_height(png, info), png_get_image_width(png, info)};
  RequireImageSize(image.size);
  RequireImageBytes(image.size, image.size.height * png_get_rowbytes(png, info) / kMaxDeflation,
                    bytes.size());

  if (keep_palette) image.palette = PaletteOf(png, info);
  int passes = 0;
  reader.Run([&] {
    // Expanding also turns a tRNS chunk into alpha.
    (image.palette.empty() ? png_set_expand : png_set_packing)(png);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  image.has_alpha = (png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA) != 0;
  image.channels = png_get_channels(png, info) - (image.has_alpha ? 1 : 0);
  image.value_bytes = png_get_bit_depth(png, info) / 8;
  const size_t row_bytes = png_get_rowbytes(png, info);
  RequireImageMemory(image.size, image.size.height * row_bytes);
  image.pixels.resize(image.size.height * row_bytes);
  reader.Run([&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (size_t y = 0; y < image.size.height; ++y) {
        png_read_row(png, &image.pixels[y * row_bytes], nullptr);
      }
    }
    png_read_end(png, info);
  });

  png_uint_32 exif_size = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(png, info, &exif_size, &exif) != 0) {
    image.orientation = ExifOrientation({reinterpret_cast<const char*>(exif), exif_size});
  }
  return image;
}

std::string EncodePng(const Tensor& pixels) {
  Require(pixels.nDim() == 3 && pixels.data_type() == kUChar && pixels.Size() > 0 &&
              (pixels.shape(2) == 1 || pixels.shape(2) == 3),
          "EncodePng: expected uint8 pixels [height, width, 1 or 3], got {} of {}", pixels.shape(),
          Name(pixels.data_type()));
  RequireImageSize({pixels.shape(0), pixels.shape(1)});
  const Tensor rows = Contiguous(pixels);
  return WritePng({rows.shape(0), rows.shape(1)},
                  rows.shape(2) == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB, rows.data<uint8_t>());
}

std::string EncodePng(const BitmapOf<uint16_t>& levels) {
  RequireImageSize(levels.size);
  return WritePng(levels.size, PNG_FORMAT_LINEAR_Y, levels.pixels.data());
}

}  // namespace singa
