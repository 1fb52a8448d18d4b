#pragma once

#include <algorithm>

#include "core/device/cpu/team.h"
#include "core/device/strided.h"

namespace singa::cpu {

/// Splits a walk of `count` elements among the team, and calls visit(offsets, length) for each run
/// along its innermost axis.
template <class Visitor>
void ForEachRun(const Team& team, const StridedWalk& walk, size_t count, const Visitor& visit) {
  team.For(count, 1, [&](Part part) {
    size_t skipped = part.begin % walk.size[0];
    for (size_t i = part.begin; i < part.end; skipped = 0) {
      const size_t length = std::min(walk.size[0] - skipped, part.end - i);
      visit(walk.At(i), length);
      i += length;
    }
  });
}

}  // namespace singa::cpu
