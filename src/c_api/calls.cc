#include "c_api/calls.h"

#include <new>

#include "core/memory.h"
#include "singa-like/core/log.h"
#include "singa-like/train/train.h"

namespace singa::c_api {
namespace {

// Holding the exception keeps its message without a copy, for which there may be no memory.
thread_local std::exception_ptr last_failure;
thread_local const char* last_message = "";

}  // namespace

singa_status StatusOfException() noexcept {
  last_failure = std::current_exception();
  const auto note = [](const char* message, singa_status status) {
    last_message = message;
    return status;
  };
  try {
    throw;
  } catch (const OutOfMemory& error) {
    return note(error.what(), SINGA_OUT_OF_MEMORY);
  } catch (const InputError& error) {
    return note(error.what(), SINGA_BAD_INPUT);
  } catch (const DivergenceError& error) {
    return note(error.what(), SINGA_DIVERGED);
  } catch (const Interrupted& error) {
    return note(error.what(), SINGA_STOPPED);
  } catch (const std::bad_alloc&) {
    return note("out of memory", SINGA_OUT_OF_MEMORY);
  } catch (const std::exception& error) {
    return note(error.what(), SINGA_FAILED);
  } catch (...) {
    return note("a callback threw an exception", SINGA_FAILED);
  }
}

std::vector<std::string> TextsOf(const char* const* texts, size_t count, const char* name) {
  std::vector<std::string> all;
  for (const char* text : ArrayOf(texts, count, name)) {
    Require(text != nullptr, "{}[{}] is NULL", name, all.size());
    all.emplace_back(text);
  }
  return all;
}

}  // namespace singa::c_api

const char* singa_last_error() { return singa::c_api::last_message; }

const char* singa_version() { return SINGA_VERSION; }

singa_status singa_set_warning_handler(void (*handler)(const char*, void*), void* user) {
  const auto forward = [=](const std::string& message) { handler(message.c_str(), user); };
  return singa::c_api::Attempt([&] {
    singa::SetWarningHandler(handler != nullptr ? singa::WarningHandler(forward) : nullptr);
  });
}
