#pragma once

#include "singa-like/core/log.h"

namespace singa {

/// Drops all warnings while it lives.
class MutedWarnings {
 public:
  MutedWarnings() : before_(SetWarningHandler([](const std::string& /*message*/) {})) {}
  MutedWarnings(const MutedWarnings&) = delete;
  MutedWarnings& operator=(const MutedWarnings&) = delete;
  ~MutedWarnings() { SetWarningHandler(before_); }

 private:
  WarningHandler before_;
};

/// Drops the warnings of this thread while it lives, and leaves other threads theirs.
class QuietThread {
 public:
  QuietThread();
  QuietThread(const QuietThread&) = delete;
  QuietThread& operator=(const QuietThread&) = delete;
  ~QuietThread();
};

}  // namespace singa
