#include "cli/stop_signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

#include "core/group/launch.h"

namespace singa::cli {
namespace {

std::atomic<bool> can_ask = false;
std::atomic<bool> asked = false;
// A launcher also signals the others when one has ended, and says so itself.
std::atomic<bool> launched = false;

void OnStopSignal(int /*signal*/) {
  if (can_ask && !asked.exchange(true)) return;
  if (launched) _exit(1);
  constexpr std::string_view kMessage = "\nerror: interrupted\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(1);
}

}  // namespace

void ExitOnStopSignals() {
  launched = ReadLaunch().size > 1;
  struct sigaction action = {};
  action.sa_handler = OnStopSignal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

StopRequests::StopRequests() { can_ask = true; }
StopRequests::~StopRequests() { can_ask = false; }
bool StopRequests::pending() { return asked; }

}  // namespace singa::cli
