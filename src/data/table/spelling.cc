#include "data/table/spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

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
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_DECOMPOSE);
  std::wstring folded;
  folded.reserve(text.size());
  while (!text.empty()) {
    utf8proc_int32_t letter = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                         std::ssize(text), &letter);
    if (length < 1) letter = static_cast<unsigned char>(text.front());  // It stands for itself.
    std::array<utf8proc_int32_t, 8> parts{};
    const auto count =
        utf8proc_decompose_char(letter, parts.data(), parts.size(), kOptions, nullptr);
    folded.append(parts.begin(), parts.begin() + std::clamp<ptrdiff_t>(count, 0, parts.size()));
    text.remove_prefix(std::max<ptrdiff_t>(length, 1));
  }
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

}  // namespace singa
