#include "io/text.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "singa-like/core/error.h"

namespace singa {
namespace {

/// The encoding that a byte-order mark names, or null.
const char* MarkedEncoding(std::string_view bytes) {
  using std::string_view_literals::operator""sv;
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return "UTF-16";
  return WithoutByteOrderMark(bytes).size() < bytes.size() ? "UTF-8" : nullptr;
}

/// The bytes of the character at the start of `text`, or less than 0 if that is not UTF-8.
utf8proc_ssize_t FirstCharacter(std::string_view text, utf8proc_int32_t* code) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                          code);
}

/// iconv would also take numbers beyond the end of Unicode.
bool IsUtf8(std::string_view text) {
  for (utf8proc_int32_t code = 0; !text.empty();) {
    const auto length = FirstCharacter(text, &code);
    if (length < 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

/// Nothing if the bytes are not in that encoding. Otherwise it may take them.
std::optional<std::string> ConvertToUtf8(std::string& bytes, const char* encoding) {
  if (encoding == std::string_view("UTF-8"))
    return IsUtf8(bytes) ? std::optional(std::move(bytes)) : std::nullopt;
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    throw Error(fmt::format("this system's iconv cannot read {}", encoding));
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  text.reserve(bytes.size());
  char* in = bytes.data();
  for (size_t left = bytes.size(); left > 0;) {
    char piece[size_t{1} << 14];
    char* out = piece;
    size_t room = sizeof piece;
    if (iconv(opened, &in, &left, &out, &room) == SIZE_MAX && errno != E2BIG) return std::nullopt;
    text.append(piece, out);
  }
  return text;
}

/// The bytes of the UTF-8 character at the start of `text`; 0 for a control character or for none.
size_t PrintableLength(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto length = FirstCharacter(text, &code);
  return length > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC ? length : 0;
}

size_t LineAt(std::string_view text, size_t position) {
  return std::ranges::count(text.substr(0, position), '\n') + 1;
}

/// For bytes that are not UTF-8: rejects them if most of their accents are, since any other reading
/// would garble those. If only some are, it returns a warning.
std::string CheckForMixture(std::string_view bytes) {
  struct Found {
    size_t count = 0, first = 0;
  } utf8, stray;
  for (size_t at = 0; at < bytes.size();) {
    const size_t length = PrintableLength(bytes.substr(at));
    if (static_cast<unsigned char>(bytes[at]) >= 0x80) {
      Found& found = length > 0 ? utf8 : stray;
      if (found.count++ == 0) found.first = at;
    }
    at += std::max<size_t>(length, 1);
  }
  if (utf8.count == 0) return "";
  const std::string mixture = fmt::format(
      "line {} has the byte {}, which is not UTF-8, but line {} has {} in UTF-8",
      LineAt(bytes, stray.first), Excerpt(bytes.substr(stray.first, 1)), LineAt(bytes, utf8.first),
      InQuotes(bytes.substr(utf8.first, PrintableLength(bytes.substr(utf8.first)))));
  Require(utf8.count < stray.count, "{}; type that character again, and save the file as UTF-8",
          mixture);
  return mixture + "; all is read as Windows-1252, so save it in one encoding if that is wrong";
}

DecodedText DecodeBytes(std::string bytes) {
  if (const char* encoding = MarkedEncoding(bytes)) {
    auto text = ConvertToUtf8(bytes, encoding);
    if (!text && encoding == std::string_view("UTF-8")) CheckForMixture(bytes);
    if (!text) Reject("starts as {} text, but is damaged or cut short; save it again", encoding);
    text->erase(0, text->size() - WithoutByteOrderMark(*text).size());
    return {std::move(*text), encoding};
  }
  if (std::ranges::all_of(bytes, [](unsigned char byte) { return byte < 0x80; })) {
    return {std::move(bytes), "UTF-8"};
  }
  if (auto text = ConvertToUtf8(bytes, "UTF-8")) return {std::move(*text), "UTF-8"};
  std::string doubt = CheckForMixture(bytes);
  const auto accents =
      std::ranges::count_if(bytes, [](unsigned char byte) { return byte >= 0x80; });
  if (doubt.empty() && accents > 50 && 2 * accents > std::ssize(bytes)) {
    doubt =
        "it is not UTF-8 and is read as Windows-1252, although most of it would then be accented "
        "letters; save it as UTF-8";
  }
  if (auto text = ConvertToUtf8(bytes, "Windows-1252"))
    return {std::move(*text), "Windows-1252", std::move(doubt)};
  Reject("is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8");
}

}  // namespace

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

bool StartsAsWideText(std::string_view bytes) {
  return MarkedEncoding(bytes) != nullptr && WithoutByteOrderMark(bytes).size() == bytes.size();
}

void UnifyLineEnds(std::string& text) {
  size_t out = text.find('\r');
  if (out == std::string::npos) return;
  for (size_t in = out; in < text.size(); ++in) {
    if (text[in] != '\r') {
      text[out++] = text[in];
    } else if (text[in + 1] != '\n') {
      text[out++] = '\n';
    }
  }
  text.resize(out);
}

DecodedText DecodeText(std::string bytes) {
  DecodedText decoded = DecodeBytes(std::move(bytes));
  UnifyLineEnds(decoded.text);
  if (const size_t zero = decoded.text.find('\0'); zero != std::string::npos) {
    Reject(
        "line {} has a zero byte, so this is not text, or is UTF-16 with no byte-order mark; save "
        "it as UTF-8",
        LineAt(decoded.text, zero));
  }
  return decoded;
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kMaxBytes = 60;
  std::string excerpt;
  while (!text.empty()) {
    if (excerpt.size() >= kMaxBytes) return excerpt + "...";
    const size_t length = PrintableLength(text);
    if (length == 0) excerpt += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    excerpt += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return excerpt;
}

std::string InQuotes(std::string_view text) { return '"' + Excerpt(text) + '"'; }

std::string Counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace singa
