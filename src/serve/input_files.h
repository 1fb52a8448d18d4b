#pragma once

#include <string>
#include <vector>

namespace singa {

/// What to read for a path that is given for prediction. A file stands for itself, and so does a
/// folder with images under it. Any other folder stands for all its files that are not hidden, in
/// the order of their paths. Links are followed, and what is skipped is named in a warning.
std::vector<std::string> InputFilesOf(const std::string& path);

}  // namespace singa
