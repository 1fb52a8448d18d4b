#include "serve/input_files.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "data/image/listing.h"
#include "data/image/sample.h"
#include "io/file.h"
#include "singa-like/core/error.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// The files at any depth of a folder. No folder is entered twice, so links cannot make a loop.
class FolderWalk {
 public:
  explicit FolderWalk(const std::string& folder) {
    try {
      Enter(folder, 0);
    } catch (const std::filesystem::filesystem_error& error) {
      Reject("{}: cannot list the folder: {}", error.path1().string(), error.code().message());
    }
    std::ranges::sort(files_);
  }

  const std::vector<std::string>& files() const { return files_; }

 private:
  void Enter(const std::filesystem::path& folder, size_t depth) {
    Require(depth <= kMaxFolderDepth,
            "{}: lies more than {} folders deep, the limit; move its files up", folder.string(),
            kMaxFolderDepth);
    if (!entered_.insert(canonical(folder)).second) {
      Warn(fmt::format("skipped {}, since a link leads to the same folder by another path",
                       folder.string()));
      return;
    }
    const std::set entries(std::filesystem::directory_iterator(folder),
                           std::filesystem::directory_iterator{});
    for (const std::filesystem::directory_entry& entry : entries) {
      if (entry.path().filename().string().starts_with('.')) continue;
      std::error_code broken;  // A link to nothing is a file whose reader will say so.
      if (entry.is_directory(broken)) {
        Enter(entry.path(), depth + 1);
      } else if (broken || entry.is_regular_file(broken)) {
        files_.push_back(entry.path());
      } else {
        Warn(fmt::format("skipped {}, which is a pipe, a socket or a device, and not a file",
                         entry.path().string()));
      }
    }
  }

  std::set<std::filesystem::path> entered_;
  std::vector<std::string> files_;
};

bool IsImageFile(const std::string& path) {
  try {
    const ByteSource bytes = ByteSource::Open(path);
    return LooksLikeImage(bytes.Read(0, std::min<uint64_t>(bytes.size(), 64)));
  } catch (const InputError&) {
    return false;  // Whichever reader takes it says why it cannot be read.
  }
}

}  // namespace

std::vector<std::string> InputFilesOf(const std::string& path) {
  std::error_code left_to_the_reader;
  if (!std::filesystem::is_directory(path, left_to_the_reader)) return {path};
  const FolderWalk walk(path);
  Require(!walk.files().empty(), "{}: the folder holds no files", path);
  return std::ranges::any_of(walk.files(), IsImageFile) ? std::vector{path} : walk.files();
}

}  // namespace singa
