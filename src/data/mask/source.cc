#include "data/mask/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <sstream>
#include <utility>

#include "data/augment.h"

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
    const Mask whole = coding_.Read(paths_[row]);
    RequireSizeOfImage(paths_[row], whole.size, FileOf(row), images_->FullSizeOf(row));
    findings[images_->kept()[row]] =
        fmt::format("{} {}", ExtendChecksum(0, whole.pixels), std::ranges::max(whole.pixels));
    Fitted fitted = Fit(whole);
    const size_t bytes = (fitted.sample.size.area() + fitted.larger.size.area()) * sizeof(int32_t);
    if (used.fetch_add(bytes) + bytes <= budget) kept_[row] = std::move(fitted);
  });
  if (used > budget) kept_.clear();
  ShareFindings(*options.group, &findings);
  for (size_t row = 0; row < paths_.size(); ++row)
    std::istringstream(findings[images_->kept()[row]]) >> checksums_[row] >> highest_[row];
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
          "{} has the value {}, but the net has the classes 0 to {}; give the last layer more "
          "outputs, make {} the loss's ignore_label, or list each class's value in "
          "data.masks.value (smoothed edges need data.masks.threshold)",
          paths_[highest - highest_.begin()], *highest, classes - 1, *highest);
  return SampleSource::For(net);
}

}  // namespace singa
