// Reading files, and replacing them safely. Errors name the path.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace singa {

/// The size above which a file is refused unread, and a pipe is read no further.
struct SizeLimit {
  uint64_t bytes = UINT64_MAX;
  /// Completes "the limit for ...".
  const char* kind = "a file";
};

/// The whole of a file or a pipe. One that is missing, a folder or unreadable is an InputError.
std::string ReadFile(const std::string& path, const SizeLimit& limit = {});

/// Bytes that can be read at any position: a file, or memory. A pipe is first read to its end.
class ByteSource {
 public:
  /// Its errors leave it to the caller to name the path.
  static ByteSource Open(const std::string& path, const SizeLimit& limit = {});
  /// `bytes` must outlive it.
  static ByteSource Of(std::string_view bytes);

  ByteSource(ByteSource&& other) noexcept;
  ByteSource& operator=(ByteSource&&) = delete;
  ~ByteSource();

  uint64_t size() const { return size_; }
  /// Reads exactly `count` bytes.
  void Read(uint64_t offset, char* out, size_t count) const;
  std::string Read(uint64_t offset, size_t count) const;
  /// Those bytes of a file as memory, which is read on demand. Writing to it leaves the file as it
  /// is. Null where they cannot be mapped.
  std::shared_ptr<char> Map(uint64_t offset, size_t count) const;

 private:
  ByteSource() = default;

  int descriptor_ = -1;
  const char* borrowed_ = nullptr;
  std::string owned_;
  uint64_t size_ = 0;
};

/// Writes a file beside `path`, which Commit syncs and renames: `path` is always whole, old or new.
/// Without Commit nothing is left behind. A pipe or a device is written directly.
///
/// A place that cannot be written is an InputError on construction; later failures are Errors.
class AtomicWriter {
 public:
  explicit AtomicWriter(std::string path);
  AtomicWriter(const AtomicWriter&) = delete;
  AtomicWriter& operator=(const AtomicWriter&) = delete;
  ~AtomicWriter();

  /// Removes what killed writers left in a folder to which nothing else is writing.
  static void RemoveAbandoned(const std::string& folder);

  /// Not buffered: write in large pieces.
  void Write(std::string_view bytes);
  void Commit();

 private:
  [[noreturn]] void Fail() const;

  std::string path_;
  std::string target_;     // path_ with links followed.
  std::string temporary_;  // Empty where there is none to remove.
  int descriptor_ = -1;
};

/// Replaces a file through an AtomicWriter.
void WriteFile(const std::string& path, std::string_view bytes);

}  // namespace singa
