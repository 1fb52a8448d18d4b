#pragma once

#include <cstdint>

#include "core/device/scalar_formulas.h"
#include "data/augment.h"

namespace singa {

/// Four random numbers for one purpose, of one sample in one epoch. kMix has a batch's index for
/// its row.
class SampleDraws {
 public:
  enum Purpose : uint32_t { kPart, kShift, kColour, kMix };

  // No tensor and no permutation is long enough to reach a counter with the top bit.
  SampleDraws(const Augmentation& augmentation, int32_t row, Purpose purpose)
      : words_(Philox(augmentation.seed, augmentation.epoch, purpose,
                      uint64_t{1} << 63 | static_cast<uint32_t>(row))) {}

  double Between(int draw, double low, double high) const {
    return low + (high - low) * (words_.word[draw] * 0x1p-32);
  }
  /// From 0 to `most`, both included.
  size_t UpTo(int draw, size_t most) const { return words_.word[draw] * (most + 1) >> 32; }
  /// The seed of a generator, for more numbers than four.
  uint64_t Seed() const { return uint64_t{words_.word[0]} << 32U | words_.word[1]; }

 private:
  RandomWords words_;
};

}  // namespace singa
