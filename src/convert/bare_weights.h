// Files that hold a net's values one after another, with no names or shapes: nncombinator's and
// dopt's. A net says what they mean.
#pragma once

#include <cstdint>
#include <string>

#include "io/file.h"
#include "singa-like/model/net.h"

namespace singa {

/// nncombinator's binary form has the net's type, big-endian, and dopt's is little-endian float32.
enum class BareFormat { kNncombinatorText, kNncombinatorBinary, kDopt };

/// What nncombinator's batch normalisation adds to the variance. Its files do not hold it.
inline constexpr double kNncombinatorEpsilon = 1e-6;

/// A file may take this many bytes for each value of the net, and a mebibyte for comments. The
/// longest float64 has 327 characters.
inline constexpr uint64_t kMaxBareBytesPerValue = 512;
inline SizeLimit LimitForWeights(uint64_t values) {
  return {(uint64_t{1} << 20U) + (kMaxBareBytesPerValue * values), "the weights of this net"};
}

/// The file must have exactly the net's values. After an error the net is as it was.
void ReadBareWeights(const std::string& path, BareFormat format, Net* net);
/// In one of nncombinator's forms.
void WriteBareWeights(const Net& net, BareFormat format, const std::string& path);

}  // namespace singa
