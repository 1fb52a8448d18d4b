// The stand-ins of cuBLAS and cuDNN compute in float64, on copies of their operands.
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace singa::standin {

enum class Format { kFloat64, kFloat32, kTf32, kBfloat16 };

/// The nearest value of the format.
inline double Rounded(double x, Format format) {
  if (format == Format::kFloat64 || !std::isfinite(x)) return x;
  if (format == Format::kFloat32) return static_cast<float>(x);
  const int digits = format == Format::kTf32 ? 11 : 8;
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, digits)), exponent - digits);
}

inline size_t BytesOf(Format format) {
  return format == Format::kFloat64 ? 8 : format == Format::kBfloat16 ? 2 : 4;
}

inline double Read(const void* array, Format format, size_t i) {
  if (format == Format::kFloat64) return static_cast<const double*>(array)[i];
  if (format != Format::kBfloat16) return static_cast<const float*>(array)[i];
  return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(array)[i]} << 16);
}

/// array[i] = alpha·value + beta·array[i]. With beta 0 the old value is not read.
inline void Blend(double alpha, double value, double beta, void* array, Format format, size_t i) {
  const double sum = alpha * value + (beta != 0 ? beta * Read(array, format, i) : 0);
  const auto single = static_cast<float>(Rounded(sum, format));
  if (format == Format::kFloat64) {
    static_cast<double*>(array)[i] = sum;
  } else if (format == Format::kBfloat16) {
    static_cast<uint16_t*>(array)[i] = std::bit_cast<uint32_t>(single) >> 16;
  } else {
    static_cast<float*>(array)[i] = single;
  }
}

}  // namespace singa::standin
