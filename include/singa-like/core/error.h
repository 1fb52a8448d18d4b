#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "singa-like/core/shape.h"

namespace singa {

/// Every failure of the library. It never aborts.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  /// Puts "place: " before the message. Call it in a handler and rethrow, which keeps the type.
  void AddPlace(const std::string& place) {
    std::runtime_error::operator=(std::runtime_error(place + ": " + what()));
  }
};

/// A wrong call, setting or file: something that the caller can correct.
class InputError : public Error {
 public:
  using Error::Error;
};

/// An index that is outside its axis, or is no index at all.
class IndexError : public InputError {
 public:
  using InputError::InputError;
};

namespace internal {

// A Shape is a standard type, so it is not ours to give it a formatter.
inline std::string Printable(const Shape& shape) { return ToString(shape); }
template <class T>
const T& Printable(const T& value) {
  return value;  // NOLINT(bugprone-return-const-ref-from-parameter): used within one expression
}
template <class... Args>
using Message = fmt::format_string<decltype(Printable(std::declval<const Args&>()))...>;

}  // namespace internal

/// Throws an InputError. A message says what was expected, what came, and the remedy. The
/// arguments are fmt's, and Shapes.
template <class... Args>
[[noreturn]] void Reject(internal::Message<Args...> message, const Args&... args) {
  throw InputError(fmt::format(message, internal::Printable(args)...));
}

template <class... Args>
void Require(bool condition, internal::Message<Args...> message, const Args&... args) {
  if (!condition) Reject<Args...>(message, args...);
}

/// Returns work(), and puts `place` before the message of any Error that it throws.
template <class Work>
decltype(auto) At(const std::string& place, const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    error.AddPlace(place);
    throw;
  }
}

}  // namespace singa
