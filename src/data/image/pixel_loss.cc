#include "data/image/pixel_loss.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "io/text.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// In the order of preference.
constexpr std::array kBackgrounds = {"white", "black", "#808080", "#c0c0c0", "#404040"};
/// Colours are alike if no channel differs by this much.
constexpr int kClearContrast = 24;
/// A ground hides a drawing if this share of the drawing is like it.
constexpr double kHiddenShare = 0.25;

bool IsUniform(const std::vector<uint8_t>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

/// An image with alpha, as a drawing of its more opaque pixels on a ground of its clearest ones.
class Drawing {
 public:
  explicit Drawing(const DecodedImage& image) : image_(image) {
    const auto [least, most] = std::ranges::minmax(image.alpha);
    clearest_ = least;
    range_ = most - least;
  }

  /// False for an even veil, and for noise in an opaque image's alpha.
  bool HasOutline() const { return range_ >= 16; }

  /// How much of the drawing, by opacity, is like this colour.
  double ShareLike(const Colour& colour) const {
    uint64_t like = 0;
    uint64_t all = 0;
    for (size_t i = 0; i < image_.alpha.size(); ++i) {
      const int opacity = image_.alpha[i] - clearest_;
      all += opacity;
      if (opacity > 0 && IsLike(i, colour)) like += opacity;
    }
    return static_cast<double>(like) / static_cast<double>(all);
  }

  /// Whether the colours that are stored for the ground hide the drawing, or are a picture too.
  bool NeedsAlpha() const {
    std::array<uint64_t, 3> sums{};
    size_t count = 0;
    for (size_t i = 0; i < image_.alpha.size(); ++i) {
      if (!IsGround(i)) continue;
      ++count;
      for (size_t c = 0; c < 3; ++c) sums[c] += At(c, i);
    }
    Colour mean{};
    for (size_t c = 0; c < 3; ++c) mean[c] = sums[c] / std::max<size_t>(count, 1);
    const double hidden = ShareLike(mean);
    // A small ground, such as rounded corners, matters only if there is nothing else to see.
    if (count < image_.alpha.size() / 20) return hidden == 1;
    size_t unlike = 0;
    for (size_t i = 0; i < image_.alpha.size(); ++i) unlike += IsGround(i) && !IsLike(i, mean);
    return hidden > kHiddenShare || unlike > count / 2;
  }

 private:
  int At(size_t channel, size_t i) const {
    return image_.bitmap
        .pixels[(image_.bitmap.channels == 1 ? 0 : channel) * image_.alpha.size() + i];
  }
  bool IsGround(size_t i) const { return image_.alpha[i] - clearest_ <= range_ / 16; }
  bool IsLike(size_t i, const Colour& colour) const {
    const auto near = [&](size_t c) { return std::abs(At(c, i) - colour[c]) < kClearContrast; };
    return near(0) && near(1) && near(2);
  }

  const DecodedImage& image_;
  int clearest_ = 0;
  int range_ = 0;
};

/// Whether the high bytes merge levels, and leave as few as values of 14 bits would.
bool NeedsLowBytes(const DecodedImage& image) {
  constexpr ptrdiff_t kFewLevels = 64;
  std::array<int, 256> low_of{};
  low_of.fill(-1);
  low_of[0] = 0;  // What becomes black merges with it, even if the image has none.
  bool merges = false;
  for (size_t i = 0; i < image.low.size(); ++i) {
    int& low = low_of[image.bitmap.pixels[i]];
    merges |= low >= 0 && low != image.low[i];
    low = image.low[i];
  }
  return merges && 256 - std::ranges::count(low_of, -1) <= kFewLevels;
}

std::string DescribeLoss(PixelLoss::Kind kind, const std::string& background, bool for_job) {
  const auto remedy = [&](const char* of_file, const std::string& setting) {
    return for_job ? "set data.image." + setting
                   : fmt::format("{}, or train or import the model with data.image.{}", of_file,
                                 setting);
  };
  const std::string lay =
      remedy("save it on an opaque background", fmt::format("background: \"{}\"", background));
  if (kind == PixelLoss::kAlpha)
    return "the picture depends on its transparency (alpha), which is dropped; " + lay;
  if (kind == PixelLoss::kBackground)
    return "the picture has the colour of the background that it is laid on; " + lay;
  if (kind == PixelLoss::kLowBytes) {
    return "the 16-bit values are cut to 8 bits, which leaves few of their levels; " +
           remedy("scale them to the full range", "bits: 16");
  }
  if (kind == PixelLoss::kFarLevels) {
    return "the picture is far brighter or darker than the training images, so its result is not "
           "to be trusted; save it with their bit depth and their range of values";
  }
  return "all pixels have the same value, so there is no picture to see; check how it was saved";
}

}  // namespace

PixelLoss FindPixelLoss(const DecodedImage& image, const PixelFormat& format) {
  PixelLoss loss;
  if (!image.alpha.empty()) {
    if (const Drawing drawing(image); drawing.HasOutline()) {
      for (size_t i = 0; i < kBackgrounds.size(); ++i) {
        if (drawing.ShareLike(ParseColour(kBackgrounds[i])) > kHiddenShare)
          loss.hidden_on |= 1U << i;
      }
      if (!format.background) {
        if (drawing.NeedsAlpha()) loss.kind = PixelLoss::kAlpha;
      } else if (drawing.ShareLike(*format.background) > 0.98) {
        loss.kind = PixelLoss::kBackground;
      }
    }
  }
  if (loss.kind != PixelLoss::kNone) return loss;
  if (format.bits == 0 && !image.low.empty() && NeedsLowBytes(image)) {
    loss.kind = PixelLoss::kLowBytes;
  } else if (IsUniform(image.bitmap.pixels) && (format.bits != 16 || IsUniform(image.low)) &&
             (!format.background || IsUniform(image.alpha))) {
    loss.kind = PixelLoss::kBlank;
  }
  return loss;
}

bool HasFarLevels(const Picture& sample, const Preprocessing& scaling) {
  constexpr double kFarDeviations = 5;
  if (scaling.mean().empty() || scaling.std().empty()) return false;
  const auto is_far = [&](const auto& bitmap) {
    const size_t area = bitmap.size.area();
    for (int c = 0; c < static_cast<int>(bitmap.channels); ++c) {
      const double deviation = scaling.std(c % scaling.std_size());
      if (deviation == 1) continue;  // That of a model that only takes off a mean.
      const auto* plane = bitmap.pixels.data() + c * area;
      const double mean = std::accumulate(plane, plane + area, 0.0) / static_cast<double>(area);
      if (std::abs(mean - scaling.mean(c % scaling.mean_size())) > kFarDeviations * deviation)
        return true;
    }
    return false;
  };
  return std::visit(is_far, sample);
}

std::string ClearestBackground(std::span<const PixelLoss> losses) {
  std::array<size_t, kBackgrounds.size()> hidden{};
  for (const PixelLoss& loss : losses) {
    for (size_t i = 0; i < hidden.size(); ++i) hidden[i] += loss.hidden_on >> i & 1U;
  }
  return kBackgrounds[std::ranges::min_element(hidden) - hidden.begin()];
}

void WarnOfPixelLosses(std::span<const PixelLoss> losses,
                       const std::function<std::string(size_t)>& name, bool for_job) {
  for (const PixelLoss::Kind kind :
       {PixelLoss::kAlpha, PixelLoss::kBackground, PixelLoss::kLowBytes, PixelLoss::kBlank,
        PixelLoss::kFarLevels}) {
    const auto first = std::ranges::find(losses, kind, &PixelLoss::kind);
    if (first == losses.end()) continue;
    const size_t others = std::ranges::count(losses, kind, &PixelLoss::kind) - 1;
    Warn(fmt::format("{}{}: {}", name(first - losses.begin()),
                     others > 0 ? " and " + Counted(others, "more image") : "",
                     DescribeLoss(kind, ClearestBackground(losses), for_job)));
  }
}

}  // namespace singa
