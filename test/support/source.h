#pragma once

#include <filesystem>
#include <string>

namespace singa::test {

/// A file of the repository: the copy that a GPU bundle carries, or else the checkout's.
inline std::string SourcePath(const std::string& path) {
  const auto carried =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "source";
  return (exists(carried) ? carried : SINGA_SOURCE_DIR) / path;
}

}  // namespace singa::test
