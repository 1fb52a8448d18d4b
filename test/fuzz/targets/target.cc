#include "fuzz/target.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace singa::fuzz {
namespace {

struct ScratchFolder {
  ScratchFolder() { std::filesystem::create_directories(path); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code left_behind;
    std::filesystem::remove_all(path, left_behind);
  }

  std::filesystem::path path =
      (access("/dev/shm", W_OK) == 0 ? "/dev/shm" : std::filesystem::temp_directory_path()) /
      ("singa-fuzz-" + std::to_string(getpid()));
};

}  // namespace

std::map<std::string, Target>& Targets() {
  static std::map<std::string, Target> targets;
  return targets;
}

std::string FileWith(std::string_view bytes, const std::string& name) {
  static const ScratchFolder folder;
  const std::filesystem::path path = folder.path / name;
  create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string_view TakeUpTo(char end, std::string_view* bytes) {
  const std::string_view taken = bytes->substr(0, bytes->find(end));
  bytes->remove_prefix(std::min(taken.size() + 1, bytes->size()));
  return taken;
}

}  // namespace singa::fuzz
