// What layers need to work on sequences of tokens, beside the public operations.
#pragma once

#include "singa-like/core/tensor.h"

namespace singa {

/// `ids` as int64 on the device of `table`, after checking that each has a row there.
Tensor ValidIds(const Tensor& ids, const Tensor& table);
/// Adds each of `rows` [..., width] to the row of `table` that its valid id names, in place. It
/// touches no other row.
void AddToRows(const Tensor& ids, const Tensor& rows, Tensor* table);

/// A mask for the tokens of x [N, tokens, ...], as AttentionOptions describes it. The result is
/// row-major int32 on x's device, or empty if the mask is.
Tensor ValidMask(const Tensor& mask, const Tensor& x);
/// These two check valid masks, where the host can read them. The first rejects padding within a
/// text. The second rejects a text of queries whose number is missing among its row's keys.
void RequireUnbrokenTexts(const Tensor& mask);
void RequirePairedTexts(const Tensor& query_mask, const Tensor& key_mask);
/// Each token's position within its own text, as int64, from a valid mask. Padding gets 0.
Tensor PositionsIn(const Tensor& mask);

/// The two halves of RotatePositions, so that several tensors of that length can share the angles.
struct Rotation {
  Tensor cosines, sines;
};
Rotation RotationFor(const Tensor& x, size_t first, double base);
Tensor Rotated(const Tensor& x, const Rotation& rotation);

/// The texts of a batch end to end, in one row without padding.
struct Packing {
  /// Each token's place among all those of the batch. Empty if there are only padding tokens.
  Tensor places;
  /// [1, tokens]
  Tensor mask;
};
/// From a valid mask. It waits for the device.
Packing PackTexts(const Tensor& mask);

}  // namespace singa
