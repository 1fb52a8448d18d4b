#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

namespace singa {

/// Nets compute in float32 and float64. kInt (32 bits) and kInt64 hold labels and indices, kUChar
/// images as they are stored, kBool masks and kInt8 quantised weights. Arithmetic on the 16-bit
/// floating types is done in float32, and its result rounded. A tensor of kFeature holds packed
/// SparseRows.
enum DataType {
  kFloat32,
  kFloat64,
  kInt,
  kUChar,
  kInt64,
  kBool,
  kBfloat16,
  kFloat16,
  kInt8,
  kFeature,
  kDouble = kFloat64
};

struct Bfloat16 {
  uint16_t bits;
};
struct Float16 {
  uint16_t bits;
};

/// One input that is not 0, or a change to one: its place in the flattened sample, and its value.
struct Feature {
  int32_t index = 0;
  double value = 1;
};

enum class TypeKind { kBoolean, kUnsigned, kSigned, kFloating, kSparse };

namespace internal {

struct TypeTraits {
  const char* name;
  size_t size;
  TypeKind kind;
};

template <class T>
struct TypeRow {
  using Type = T;
  const char* name;
  TypeKind kind;
};

/// The one table of types, in the order of DataType.
inline constexpr std::tuple kTypeRows = {TypeRow<float>{"float32", TypeKind::kFloating},
                                         TypeRow<double>{"float64", TypeKind::kFloating},
                                         TypeRow<int32_t>{"int32", TypeKind::kSigned},
                                         TypeRow<uint8_t>{"uint8", TypeKind::kUnsigned},
                                         TypeRow<int64_t>{"int64", TypeKind::kSigned},
                                         TypeRow<bool>{"bool", TypeKind::kBoolean},
                                         TypeRow<Bfloat16>{"bfloat16", TypeKind::kFloating},
                                         TypeRow<Float16>{"float16", TypeKind::kFloating},
                                         TypeRow<int8_t>{"int8", TypeKind::kSigned},
                                         TypeRow<Feature>{"sparse rows", TypeKind::kSparse}};

template <class... Types>
constexpr auto TraitsOfRows(const std::tuple<TypeRow<Types>...>& rows) {
  return std::array{TypeTraits{std::get<TypeRow<Types>>(rows).name, sizeof(Types),
                               std::get<TypeRow<Types>>(rows).kind}...};
}

inline constexpr auto kTypeTraits = TraitsOfRows(kTypeRows);

/// The number of rows if T has none.
template <class T, class... Types>
constexpr size_t RowOf(const std::tuple<TypeRow<Types>...>& /*rows*/) {
  size_t row = 0;
  std::ignore = (... || (std::is_same_v<T, Types> || (++row, false)));
  return row;
}

[[noreturn]] void RejectType(DataType type);

}  // namespace internal

/// "float32", "int64" and so on.
const char* Name(DataType type);
size_t SizeOf(DataType type);

constexpr TypeKind KindOf(DataType type) { return internal::kTypeTraits.at(type).kind; }
constexpr bool IsFloating(DataType type) { return KindOf(type) == TypeKind::kFloating; }

template <class T>
concept Element = internal::RowOf<T>(internal::kTypeRows) < internal::kTypeTraits.size();

template <Element T>
inline constexpr auto kDataTypeOf = static_cast<DataType>(internal::RowOf<T>(internal::kTypeRows));

namespace internal {

/// Calls visit(T{}) with the C++ type of `type`. Throws an InputError if that is not listed.
template <Element First, Element... Others, class Visitor>
decltype(auto) VisitAmong(DataType type, const Visitor& visit) {
  if constexpr (sizeof...(Others) > 0) {
    return type == kDataTypeOf<First> ? visit(First{}) : VisitAmong<Others...>(type, visit);
  } else {
    if (type != kDataTypeOf<First>) RejectType(type);
    return visit(First{});
  }
}

}  // namespace internal

/// Calls visit(T{}) with the C++ type of `type`, which is float32 or float64.
template <class Visitor>
decltype(auto) VisitFloating(DataType type, const Visitor& visit) {
  return internal::VisitAmong<float, double>(type, visit);
}

/// The same for those two, int32 and uint8.
template <class Visitor>
decltype(auto) Visit(DataType type, const Visitor& visit) {
  return internal::VisitAmong<float, double, int32_t, uint8_t>(type, visit);
}

}  // namespace singa
