#include "io/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "singa-like/core/error.h"

namespace singa {
namespace {

std::string SystemMessage(int code = errno) { return std::generic_category().message(code); }

/// Repeats a system call that a signal interrupted.
template <class Call>
auto Uninterrupted(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

int OpenDescriptor(const std::string& path, int flags) {
  return Uninterrupted([&] { return open(path.c_str(), flags | O_CLOEXEC, 0666); });
}

// The system would take the part before the zero for the whole name.
void RequireWholeName(const std::string& path) {
  Require(path.find('\0') == std::string::npos, "a file's name cannot hold a zero byte");
}

std::string ReadToEnd(int descriptor, const SizeLimit& limit) {
  std::string bytes;
  std::array<char, 1 << 14> piece{};
  while (true) {
    const ssize_t got = Uninterrupted([&] { return read(descriptor, piece.data(), piece.size()); });
    if (got < 0) Reject("cannot be read: {}", SystemMessage());
    if (got == 0) return bytes;
    bytes.append(piece.data(), got);
    Require(bytes.size() <= limit.bytes, "gives more bytes than the limit for {}, which is {}",
            limit.kind, limit.bytes);
  }
}

std::filesystem::path FolderOf(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace

std::string ReadFile(const std::string& path, const SizeLimit& limit) {
  return At(path, [&] {
    const ByteSource source = ByteSource::Open(path, limit);
    return source.Read(0, source.size());
  });
}

ByteSource ByteSource::Open(const std::string& path, const SizeLimit& limit) {
  RequireWholeName(path);
  ByteSource source;
  source.descriptor_ = OpenDescriptor(path, O_RDONLY);
  struct stat status{};
  if (source.descriptor_ < 0 || fstat(source.descriptor_, &status) != 0) {
    const int code = errno;
    Require(code != ENOENT, "no such file");
    Reject("cannot be read: {}", SystemMessage(code));
  }
  Require(!S_ISDIR(status.st_mode), "expected a file, but this is a folder");
  if (S_ISREG(status.st_mode)) {
    source.size_ = status.st_size;
    Require(source.size_ <= limit.bytes, "has {} bytes, but the limit for {} is {}", source.size_,
            limit.kind, limit.bytes);
    return source;
  }
  // A device may never end.
  Require(S_ISFIFO(status.st_mode), "expected a file or a pipe, but this is a device");
  source.owned_ = ReadToEnd(source.descriptor_, limit);
  source.size_ = source.owned_.size();
  close(std::exchange(source.descriptor_, -1));
  return source;
}

ByteSource ByteSource::Of(std::string_view bytes) {
  ByteSource source;
  source.borrowed_ = bytes.data();
  source.size_ = bytes.size();
  return source;
}

ByteSource::ByteSource(ByteSource&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      borrowed_(other.borrowed_),
      owned_(std::move(other.owned_)),
      size_(other.size_) {}

ByteSource::~ByteSource() {
  if (descriptor_ >= 0) close(descriptor_);
}

void ByteSource::Read(uint64_t offset, char* out, size_t count) const {
  Require(offset <= size_ && count <= size_ - offset,
          "is cut short: expected at least {} bytes, but there are {}", offset + count, size_);
  if (descriptor_ < 0) {
    std::copy_n((borrowed_ != nullptr ? borrowed_ : owned_.data()) + offset, count, out);
    return;
  }
  for (size_t done = 0; done < count;) {
    const ssize_t got = Uninterrupted([&] {
      return pread(descriptor_, out + done, count - done, static_cast<off_t>(offset + done));
    });
    if (got < 0) Reject("cannot be read: {}", SystemMessage());
    Require(got > 0, "became shorter while it was being read");
    done += got;
  }
}

std::string ByteSource::Read(uint64_t offset, size_t count) const {
  std::string bytes(std::min<uint64_t>(count, size_), '\0');  // A larger count is refused.
  Read(offset, bytes.data(), count);
  return bytes;
}

std::shared_ptr<char> ByteSource::Map(uint64_t offset, size_t count) const {
  const size_t lead = offset % sysconf(_SC_PAGESIZE);
  const size_t length = lead + count;
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor_,
                     static_cast<off_t>(offset - lead));
  if (pages == MAP_FAILED) return nullptr;
  return {static_cast<char*>(pages) + lead, [=](char* /*first*/) { munmap(pages, length); }};
}

AtomicWriter::AtomicWriter(std::string path) : path_(std::move(path)) {
  Require(!path_.empty(), "the name of the file to write is empty");
  RequireWholeName(path_);
  struct stat old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  Require(!exists || !S_ISDIR(old.st_mode), "{}: expected a file to write, but this is a folder",
          path_);
  if (exists && !S_ISREG(old.st_mode)) {
    descriptor_ = OpenDescriptor(path_, O_WRONLY);
  } else if (exists || errno == ENOENT) {
    std::error_code unresolved;
    target_ = std::filesystem::canonical(path_, unresolved);
    if (unresolved) target_ = path_;
    static std::atomic<uint64_t> serial = 0;
    do {
      temporary_ = FolderOf(target_) / fmt::format(".singa-like-{}-{}.tmp", getpid(), serial++);
      descriptor_ = OpenDescriptor(temporary_, O_WRONLY | O_CREAT | O_EXCL);
    } while (descriptor_ < 0 && errno == EEXIST);
    // Some file systems have no permissions to keep, which is no reason to fail.
    if (descriptor_ >= 0 && exists) fchmod(descriptor_, old.st_mode & 0777);
  }
  if (descriptor_ >= 0) return;
  const int code = errno;
  if (code == ENOSPC || code == EDQUOT || code == EIO) Fail();
  Reject("{}: cannot be written: {}", path_,
         code == ENOENT ? "its folder does not exist" : SystemMessage(code));
}

AtomicWriter::~AtomicWriter() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicWriter::RemoveAbandoned(const std::string& folder) {
  std::error_code left_alone;
  for (std::filesystem::directory_iterator entry(folder, left_alone), end; entry != end;
       entry.increment(left_alone)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(".singa-like-") && name.ends_with(".tmp")) unlink(entry->path().c_str());
  }
}

void AtomicWriter::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put =
        Uninterrupted([&] { return write(descriptor_, bytes.data(), bytes.size()); });
    if (put < 0) Fail();
    bytes.remove_prefix(put);
  }
}

void AtomicWriter::Commit() {
  // EINVAL is from what cannot be synced, such as a pipe.
  if (fsync(descriptor_) != 0 && errno != EINVAL) Fail();
  if (close(std::exchange(descriptor_, -1)) != 0) Fail();
  if (temporary_.empty()) return;
  if (rename(temporary_.c_str(), target_.c_str()) != 0) Fail();
  temporary_.clear();

  // The new name survives a power cut once its folder is synced.
  descriptor_ = OpenDescriptor(FolderOf(target_), O_RDONLY | O_DIRECTORY);
  if (descriptor_ >= 0 && fsync(descriptor_) != 0 && errno != EINVAL) Fail();
}

void AtomicWriter::Fail() const {
  throw Error(fmt::format("{}: writing failed: {}", path_, SystemMessage()));
}

void WriteFile(const std::string& path, std::string_view bytes) {
  AtomicWriter writer(path);
  writer.Write(bytes);
  writer.Commit();
}

}  // namespace singa
