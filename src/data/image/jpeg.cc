// clang-format off: libjpeg's headers need these, and each other, first.
#include <cstddef>
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <array>
#include <csetjmp>
#include <utility>

#include "data/image/codecs.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

/// Owns libjpeg's state, and turns its failures into InputErrors.
class JpegReader {
 public:
  JpegReader() {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = Fail;
    errors_.emit_message = Judge;
    progress_.progress_monitor = LimitScans;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info); }

  /// Runs calls of libjpeg. A failure jumps out of them, so they must hold nothing to destroy.
  template <class Calls>
  void Run(const Calls& calls) {
    if (setjmp(jump_) != 0) Refuse();
    calls();
  }

  void ReadHeader(std::string_view bytes) {
    Run([&] {
      jpeg_create_decompress(&info);
      info.progress = &progress_;
      jpeg_mem_src(&info, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
      jpeg_save_markers(&info, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&info, TRUE);
    });
  }

  jpeg_decompress_struct info{};

 private:
  // Each scan of a progressive file is a pass over the whole picture. Encoders write about ten.
  static constexpr int kMaxScans = 500;

  static JpegReader& Of(j_common_ptr common) {
    return *static_cast<JpegReader*>(common->client_data);
  }
  [[noreturn]] static void Fail(j_common_ptr common) { std::longjmp(Of(common).jump_, 1); }
  static void LimitScans(j_common_ptr common) {
    if (Of(common).info.input_scan_number > kMaxScans) Fail(common);
  }
  /// After a warning libjpeg makes pixels up, so only those about a header's oddities pass.
  static void Judge(j_common_ptr common, int level) {
    const int code = common->err->msg_code;
    const bool in_header = Of(common).info.input_scan_number == 0;
    const bool harmless = code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
                          (code == JWRN_EXTRANEOUS_DATA && in_header);
    if (level < 0 && !harmless) Fail(common);
  }

  [[noreturn]] void Refuse() {
    Require(info.input_scan_number <= kMaxScans, "the JPEG image has more than {} scans",
            kMaxScans);
    Require(errors_.msg_code != JWRN_JPEG_EOF, "the JPEG image is cut short");
    Require(errors_.msg_code != JERR_BAD_PRECISION,
            "JPEG images of {} bits are not supported; convert them to PNG", info.data_precision);
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info), message.data());
    Reject("the JPEG image is damaged: {}", message.data());
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf jump_{};
};

int JpegOrientation(const jpeg_decompress_struct& info) {
  constexpr std::string_view kExif("Exif\0\0", 6);
  for (const auto* marker = info.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kExif)) return ExifOrientation(data.substr(kExif.size()));
  }
  return 1;
}

/// Of 8×8 values.
size_t JpegBlocks(const jpeg_decompress_struct& info) {
  size_t blocks = 0;
  for (int c = 0; c < info.num_components; ++c) {
    blocks += size_t{info.comp_info[c].width_in_blocks} * info.comp_info[c].height_in_blocks;
  }
  return blocks;
}

unsigned JpegDivisor(Extent size, Extent needed) {
  if (needed.area() == 0) return 1;
  unsigned divisor = 8;
  while (divisor > 1 &&
         (size.height / divisor < 2 * needed.height || size.width / divisor < 2 * needed.width)) {
    divisor /= 2;
  }
  return divisor;
}

/// R = (1 − C)(1 − K) and so on, in place. Adobe's files hold 1 − C.
void CmykToRgb(bool inverted, std::vector<uint8_t>& pixels) {
  const size_t count = pixels.size() / 4;
  const auto light = [&](size_t at) { return inverted ? pixels[at] : 255 - pixels[at]; };
  for (size_t i = 0; i < count; ++i) {
    const int white = light(4 * i + 3);
    for (size_t c = 0; c < 3; ++c) pixels[3 * i + c] = (light(4 * i + c) * white + 127) / 255;
  }
  pixels.resize(3 * count);
}

}  // namespace

StoredImage DecodeJpeg(std::string_view bytes, Extent needed) {
  JpegReader reader;
  reader.ReadHeader(bytes);
  jpeg_decompress_struct& info = reader.info;
  StoredImage image;
  image.full_size = {info.image_height, info.image_width};
  RequireImageSize(image.full_size);
  // Huffman's code takes at least a bit for each block.
  RequireImageBytes(image.full_size, JpegBlocks(info) / 8, bytes.size());
  Require(info.out_color_space != JCS_UNKNOWN,
          "expected a grey, colour or CMYK JPEG image, but it has {} channels",
          info.num_components);

  image.orientation = JpegOrientation(info);
  if (Transposes(image.orientation)) std::swap(needed.height, needed.width);
  info.scale_num = 1;
  info.scale_denom = JpegDivisor(image.full_size, needed);
  reader.Run([&] { jpeg_calc_output_dimensions(&info); });
  image.size = {info.output_height, info.output_width};
  image.channels = info.output_components;
  // With several scans libjpeg holds every block, at 2 bytes a value, whatever the scale.
  const size_t held = jpeg_has_multiple_scans(&info) != 0 ? JpegBlocks(info) * DCTSIZE2 : 0;
  RequireImageMemory(image.full_size, held + (image.size.area() * image.channels));

  image.pixels.resize(image.size.area() * image.channels);
  reader.Run([&] {
    jpeg_start_decompress(&info);
    while (info.output_scanline < info.output_height) {
      uint8_t* row = &image.pixels[info.output_scanline * image.size.width * image.channels];
      jpeg_read_scanlines(&info, &row, 1);
    }
    jpeg_finish_decompress(&info);
  });
  if (info.out_color_space == JCS_CMYK) {
    CmykToRgb(info.saw_Adobe_marker, image.pixels);
    image.channels = 3;
  }
  return image;
}

}  // namespace singa
