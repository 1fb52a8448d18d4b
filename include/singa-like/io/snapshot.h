// SINGA's checkpoint files. To load one into a net, see Import.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

/// Tensors of float32, float64 or int32 by name, in PREFIX.bin. PREFIX.desc lists them for people.
class Snapshot {
 public:
  enum Mode { kRead, kWrite };

  /// To read, it also takes SINGA 1.0's PREFIX.model. SINGA's size of a buffer has no effect.
  Snapshot(const std::string& prefix, Mode mode, int buffer_megabytes = 10);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  /// Closes it, and can only warn if that fails. During an exception the files stay as they were.
  ~Snapshot();

  /// In the order of their names.
  std::vector<std::pair<std::string, Tensor>> Read() const;
  std::vector<std::pair<std::string, Shape>> ReadShape() const;
  Tensor Read(const std::string& name) const;
  Shape ReadShape(const std::string& name) const { return Read(name).shape(); }

  void Write(const std::string& name, const Tensor& tensor);
  /// Replaces the files with what was written.
  void Close();

 private:
  struct Output;

  const std::map<std::string, Tensor>& tensors() const;

  Mode mode_;
  std::map<std::string, Tensor> tensors_;
  std::unique_ptr<Output> output_;
};

}  // namespace singa
