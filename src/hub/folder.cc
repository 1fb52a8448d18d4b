// The cache is that of huggingface_hub. In models--OWNER--NAME, blobs/ has each file under its
// hash, snapshots/COMMIT/ has links to those by name, and refs/ has the commit of each revision.
#include "hub/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "io/file.h"
#include "io/text.h"
#include "model/settings.h"
#include "singa-like/core/log.h"

namespace singa::hub {
namespace {

namespace fs = std::filesystem;

/// Whether it stays below a folder, and means the same in an address.
bool IsPlainPath(const std::string& name) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.' || c == '/';
  };
  return !name.empty() && name.front() != '/' && name.back() != '/' &&
         name.find("..") == std::string::npos && std::ranges::all_of(name, plain);
}

bool IsThere(const fs::path& path) {
  std::error_code unknown;
  return exists(path, unknown);
}

bool IsOffline() {
  const std::string word = ToLower(Variable("HF_HUB_OFFLINE"));
  return word == "1" || word == "true" || word == "yes" || word == "on";
}

/// A variable's value as a path, which may start with ~.
fs::path PathIn(const char* variable, const fs::path& otherwise) {
  const std::string path = Variable(variable, otherwise);
  return path.starts_with("~/") ? Variable("HOME") + path.substr(1) : path;
}

/// Calls change(), whose failures are those of the cache.
template <class Change>
void InCache(const Change& change) try {
  change();
} catch (const fs::filesystem_error& error) {
  Reject("{} cannot be written ({}); set HF_HOME to another folder", error.path1().string(),
         error.code().message());
}

void WriteInCache(const fs::path& path, std::string_view text) {
  InCache([&] { create_directories(path.parent_path()); });
  WriteFile(path, text);
}

/// Waits for any other process that downloads the same file, Python's among them.
class BlobLock {
 public:
  explicit BlobLock(const fs::path& path) {
    create_directories(path.parent_path());
    descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664);
    if (descriptor_ < 0) throw fs::filesystem_error("open", path, {errno, std::generic_category()});
    while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  BlobLock(const BlobLock&) = delete;
  BlobLock& operator=(const BlobLock&) = delete;
  ~BlobLock() { close(descriptor_); }

 private:
  int descriptor_;
};

}  // namespace

Folder::Folder(const std::string& source) : files_(source) {
  if (!source.starts_with(kHubPrefix)) return;
  const size_t at = source.find('@');
  const std::string name = source.substr(0, at).substr(kHubPrefix.size());
  const std::string revision = at == std::string::npos ? "main" : source.substr(at + 1);
  Require(IsPlainPath(name) && std::ranges::count(name, '/') < 2 && IsPlainPath(revision),
          "expected hf:OWNER/NAME or hf:OWNER/NAME@REVISION");
  const fs::path home = PathIn("HF_HOME", PathIn("XDG_CACHE_HOME", "~/.cache") / "huggingface");
  std::string entry = "models--" + name;
  if (const size_t slash = entry.find('/'); slash != std::string::npos)
    entry.replace(slash, 1, "--");
  cached_ = PathIn("HF_HUB_CACHE", home / "hub") / entry;
  if (!IsOffline())
    server_.emplace(name,
                    Variable("HF_TOKEN", IsThere(home / "token") ? ReadFile(home / "token") : ""));
  OpenSnapshot(name, revision);
}

void Folder::OpenSnapshot(const std::string& name, const std::string& revision) {
  const fs::path ref = cached_ / "refs" / revision;
  const std::string known = IsThere(ref) ? ReadFile(ref) : revision;
  files_ = cached_ / "snapshots" / known;
  const bool cached = IsPlainPath(known) && IsThere(files_ / "config.json");
  Require(server_ || cached, "it is not in the cache {}, and HF_HUB_OFFLINE forbids downloading it",
          cached_.parent_path().string());
  if (!server_ || (cached && known == revision)) return;  // A commit never changes.
  std::optional<RemoteFile> config;
  try {
    config = server_->Look(revision, "config.json");
  } catch (const NetworkError& error) {
    if (!cached)
      throw NetworkError(
          fmt::format("it is not in the cache, and cannot be downloaded: {}", error.what()));
    Warn(fmt::format("{} is taken from the cache, since the hub cannot be asked: {}", name,
                     error.what()));
    return server_.reset();
  }
  if (!config)
    Reject("the hub has no such model or revision, or it has no config.json; check the name");
  files_ = cached_ / "snapshots" / config->commit;
  if (!IsThere(files_ / "config.json")) Fetch(*config);
  if (config->commit != known) WriteInCache(ref, config->commit);
}

fs::path Folder::MarkOfAbsence(const std::string& name) const {
  return cached_ / ".no_exist" / files_.filename() / name;
}

bool Folder::MayLack(const std::string& name) const {
  return !cached_.empty() && !server_ && !IsThere(MarkOfAbsence(name));
}

std::optional<std::string> Folder::Find(const std::string& name) const {
  Require(IsPlainPath(name), "{} is not the name of a file within the checkpoint", InQuotes(name));
  if (IsThere(files_ / name)) return files_ / name;
  if (!server_ || IsThere(MarkOfAbsence(name))) return std::nullopt;
  if (const std::optional<RemoteFile> file = server_->Look(files_.filename(), name)) {
    Fetch(*file);
    return files_ / name;
  }
  if (access(cached_.c_str(), W_OK) == 0) WriteInCache(MarkOfAbsence(name), "");
  return std::nullopt;
}

void Folder::Fetch(const RemoteFile& file) const {
  const fs::path blob = cached_ / "blobs" / file.etag;
  const fs::path link = files_ / file.name;
  InCache([&] {
    const BlobLock lock(cached_.parent_path() / ".locks" / cached_.filename() /
                        (file.etag + ".lock"));
    create_directories(blob.parent_path());
    if (!IsThere(blob)) {
      const fs::path part = blob.string() + ".incomplete";
      server_->Download(file, part);
      fs::rename(part, blob);
    }
    if (IsThere(link)) return;
    create_directories(link.parent_path());
    fs::remove(link);  // Its blob may have been deleted.
    create_symlink(blob.lexically_relative(link.parent_path()), link);
  });
}

std::string Folder::Read(const std::string& name) const {
  const std::optional<std::string> path = Find(name);
  if (!path) Reject("it has no {}{}", name, MayLack(name) ? " in the cache" : "");
  std::string bytes = ReadFile(*path, {uint64_t{64} << 20U, "a checkpoint's settings"});
  return At(name, [&] { return DecodeText(std::move(bytes)).text; });
}

}  // namespace singa::hub
