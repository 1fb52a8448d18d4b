// Checks of the files that a call names, made before any work.
#pragma once

#include <string>
#include <vector>

namespace singa::cli {

/// Whether a path that may name a job or a model names a model.
bool IsModelFile(const std::string& path);

/// Rejects what is often given in place of a model, or of a job, and says what to do.
void RequireModelPath(const std::string& path);
void RequireJobPath(const std::string& path);

/// Rejects an `option` whose file is one that the command reads.
void RequireOtherFile(const char* option, const std::string& output, const std::string& input);

/// The same for several `inputs`. It also rejects a file that cannot be written, or is where the
/// command prints its result.
void RequireOutput(const char* option, const std::string& output,
                   const std::vector<std::string>& inputs);

/// Whether the name ends in one of these, in any letter case.
bool HasEnding(const std::string& path, const std::vector<std::string>& endings);

}  // namespace singa::cli
