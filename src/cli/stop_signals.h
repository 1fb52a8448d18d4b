#pragma once

#include <functional>
#include <string>

namespace singa::cli {

/// Makes Ctrl-C, SIGTERM and SIGHUP end the program with a message and status 1.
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

/// Calls save(), which writes `path`. A stop waits for it, so that no half of a file is left
/// behind.
void SaveBeforeStopping(const std::string& path, const std::function<void()>& save);

}  // namespace singa::cli
