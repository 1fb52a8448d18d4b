#include "io/elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>
#include <vector>

#include "core/device/conversion.h"

namespace singa {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are written as they lie");

constexpr size_t kPieceElements = size_t{1} << 16;

template <class T>
void ReadValues(T* values, size_t count, bool big_endian, const ByteReader& read) {
  char* bytes = reinterpret_cast<char*>(values);
  read(bytes, count * sizeof(T));
  if (!big_endian || sizeof(T) == 1) return;
  for (size_t i = 0; i < count; ++i)
    std::reverse(bytes + i * sizeof(T), bytes + (i + 1) * sizeof(T));
}

/// Reads an array of Stored in pieces, and calls use(piece, the index of its first element).
template <class Stored, class Use>
void ForPieces(size_t count, bool big_endian, const ByteReader& read, const Use& use) {
  std::vector<Stored> piece;
  for (size_t first = 0; first < count; first += kPieceElements) {
    piece.resize(std::min(kPieceElements, count - first));
    ReadValues(piece.data(), piece.size(), big_endian, read);
    use(piece, first);
  }
}

struct ElementDecoder {
  const Shape& shape;
  bool big_endian;
  const ByteReader& read;

  /// For the types that tensors have.
  template <Element T>
  Tensor Direct() const {
    Tensor out = Tensor::Uninitialized(shape, nullptr, kDataTypeOf<T>);
    ReadValues(out.mutable_data<T>(), out.Size(), big_endian, read);
    return out;
  }

  template <class Stored, Element T, class Convert = std::identity>
  Tensor Converted(const Convert& convert = {}) const {
    Tensor out = Tensor::Uninitialized(shape, nullptr, kDataTypeOf<T>);
    T* values = out.mutable_data<T>();
    ForPieces<Stored>(out.Size(), big_endian, read, [&](const auto& piece, size_t first) {
      std::transform(piece.begin(), piece.end(), values + first, convert);
    });
    return out;
  }

  /// For integers that may not fit a kInt: the first that does not makes the result float64.
  template <class Stored>
  Tensor Wide() const {
    Tensor out(shape, kInt);
    ForPieces<Stored>(out.Size(), big_endian, read, [&](const auto& piece, size_t first) {
      const auto fits = [](Stored value) { return std::in_range<int32_t>(value); };
      if (out.data_type() == kInt && std::all_of(piece.begin(), piece.end(), fits)) {
        std::copy(piece.begin(), piece.end(), out.mutable_data<int32_t>() + first);
        return;
      }
      out = out.AsType(kFloat64);
      double* values = out.mutable_data<double>() + first;
      for (const Stored value : piece) {
        const auto real = static_cast<double>(value);
        // The largest 64-bit integers round up to a value that does not convert back.
        const bool exact =
            sizeof(Stored) < 8 || (real < static_cast<double>(std::numeric_limits<Stored>::max()) &&
                                   static_cast<Stored>(real) == value);
        Require(exact, "holds the integer {}, which float64 would round; save the array as floats",
                value);
        *values++ = real;
      }
    });
    return out;
  }
};

}  // namespace

ElementFormat FormatOf(DataType type) {
  const TypeKind kind = KindOf(type);
  Require(kind != TypeKind::kSparse, "sparse rows cannot be written as an array");
  if (type == kBfloat16) return {ElementFormat::kBrainFloat, SizeOf(type)};
  constexpr std::array kKinds = {ElementFormat::kBool, ElementFormat::kUnsigned,
                                 ElementFormat::kSigned, ElementFormat::kFloat};
  return {kKinds.at(static_cast<size_t>(kind)), SizeOf(type)};
}

std::string Name(const ElementFormat& format) {
  constexpr std::array kStems = {"bool", "uint", "int", "float", "bfloat"};
  const std::string stem = kStems.at(format.kind);
  return format.kind == ElementFormat::kBool ? stem : stem + std::to_string(8 * format.size);
}

uint64_t ByteCount(const Shape& shape, const ElementFormat& format) {
  Require(shape.size() <= kMaxRank, "the array has {} axes, but the limit is {}", shape.size(),
          kMaxRank);
  constexpr uint64_t kMaxElements = uint64_t{1} << 56U;
  uint64_t count = 1;  // Without the axes of size 0, for strides must not overflow either.
  for (const size_t size : shape) {
    Require(size <= kMaxElements / count, "the shape {} is too large for any array", shape);
    count *= std::max<size_t>(size, 1);
  }
  return Product(shape) * format.size;
}

uint64_t DecodeUnsigned(std::string_view bytes, bool big_endian) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    value = (value << 8U) | static_cast<uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

std::string EncodeLittleEndian(uint64_t value, size_t size) {
  return {reinterpret_cast<const char*>(&value), std::min(size, sizeof(value))};
}

Tensor ReadElements(const Shape& shape, const ElementFormat& format, const ByteReader& read) {
  const ElementDecoder decode{shape, format.big_endian, read};
  const size_t size = format.size;
  switch (format.kind) {
    case ElementFormat::kBool:
      return decode.Converted<uint8_t, uint8_t>([](uint8_t value) { return value != 0; });
    case ElementFormat::kUnsigned:
      if (size == 1) return decode.Direct<uint8_t>();
      if (size == 2) return decode.Converted<uint16_t, int32_t>();
      return size == 4 ? decode.Wide<uint32_t>() : decode.Wide<uint64_t>();
    case ElementFormat::kSigned:
      if (size == 1) return decode.Converted<int8_t, int32_t>();
      if (size == 2) return decode.Converted<int16_t, int32_t>();
      return size == 4 ? decode.Direct<int32_t>() : decode.Wide<int64_t>();
    case ElementFormat::kFloat:
      if (size == 2) return decode.Converted<Float16, float>(Convert<float, Float16>);
      return size == 4 ? decode.Direct<float>() : decode.Direct<double>();
    case ElementFormat::kBrainFloat:
      break;
  }
  return decode.Converted<Bfloat16, float>(Convert<float, Bfloat16>);
}

void ForRowRuns(const Tensor& tensor, const std::function<void(Tensor)>& use) {
  constexpr size_t kRunElements = size_t{1} << 23U;
  if (tensor.Size() <= kRunElements) return use(tensor);
  const size_t rows = tensor.shape(0);
  const size_t step = std::max<size_t>(kRunElements / (tensor.Size() / rows), 1);
  for (size_t first = 0; first < rows; first += step)
    use(SliceRows(tensor, first, std::min(first + step, rows)));
}

void WriteElements(const Tensor& tensor, const ByteSink& sink) {
  if (tensor.Size() == 0) return;
  ForRowRuns(tensor, [&](const Tensor& run) {
    const Tensor rows = Contiguous(run);
    const Tensor host = rows.device()->is_host() ? rows : rows.ToHost();
    sink({static_cast<const char*>(host.address()), host.MemSize()});
  });
}

}  // namespace singa
