// The layout of SINGA's snapshots. The binary file is a run of records: the bytes 's', 'g', 1, 0,
// then a name and an Array of snapshot.proto, each after its length in 8 little-endian bytes.
#pragma once

#include <map>
#include <string>

#include "io/file.h"
#include "singa-like/core/tensor.h"

namespace singa {

inline constexpr size_t kMaxSnapshotTensors = 100'000;
inline constexpr size_t kMaxSnapshotNameBytes = 4096;

/// PREFIX.bin, or PREFIX.model if only that exists.
std::string SnapshotFileOfPrefix(const std::string& prefix);
/// The binary file, from its own path, its description's or the prefix.
std::string FindSnapshotFile(const std::string& path);
/// Whether that is a regular file which starts as a snapshot does.
bool LooksLikeSnapshot(const std::string& path);

/// Row-major host tensors. One that SINGA never gave a shape is empty.
std::map<std::string, Tensor> ReadSnapshotFile(const std::string& path,
                                               const SizeLimit& limit = {});

/// A tensor's part of the binary file, and its line in the description.
struct SnapshotEntry {
  std::string record;
  std::string line;
};
SnapshotEntry EncodeSnapshotEntry(const std::string& name, const Tensor& tensor);

}  // namespace singa
