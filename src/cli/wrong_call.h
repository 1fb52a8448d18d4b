#pragma once

#include <CLI/CLI.hpp>

namespace singa::cli {

/// Throws an InputError that says what is wrong with a call, and what was probably meant.
[[noreturn]] void RejectCall(const CLI::App& program, const CLI::ParseError& error);

}  // namespace singa::cli
