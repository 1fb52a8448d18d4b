#include "cli/stop_signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

#include "core/group/launch.h"
#include "singa-like/core/error.h"

namespace singa::cli {
namespace {

std::atomic<bool> can_ask = false;
std::atomic<bool> asked = false;
// A launcher also signals the others when one has ended, and says so itself.
std::atomic<bool> launched = false;

// Only a second Ctrl-C exits at once, since a closing terminal or `timeout` sends its signal twice.
void OnStopSignal(int signal) {
  if (can_ask && (!asked.exchange(true) || signal != SIGINT)) return;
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
  struct sigaction hangup = {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // Not under nohup.
}

StopRequests::StopRequests() { can_ask = true; }
StopRequests::~StopRequests() { can_ask = false; }
bool StopRequests::pending() { return asked; }

void SaveBeforeStopping(const std::string& path, const std::function<void()>& save) {
  {
    const StopRequests requests;
    save();
  }
  if (StopRequests::pending()) throw Error("interrupted, after saving " + path);
}

}  // namespace singa::cli
