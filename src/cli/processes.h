// The program as one of several that a launcher started.
#pragma once

#include <functional>
#include <memory>

#include "singa-like/core/group.h"

namespace singa::cli {

/// Runs a command in which the processes work and fail together. Only the first one warns.
void RunInGroup(const std::function<void(const std::shared_ptr<Group>&)>& command);

/// Whether this process is to print the error that ends it. Where the processes cannot agree on
/// that, the others leave the first some seconds in which to print the same and have them ended.
bool AwaitTurnToReport();

}  // namespace singa::cli
