// Files that hold one array: IDX and NumPy's .npy.
#pragma once

#include <string>

#include "io/file.h"
#include "singa-like/core/tensor.h"

namespace singa {

/// Reads IDX or .npy, plain or gzip, recognised by content. The result is row-major on the host and
/// exact: kUChar for uint8 and bool, kInt for integers that fit it, else a floating type.
Tensor ReadArray(const std::string& path);

/// Replaces a file with a .npy file of `rows` rows, which come a few at a time.
class NpyWriter {
 public:
  NpyWriter(const std::string& path, size_t rows) : file_(path), rows_(rows) {}

  /// All parts have the first one's type and sample shape.
  void Append(const Tensor& part);
  /// Call it after the last row. Without it, the file stays as it was.
  void Commit() { file_.Commit(); }

 private:
  AtomicWriter file_;
  size_t rows_;
  bool begun_ = false;
};

/// Replaces `path` with a .npy file.
void WriteNpy(const std::string& path, const Tensor& tensor);

}  // namespace singa
