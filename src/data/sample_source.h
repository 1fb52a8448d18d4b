#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "singa-like/model/net.h"

namespace singa {

struct Augmentation;

/// Positions in a SampleSource, counted from 0.
using Rows = std::span<const int32_t>;

/// All the samples of one file or folder. It is immutable, and any number of threads may read it.
class SampleSource {
 public:
  virtual ~SampleSource() = default;

  virtual size_t size() const = 0;
  virtual Shape sample_shape() const = 0;
  /// These samples' raw values, on the host: one batch [rows, sample shape...], or one for each
  /// of the inputs of the net that For was given.
  virtual std::vector<Tensor> Read(Rows rows) const = 0;
  /// Their targets, for a source whose Dataset holds none because they are as large as the samples.
  /// Default: an empty tensor.
  virtual Tensor ReadTargets(Rows /*rows*/) const { return {}; }
  /// Read with random changes. Default: Augment on what Read gives.
  virtual std::vector<Tensor> ReadAugmented(Rows rows, const Augmentation& augmentation) const;
  /// ReadTargets for those. Default: they do not change.
  virtual Tensor ReadAugmentedTargets(Rows rows, const Augmentation& /*augmentation*/) const {
    return ReadTargets(rows);
  }

  /// These samples as `net` takes them, or null if they are so already. Default: null, after making
  /// sure that a sample has as many values as the net's input.
  virtual std::shared_ptr<const SampleSource> For(const Net& net) const;
  /// All samples, if they are one tensor, which a GPU can then keep. Else empty.
  virtual Tensor tensor() const { return {}; }
  /// Whether reading takes so long that it should run ahead of its use, and on how many threads.
  virtual bool slow() const { return false; }
  virtual size_t threads() const { return 1; }

  /// The processes among which the samples are dealt out, or null where each has them all. Any can
  /// read any sample, but only its holder does so cheaply.
  virtual Group* holders() const { return nullptr; }
  virtual size_t HolderOf(size_t /*row*/) const { return 0; }

  /// What the user calls a sample: its own file, if it has one, and else its row in the source's,
  /// counted from 1.
  virtual std::string FileOf(size_t /*row*/) const { return {}; }
  virtual size_t NumberOf(size_t row) const { return row + 1; }
  /// For a table: the row's text in each of its layout's columns, with any unit removed.
  virtual std::vector<std::string> CellsOf(size_t /*row*/) const { return {}; }
  /// A CRC-32 that changes with the samples, and not with the place of their files.
  virtual uint32_t Checksum() const = 0;
};

/// Continues a CRC-32, which starts at 0, over bytes, or the values of a vector or of a row-major
/// host tensor.
uint32_t ExtendChecksum(uint32_t checksum, const void* bytes, size_t count);
template <class T>
uint32_t ExtendChecksum(uint32_t checksum, const std::vector<T>& values) {
  return ExtendChecksum(checksum, values.data(), values.size() * sizeof(T));
}
inline uint32_t ExtendChecksum(uint32_t checksum, const Tensor& values) {
  return ExtendChecksum(checksum, values.address(), values.MemSize());
}

}  // namespace singa
