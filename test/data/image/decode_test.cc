// clang-format off: libjpeg's header needs these first.
#include <cstddef>
#include <cstdio>
#include <jpeglib.h>
// clang-format on

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>

#include "data/image/bitmap.h"
#include "data/image/sample.h"
#include "support/images.h"
#include "support/raw_png.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using std::string_literals::operator""s;
using testing::ElementsAre;
using testing::HasSubstr;

std::string Exif(int orientation) {
  return "MM\0*"s + Big(8) + Big(1, 2) + Big(0x112, 2) + Big(3, 2) + Big(1) + Big(orientation, 2) +
         Big(0, 2) + Big(0);
}

std::string JpegOf(const Bitmap& bitmap, int orientation = 1, bool progressive = false) {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  uint8_t* buffer = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &buffer, &size);
  info.image_height = bitmap.size.height;
  info.image_width = bitmap.size.width;
  info.input_components = static_cast<int>(bitmap.channels);
  info.in_color_space = bitmap.channels == 1   ? JCS_GRAYSCALE
                        : bitmap.channels == 3 ? JCS_RGB
                                               : JCS_CMYK;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, 100, TRUE);
  info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
  if (progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  const std::string exif = "Exif\0\0"s + Exif(orientation);
  jpeg_write_marker(&info, JPEG_APP0 + 1, reinterpret_cast<const uint8_t*>(exif.data()),
                    exif.size());
  auto pixels = Transpose(TensorOf(bitmap), {1, 2, 0}).ToVector<uint8_t>();
  for (size_t y = 0; y < bitmap.size.height; ++y) {
    uint8_t* row = &pixels[y * bitmap.size.width * bitmap.channels];
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  std::string bytes(reinterpret_cast<char*>(buffer), size);
  std::free(buffer);
  return bytes;
}

/// `table` is the palette or the bit fields.
std::string RawBmp(int width, int height, int bits, const std::string& rows,
                   const std::string& table = "", int coding = 0) {
  return "BM" + Little(0) + Little(0) + Little(54 + table.size()) + Little(40) + Little(width) +
         Little(height) + Little(1, 2) + Little(bits, 2) + Little(coding) + std::string(20, '\0') +
         table + rows;
}

std::vector<uint8_t> PixelsOf(const std::string& bytes) { return DecodeImage(bytes).bitmap.pixels; }

std::string RefusalOf(const std::string& bytes) {
  return Rejection([&] { DecodeImage(bytes); });
}

int LargestDifference(const Bitmap& a, const Bitmap& b) {
  EXPECT_EQ(TensorOf(a).shape(), TensorOf(b).shape());
  int largest = 0;
  for (size_t i = 0; i < a.pixels.size(); ++i) {
    largest = std::max(largest, std::abs(a.pixels[i] - b.pixels.at(i)));
  }
  return largest;
}

TEST(DecodeImage, ReadsWhatEncodePngWrites) {
  for (const size_t channels : {1, 3}) {
    const Bitmap bitmap = Speckles(channels, {5, 7});
    EXPECT_EQ(LargestDifference(DecodeImage(PngOf(bitmap)).bitmap, bitmap), 0);
  }
  EXPECT_THAT(Rejection([] { EncodePng(Tensor({2, 2, 2}, kUChar)); }), HasSubstr("[2, 2, 2]"));
}

TEST(DecodeImage, DropsAlphaAndLowBytesOfPng) {
  EXPECT_THAT(PixelsOf(RawPng({1, 2}, 16, 4, "\0\x12\xFF\0\0\x80\x01\xFF\xFF"s)),
              ElementsAre(0x12, 0x80));
  EXPECT_THAT(PixelsOf(RawPng({1, 1}, 8, 6, "\0\1\2\3\0"s)), ElementsAre(1, 2, 3));
  EXPECT_THAT(PixelsOf(RawPng({1, 4}, 2, 0, "\0\x1B"s)), ElementsAre(0, 85, 170, 255));
  const std::string palette = PngChunk("PLTE", "\1\2\3\4\5\6") + PngChunk("tRNS", "\0"s);
  EXPECT_THAT(PixelsOf(RawPng({1, 2}, 1, 3, "\0\x80"s, palette)), ElementsAre(4, 1, 5, 2, 6, 3));
}

TEST(ImageSample, LaysEachKindOfAlphaOnTheBackground) {
  const auto on = [](const std::string& background, const std::string& bytes, size_t channels) {
    ImageConf conf;
    conf.set_background(background);
    return ImageSample(bytes, {channels, 1, 2}, "crop", conf).ToVector<int>();
  };
  // Each is an opaque pixel of 10, and then a transparent one.
  const std::string fields = Little(0xFF00) + Little(0xFF0000) + Little(0xFF000000) + Little(0xFF);
  for (const std::string& bytes :
       {RawPng({1, 2}, 8, 6, "\0\12\12\12\xFF\7\7\7\0"s), RawPng({1, 2}, 8, 4, "\0\12\xFF\7\0"s),
        RawPng({1, 2}, 16, 4, "\0\12\12\xFF\xFF\7\7\0\0"s),
        RawPng({1, 2}, 1, 3, "\0\x80"s,
               PngChunk("PLTE", "\7\7\7\12\12\12") + PngChunk("tRNS", "\0"s)),
        RawPng({1, 2}, 8, 0, "\0\12\7"s, PngChunk("tRNS", "\0\7"s)),
        RawPng({1, 2}, 8, 2, "\0\12\12\12\7\7\7"s, PngChunk("tRNS", "\0\7\0\7\0\7"s)),
        RawBmp(2, 1, 32, Little(0xFF0A0A0A) + Little(0x070707)),
        RawBmp(2, 1, 32, Little(0x0A0A0AFF) + Little(0x07070700), fields, 6)}) {
    EXPECT_THAT(on("White", bytes, 1), ElementsAre(10, 255));
    EXPECT_THAT(on("#ff8000", bytes, 3), ElementsAre(10, 255, 10, 128, 10, 0));
  }
  EXPECT_THAT(on("white", RawPng({1, 2}, 8, 4, "\0\0\x33\x64\x80"s), 1), ElementsAre(204, 177));
  // Spare bytes are no alpha.
  EXPECT_THAT(on("white", RawBmp(2, 1, 32, Little(0x0A0A0A) + Little(0x070707)), 1),
              ElementsAre(10, 7));
}

TEST(ImageSample, KeepsSixteenBitsAndOrdersColoursOnRequest) {
  ImageConf conf;
  conf.set_bits(16);
  const std::string scan =
      RawPng({1, 4}, 16, 0, "\0"s + Big(1, 2) + Big(200, 2) + Big(4095, 2) + Big(65535, 2),
             PngChunk("eXIf", Exif(2)));
  EXPECT_TRUE(Near(ImageSample(scan, {1, 1, 4}, "crop", conf) * 257, {65535, 4095, 200, 1}));
  const std::string pair = RawPng({1, 2}, 16, 0, "\0"s + Big(3, 2) + Big(4, 2));
  EXPECT_TRUE(Near(ImageSample(pair, {1, 1, 1}, "stretch", conf) * 257, {3.5}));
  conf.set_channels("BGR");
  const std::string red = PngOf({3, {1, 1}, {200, 10, 0}});
  EXPECT_TRUE(Near(ImageSample(red, {3, 1, 1}, "crop", conf), {0, 10, 200}));
  EXPECT_FLOAT_EQ(ImageSample(red, {1, 1, 1}, "crop", conf).Item(), 65.67);
}

TEST(ImageSample, WarnsOnlyWhereASettingLosesThePicture) {
  const auto said = [](const std::string& bytes, const ImageConf& conf = {}) {
    const Warnings warnings;
    ImageSample(bytes, {1, 1, 2}, "crop", conf);
    return warnings.messages().empty() ? "" : warnings.messages().front();
  };
  const std::string black = RawPng({1, 2}, 8, 4, "\0\0\xFF\0\0"s);
  const std::string white = RawPng({1, 2}, 8, 4, "\0\xFF\xFF\xFF\0"s);
  EXPECT_THAT(said(black), HasSubstr(R"(data.image.background: "white")"));
  EXPECT_THAT(said(white), HasSubstr(R"(data.image.background: "black")"));
  EXPECT_EQ(said(RawPng({1, 2}, 8, 4, "\0\xFF\xFF\0\0"s)), "");
  const std::string scan = RawPng({1, 2}, 16, 0, "\0"s + Big(4000, 2) + Big(4095, 2));
  EXPECT_THAT(said(scan), HasSubstr("data.image.bits: 16"));
  EXPECT_EQ(said(RawPng({1, 2}, 16, 0, "\0\1\1\x80\x80"s)), "");
  ImageConf conf;
  conf.set_background("white");
  conf.set_bits(8);
  EXPECT_EQ(said(black, conf), "");
  EXPECT_EQ(said(scan, conf), "");
  EXPECT_THAT(said(white, conf), HasSubstr("the colour of the background"));
}

TEST(DecodeImage, TurnsEachOrientationUpright) {
  const std::vector<std::vector<uint8_t>> upright = {
      {1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1}, {4, 5, 6, 1, 2, 3},
      {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3}, {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  const auto turned = [](const std::string& exif) {
    return DecodeImage(RawPng({2, 3}, 8, 0, "\0\1\2\3\0\4\5\6"s, PngChunk("eXIf", exif)));
  };
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const DecodedImage image = turned(Exif(orientation));
    EXPECT_EQ(image.bitmap.pixels, upright[orientation - 1]) << orientation;
    EXPECT_EQ(image.full_size.width, orientation < 5 ? 3U : 2U);
  }
  for (const std::string& odd : {Exif(9), Exif(6).substr(0, 15), "MM\0*\xFF\xFF\xFF\xFF"s}) {
    EXPECT_EQ(turned(odd).bitmap.pixels, upright[0]);
  }
}

TEST(DecodeImage, ReadsJpeg) {
  for (const size_t channels : {1, 3}) {
    const Bitmap bitmap = Speckles(channels, {11, 19});
    for (const bool progressive : {false, true}) {
      EXPECT_LE(LargestDifference(DecodeImage(JpegOf(bitmap, 1, progressive)).bitmap, bitmap), 4);
    }
  }
  // Adobe's CMYK holds 255 for no ink.
  const Bitmap inks = {4, {1, 1}, {255, 100, 0, 153}};
  EXPECT_THAT(PixelsOf(JpegOf(inks)), ElementsAre(153, 60, 0));
}

TEST(DecodeImage, ShrinksJpegToNoLessThanTwiceTheNeed) {
  const Bitmap ramp = Paint(1, {64, 128}, [](size_t, size_t y, size_t x) { return y + x; });
  const std::string plain = JpegOf(ramp);
  EXPECT_EQ(DecodeImage(plain, {4, 4}).bitmap.size, (Extent{8, 16}));
  EXPECT_EQ(DecodeImage(plain, {8, 16}).bitmap.size, (Extent{16, 32}));
  EXPECT_EQ(DecodeImage(plain, {17, 8}).bitmap.size, ramp.size);
  const DecodedImage turned = DecodeImage(JpegOf(ramp, 6), {16, 8});
  EXPECT_EQ(turned.bitmap.size, (Extent{32, 16}));
  EXPECT_EQ(turned.full_size, (Extent{128, 64}));
  EXPECT_TRUE(Near(ImageSample(plain, {1, 8, 8}, "crop"),
                   ImageSample(PngOf(ramp), {1, 8, 8}, "crop"), 0.03));
}

TEST(DecodeImage, ReadsBmpOfEveryDepth) {
  // Each is a red pixel and then a cyan one.
  const std::string palette = "\xFF\xFF\0\0\0\0\xFF\0"s;
  const std::string os2 = "BM" + Little(0) + Little(0) + Little(32) + Little(12) + Little(2, 2) +
                          Little(1, 2) + Little(1, 2) + Little(1, 2) + "\xFF\xFF\0\0\0\xFF\x80"s;
  for (const std::string& bytes :
       {RawBmp(2, 1, 1, Little(0x80), palette), RawBmp(2, 1, 4, Little(0x10), palette),
        RawBmp(2, 1, 8, Little(1), palette), RawBmp(2, 1, 16, Little(0x03FF7C00)),
        RawBmp(2, 1, 16, Little(0x07FFF800), Little(0xF800) + Little(0x7E0) + Little(0x1F), 3),
        RawBmp(2, 1, 24, "\0\0\xFF\xFF\xFF\0\0\0"s),
        RawBmp(2, 1, 32, Little(0x80FF0000) + Little(0xFFFF)),
        RawBmp(2, 1, 32, Little(0x3FF) + Little(0x3FFFFC00),
               Little(0x3FF) + Little(0xFFC00) + Little(0x3FF00000), 3),
        os2}) {
    EXPECT_THAT(PixelsOf(bytes), ElementsAre(255, 0, 0, 255, 0, 255));
  }
  const std::string rows = "\1\2\3\0\4\5\6\0"s;
  EXPECT_THAT(PixelsOf(RawBmp(1, 2, 24, rows)), ElementsAre(6, 3, 5, 2, 4, 1));
  EXPECT_THAT(PixelsOf(RawBmp(1, -2, 24, rows)), ElementsAre(3, 6, 2, 5, 1, 4));
  EXPECT_THAT(RefusalOf(RawBmp(2, 1, 8, Little(2), palette)),
              HasSubstr("colour 3 of a palette of 2"));
  EXPECT_THAT(RefusalOf(RawBmp(2, 1, 8, "\2\1\0\1"s, palette, 1)),
              HasSubstr("convert them to PNG"));
}

TEST(DecodeImage, RefusesAFileCutAnywhere) {
  const Bitmap bitmap = Speckles(3, {9, 9});
  for (const std::string& whole : {JpegOf(bitmap), JpegOf(bitmap, 1, true), PngOf(bitmap),
                                   RawBmp(4, 2, 24, std::string(24, 'x'))}) {
    for (size_t length = 0; length < whole.size(); ++length) {
      const char* cause = length == 0 ? "empty" : length < 18 ? "" : "cut short";
      ASSERT_THAT(RefusalOf(whole.substr(0, length)), HasSubstr(cause)) << length;
    }
  }
}

TEST(DecodeImage, RefusesDamagedPixels) {
  std::string png = PngOf(Speckles(3, {9, 9}));
  png[png.size() - 40] ^= 1;
  EXPECT_THAT(RefusalOf(png), HasSubstr("PNG image is damaged"));
  EXPECT_THAT(RefusalOf(RawPng({2, 1}, 8, 0, "\0\1"s)), HasSubstr("PNG image is damaged"));
  std::string jpeg = JpegOf(Speckles(3, {32, 32}));
  jpeg.erase(jpeg.size() - 1002, 1000);
  EXPECT_THAT(RefusalOf(jpeg), HasSubstr("JPEG image is damaged"));
}

TEST(DecodeImage, RefusesHeadersThatClaimTooMuch) {
  const std::string small = JpegOf(Speckles(1, {8, 8}));
  for (const auto& [side, cause] : {std::pair(16000U, "need at least"), {60000U, "the limits"}}) {
    const std::string jpeg =
        std::string(small).replace(small.find("\xFF\xC0") + 5, 4, Big(side, 2) + Big(side, 2));
    EXPECT_THAT(RefusalOf(jpeg), HasSubstr(cause));
    EXPECT_THAT(RefusalOf(RawPng({side, side}, 8, 2, "rows")), HasSubstr(cause));
    EXPECT_THAT(RefusalOf(RawBmp(side, side, 24, "rows")), HasSubstr(cause));
  }
  EXPECT_THAT(RefusalOf(RawBmp(1, INT32_MIN, 24, "rows")), HasSubstr("the limits"));
  EXPECT_THAT(RefusalOf(RawBmp(0, 1, 24, "rows")), HasSubstr("0x1 pixels"));
}

TEST(DecodeImage, RefusesEndlessScans) {
  const std::string sound = JpegOf(Speckles(1, {8, 8}), 1, true);
  const size_t begin = sound.find("\xFF\xDA");
  std::string scan = sound.substr(begin, sound.find("\xFF\xC4", begin) - begin);
  scan[9] = 0;  // It gives all bits at once, so it may come again.
  std::string jpeg = sound.substr(0, begin);
  for (int i = 0; i < 501; ++i) jpeg += scan;
  EXPECT_THAT(RefusalOf(jpeg + "\xFF\xD9"), HasSubstr("more than 500 scans"));
}

TEST(DecodeImage, NamesTypesThatItCannotRead) {
  for (const auto& [start, type] : {std::pair("\0\0\0\30ftypheic"s, "HEIC"),
                                    {"\0\0\0\30ftypavif"s, "AVIF"},
                                    {"RIFF\1\0\0\0WEBPVP8L"s, "WebP"},
                                    {"MM\0*"s, "TIFF"},
                                    {"GIF89a", "GIF"},
                                    {"\xFF\x0A", "JPEG XL"},
                                    {"FUJIFILMCCD-RAW", "camera raw"}}) {
    EXPECT_TRUE(LooksLikeImage(start));
    EXPECT_THAT(RefusalOf(start), HasSubstr(type + " images are not supported; convert them"s));
  }
  for (const char* text : {"", "BMI,age,height,weight\n20,30,170,60\n", "1 3:0.5", "\x93NUMPY"}) {
    EXPECT_FALSE(LooksLikeImage(text)) << text;
  }
  EXPECT_THAT(RefusalOf("<html>"), HasSubstr("expected a JPEG, PNG or BMP image"));
}

}  // namespace
}  // namespace singa::test
