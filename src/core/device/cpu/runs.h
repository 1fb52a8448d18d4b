#pragma once

#include <algorithm>

#include "core/device/cpu/team.h"
#include "core/device/strided.h"

namespace singa::cpu {

/// Splits a walk of `count` elements among the team, and calls visit(offsets, length) for each run
/// along its innermost axis. `cost` is that of an element, with 1 for a copy.
template <class Visitor>
void ForEachRun(const Team& team, const StridedWalk& walk, size_t count, size_t cost,
                const Visitor& visit) {
  const size_t width = walk.size[0];
  const size_t height = walk.rank > 1 ? walk.size[1] : 1;
  const StridedWalk::Offsets step = walk.stride[walk.rank > 1 ? 1 : 0];
  team.For(count, cost, [&](Part part) {
    for (size_t i = part.begin; i < part.end;) {
      // Within a plane of whole runs, no division is needed to find the next.
      StridedWalk::Offsets at = walk.At(i);
      const size_t length = std::min(width - (i % width), part.end - i);
      const size_t runs =
          length < width ? 1 : std::min(height - (i / width % height), (part.end - i) / width);
      for (size_t run = 0; run < runs; ++run) {
        visit(at, length);
        at = {at.out + step.out, at.x + step.x, at.y + step.y, at.z + step.z};
      }
      i += runs * length;
    }
  });
}

}  // namespace singa::cpu
