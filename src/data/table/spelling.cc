#include "data/table/spelling.h"

#include <algorithm>
#include <clocale>
#include <cwchar>
#include <cwctype>

namespace singa {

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
    return std::wstring_view(L" _\t\n\u00A0\u202F\u3000").find(letter) != std::wstring_view::npos;
  });
  if (loose.size() > 1 && loose.back() == L'.') loose.pop_back();
  return loose;
}

bool DiffersInAccentEncoding(std::wstring_view apart, std::wstring_view joined) {
  const auto accent = [](wchar_t letter) { return letter >= L'\u0300' && letter <= L'\u036F'; };
  const auto* next = apart.begin();
  for (const wchar_t letter : joined) {
    if (next == apart.end()) return false;
    const auto* end = std::find_if_not(next + 1, apart.end(), accent);
    if (end == next + 1 ? letter != *next : letter < L'\u00C0') return false;
    next = end;
  }
  return next == apart.end() && apart.size() > joined.size();
}

}  // namespace singa
