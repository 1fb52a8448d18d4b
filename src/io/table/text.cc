#include "io/table/text.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cstdint>
#include <cwchar>
#include <cwctype>
#include <memory>
#include <optional>

#include "singa-like/core/error.h"

namespace singa {
namespace {

using std::string_view_literals::operator""sv;

/// Nothing if the bytes are not in that encoding.
std::optional<std::string> ConvertToUtf8(std::string& bytes, const char* encoding) {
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

DecodedText DecodeBytes(std::string bytes) {
  constexpr std::pair<std::string_view, const char*> kMarks[] = {{"\xEF\xBB\xBF", "UTF-8"},
                                                                 {"\xFF\xFE\0\0"sv, "UTF-32"},
                                                                 {"\0\0\xFE\xFF"sv, "UTF-32"},
                                                                 {"\xFF\xFE", "UTF-16"},
                                                                 {"\xFE\xFF", "UTF-16"}};
  for (const auto& [mark, encoding] : kMarks) {
    if (!bytes.starts_with(mark)) continue;
    auto text = ConvertToUtf8(bytes, encoding);
    Require(text.has_value(), "starts as {} text, but is damaged or cut short; save it again",
            encoding);
    if (text->starts_with("\xEF\xBB\xBF")) text->erase(0, 3);
    return {std::move(*text), encoding};
  }
  if (std::ranges::all_of(bytes, [](unsigned char byte) { return byte < 0x80; })) {
    return {std::move(bytes), "UTF-8"};
  }
  for (const char* encoding : {"UTF-8", "Windows-1252"}) {
    if (auto text = ConvertToUtf8(bytes, encoding)) return {std::move(*text), encoding};
  }
  Reject("is not text in UTF-8, UTF-16 or Windows-1252; save the table as CSV in UTF-8");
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

}  // namespace

DecodedText DecodeText(std::string bytes) {
  Require(!bytes.starts_with("PK\3\4") && !bytes.starts_with("\xD0\xCF\x11\xE0"),
          "is a workbook or an archive, not text; save the sheet as CSV");
  DecodedText decoded = DecodeBytes(std::move(bytes));
  UnifyLineEnds(decoded.text);
  if (const size_t zero = decoded.text.find('\0'); zero != std::string::npos) {
    Reject(
        "line {} has a zero byte, so this is not text, or is UTF-16 with no byte-order mark; save "
        "the table as CSV in UTF-8",
        std::ranges::count(std::string_view(decoded.text).substr(0, zero), '\n') + 1);
  }
  return decoded;
}

std::string_view TrimSpace(std::string_view text) {
  constexpr std::string_view kSpaces[] = {" ",      "\t",     "\n",     "\r",    "\u00A0",
                                          "\u202F", "\u3000", "\u200B", "\uFEFF"};
  const auto visible = [](char byte) { return byte > ' ' && byte <= '~'; };
  for (size_t before = 0; before != text.size() && !text.empty();) {
    if (visible(text.front()) && visible(text.back())) break;
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::wstring FoldCase(std::string_view text) {
  // Where the system lacks this locale, it is null, and uselocale changes nothing.
  static auto* const unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  std::wstring folded;
  folded.reserve(text.size());
  auto* const previous = uselocale(unicode);
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t letter = 0;
    size_t length = std::mbrtowc(&letter, text.data(), text.size(), &state);
    if (length == 0 || length > text.size()) {  // Not UTF-8: the byte stands for itself.
      letter = static_cast<unsigned char>(text.front());
      length = 1;
    }
    folded += static_cast<wchar_t>(std::towlower(letter));
    text.remove_prefix(length);
  }
  uselocale(previous);
  return folded;
}

std::wstring LooseSpelling(std::string_view text) {
  std::wstring loose = FoldCase(text);
  for (wchar_t& letter : loose) {
    if (letter >= L'！' && letter <= L'～') letter -= L'！' - L'!';  // Full-width ASCII.
  }
  std::erase_if(loose, [](wchar_t letter) {
    return L" _\t\n\u00A0\u202F\u3000"sv.find(letter) != std::wstring_view::npos;
  });
  if (loose.size() > 1 && loose.back() == L'.') loose.pop_back();
  return loose;
}

bool DiffersInAccentEncoding(std::string_view apart, std::string_view joined) {
  const auto accent = [](wchar_t letter) { return letter >= L'\u0300' && letter <= L'\u036F'; };
  const std::wstring first = FoldCase(apart);
  const std::wstring second = FoldCase(joined);
  auto next = first.begin();
  for (const wchar_t letter : second) {
    if (next == first.end()) return false;
    const auto end = std::find_if_not(next + 1, first.end(), accent);
    if (end == next + 1 ? letter != *next : letter < L'\u00C0') return false;
    next = end;
  }
  return next == first.end() && first.size() > second.size();
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kMaxBytes = 60;
  std::string excerpt;
  for (const char byte : text) {
    const auto code = static_cast<unsigned char>(byte);
    const bool continues_letter = (code & 0xC0) == 0x80;
    if (excerpt.size() >= kMaxBytes && !continues_letter) return excerpt + "...";
    excerpt += code < ' ' ? fmt::format("\\x{:02x}", code) : std::string(1, byte);
  }
  return excerpt;
}

std::string InQuotes(std::string_view text) { return '"' + Excerpt(text) + '"'; }

std::string Counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace singa
