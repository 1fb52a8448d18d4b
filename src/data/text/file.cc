#include "data/text/file.h"

#include <algorithm>
#include <bitset>
#include <utility>

#include "data/content_reader.h"
#include "data/sample_source.h"
#include "io/text.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// The last place where no subword can span a cut: before a space that follows a word, or else
/// before a line's end. A text that has neither is cut at its end.
size_t LastWordEnd(std::string_view text) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  for (size_t at = text.size(); at-- > 1;) {
    if (text[at] == ' ' && is_letter(text[at - 1])) return at;
  }
  const size_t gap = text.find_last_of(" \r\n");
  const size_t last = gap == std::string_view::npos ? gap : text.find_last_not_of(" \t\r\n", gap);
  return last == std::string_view::npos ? text.size() : last + 1;
}

}  // namespace

TextFile::TextFile(const std::string& path, std::string end_token, uint64_t largest_held)
    : end_token_(std::move(end_token)), bytes_(OpenContent(path, largest_held)) {
  Survey(nullptr);
}

TextFile::TextFile(const std::string& path, const Tokenizer& subwords, uint64_t largest_held)
    : bytes_(OpenContent(path, largest_held)) {
  Survey(&subwords);
}

ByteSource TextFile::OpenContent(const std::string& path, uint64_t largest_held) {
  ByteSource file = ByteSource::Open(path);
  if (file.size() > largest_held && StartOfContent(file, 2) == file.Read(0, 2)) return file;
  DecodedText decoded = DecodeText(WholeContent(file));
  if (!decoded.doubt.empty()) Warn(path + ": " + decoded.doubt);
  held_ = std::move(decoded.text);
  return ByteSource::Of(held_);
}

void TextFile::Survey(const Tokenizer* subwords) {
  constexpr size_t kPieceBytes = 2048;
  const auto read = [&](uint64_t offset, size_t count) {
    return bytes_.Read(offset, std::min<uint64_t>(count, bytes_.size() - offset));
  };
  const std::string start = read(0, 3);
  Piece next = {start.size() - WithoutByteOrderMark(start).size(), 0};
  uint64_t line = 1;
  std::bitset<256> seen;  // The tokens of one byte.
  while (next.offset < bytes_.size()) {
    pieces_.push_back(next);
    std::string text = read(next.offset, kPieceBytes + kCutMargin);
    text.resize(NextCut(text, kPieceBytes, end_token_));
    if (subwords != nullptr && next.offset + text.size() < bytes_.size())
      text.resize(LastWordEnd(text));
    next.offset += text.size();
    UnifyLineEnds(text);
    checksum_ = ExtendChecksum(checksum_, text.data(), text.size());
    for (std::string_view rest = text; !rest.empty(); ++next.first_token) {
      const std::string_view token = FirstToken(rest, end_token_);
      const auto byte = static_cast<unsigned char>(rest[0]);
      if (token.empty() || byte == 0) {
        Reject(
            "line {} has the byte {}, which is not text in UTF-8; save a file of this size as "
            "UTF-8",
            line, Excerpt(rest.substr(0, 1)));
      }
      if (token.size() > 1 || !seen[byte]) first_lines_.try_emplace(std::string(token), line);
      if (token.size() == 1) seen[byte] = true;
      line += byte == '\n' ? 1 : 0;
      rest.remove_prefix(token.size());
    }
    if (subwords != nullptr)
      next.first_token = pieces_.back().first_token + subwords->Encode(text).size();
  }
  pieces_.push_back(next);
}

std::vector<int32_t> TextFile::Read(uint64_t begin, uint64_t end,
                                    const Tokenizer& tokenizer) const {
  const auto first = std::prev(std::ranges::upper_bound(pieces_, begin, {}, &Piece::first_token));
  const auto last = std::ranges::lower_bound(pieces_, end, {}, &Piece::first_token);
  std::vector<int32_t> ids;
  for (auto piece = first; piece != last; ++piece) {
    std::string text = bytes_.Read(piece->offset, piece[1].offset - piece->offset);
    UnifyLineEnds(text);
    std::ranges::copy(tokenizer.Encode(text), std::back_inserter(ids));
  }
  Require(ids.size() == last->first_token - first->first_token,
          "the file has changed since it was opened");
  const auto from = ids.begin() + static_cast<ptrdiff_t>(begin - first->first_token);
  return {from, from + static_cast<ptrdiff_t>(end - begin)};
}

}  // namespace singa
