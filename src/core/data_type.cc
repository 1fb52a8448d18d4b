#include "singa-like/core/data_type.h"

namespace singa {

const char* Name(DataType type) {
  if (IsFloating(type)) return type == kFloat32 ? "float32" : "float64";
  return type == kInt ? "int32" : "uint8";
}

size_t SizeOf(DataType type) {
  return Visit(type, [](auto value) { return sizeof(value); });
}

}  // namespace singa
