#include "singa-like/core/log.h"

#include <cstdio>
#include <mutex>
#include <utility>

#include "core/muted_warnings.h"

namespace singa {
namespace {

std::mutex handler_mutex;
WarningHandler warning_handler;
thread_local int quiet_scopes = 0;

}  // namespace

QuietThread::QuietThread() { ++quiet_scopes; }
QuietThread::~QuietThread() { --quiet_scopes; }

void Warn(const std::string& message) {
  if (quiet_scopes > 0) return;
  std::unique_lock lock(handler_mutex);
  const WarningHandler handler = warning_handler;
  lock.unlock();
  if (handler) {
    handler(message);
  } else {
    std::fprintf(stderr, "warning: %s\n", message.c_str());
  }
}

WarningHandler SetWarningHandler(WarningHandler handler) {
  const std::scoped_lock lock(handler_mutex);
  return std::exchange(warning_handler, std::move(handler));
}

}  // namespace singa
