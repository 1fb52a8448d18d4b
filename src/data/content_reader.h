#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "io/file.h"

namespace singa {

/// Gzip whose content states no size may unpack to this many times its own, once it is past
/// kUnwatchedGzipBytes. Only text that is nearly all repetition comes near it.
inline constexpr uint64_t kMaxGzipRatio = 500;
inline constexpr uint64_t kUnwatchedGzipBytes = uint64_t{64} << 20U;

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

  // `claimant` says that the content has `size` bytes in all.

  /// Rejects what the file's own size rules out.
  void RequirePossibleSize(uint64_t size, const std::string& claimant) const;
  /// Rejects any other size, which may take an extra pass over gzip. Call it before making room for
  /// that much: it does not move the position.
  void RequireSize(uint64_t size, const std::string& claimant);
  /// Reads on to the end, where gzip has its checksum, and rejects any other size.
  void RequireEnd(uint64_t size, const std::string& claimant);

 private:
  struct Inflater;

  const ByteSource& source_;
  std::unique_ptr<Inflater> inflater_;  // Null for a plain file.
  uint64_t position_ = 0;
  bool sized_ = false;  // Whether a header has stated the size, which then bounds the reading.
};

/// The first `count` bytes of a file's content, or all that there are.
std::string StartOfContent(const ByteSource& source, size_t count);
/// All of it, if that fits in memory.
std::string WholeContent(const ByteSource& source);

}  // namespace singa
