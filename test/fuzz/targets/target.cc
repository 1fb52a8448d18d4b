#include "fuzz/target.h"

#include <unistd.h>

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
  std::string path = folder.path / name;
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace singa::fuzz
