#pragma once

#include <cstddef>
#include <functional>

namespace singa {

/// Calls work(i) for each of [0, count) on the cores allowed. If calls throw, the rest are left
/// out and the exception of the lowest i is rethrown, whatever the timing.
void ForEachFile(size_t count, const std::function<void(size_t)>& work);

}  // namespace singa
