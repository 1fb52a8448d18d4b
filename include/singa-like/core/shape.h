#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace singa {

using Shape = std::vector<size_t>;

/// The distance between neighbours along each axis, in elements. 0 repeats a value.
using Strides = std::vector<size_t>;

inline constexpr size_t kMaxRank = 8;

/// In the shape of a net's samples, the size of an axis that varies from call to call. It is
/// written and printed as -1.
inline constexpr size_t kVaries = SIZE_MAX;

/// The number of elements: 1 for no axes. Throws where it does not fit a size_t.
size_t Product(const Shape& shape);

/// "[2, 3, 4]".
std::string ToString(const Shape& shape);

/// {batch, sample...}
Shape WithBatch(size_t batch, const Shape& sample);

/// `shape` without its first axis.
Shape SampleShape(const Shape& shape);

/// The shape to which two broadcast, by NumPy's rule.
Shape BroadcastShape(const Shape& x, const Shape& y);

/// Whether an axis of `sample` is kVaries.
bool Varies(const Shape& sample);

Strides RowMajorStrides(const Shape& shape);

/// Strides that put axis 1 innermost: NCHW stored as NHWC. Row-major for fewer than three axes.
Strides ChannelsLastStrides(const Shape& shape);

}  // namespace singa
