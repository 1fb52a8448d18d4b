#include "data/image/listing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "data/image/sets.h"
#include "data/image/type.h"
#include "data/sample_source.h"
#include "data/threads.h"
#include "io/file.h"
#include "model/settings.h"
#include "singa-like/core/error.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

using FileCounts = std::map<std::string, size_t>;

constexpr const char* kOutsideClasses = "outside the classes' folders";

std::string ExtensionOf(const std::string& path) {
  return ToLower(std::filesystem::path(path).extension().string());
}

/// What systems and file managers leave in folders.
bool IsClutter(const std::string& name) {
  static const std::set<std::string> kNames = {"__macosx", "thumbs.db",    "desktop.ini",
                                               "@eadir",   "$recycle.bin", "lost+found"};
  return name.starts_with('.') || kNames.contains(ToLower(name));
}

std::string DescribeCounts(const FileCounts& counts) {
  constexpr size_t kShown = 12;
  std::vector<std::pair<std::string, size_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> parts;
  size_t others = 0;
  for (const auto& [type, count] : sorted) {
    if (parts.size() < kShown) {
      parts.push_back(fmt::format("{} {}", count, type));
    } else {
      others += count;
    }
  }
  if (others > 0) parts.push_back(fmt::format("{} of other types", others));
  return fmt::format("{}", fmt::join(parts, ", "));
}

/// What one folder holds, by sorted paths. Links count as what they lead to.
struct FolderContent {
  FolderContent(const std::string& folder, FileCounts& skipped) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      std::error_code broken;  // A link to nothing is a file that will not open.
      if (IsClutter(entry->path().filename())) {
        ++skipped["hidden or system"];
      } else if (entry->is_directory(broken)) {
        folders.push_back(entry->path());
      } else if (broken || entry->is_regular_file(broken)) {
        files.push_back(entry->path());
      } else {
        ++skipped["special"];
      }
    }
    Require(error != std::errc::not_a_directory,
            "{}: expected a folder with a folder of images for each class, but this is a file",
            folder);
    Require(!error, "{}: cannot be read: {}", folder, error.message());
    std::ranges::sort(files);
    std::ranges::sort(folders);
  }

  std::vector<std::string> files, folders;
};

/// Whether `folder` is new to `seen`, by whatever path.
bool FirstVisit(const std::string& folder, std::set<std::string>& seen) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(folder, error);
  Require(!error, "{}: cannot be read: {}", folder, error.message());
  return seen.insert(real).second;
}

void CollectFiles(const std::string& folder, size_t depth, std::set<std::string>& seen,
                  ImageListing& listing) {
  Require(depth <= kMaxFolderDepth,
          "{}: lies more than {} folders deep, the limit; move its images up", folder,
          kMaxFolderDepth);
  if (!FirstVisit(folder, seen)) {
    ++listing.skipped["linked twice"];
    return;
  }
  FolderContent content(folder, listing.skipped);
  std::ranges::move(content.files, std::back_inserter(listing.paths));
  for (const std::string& inner : content.folders) CollectFiles(inner, depth + 1, seen, listing);
}

/// Empty for a file that cannot be read. If it is named like an image, decoding will say why.
std::string StartOfImageFile(const std::string& path) {
  try {
    const ByteSource file = ByteSource::Open(path);
    return file.Read(0, std::min<uint64_t>(file.size(), kImageStart));
  } catch (const InputError&) {
    return {};
  }
}

void RequireSameFiles(Group& group, const ImageListing& listing) {
  if (group.size() == 1) return;
  uint32_t checksum = 0;
  for (const std::string& path : listing.paths) {
    const std::string name = std::filesystem::path(path).lexically_relative(listing.root);
    checksum = ExtendChecksum(checksum, name.c_str(), name.size() + 1);
  }
  const std::string mine = fmt::format("{} {}", listing.paths.size(), checksum);
  Require(group.Broadcast(mine) == mine,
          "{}: the files differ from those that process 0 finds; give every process the same data",
          listing.root);
}

/// Of all the listing's files, keeps the supported images, and counts the others.
void KeepSupported(Group& group, size_t threads, ImageListing& listing) {
  RequireSameFiles(group, listing);
  const std::vector<std::string>& paths = listing.paths;
  std::vector<std::string> types(paths.size());
  ForOwnFiles(group, paths.size(), threads, [&](size_t i) {
    types[i] = ImageTypeOf(StartOfImageFile(paths[i]), ExtensionOf(paths[i]));
  });
  ShareFindings(group, &types);
  std::vector<size_t> kept;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (std::error_code absent; types[i].empty() && !std::filesystem::exists(paths[i], absent)) {
      ++listing.skipped["broken link"];
      listing.broken_links.push_back(paths[i]);
    } else if (types[i].empty()) {
      const std::string extension = ExtensionOf(paths[i]);
      ++listing.skipped[extension.empty() ? "without extension" : extension];
    } else if (!IsSupportedImageType(types[i])) {
      ++listing.skipped[types[i]];
      ++listing.unsupported[types[i]];
      if (listing.first_unsupported.empty()) listing.first_unsupported = paths[i];
    } else if (!listing.labels.empty() && listing.labels[i] < 0) {
      ++listing.skipped[kOutsideClasses];
    } else {
      kept.push_back(i);
    }
  }
  listing.Keep(kept);
  listing.RequireImages();
}

std::string UnsupportedNotice(const ImageListing& listing) {
  return fmt::format("images of types that are not supported ({}), such as {}; {}",
                     DescribeCounts(listing.unsupported), listing.first_unsupported, kImageRemedy);
}

/// Catches the folder above the one that was meant.
void RequireNoSplits(const ImageListing& listing) {
  // The whole name counts, since a word of it may as well be a class's, as in test_tube.
  const auto role = [](const std::string& name) {
    return RoleOfName(fmt::format("{}", fmt::join(WordsOfName(name), "")));
  };
  const std::vector<std::string>& classes = listing.classes;
  const auto train = std::ranges::find(classes, SetRole::kTrain, role);
  if (train == classes.end() || std::ranges::count(classes, SetRole::kNone, role) > 0 ||
      std::ranges::count(classes, SetRole::kTrain, role) == std::ssize(classes)) {
    return;
  }
  const std::string folder = std::filesystem::path(listing.root) / *train;
  Reject(
      "{}: expected a folder for each class, but its folders are the sets {}; {}name one, such as "
      "{}",
      listing.root, fmt::format("{}", fmt::join(classes, ", ")),
      FoldersIn(folder).empty() ? "put their images in a folder for each class, and " : "", folder);
}

}  // namespace

std::vector<std::string> FoldersIn(const std::string& folder) {
  try {
    FileCounts skipped;
    std::vector<std::string> names = FolderContent(folder, skipped).folders;
    for (std::string& name : names) name = std::filesystem::path(name).filename();
    return names;
  } catch (const InputError&) {
    return {};  // Whoever lists its images will say why.
  }
}

size_t CountImageNames(const std::string& folder) {
  ImageListing listing;
  try {
    std::set<std::string> seen;
    CollectFiles(folder, 0, seen, listing);
  } catch (const InputError&) {
    return 0;  // As above.
  }
  return std::ranges::count_if(listing.paths, [](const std::string& path) {
    return !ImageTypeOf("", ExtensionOf(path)).empty();
  });
}

ImageListing ImageListing::ByClass(const std::string& folder, Group& group, size_t threads) {
  ImageListing listing;
  listing.root = folder;
  FolderContent top(folder, listing.skipped);
  Require(!top.folders.empty(),
          "{}: expected a folder of images for each class, such as cat/ and dog/, but there are no "
          "folders in it",
          folder);
  for (const std::string& inner : top.folders) {
    listing.classes.push_back(std::filesystem::path(inner).filename());
  }
  RequireNoSplits(listing);

  listing.paths = std::move(top.files);
  listing.labels.resize(listing.paths.size(), -1);
  for (size_t label = 0; label < top.folders.size(); ++label) {
    std::set<std::string> seen;
    FirstVisit(folder, seen);
    CollectFiles(top.folders[label], 1, seen, listing);
    listing.labels.resize(listing.paths.size(), static_cast<int32_t>(label));
  }
  KeepSupported(group, threads, listing);
  return listing;
}

ImageListing ImageListing::All(const std::string& path, Group& group, size_t threads) {
  ImageListing listing;
  listing.root = path;
  if (std::error_code absent; !std::filesystem::is_directory(path, absent)) {
    listing.paths = {path};
    return listing;
  }
  std::set<std::string> seen;
  CollectFiles(path, 0, seen, listing);
  KeepSupported(group, threads, listing);
  return listing;
}

void ImageListing::Keep(const std::vector<size_t>& positions) {
  const auto keep = [&](auto& all) {
    if (all.empty()) return;
    for (size_t i = 0; i < positions.size(); ++i) std::swap(all[i], all[positions[i]]);
    all.resize(positions.size());
  };
  keep(paths);
  keep(labels);
}

void ImageListing::Limit(size_t count) {
  if (count >= paths.size()) return;
  // All classes' first images come before any second one, and so on.
  std::vector<size_t> taken(std::max<size_t>(classes.size(), 1));
  std::vector<std::pair<size_t, size_t>> turns;
  turns.reserve(paths.size());
  for (size_t i = 0; i < paths.size(); ++i) {
    turns.emplace_back(taken[labels.empty() ? 0 : labels[i]]++, i);
  }
  std::ranges::sort(turns);
  std::vector<size_t> positions(count);
  for (size_t i = 0; i < count; ++i) positions[i] = turns[i].second;
  std::ranges::sort(positions);
  Keep(positions);
}

std::vector<size_t> ImageListing::Counts() const {
  std::vector<size_t> counts(classes.size());
  for (const int32_t label : labels) ++counts[label];
  return counts;
}

void ImageListing::RequireImages() const {
  const std::vector<size_t> counts = Counts();
  const size_t empty = std::ranges::find(counts, 0) - counts.begin();
  if (!paths.empty() && empty == counts.size()) return;
  std::string message =
      classes.empty()
          ? fmt::format("{}: there is no JPEG, PNG or BMP image that can be read", root)
          : fmt::format(
                "{}: this class has no JPEG, PNG or BMP image that can be read; add some, "
                "or remove the folder",
                (std::filesystem::path(root) / classes[empty]).string());
  if (const auto all = std::ranges::find(counts, paths.size());
      !paths.empty() && all != counts.end()) {
    const std::string folder = std::filesystem::path(root) / classes[all - counts.begin()];
    if (FoldersIn(folder).size() > 1)
      message += fmt::format(". If the classes' folders are in {}, name that folder", folder);
  }
  if (!unsupported.empty()) message += ". There are " + UnsupportedNotice(*this);
  throw InputError(message);
}

void ImageListing::WarnOfOmissions() const {
  if (!unsupported.empty()) Warn(fmt::format("{}: skipped {}", root, UnsupportedNotice(*this)));
  if (!broken_links.empty()) {
    Warn(fmt::format("{}: skipped broken links ({}), such as {}; repair or remove them", root,
                     broken_links.size(), broken_links.front()));
  }
  if (const auto loose = skipped.find(kOutsideClasses); loose != skipped.end()) {
    Warn(fmt::format("{}: skipped images that are in no class's folder ({}); move each into one",
                     root, loose->second));
  }
}

std::string ImageListing::DescribeSkipped() const { return DescribeCounts(skipped); }

}  // namespace singa
