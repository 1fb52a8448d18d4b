#include "data/sample_source.h"

#include <zlib.h>

#include "core/varying_axes.h"
#include "data/augment.h"

namespace singa {

std::vector<Tensor> SampleSource::ReadAugmented(Rows rows, const Augmentation& augmentation) const {
  return {Augment(Read(rows).at(0), rows, augmentation)};
}

std::shared_ptr<const SampleSource> SampleSource::For(const Net& net) const {
  const Shape taken = net.input_shape();
  Require(
      Varies(taken) ? Matches(sample_shape(), taken) : Product(sample_shape()) == Product(taken),
      "its samples have the shape {}, but the net takes {}", sample_shape(), net.input_shape());
  return nullptr;
}

uint32_t ExtendChecksum(uint32_t checksum, const void* bytes, size_t count) {
  if (count == 0) return checksum;  // zlib takes a null pointer for a new start.
  return crc32_z(checksum, static_cast<const Bytef*>(bytes), count);
}

}  // namespace singa
