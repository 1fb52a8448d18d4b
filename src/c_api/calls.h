// What the functions of the C API share: their handles, and the way from exceptions to statuses.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "singa-like/c_api.h"
#include "singa-like/io/model.h"

// NOLINTBEGIN(readability-identifier-naming): C's names.
struct singa_tensor {
  /// It becomes row-major on the host, in one of the API's types.
  explicit singa_tensor(const singa::Tensor& tensor);
  singa::Tensor values;
  const void* bytes = nullptr;
};

struct singa_model {
  singa::Model model;
};
// NOLINTEND(readability-identifier-naming)

namespace singa::c_api {

/// The status of the exception that is being handled, whose message becomes the thread's last
/// error.
singa_status StatusOfException() noexcept;

template <class Work>
singa_status Attempt(const Work& work) noexcept {
  try {
    work();
    return SINGA_OK;
  } catch (...) {
    return StatusOfException();
  }
}

template <class T>
T* NotNull(T* pointer, const char* name) {
  Require(pointer != nullptr, "{} is NULL", name);
  return pointer;
}

/// Makes a new handle of what make() returns.
template <class Handle, class Make>
singa_status Give(Handle** result, const Make& make) noexcept {
  return Attempt([&] {
    *NotNull(result, "the place for the result") = nullptr;
    *result = new Handle{make()};  // NOLINT(*-unhandled-exception-at-new): Attempt handles it
  });
}

/// A caller's array, which may be NULL if it is empty.
template <class T>
std::span<const T> ArrayOf(const T* first, size_t count, const char* name) {
  return {count == 0 ? first : NotNull(first, name), count};
}

std::vector<std::string> TextsOf(const char* const* texts, size_t count, const char* name);

/// The caller's options, or the defaults for NULL.
template <class Options>
Options OptionsOf(const Options* given, const Options& defaults) {
  if (given == nullptr) return defaults;
  Require(given->size == sizeof(Options),
          "options.size is {}, but version {} knows options of {} bytes; start from the header's "
          "defaults",
          given->size, singa_version(), sizeof(Options));
  return *given;
}

}  // namespace singa::c_api
