#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa::test {

/// Random choices that a seed decides, with every compiler and standard library. Roll at most once
/// among a call's arguments: compilers differ in which they evaluate first.
class Dice {
 public:
  explicit Dice(uint64_t seed) : generator_(seed) {}

  size_t Below(size_t end) { return generator_() % end; }
  size_t Between(size_t low, size_t high) { return low + Below(high - low + 1); }
  bool OneIn(size_t count) { return Below(count) == 0; }
  template <class T>
  T Pick(const std::vector<T>& choices) {
    return choices[Below(choices.size())];
  }
  /// `text` with one alternative of each <a|b|c>. They may be empty, and nest.
  std::string Expand(std::string_view text);
  /// float32 values from [low, high), on the host.
  Tensor Values(const Shape& shape, double low, double high);

 private:
  std::mt19937_64 generator_;
};

}  // namespace singa::test
