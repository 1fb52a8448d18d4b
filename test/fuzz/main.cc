// libFuzzer's entry points, for the target that SINGA_FUZZ_TARGET names.
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "fuzz/target.h"
#include "singa-like/core/error.h"
#include "singa-like/core/log.h"

namespace {

singa::fuzz::Target target = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("SINGA_FUZZ_TARGET");
  if (name == nullptr || !singa::fuzz::Targets().contains(name)) {
    for (const auto& [known, function] : singa::fuzz::Targets()) std::cout << known << '\n';
    std::cerr << "set SINGA_FUZZ_TARGET to one of these\n";
    std::exit(2);
  }
  target = singa::fuzz::Targets().at(name);
  singa::SetWarningHandler([](const std::string& /*message*/) {});
  setenv("SINGA_FREE_MIB", "128", 0);  // So that whatever is large gets refused.
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const singa::InputError&) {
    return 0;
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
