#include "data/mask/pairing.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <regex>
#include <set>

#include "data/image/type.h"
#include "model/settings.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// A file's path below its listing's root, in lower case and without the endings of images.
std::filesystem::path BareName(const std::string& file, const std::string& root) {
  std::filesystem::path name = file == root ? std::filesystem::path(file).filename()
                                            : std::filesystem::path(file).lexically_relative(root);
  name = ToLower(name.string());
  while (!ImageTypeOf("", name.extension().string()).empty()) name.replace_extension();
  return name;
}

/// Takes a word off the start or the end of a file's name.
std::filesystem::path WithoutWord(std::filesystem::path name, const std::regex& word) {
  return name.replace_filename(std::regex_replace(name.filename().string(), word, ""));
}

std::regex Affix(const std::string& words, const std::string& separated_words) {
  return std::regex(
      fmt::format("^({0})[-_. ]?|[-_. ]?({0})$|^({1})[-_. ]|[-_. ]({1})$", words, separated_words));
}

/// The masks by the names of the images that they may belong to.
class MaskIndex {
 public:
  MaskIndex(const ImageListing& masks, const MaskConf& conf) {
    static const std::regex kWord =
        Affix("masks?|labels?|segmentation|annotation", "seg|gt|anno|ann|lbl|m|l");
    const std::string suffix = BareName("x" + conf.suffix(), ".").string().substr(1);
    for (const std::string& path : masks.paths) {
      std::string name = BareName(path, masks.root);
      if (!name.ends_with(suffix)) continue;
      name.resize(name.size() - suffix.size());
      const std::filesystem::path plain = WithoutWord(name, kWord);
      if (plain != name || !suffix.empty()) marked_.insert(path);
      for (size_t way = 0; const std::string& key : Keys(name, plain))
        by_key_[way++][key].push_back(path);
    }
  }

  /// Whether a file's name says that it is a mask.
  bool IsMarked(const std::string& path) const { return marked_.contains(path); }

  /// Those that match an image's BareName in the closest way that any does. Where the trees are
  /// `mirrored`, a mask in another subfolder is another image's.
  std::vector<std::string> Find(const std::filesystem::path& name, bool mirrored) const {
    static const std::regex kWord = Affix("images?|img", "sat|rgb|leftimg8bit");
    for (size_t way = 0; const std::string& key : Keys(name, WithoutWord(name, kWord))) {
      if (mirrored && way == kWaysWithFolder) break;
      const auto& known = by_key_[way++];
      if (const auto found = known.find(key); found != known.end()) return found->second;
    }
    return {};
  }

 private:
  static constexpr size_t kWaysWithFolder = 2;

  static std::array<std::string, 4> Keys(const std::filesystem::path& name,
                                         const std::filesystem::path& plain) {
    return {name, plain, name.filename(), plain.filename()};
  }

  std::array<std::map<std::string, std::vector<std::string>>, 4> by_key_;
  std::set<std::string> marked_;
};

/// Whether images and masks lie in a folder of the same name below their roots, or in the roots.
bool AreMirrored(const ImageListing& images, const ImageListing& masks) {
  std::set<std::filesystem::path> folders;
  for (const std::string& mask : masks.paths)
    folders.insert(BareName(mask, masks.root).parent_path());
  return std::ranges::any_of(images.paths, [&](const std::string& image) {
    return image != images.root && folders.contains(BareName(image, images.root).parent_path());
  });
}

/// One folder may hold both kinds, or lie within the other.
void Separate(const MaskConf& conf, ImageListing* images, ImageListing* masks) {
  const auto real = [](const std::string& path) { return std::filesystem::weakly_canonical(path); };
  const auto remove = [&](const ImageListing& these, ImageListing* from) {
    std::set<std::filesystem::path> places;
    for (const std::string& file : these.paths) places.insert(real(file));
    std::erase_if(from->paths,
                  [&](const std::string& file) { return places.contains(real(file)); });
  };
  if (real(images->root) == real(masks->root)) {
    const MaskIndex index(*masks, conf);
    std::erase_if(masks->paths, [&](const std::string& path) { return !index.IsMarked(path); });
  }
  if (real(images->root).native().size() > real(masks->root).native().size()) {
    remove(*images, masks);
  } else {
    remove(*masks, images);
  }
  images->RequireImages();
}

[[noreturn]] void RejectMissing(const std::vector<std::string>& missing, size_t images,
                                const ImageListing& unused) {
  Reject(
      "{}: there is no mask for {} of the {} images, such as {}{}; name each mask as its image, {}",
      unused.root, missing.size(), images, missing[0],
      unused.paths.empty() ? "" : ", and no image for " + unused.paths[0],
      missing.size() < images ? "or set data.masks.skip_missing"
                              : "or give what follows that name in data.masks.suffix");
}

}  // namespace

MaskedListing MaskedListing::Of(const SourceConf& source, const MaskConf& conf, Group& group,
                                size_t threads) {
  const std::string& folder = source.labels();
  std::error_code absent;
  Require(std::filesystem::is_directory(folder, absent),
          "{}: the labels of images are a folder of masks, but {}", folder,
          std::filesystem::exists(folder, absent) ? "this is a file" : "there is no such folder");
  MaskedListing listing = {ImageListing::All(source.path(), group, threads)};
  ImageListing masks = ImageListing::All(folder, group, threads);
  listing.images.WarnOfOmissions();
  masks.WarnOfOmissions();
  Separate(conf, &listing.images, &masks);

  const MaskIndex index(masks, conf);
  const bool mirrored = AreMirrored(listing.images, masks);
  std::map<std::string, std::string> owners;
  std::vector<std::string> missing;
  for (const std::string& image : listing.images.paths) {
    const std::vector<std::string> found = index.Find(BareName(image, source.path()), mirrored);
    if (found.empty()) {
      missing.push_back(image);
      continue;
    }
    Require(found.size() == 1,
            "{}: both {} and {} may be its mask; remove one, or set data.masks.suffix", image,
            found.front(), found.back());
    const auto [owner, first] = owners.emplace(found[0], image);
    Require(first, "{}: it may be the mask of both {} and {}; rename or remove one", found[0],
            owner->second, image);
    listing.masks.push_back(found[0]);
  }
  std::erase_if(masks.paths, [&](const std::string& mask) { return owners.contains(mask); });
  if (!missing.empty() && (!conf.skip_missing() || owners.empty()))
    RejectMissing(missing, listing.images.paths.size(), masks);
  if (!masks.paths.empty() && !conf.has_suffix()) {
    Warn(fmt::format("{}: skipped masks that belong to no image ({}), such as {}", folder,
                     masks.paths.size(), masks.paths[0]));
  }

  const std::set<std::string> skipped(missing.begin(), missing.end());
  std::erase_if(listing.images.paths, [&](const auto& image) { return skipped.contains(image); });
  if (!missing.empty()) listing.images.skipped["without a mask"] = missing.size();
  if (source.has_limit()) listing.images.Limit(source.limit());
  listing.masks.resize(listing.images.paths.size());
  return listing;
}

}  // namespace singa
