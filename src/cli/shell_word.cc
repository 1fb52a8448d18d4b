#include "cli/shell_word.h"

#include <algorithm>
#include <cctype>
#include <string_view>

namespace singa::cli {

std::string ShellWord(const std::string& text) {
  const auto plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("/._-=").find(c) != std::string_view::npos;
  };
  if (!text.empty() && !text.starts_with('=') && std::ranges::all_of(text, plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

std::string PathWord(const std::string& path) {
  return ShellWord(path.starts_with('-') ? "./" + path : path);
}

}  // namespace singa::cli
