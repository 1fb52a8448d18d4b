#pragma once

#include <fmt/format.h>

#include <string>

namespace singa {

/// "1,234,567"
inline std::string Grouped(double count) {
  std::string digits = fmt::format("{:.0f}", count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

}  // namespace singa
