// Folders of images as a format.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <utility>

#include "core/device/host_limits.h"
#include "core/group/launch.h"
#include "data/formats.h"
#include "data/image/listing.h"
#include "data/image/looks.h"
#include "data/image/sample.h"
#include "data/image/sets.h"
#include "data/image/source.h"
#include "data/mask/layout.h"
#include "data/mask/pairing.h"
#include "data/mask/source.h"
#include "data/mask/survey.h"
#include "io/text.h"
#include "model/loss/reading.h"
#include "model/loss/targets.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

using ImageSourcePtr = std::shared_ptr<ImageSource>;

/// Catches a folder above the one that was meant. It is an error if its folders cannot be the
/// classes: those of `known` if there are any, and else any two or more.
template <class Names>
void CheckLevelOfFolder(const std::string& path, const Names& known, bool training) {
  const std::optional<ImageSets> sets = FindImageSets(path);
  if (!sets) return;
  const std::vector<std::string> folders = FoldersIn(path);
  const auto is_class = [&](const std::string& name) {
    if (!known.empty()) return std::find(known.begin(), known.end(), name) != known.end();
    return training || name.find_first_not_of("0123456789") == std::string::npos;
  };
  Require(std::ranges::any_of(folders, is_class) && (!training || folders.size() > 1), "{}",
          sets->Advice(path));
  // Names that the user or the model gives settle a doubt.
  if (!sets->parent.empty() && (sets->sure || (training && known.empty())))
    Warn(sets->Advice(path));
}

ImageListing ListImageSource(const SourceConf& source, bool by_class, Group& group,
                             size_t threads) {
  ImageListing listing = by_class ? ImageListing::ByClass(source.path(), group, threads)
                                  : ImageListing::All(source.path(), group, threads);
  listing.WarnOfOmissions();
  if (source.has_limit()) {
    listing.Limit(source.limit());
    Require(source.limit() >= listing.classes.size(),
            "{}: a limit of {} leaves some of the {} classes without an image", source.path(),
            source.limit(), listing.classes.size());
  }
  return listing;
}

ImageOptions ImageOptionsFor(const Shape& sample, const std::string& resize, const ImageConf& image,
                             const DataConf& conf, Group* group, size_t threads) {
  RequireImageShape(sample);
  const size_t room = HostAvailableBytes() / ReadLaunch().local_size;
  return {.channels = sample[0],
          .size = {sample[1], sample[2]},
          .resize = ParseResize(resize),
          .for_parts = false,
          .skip_bad = conf.skip_bad_images(),
          .advice = conf.has_train() ? "; replace or remove it, or set data.skip_bad_images" : "",
          .cache_bytes = conf.has_cache_mib()
                             ? std::min<size_t>(conf.cache_mib(), room >> 20U) << 20U
                             : room / 2,
          .group = group,
          .threads = threads,
          .format = PixelFormat::Of(image)};
}

ImageSourcePtr LoadTrainingImages(const ImageListing& listing, const Shape& sample,
                                  const FitRequest& request,
                                  decltype(ImageOptions::inspect) inspect = {}) {
  const DataConf& conf = request.conf;
  ImageOptions options =
      ImageOptionsFor(sample, conf.resize(), conf.image(), conf, request.group, request.threads);
  options.for_parts = conf.augment().min_area() < 1;
  options.whole = !conf.train().labels().empty();
  options.inspect = std::move(inspect);
  return std::make_shared<ImageSource>(listing.paths, std::move(options));
}

/// Takes the first image's shape for all, and starts again if that was grey and another is not.
ImageSourcePtr LoadInOwnShape(const ImageListing& listing, const FitRequest& request) {
  std::string first_path;
  Extent size = {1, 1};  // If no image can be read, loading says so.
  bool grey = true;
  const PixelFormat format = PixelFormat::Of(request.conf.image());
  for (const std::string& path : listing.paths) {
    try {
      DecodedImage first = DecodeImageFile(path);
      first_path = path;
      size = first.full_size;
      grey = IsGrey(OpaquePicture(std::move(first), format));
      break;
    } catch (const InputError&) {
      continue;
    }
  }

  struct FoundColour : std::exception {};
  const auto inspect = [&](const std::string& path, const Picture& image, Extent other) {
    if (grey && !IsGrey(image)) throw FoundColour();
    const size_t side = std::min({size.height, size.width, size_t{128}});
    Require(other == size,
            "the images differ in size: {} has {}x{} pixels, and {} has {}x{}; give the shape to "
            "resize them to, such as input_shape: [{}, {}, {}]",
            first_path, size.width, size.height, path, other.width, other.height, grey ? 1 : 3,
            side, side);
  };
  const auto load = [&] {
    return LoadTrainingImages(listing, {grey ? 1U : 3U, size.height, size.width}, request, inspect);
  };
  ImageSourcePtr source;
  try {
    source = load();
  } catch (const FoundColour&) {
    source = nullptr;
  }
  if (!request.group->Any(source == nullptr)) return source;
  grey = false;
  source.reset();
  return load();
}

/// Takes the images that the source left out from the listing too.
void DropDamaged(const ImageSource& source, ImageListing& listing) {
  const std::vector<std::string>& faults = source.faults();
  if (faults.empty()) return;
  constexpr size_t kNamed = 10;
  for (size_t i = 0; i < std::min(faults.size(), kNamed); ++i) Warn("skipped " + faults[i]);
  if (faults.size() > kNamed) {
    Warn(fmt::format("{}: skipped {} more damaged images", listing.root, faults.size() - kNamed));
  }
  listing.skipped["damaged"] = faults.size();
  listing.Keep(source.kept());
  listing.RequireImages();
}

/// The label of each of the listing's classes: its place among `names`, or without any its number.
template <class Names>
std::vector<int32_t> LabelsOfFolders(const ImageListing& listing, const Names& names,
                                     const char* owner) {
  std::vector<int32_t> labels;
  for (const std::string& name : listing.classes) {
    const std::string folder = std::filesystem::path(listing.root) / name;
    auto label = static_cast<int32_t>(std::find(names.begin(), names.end(), name) - names.begin());
    if (names.empty()) {
      const char* end = name.data() + name.size();
      const auto [stop, error] = std::from_chars(name.data(), end, label);
      Require(error == std::errc() && stop == end && label >= 0,
              "{}: {} has no class names, so name each folder by its class's number, from 0",
              folder, owner);
    } else if (std::cmp_equal(label, names.size())) {
      constexpr ptrdiff_t kShown = 20;
      const auto shown = names.begin() + std::min<ptrdiff_t>(names.size(), kShown);
      Reject("{}: {} has no such class, only {}{}; rename or remove the folder", folder, owner,
             fmt::format("{}", fmt::join(names.begin(), shown, ", ")),
             shown == names.end() ? "" : " and more");
    }
    labels.push_back(label);
  }
  return labels;
}

Tensor ImageTargets(const ImageListing& listing, const std::vector<int32_t>& class_labels) {
  std::vector<int32_t> labels = listing.labels;
  for (int32_t& label : labels) label = class_labels[label];
  return Tensor::From({labels.size()}, labels);
}

std::vector<std::string> DescribeImages(const ImageListing& listing, const ImageSource& source,
                                        const std::string& resize) {
  std::vector<std::string> lines = {
      fmt::format("{}: {}, as {} by {}; {}", listing.root, Counted(source.size(), "image"),
                  ToString(source.sample_shape()), resize,
                  source.slow() ? "too many for cache_mib, so they are decoded as they are needed"
                                : "kept in memory")};
  constexpr size_t kLineWidth = 96;
  const std::vector<size_t> counts = listing.Counts();
  for (size_t i = 0; i < counts.size(); ++i) {
    const std::string entry =
        fmt::format(" {}: {}{}", listing.classes[i], counts[i], i + 1 < counts.size() ? "," : "");
    if (i == 0 || lines.back().size() + entry.size() > kLineWidth) lines.emplace_back(" ");
    lines.back() += entry;
  }
  if (!listing.skipped.empty()) lines.push_back("  skipped: " + listing.DescribeSkipped());
  return lines;
}

ImageSourcePtr LoadForJob(ImageListing& listing, const FitRequest& request) {
  ImageSourcePtr source =
      request.inputs.empty()
          ? LoadInOwnShape(listing, request)
          : LoadTrainingImages(listing,
                               {request.inputs[0].shape().begin(), request.inputs[0].shape().end()},
                               request);
  source->Join();
  DropDamaged(*source, listing);
  source->WarnOfLosses(listing.root, /*for_job=*/true);
  return source;
}

ImageSourcePtr LoadForModel(ImageListing& listing, ImageOptions options, const ReadRequest& request,
                            const std::string& resize) {
  auto source = std::make_shared<ImageSource>(listing.paths, std::move(options));
  source->Join();
  DropDamaged(*source, listing);
  source->WarnOfLosses(listing.root, /*for_job=*/request.conf.has_train());
  if (request.description != nullptr) {
    std::ranges::move(DescribeImages(listing, *source, resize),
                      std::back_inserter(*request.description));
  }
  return source;
}

/// Of the masks of all listed images, those whose images are not damaged.
std::vector<std::string> MasksOfKept(const ImageSource& source, const MaskedListing& listing) {
  std::vector<std::string> masks;
  for (const size_t file : source.kept()) masks.push_back(listing.masks[file]);
  return masks;
}

FittedData FitMaskedImages(const FitRequest& request) {
  const DataConf& conf = request.conf;
  MaskedListing listing =
      MaskedListing::Of(conf.train(), conf.masks(), *request.group, request.threads);
  const ImageSourcePtr images = LoadForJob(listing.images, request);
  const std::vector<std::string> masks = MasksOfKept(*images, listing);
  const MaskConf coding =
      conf.masks().has_threshold() || !conf.masks().colour().empty()
          ? conf.masks()
          : MaskSurvey(masks, *request.group, request.threads).Complete(conf.masks());
  const auto source =
      std::make_shared<MaskedImages>(images, masks, MaskCoding(coding, request.ignored));
  // All samples are of one kind to the split.
  FittedData fitted = {Dataset(source, {}, conf.train().path()),
                       request.Split(Tensor({source->size()}, kInt))};
  *fitted.info.mutable_class_name() = conf.class_name();
  *fitted.info.mutable_masks() = coding;
  fitted.info.set_resize(conf.resize());
  if (conf.has_image()) *fitted.info.mutable_image() = conf.image();
  fitted.description = DescribeImages(listing.images, *images, conf.resize());
  fitted.description.push_back(fmt::format("{}: {}", conf.train().labels(), Describe(coding)));
  return fitted;
}

/// The source, or the set that it holds if it names no masks.
SourceConf WithMasks(SourceConf source) {
  if (!source.labels().empty()) return source;
  const auto sets = FindMaskedSets(source.path());
  Require(sets.size() == 1,
          "{}: the model has a class for each pixel, so it needs masks; give their folder as the "
          "labels, or name a folder that holds images/ and masks/",
          source.path());
  source.MergeFrom(sets.begin()->second);
  return source;
}

Dataset ReadMaskedImages(const ReadRequest& request, ImageOptions options,
                         const std::string& resize) {
  const SourceConf source = WithMasks(request.source);
  const MaskConf stated = Overlay(request.info.masks(), request.conf.masks());
  MaskedListing listing = MaskedListing::Of(source, stated, *request.group, request.threads);
  options.whole = true;
  const ImageSourcePtr images = LoadForModel(listing.images, std::move(options), request, resize);
  const std::vector<std::string> masks = MasksOfKept(*images, listing);
  // A model that has never read masks cannot say how to.
  const MaskConf coding = request.info.has_masks()
                              ? stated
                              : MaskSurvey(masks, *request.group, request.threads).Complete(stated);
  Require(coding.colour_size() == stated.colour_size(),
          "{}: the masks have colours, but the model does not know which class each is; list the "
          "classes' colours in data.masks.colour",
          source.labels());
  const auto& loss = request.net.loss();
  const MaskCoding reading(coding, loss ? IgnoredLabel(loss->conf()) : std::nullopt);
  return {std::make_shared<MaskedImages>(images, masks, reading), {}, source.path()};
}

}  // namespace

FittedData FitImages(const FitRequest& request) {
  const DataConf& conf = request.conf;
  const std::string& path = conf.train().path();
  Require(request.classifies,
          "{}: folders of images give classes, but the loss takes values; use one for classes",
          path);
  Require(request.inputs.size() <= 1, "{}: images feed one input, but the net has {}", path,
          request.inputs.size());
  if (!conf.train().labels().empty()) return FitMaskedImages(request);
  if (const auto sets = FindMaskedSets(path); !sets.empty() && conf.class_name().empty()) {
    Warn(
        fmt::format("{}: its folders are taken for classes; for a segmentation, give {} as the "
                    "path and {} as the labels",
                    path, sets.begin()->second.path(), sets.begin()->second.labels()));
  }
  CheckLevelOfFolder(path, conf.class_name(), /*training=*/true);
  ImageListing listing = ListImageSource(conf.train(), true, *request.group, request.threads);
  Require(listing.classes.size() > 1,
          "{}: expected a folder for each of at least two classes, but there is only {}", path,
          listing.classes.front());
  if (conf.class_name().empty()) WarnOfFalseClasses(listing);

  // The job may put the classes in another order.
  std::vector<std::string> names(conf.class_name().begin(), conf.class_name().end());
  if (names.empty()) names = listing.classes;
  const std::vector<int32_t> class_labels = LabelsOfFolders(listing, names, "class_name");
  Require(names.size() == listing.classes.size(),
          "{}: class_name has {} names, but there are {} folders; list each once, or remove it",
          path, names.size(), listing.classes.size());

  const ImageSourcePtr source = LoadForJob(listing, request);
  const Tensor targets = ImageTargets(listing, class_labels);
  FittedData fitted = {Dataset(source, targets, path), request.Split(targets)};
  for (const std::string& name : names) fitted.info.add_class_name(name);
  fitted.info.set_resize(conf.resize());
  if (conf.has_image()) *fitted.info.mutable_image() = conf.image();
  if (conf.augment().flip()) WarnOfMirroring(fitted.samples, names);
  fitted.description = DescribeImages(listing, *source, conf.resize());
  return fitted;
}

Dataset ReadImages(const ReadRequest& request) {
  const std::string& path = request.source.path();
  const std::string resize = request.info.has_resize() ? request.info.resize() : "crop";
  ImageOptions options = At(path, [&] {
    return ImageOptionsFor(request.net.input_shape(), resize, request.info.image(), request.conf,
                           request.group, request.threads);
  });
  options.scaling = request.info.preprocessing();
  options.whole = request.info.has_masks();
  if (request.with_targets && (PredictsPixels(request.net) || !request.source.labels().empty()))
    return ReadMaskedImages(request, std::move(options), resize);
  if (request.with_targets) CheckLevelOfFolder(path, request.info.class_name(), /*training=*/false);
  ImageListing listing =
      ListImageSource(request.source, request.with_targets, *request.group, request.threads);
  const std::vector<int32_t> class_labels =
      LabelsOfFolders(listing, request.info.class_name(), "the model");

  const ImageSourcePtr source = LoadForModel(listing, std::move(options), request, resize);
  return {source, request.with_targets ? ImageTargets(listing, class_labels) : Tensor(), path};
}

}  // namespace singa
