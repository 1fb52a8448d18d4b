// Text as people save it, and as a message shows it.
#pragma once

#include <string>
#include <string_view>

namespace singa {

/// Without the byte-order mark that some programs put before UTF-8.
std::string_view WithoutByteOrderMark(std::string_view text);
/// Whether a file starts with the byte-order mark of UTF-16 or UTF-32.
bool StartsAsWideText(std::string_view bytes);

struct DecodedText {
  /// UTF-8 with no byte-order mark and no zero byte, in which every line ends in \n.
  std::string text;
  const char* encoding;
  /// A warning that some of it may be in another encoding, or empty.
  std::string doubt = {};
};

/// UTF-16 or UTF-32 by its byte-order mark, else UTF-8, else Windows-1252. UTF-8 with stray bytes
/// is an error, not Windows-1252. Errors leave it to the caller to name the file.
DecodedText DecodeText(std::string bytes);

/// Makes "\n" of each "\r\n" and "\r".
void UnifyLineEnds(std::string& text);

/// Users' text for a message: valid UTF-8 on one line, cut if it is long. The second adds quotes.
std::string Excerpt(std::string_view text);
std::string InQuotes(std::string_view text);
/// "1 row", "2 rows"
std::string Counted(size_t count, std::string_view noun);

}  // namespace singa
