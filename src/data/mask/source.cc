#include "data/mask/source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <sstream>
#include <utility>

#include "core/varying_axes.h"
#include "data/augment.h"
#include "data/image/codecs.h"
#include "model/loss/pixel_labels.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

void RequireSizeOfImage(const std::string& path, Extent mask, const std::string& file,
                        Extent image) {
  const bool turned = mask == Extent{image.width, image.height};
  Require(mask == image, "{}: the mask has {}x{} pixels, but its image {} has {}x{}; {}", path,
          mask.width, mask.height, file, image.width, image.height,
          turned ? "one is turned, perhaps by its EXIF orientation, so save both upright"
                 : "resize it by nearest neighbour");
}

/// Whether two files have different EXIF orientations, which their sizes cannot show.
bool MayBeMisturned(int image, int mask, Extent size) {
  return image != mask && (Transposes(image) == Transposes(mask) || size.height == size.width);
}

}  // namespace

MaskedImages::MaskedImages(std::shared_ptr<const ImageSource> images,
                           std::vector<std::string> masks, MaskCoding coding)
    : images_(std::move(images)),
      coding_(std::move(coding)),
      paths_(std::move(masks)),
      checksums_(paths_.size()),
      highest_(paths_.size()),
      kept_(paths_.size()) {
  const ImageOptions& options = images_->options();
  const size_t budget = options.cache_bytes;
  std::atomic<size_t> used = images_->cached_bytes();
  // Findings are shared by the place of a file among all that were listed.
  std::vector<std::string> findings(images_->kept().back() + 1);
  ForEachOnThreads(paths_.size(), options.threads, [&](size_t row) {
    if (HolderOf(row) != options.group->rank()) return;
    StoredMask stored = StoredMask::Read(paths_[row]);
    const bool misturned =
        MayBeMisturned(images_->OrientationOf(row), stored.orientation, stored.codes.size);
    const Mask whole = coding_.Read(paths_[row], std::move(stored));
    RequireSizeOfImage(paths_[row], whole.size, FileOf(row), images_->FullSizeOf(row));
    findings[images_->kept()[row]] = fmt::format(
        "{} {} {:d} {:d}", ExtendChecksum(0, whole.pixels), std::ranges::max(whole.pixels),
        std::ranges::min(whole.pixels) == kUnlabelled, misturned);
    Fitted fitted = Fit(whole);
    const size_t bytes = (fitted.sample.size.area() + fitted.larger.size.area()) * sizeof(int32_t);
    if (used.fetch_add(bytes) + bytes <= budget) kept_[row] = std::move(fitted);
  });
  if (used > budget) kept_.clear();
  ShareFindings(*options.group, &findings);
  std::vector<size_t> partial;
  std::vector<size_t> turned;
  for (size_t row = 0; row < paths_.size(); ++row) {
    bool is_partial = false;
    bool is_turned = false;
    std::istringstream(findings[images_->kept()[row]]) >> checksums_[row] >> highest_[row] >>
        is_partial >> is_turned;
    if (is_partial) partial.push_back(row);
    if (is_turned) turned.push_back(row);
  }
  if (coding_.IgnoresWhite() && !partial.empty()) CheckWhite(partial);
  if (turned.empty()) return;
  Warn(fmt::format(
      "images have another EXIF orientation than their masks ({}), such as {}; each file is turned "
      "by its own, so if a mask was drawn on the stored pixels, save both without one",
      turned.size(), images_->FileOf(turned[0])));
}

void MaskedImages::CheckWhite(const std::vector<size_t>& partial) const {
  constexpr size_t kNamed = 3;
  const int32_t highest = std::ranges::max(highest_);
  Require(highest > 0,
          "{}: this and all other masks hold only class 0 and the loss's ignore_label, so nothing "
          "else would count; if white is class 1, set data.masks.value to [0, 255]",
          paths_[partial[0]]);
  std::vector<std::string> suspects;
  for (const size_t row : partial) {
    if (highest_[row] <= 0) suspects.push_back(paths_[row]);
  }
  // With several classes, white that also lies beside them is a void.
  const size_t count = suspects.size();
  if (count == 0 || (highest > 1 && count < partial.size())) return;
  suspects.resize(std::min(count, kNamed));
  Warn(
      fmt::format("masks hold only class 0 and the loss's ignore_label ({}), such as {}; if white "
                  "is a class in them, save them with the values that the others have",
                  count, fmt::join(suspects, ", ")));
}

MaskedImages::Fitted MaskedImages::Fit(const Mask& whole) const {
  const ImageOptions& options = images_->options();
  const auto fit = [&](Extent size) {
    return FitMask(whole, size, options.resize, options.format);
  };
  return {fit(options.size), options.for_parts ? fit(images_->LargerSize(whole.size)) : Mask()};
}

template <class Choose>
Tensor MaskedImages::Collect(Rows rows, const Choose& choose) const {
  const ImageOptions& options = images_->options();
  std::vector<int32_t> labels;
  labels.reserve(rows.size() * options.size.area());
  const auto add = [&](const Mask& mask) {
    labels.insert(labels.end(), mask.pixels.begin(), mask.pixels.end());
  };
  for (const int32_t row : rows) {
    if (!kept_.empty() && HolderOf(row) == options.group->rank()) {
      add(choose(row, kept_[row]));
      continue;
    }
    const Mask whole = coding_.Read(paths_[row]);
    Require(ExtendChecksum(0, whole.pixels) == checksums_[row],
            "{}: the mask has changed since the run first read it", paths_[row]);
    add(choose(row, Fit(whole)));
  }
  return Tensor::From({rows.size(), options.size.height, options.size.width}, labels);
}

Tensor MaskedImages::ReadTargets(Rows rows) const {
  return Collect(rows, [](int32_t /*row*/, const Fitted& masks) { return masks.sample; });
}

Tensor MaskedImages::ReadAugmentedTargets(Rows rows, const Augmentation& augmentation) const {
  return Collect(rows, [&](int32_t row, const Fitted& masks) {
    return AugmentMask(augmentation.conf.min_area() < 1 ? masks.larger : masks.sample, row,
                       augmentation, masks.sample.size);
  });
}

std::shared_ptr<const SampleSource> MaskedImages::For(const Net& net) const {
  const auto [height, width] = images_->options().size;
  const Shape output = net.output_shape();
  Require(output.size() == 3 && Matches({output[0], height, width}, output),
          "masks need a score for each class and pixel, [classes, {}, {}], but the net's output is "
          "{}; end it with a convolution at the input's size",
          height, width, output);
  const size_t classes = std::max<size_t>(output[0], 2);
  const auto highest = std::ranges::max_element(highest_);
  Require(std::cmp_less(*highest, classes),
          "{} has the value {}, but the net has the classes 0 to {}; list each class's value in "
          "data.masks.value (smoothed edges need data.masks.threshold), or train with more outputs "
          "or with {} as the loss's ignore_label",
          paths_[highest - highest_.begin()], *highest, classes - 1, *highest);
  return SampleSource::For(net);
}

}  // namespace singa
