#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "io/file.h"

namespace singa {

/// Reads what a file holds from start to end, through gzip if its first bytes say so.
class ContentReader {
 public:
  /// `source` must outlive it.
  explicit ContentReader(const ByteSource& source);
  ContentReader(const ContentReader&) = delete;
  ContentReader& operator=(const ContentReader&) = delete;
  ~ContentReader();

  /// Returns less than `count` only at the end.
  size_t Read(char* out, size_t count);
  /// The next `count` bytes of a header, which must be there.
  std::string Take(size_t count);
  uint64_t position() const { return position_; }

  /// Rejects content that does not have `size` bytes in all, as `claimant` says that it has. Call
  /// it before making room for that much: it does not move the position.
  void RequireSize(uint64_t size, const std::string& claimant) const;
  /// Reads on to the end, where gzip has its checksum, and rejects any other size.
  void RequireEnd(uint64_t size, const std::string& claimant);

 private:
  struct Inflater;

  const ByteSource& source_;
  std::unique_ptr<Inflater> inflater_;  // Null for a plain file.
  uint64_t position_ = 0;
};

}  // namespace singa
