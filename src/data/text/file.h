#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/text/characters.h"
#include "data/text/tokenizer.h"
#include "io/file.h"

namespace singa {

/// A text file, any part of which can be read as tokens. One pass notes where its pieces of a few
/// KiB begin. A large file then stays on the disk, and must be UTF-8. A small one, or one in gzip,
/// is held in memory and may have any encoding that DecodeText reads.
class TextFile {
 public:
  static constexpr uint64_t kLargestHeld = uint64_t{32} << 20U;

  /// Its errors leave it to the caller to name the path.
  TextFile(const std::string& path, std::string end_token, uint64_t largest_held = kLargestHeld);
  /// The same for tokens that are `subwords`, and not characters.
  TextFile(const std::string& path, const Tokenizer& subwords,
           uint64_t largest_held = kLargestHeld);
  TextFile(const TextFile&) = delete;
  TextFile& operator=(const TextFile&) = delete;

  /// In tokens.
  uint64_t size() const { return pieces_.back().first_token; }
  /// The characters that occur, each with the first line that has it, counted from 1.
  const std::map<std::string, uint64_t>& first_lines() const { return first_lines_; }
  /// Of the text, whatever its encoding and line ends.
  uint32_t checksum() const { return checksum_; }

  /// The ids of the tokens from `begin` up to `end`. Any number of threads may call it.
  std::vector<int32_t> Read(uint64_t begin, uint64_t end, const Tokenizer& tokenizer) const;

 private:
  struct Piece {
    uint64_t offset, first_token;
  };

  ByteSource OpenContent(const std::string& path, uint64_t largest_held);
  void Survey(const Tokenizer* subwords);

  std::string end_token_;
  std::string held_;
  ByteSource bytes_;
  std::vector<Piece> pieces_;  // The last marks the end.
  std::map<std::string, uint64_t> first_lines_;
  uint32_t checksum_ = 0;
};

}  // namespace singa
