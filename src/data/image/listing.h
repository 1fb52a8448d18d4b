#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "singa-like/core/group.h"

namespace singa {

/// How many folders may lie within one another, below the one that is named.
inline constexpr size_t kMaxFolderDepth = 100;

/// The sorted names of a folder's folders and links to such, without the hidden ones and those of
/// systems. There are none in what cannot be read.
std::vector<std::string> FoldersIn(const std::string& folder);
/// How many files at any depth of a folder are named like images. None of them is opened.
size_t CountImageNames(const std::string& folder);

/// The image files under a folder, sorted by name, with each folder's own before those of its
/// subfolders. They have not been decoded, so some may be damaged.
struct ImageListing {
  // A group's processes each look into a share of the files, and must see the same names. Each does
  // so on `threads` threads, or with 0 on the cores allowed.

  /// Each folder within is a class, and must have an image.
  static ImageListing ByClass(const std::string& folder, Group& group = *Group::Alone(),
                              size_t threads = 0);
  /// One file, or all images at any depth of a folder, without classes.
  static ImageListing All(const std::string& path, Group& group = *Group::Alone(),
                          size_t threads = 0);

  /// Keeps the images at these rising positions.
  void Keep(const std::vector<size_t>& positions);
  /// Keeps at most `count`: the first of each class, as evenly as their sizes allow.
  void Limit(size_t count);
  /// The images of each class.
  std::vector<size_t> Counts() const;

  /// Rejects a class without images, and a listing without any.
  void RequireImages() const;
  /// Warns of images that are left out for their type or their place, and of broken links.
  void WarnOfOmissions() const;
  /// "3 .txt, 1 hidden", the most frequent first. Empty if nothing was skipped.
  std::string DescribeSkipped() const;

  std::string root;
  std::vector<std::string> classes;
  std::vector<std::string> paths;
  /// Each image's place among `classes`, if there are any.
  std::vector<int32_t> labels;

  /// Files and folders that are not taken, counted by type.
  std::map<std::string, size_t> skipped;
  /// Those of them that are images of a type that is not supported, and the first one's path.
  std::map<std::string, size_t> unsupported;
  std::string first_unsupported;
  /// Links to nothing that are not named like images, and so may have led to folders.
  std::vector<std::string> broken_links;
};

}  // namespace singa
