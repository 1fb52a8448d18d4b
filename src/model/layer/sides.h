#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "singa-like/core/error.h"

namespace singa {

/// A field's value if it is set.
inline std::optional<uint32_t> IfSet(bool set, uint32_t value) {
  return set ? std::optional(value) : std::nullopt;
}

/// {height, width} from a setting that is given for `both` sides, as one value or two, or by its _h
/// and _w forms. A side that is not given gets `fallback`.
template <class List>
std::array<size_t, 2> Sides(const char* setting, const List& both, std::optional<uint32_t> height,
                            std::optional<uint32_t> width, uint32_t fallback) {
  if (both.empty()) return {height.value_or(fallback), width.value_or(fallback)};
  Require(both.size() <= 2, "{} is one value or [height, width], got {} values", setting,
          both.size());
  Require(!height && !width, "give {} or its _h and _w forms, not both", setting);
  return {*both.begin(), *both.rbegin()};
}

}  // namespace singa
