// Shapes in which an axis may be kVaries.
#pragma once

#include "singa-like/core/shape.h"

namespace singa {

/// `sample` with `size` for each axis that varies.
Shape WithVarying(Shape sample, size_t size);
/// The sizes that two shapes of one rank share, and kVaries where they differ.
Shape WhereAlike(Shape a, const Shape& b);
/// Whether `shape` equals `sample` in every axis that does not vary.
bool Matches(const Shape& shape, const Shape& sample);

}  // namespace singa
