#include "data/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>

#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

struct CodeRange {
  int32_t first, last;
};

/// Where the accents, punctuation and format characters lie that came after Unicode 8.
constexpr CodeRange kAfterUnicode8[] = {
    {0x5C8, 0x5C9},     {0x61D, 0x61D},     {0x7FD, 0x7FD},     {0x890, 0x8E2},
    {0x9FD, 0x9FE},     {0xA76, 0xA76},     {0xAFA, 0xAFF},     {0xB53, 0xB55},
    {0xC04, 0xC3C},     {0xC77, 0xC77},     {0xC84, 0xC84},     {0xD00, 0xD00},
    {0xD3B, 0xD3C},     {0xD81, 0xD81},     {0xEBA, 0xEBA},     {0xECE, 0xECE},
    {0x180F, 0x1886},   {0x1ABF, 0x1AF0},   {0x1B4E, 0x1B4F},   {0x1B7D, 0x1B7F},
    {0x1DF6, 0x1DFB},   {0x2E43, 0x2E63},   {0xA82C, 0xA82C},   {0xA8C5, 0xA8C5},
    {0xA8FF, 0xA8FF},   {0xA9BD, 0xA9BD},   {0x10D24, 0x10F89}, {0x11070, 0x11074},
    {0x110C2, 0x110CD}, {0x111CF, 0x111CF}, {0x1123E, 0x11241}, {0x1133B, 0x1133B},
    {0x113BB, 0x1145E}, {0x11660, 0x1166C}, {0x116B9, 0x116B9}, {0x1182F, 0x11FFF},
    {0x12FF1, 0x1612F}, {0x16D6D, 0x16F4F}, {0x16FE2, 0x16FE4}, {0x1CF00, 0x1D128},
    {0x1D25B, 0x1D25C}, {0x1E000, 0x1E6F5}, {0x1E944, 0x1E95F}};
/// The letters and the digits of Unicode 15 and 16.
constexpr CodeRange kNewLetters[] = {
    {0x1C89, 0x1C8A},   {0xA7CB, 0xA7CD},   {0xA7DA, 0xA7DC},   {0x105C0, 0x105F3},
    {0x10D4A, 0x10D65}, {0x10D6F, 0x10D85}, {0x10EC2, 0x10EC4}, {0x1123F, 0x11240},
    {0x11380, 0x11389}, {0x1138B, 0x1138B}, {0x1138E, 0x1138E}, {0x11390, 0x113B5},
    {0x113B7, 0x113B7}, {0x113D1, 0x113D1}, {0x113D3, 0x113D3}, {0x11BC0, 0x11BE0},
    {0x11F02, 0x11F02}, {0x11F04, 0x11F10}, {0x11F12, 0x11F33}, {0x1342F, 0x1342F},
    {0x13441, 0x13446}, {0x13460, 0x143FA}, {0x16100, 0x1611D}, {0x16D40, 0x16D6C},
    {0x18CFF, 0x18CFF}, {0x1B132, 0x1B132}, {0x1B155, 0x1B155}, {0x1DF25, 0x1DF2A},
    {0x1E030, 0x1E06D}, {0x1E4D0, 0x1E4EB}, {0x1E5D0, 0x1E5ED}, {0x1E5F0, 0x1E5F0},
    {0x2B739, 0x2B739}, {0x2EBF0, 0x2EE5D}, {0x31350, 0x323AF}};
constexpr CodeRange kNewDigits[] = {{0x10D40, 0x10D49}, {0x116D0, 0x116E3}, {0x11BF0, 0x11BF9},
                                    {0x11F50, 0x11F59}, {0x16130, 0x16139}, {0x16D70, 0x16D79},
                                    {0x1CCF0, 0x1CCF9}, {0x1D2C0, 0x1D2D3}, {0x1E4F0, 0x1E4F9},
                                    {0x1E5F1, 0x1E5FA}};

bool IsAmong(std::span<const CodeRange> ranges, int32_t code) {
  const auto found = std::ranges::lower_bound(ranges, code, {}, &CodeRange::last);
  return found != ranges.end() && found->first <= code;
}

}  // namespace

size_t ReadCharacter(std::string_view text, int32_t* code) {
  if (!text.empty() && static_cast<unsigned char>(text[0]) < 0x80) {
    *code = static_cast<unsigned char>(text[0]);
    return 1;
  }
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), code);
  return length > 0 ? length : 0;
}

int32_t TakeCharacter(std::string_view& text) {
  int32_t code = 0;
  text.remove_prefix(std::max<size_t>(ReadCharacter(text, &code), 1));
  return code;
}

void AppendCharacter(int32_t code, std::string* text) {
  if (code < 0x80) return text->push_back(static_cast<char>(code));
  std::array<char, 4> bytes{};
  text->append(bytes.data(),
               utf8proc_encode_char(code, reinterpret_cast<utf8proc_uint8_t*>(bytes.data())));
}

void RequireUtf8(std::string_view text) {
  int32_t code = 0;
  for (size_t count = 1; !text.empty(); ++count) {
    const size_t length = ReadCharacter(text, &code);
    if (length == 0)
      Reject("character {} is the byte {}, which is not UTF-8", count, Excerpt(text.substr(0, 1)));
    text.remove_prefix(length);
  }
}

bool IsWhiteSpace(int32_t code) {
  if (code < 0xA0) return code == ' ' || (code >= '\t' && code <= '\r') || code == 0x85;
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

CharacterKind KindOfCharacter(int32_t code) {
  using enum CharacterKind;
  if (code == ' ' || code == '\t' || code == '\n' || code == '\r') return kSpace;
  if (code < ' ' || (code >= 0x7F && code < 0xA0) || code == 0xFFFD) return kControl;
  if (code < 0x7F) {
    const bool letter = (code | 0x20) >= 'a' && (code | 0x20) <= 'z';
    return letter || (code >= '0' && code <= '9') ? kOther : kPunctuation;
  }
  if (IsWhiteSpace(code)) return kSpace;
  // These four have since moved to other categories.
  if (code == 0x1734 || code == 0x1171E) return kAccent;
  if (code == 0x166D || code == 0x111C9) return kPunctuation;
  const utf8proc_category_t category = utf8proc_category(code);
  if (category == UTF8PROC_CATEGORY_CO) return kControl;
  if (IsAmong(kAfterUnicode8, code)) return kOther;
  if (category == UTF8PROC_CATEGORY_CF) return kControl;
  if (category == UTF8PROC_CATEGORY_MN) return kAccent;
  return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO ? kPunctuation
                                                                              : kOther;
}

std::string WithOldCharacters(std::string_view text) {
  std::string changed;
  for (std::string_view rest = text; !rest.empty();) {
    const size_t at = text.size() - rest.size();
    const int32_t code = TakeCharacter(rest);
    if (code < kNewLetters[0].first) continue;
    const bool digit = IsAmong(kNewDigits, code);
    if (!digit && !IsAmong(kNewLetters, code)) continue;
    if (changed.empty()) changed = text;
    const std::string_view old = digit ? "\U0001D7CE" : code > 0xFFFF ? "\U00020000" : "\u4E00";
    changed.replace(at, old.size(), old);
  }
  return changed;
}

}  // namespace singa
