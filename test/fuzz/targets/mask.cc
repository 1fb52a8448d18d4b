// A line with a MaskConf, and then a mask's file. A mutation seldom keeps a PNG's checksums right,
// so one may also be given by its parts: a line "PNG WIDTH HEIGHT BITS COLOUR_TYPE", lines with the
// palette and the transparency, and then the pixels.
#include <algorithm>
#include <sstream>

#include "data/mask/coding.h"
#include "data/mask/survey.h"
#include "fuzz/target.h"
#include "fuzz/targets/data_checks.h"
#include "io/image_settings.h"
#include "io/proto_text.h"
#include "model/loss/pixel_labels.h"
#include "support/raw_png.h"

namespace singa::fuzz {
namespace {

std::string PngFromParts(std::string_view parts) {
  std::istringstream header{std::string(TakeUpTo('\n', &parts))};
  std::string word;
  Extent size = {};
  int bits = 0;
  int colour_type = 0;
  header >> word >> size.width >> size.height >> bits >> colour_type;
  Require(size.height > 0 && size.height <= 64, "too many rows to write");
  std::string chunks;
  for (const char* type : {"PLTE", "tRNS"}) {
    const std::string data(TakeUpTo('\n', &parts));
    if (!data.empty()) chunks += test::PngChunk(type, data);
  }
  std::string rows;
  const size_t length = parts.size() / size.height;
  for (size_t y = 0; y < size.height; ++y) (rows += '\0') += parts.substr(y * length, length);
  return test::RawPng(size, static_cast<char>(bits), static_cast<char>(colour_type), rows, chunks);
}

void CheckMask(std::string_view bytes) {
  MaskConf conf;
  ParseProtoText(std::string(TakeUpTo('\n', &bytes)), &conf);
  RequireMaskConf(conf);
  const std::string path =
      FileWith(bytes.starts_with("PNG ") ? PngFromParts(bytes) : std::string(bytes));
  if (StoredMask::Read(path).codes.size.area() > 10'000) return;
  const MaskSurvey survey({path}, *Group::Alone(), 1);
  survey.AreSmoothed();
  conf = survey.Complete(conf);
  const MaskCoding coding(conf);
  Mask mask = coding.Read(path);
  const size_t classes = CodedClasses(conf) > 0 ? CodedClasses(conf) : UINT16_MAX + 1;
  for (const int32_t label : mask.pixels)
    Expect(label == kUnlabelled || static_cast<size_t>(label) < classes, "a pixel has a class");

  const Extent size = {1 + (bytes.size() % 7), 1 + (bytes.size() % 11)};
  for (const ResizeMode mode : {ResizeMode::kCrop, ResizeMode::kStretch, ResizeMode::kPad}) {
    const Mask back = UnfitMask(FitMask(mask, size, mode, {}), mask.size, mode, {});
    Expect(back.pixels.size() == mask.pixels.size(), "a prediction gets the image's size");
  }
  std::ranges::replace(mask.pixels, kUnlabelled, 0);
  Expect(coding.Read(FileWith(coding.Encode(mask))).pixels == mask.pixels,
         "a mask that is written is read back");
}

}  // namespace
}  // namespace singa::fuzz

SINGA_FUZZ_TARGET(mask, bytes) { singa::fuzz::CheckMask(bytes); }
