#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace singa {

/// Nets compute in the two floating types. kInt (32 bits) holds labels and indices, and kUChar
/// holds images as they are stored.
enum DataType { kFloat32, kFloat64, kInt, kUChar, kDouble = kFloat64 };

/// "float32", "float64", "int32" or "uint8".
const char* Name(DataType type);

size_t SizeOf(DataType type);

constexpr bool IsFloating(DataType type) { return type == kFloat32 || type == kFloat64; }

template <class T>
concept Element = std::is_same_v<T, float> || std::is_same_v<T, double> ||
                  std::is_same_v<T, int32_t> || std::is_same_v<T, uint8_t>;

template <Element T>
inline constexpr DataType kDataTypeOf = std::is_same_v<T, float>     ? kFloat32
                                        : std::is_same_v<T, double>  ? kFloat64
                                        : std::is_same_v<T, int32_t> ? kInt
                                                                     : kUChar;

/// Calls visit(T{}) with the C++ type of a floating `type`.
template <class Visitor>
decltype(auto) VisitFloating(DataType type, const Visitor& visit) {
  return type == kFloat64 ? visit(double{}) : visit(float{});
}

/// Calls visit(T{}) with the C++ type of `type`.
template <class Visitor>
decltype(auto) Visit(DataType type, const Visitor& visit) {
  if (IsFloating(type)) return VisitFloating(type, visit);
  return type == kInt ? visit(int32_t{}) : visit(uint8_t{});
}

}  // namespace singa
