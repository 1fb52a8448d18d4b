#pragma once

namespace singa::cli {

/// Makes Ctrl-C and SIGTERM end the program with a message and status 1.
void ExitOnStopSignals();

/// While it lives, the first of those signals only asks for a stop. A second one exits at once.
class StopRequests {
 public:
  StopRequests();
  StopRequests(const StopRequests&) = delete;
  StopRequests& operator=(const StopRequests&) = delete;
  ~StopRequests();

  static bool pending();
};

}  // namespace singa::cli
