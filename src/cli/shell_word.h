// Text for a command that a user can paste into a shell.
#pragma once

#include <string>

namespace singa::cli {

/// One word, in quotes if it needs them.
std::string ShellWord(const std::string& text);
/// The same for a path, which is not taken for an option.
std::string PathWord(const std::string& path);

}  // namespace singa::cli
