// What operations and kernels ask of a DataType.
#pragma once

#include "singa-like/core/data_type.h"

namespace singa {

using internal::VisitAmong;

/// Whether it is float32 or float64, the floating types that kernels compute in.
constexpr bool IsComputing(DataType type) { return type == kFloat32 || type == kFloat64; }

/// VisitAmong, for every type but kFeature.
template <class Visitor>
decltype(auto) VisitNumbers(DataType type, const Visitor& visit) {
  return VisitAmong<float, double, int32_t, uint8_t, int64_t, bool, Bfloat16, Float16, int8_t>(
      type, visit);
}

}  // namespace singa
