// A fuzz target gives any bytes to one of our readers, which may refuse them with an InputError and
// in no other way.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace singa::fuzz {

using Target = void (*)(std::string_view bytes);

/// By name, which is also that of its folder of samples.
std::map<std::string, Target>& Targets();

/// The path of a file that holds these bytes until the next call with this name. All lie in one
/// folder, which goes when the program ends.
std::string FileWith(std::string_view bytes, const std::string& name = "input");

/// Removes the start of `bytes` up to and with the first `end`, and returns what came before that.
std::string_view TakeUpTo(char end, std::string_view* bytes);

}  // namespace singa::fuzz

#define SINGA_FUZZ_TARGET(name, bytes)                                                      \
  struct Fuzz_##name {                                                                      \
    static void Run(std::string_view bytes);                                                \
  };                                                                                        \
  const bool known_##name = singa::fuzz::Targets().emplace(#name, Fuzz_##name::Run).second; \
  void Fuzz_##name::Run(std::string_view bytes)
