#pragma once

#include <functional>
#include <string>

namespace singa {

using WarningHandler = std::function<void(const std::string&)>;

/// Tells the user of something that is no error but probably not meant.
void Warn(const std::string& message);

/// Sends warnings to `handler`, and returns the one before. Null stands for standard error.
WarningHandler SetWarningHandler(WarningHandler handler);

}  // namespace singa
