// Text as people save and type it.
#pragma once

#include <string>
#include <string_view>

namespace singa {

struct DecodedText {
  /// UTF-8 with no byte-order mark, in which every line ends in \n.
  std::string text;
  const char* encoding;
};

/// UTF-16 or UTF-32 by its byte-order mark, else UTF-8, else Windows-1252.
DecodedText DecodeText(std::string bytes);

/// Without white space, no-break spaces included, at either end.
std::string_view TrimSpace(std::string_view text);
/// In lower case, in any script and whatever the program's locale.
std::wstring FoldCase(std::string_view text);
/// What spellings share that differ in letter case, spaces, underscores or a final full stop.
std::wstring LooseSpelling(std::string_view text);
/// Whether `apart` has accents as characters of their own, as macOS writes them, and `joined` has
/// an accented letter in each of those places and is otherwise the same.
bool DiffersInAccentEncoding(std::string_view apart, std::string_view joined);

/// Users' text for a message: on one line, and cut if it is long. The second adds quotes.
std::string Excerpt(std::string_view text);
std::string InQuotes(std::string_view text);
/// "1 row", "2 rows"
std::string Counted(size_t count, std::string_view noun);

}  // namespace singa
