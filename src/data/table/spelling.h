// The ways in which people type one and the same word.
#pragma once

#include <string>
#include <string_view>

namespace singa {

/// Without white space, no-break spaces included, at either end.
std::string_view TrimSpace(std::string_view text);
/// In lower case, in any script and whatever the program's locale.
std::wstring FoldCase(std::string_view text);
/// What spellings share that differ in letter case, spaces, underscores or a final full stop.
std::wstring LooseSpelling(std::string_view text);
/// For two results of FoldCase: whether `apart` has accents as characters of their own, as macOS
/// writes them, and `joined` has an accented letter in each of those places and is else the same.
bool DiffersInAccentEncoding(std::wstring_view apart, std::wstring_view joined);

}  // namespace singa
