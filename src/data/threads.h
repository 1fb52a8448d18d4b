#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "singa-like/core/group.h"

namespace singa {

/// Calls work(i) for each of [0, count) on this many threads, the caller's among them; 0 takes the
/// cores allowed. If calls throw, the rest are left out and the exception of the lowest i is
/// rethrown, whatever the timing.
void ForEachOnThreads(size_t count, size_t threads, const std::function<void(size_t)>& work);

/// Which of a group's processes reads the file at this place of a list.
inline size_t ReaderOf(size_t file, const Group& group) { return file % group.size(); }
/// ForEachOnThreads for those that this process reads.
void ForOwnFiles(const Group& group, size_t count, size_t threads,
                 const std::function<void(size_t)>& work);
/// Collective: completes a text for each file with those of its reader. None has a zero byte.
void ShareFindings(Group& group, std::vector<std::string>* findings);

}  // namespace singa
