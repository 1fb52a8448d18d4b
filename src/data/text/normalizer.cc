#include "data/text/normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#include "data/text/unicode.h"

namespace singa {
namespace {

/// The text with append(character, &result) called for each character.
template <class Append>
std::string Rewritten(std::string_view text, const Append& append) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) append(TakeCharacter(text), &result);
  return result;
}

std::string InNormalForm(std::string_view text, utf8proc_option_t form) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; }))
    return std::string(text);
  utf8proc_uint8_t* result = nullptr;
  const auto size = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &result,
      static_cast<utf8proc_option_t>(form | UTF8PROC_STABLE));  // NOLINT(*EnumCastOutOfRange)
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(result, std::free);
  if (size < 0) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(result), static_cast<size_t>(size)};
}

std::string WithoutControls(std::string_view text) {
  return Rewritten(text, [](int32_t code, std::string* out) {
    const CharacterKind kind = KindOfCharacter(code);
    if (kind != CharacterKind::kControl)
      AppendCharacter(kind == CharacterKind::kSpace ? ' ' : code, out);
  });
}

std::string WithSpacedIdeographs(std::string_view text) {
  return Rewritten(text, [](int32_t code, std::string* out) {
    const auto within = [=](int32_t first, int32_t last) { return first <= code && code <= last; };
    const bool spaced = within(0x3400, 0x4DBF) || within(0x4E00, 0x9FFF) ||
                        within(0xF900, 0xFAFF) || within(0x20000, 0x2A6DF) ||
                        within(0x2A700, 0x2B81F) || within(0x2B920, 0x2CEAF) ||
                        within(0x2F800, 0x2FA1F);
    if (spaced) out->push_back(' ');
    AppendCharacter(code, out);
    if (spaced) out->push_back(' ');
  });
}

std::string WithoutAccents(std::string_view text) {
  return Rewritten(InNormalForm(text, UTF8PROC_DECOMPOSE), [](int32_t code, std::string* out) {
    if (code < 0x80 || KindOfCharacter(code) != CharacterKind::kAccent) AppendCharacter(code, out);
  });
}

std::string InLowerCase(std::string_view text) {
  return Rewritten(text, [](int32_t code, std::string* out) {
    if (code == U'İ') return void(*out += "i\u0307");
    // Unicode 16 gave capitals to two old letters.
    AppendCharacter(code == 0xA7CB ? 0x264 : code == 0xA7DC ? 0x19B : utf8proc_tolower(code), out);
  });
}

}  // namespace

void TextNormalizer::Add(const JsonValue& conf) {
  const auto type = conf["type"].As<std::string>();
  if (type == "Sequence") {
    for (const JsonValue& step : conf["normalizers"].Items()) Add(step);
  } else if (type == "BertNormalizer") {
    const bool lower = conf.Get("lowercase", true);
    if (conf.Get("clean_text", true)) steps_.emplace_back(WithoutControls);
    if (conf.Get("handle_chinese_chars", true)) steps_.emplace_back(WithSpacedIdeographs);
    if (conf.Get("strip_accents", lower)) steps_.emplace_back(WithoutAccents);
    if (lower) steps_.emplace_back(InLowerCase);
  } else if (type == "Lowercase") {
    steps_.emplace_back(InLowerCase);
  } else if (type == "NFC") {
    steps_.emplace_back([](std::string_view text) { return InNormalForm(text, UTF8PROC_COMPOSE); });
  } else {
    conf["type"].Refuse();
  }
}

std::string TextNormalizer::operator()(std::string_view text) const {
  std::string result(text);
  for (const auto& step : steps_) result = step(result);
  return result;
}

}  // namespace singa
