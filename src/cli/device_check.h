#pragma once

#include <string>

namespace singa::cli {

/// Runs all op cases on the named device in each precision, and prints the result. It throws if one
/// has failed. No device may have been opened in this process before.
void CheckDevice(const std::string& name, bool json);

}  // namespace singa::cli
