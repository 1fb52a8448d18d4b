#pragma once

#include <string>

#include "singa-like/core/log.h"
#include "singa-like/train/train.h"
#include "train/stopwatch.h"

namespace singa::cli {

/// Shows training on standard error: a bar on a terminal, and elsewhere a plain line now and then.
/// While it lives, warnings go above the bar.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void Show(const TrainStatus& status);
  /// Writes a line that stays.
  void Line(const std::string& text);

 private:
  bool terminal_;
  Stopwatch since_line_;
  WarningHandler previous_handler_;
};

}  // namespace singa::cli
