// Unicode as the `tokenizers` package knows it, whose ids ours must equal. Its BERT rules have the
// tables of Unicode 8 and its patterns those of Unicode 16, whatever the system's libraries have.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace singa {

/// The length of the UTF-8 character at the start of `text`, or 0 if there is none.
size_t ReadCharacter(std::string_view text, int32_t* code);
/// Removes the first character of valid UTF-8, and gives it.
int32_t TakeCharacter(std::string_view& text);
void AppendCharacter(int32_t code, std::string* text);
/// Names the first byte that is not UTF-8.
void RequireUtf8(std::string_view text);

enum class CharacterKind { kOther, kSpace, kControl, kAccent, kPunctuation };
/// By BERT's rules, in which all of ASCII's symbols are punctuation.
CharacterKind KindOfCharacter(int32_t code);
bool IsWhiteSpace(int32_t code);

/// Valid UTF-8 with an old letter or digit of the same length in the place of each that an older
/// PCRE2 does not know. Empty if there is none.
std::string WithOldCharacters(std::string_view text);

}  // namespace singa
