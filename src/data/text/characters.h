// Text as single characters, and an end token of several.
#pragma once

#include <string>
#include <string_view>

namespace singa {

/// Rejects an end token that could not be found.
void RequireEndToken(const std::string& end_token);

/// The first token of a text that is not empty: its `end_token`, or else a character. Empty if the
/// text does not start with UTF-8.
std::string_view FirstToken(std::string_view text, std::string_view end_token);
/// The first place from `at` on where the text can be cut without splitting a token or a "\r\n". It
/// looks at most kCutMargin bytes beyond `at`.
size_t NextCut(std::string_view text, size_t at, std::string_view end_token);
inline constexpr size_t kCutMargin = 256;

/// `"é" (U+00E9)`
std::string DescribeToken(std::string_view token);

}  // namespace singa
