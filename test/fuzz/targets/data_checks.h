// What the targets for data files share.
#pragma once

#include <stdexcept>
#include <string_view>

#include "data/dataset.h"

namespace singa::fuzz {

/// A finding that is no crash: a reader has given a wrong result.
inline void Expect(bool condition, const char* promise) {
  if (!condition) throw std::logic_error(promise);
}

/// Reads an array file, plain and through gzip, and then uses it as samples.
void CheckArrayFile(std::string_view bytes);

/// The first few samples of a set, which must be finite and have its shape.
std::vector<double> FirstValues(const Dataset& set);

}  // namespace singa::fuzz
