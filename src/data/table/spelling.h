// The ways in which people type one and the same word.
#pragma once

#include <string>
#include <string_view>

namespace singa {

/// Without white space, no-break spaces included, at either end.
std::string_view TrimSpace(std::string_view text);
/// In lower case, in any script and whatever the program's locale, and with each accent as a
/// character of its own, as macOS writes it.
std::wstring FoldCase(std::string_view text);
/// What spellings share that differ in letter case, spaces, underscores or a final full stop.
std::wstring LooseSpelling(std::string_view text);

}  // namespace singa
