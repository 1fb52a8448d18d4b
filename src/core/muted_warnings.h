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

}  // namespace singa
