// The cases run in a child process, which sends a line of JSON for each. A GPU stays unusable after
// some faults, and a driver can crash or hang, so then another child goes on with the next op.
#include "cli/device_check.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <utility>

#include "check/checker.h"
#include "cli/output.h"
#include "core/muted_warnings.h"
#include "singa-like/core/platform.h"

namespace singa::cli {
namespace {

using check::AllCases;
using check::kModes;

constexpr unsigned kSecondsForACase = 30;
constexpr size_t kShownForAnOp = 3;  // Failures in one precision. --json has all.

/// A case in a mode, by their positions.
struct Turn {
  size_t mode = 0, op_case = 0;
};

/// Sends {"device"} or {"unavailable"}, and then {"error"} for each case of the mode from `first`
/// on, which is empty if it passed. After {"fatal"} it stops.
void CheckInChild(const std::string& name, Turn first, FILE* out) {
  const auto send = [&](const char* key, const std::string& text) {
    fmt::print(out, "{}\n", Json{{key, text}}.dump(-1, ' ', false, Json::error_handler_t::replace));
    std::fflush(out);
    alarm(kSecondsForACase);
  };
  alarm(kSecondsForACase);
  const check::Mode& mode = kModes[first.mode];
  std::shared_ptr<Device> device;
  try {
    std::optional<MutedWarnings> of_speed;
    if (first.mode > 0) of_speed.emplace();
    device = Platform::CreateDevice(name, {.precision = mode.precision});
  } catch (const Error& error) {
    return send("unavailable", error.what());
  }
  send("device", fmt::format("{}: {}", device->name(), device->description()));
  check::Checker checker(device, mode);
  for (size_t i = first.op_case; i < AllCases().size(); ++i) {
    const std::string error = checker.Check(AllCases()[i]);
    if (!error.empty() && !checker.DeviceAnswers()) return send("fatal", error);
    send("error", error);
  }
}

/// A process that runs CheckInChild.
class Child {
 public:
  Child(const std::string& name, Turn first) {
    int ends[2];
    id_ = pipe(ends) == 0 ? fork() : -1;
    if (id_ < 0)
      throw Error(fmt::format("cannot start a process for the check: {}", std::strerror(errno)));
    close(ends[id_ == 0 ? 0 : 1]);
    stream_ = id_ == 0 ? fdopen(ends[1], "w") : fdopen(ends[0], "r");
    if (id_ != 0) return;
    // NOLINTNEXTLINE(bugprone-exception-escape): the child must end, not unwind the parent's stack.
    [&]() noexcept { CheckInChild(name, first, stream_); }();
    _exit(0);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    std::fclose(stream_);
    if (id_ > 0) waitpid(id_, nullptr, 0);
  }

  /// Its next message. If it has ended without one, that is {"fatal"}.
  Json Receive() {
    std::string line;
    for (int c = 0; (c = std::fgetc(stream_)) != EOF; line += static_cast<char>(c)) {
      if (c == '\n') return Json::parse(line);
    }
    int status = 0;
    waitpid(std::exchange(id_, -1), &status, 0);
    if (!WIFSIGNALED(status))
      return {{"fatal", fmt::format("the process ended with the status {}", WEXITSTATUS(status))}};
    if (WTERMSIG(status) == SIGALRM)
      return {{"fatal", fmt::format("there was no answer within {} s", kSecondsForACase)}};
    return {{"fatal", fmt::format("the process crashed: {}", strsignal(WTERMSIG(status)))}};
  }

 private:
  pid_t id_ = -1;
  FILE* stream_ = nullptr;
};

class DeviceCheck {
 public:
  DeviceCheck(std::string name, bool json) : name_(std::move(name)), json_(json) {}

  void Run() {
    for (size_t mode = 0; mode < kModes.size(); ++mode) {
      const size_t before = passed_;
      available_ = true;
      for (Turn turn = {mode, 0}; available_ && turn.op_case < AllCases().size();) RunChild(turn);
      if (available_)
        Say("{}: {} of {} cases passed", kModes[mode].name, passed_ - before, AllCases().size());
    }
    if (json_) {
      PrintJson({{"device", device_},
                 {"passed", passed_},
                 {"failed", failed_},
                 {"failures", failures_},
                 {"skipped", skipped_}});
    }
    Say("{} passed, {} failed", passed_, failed_);
    if (failed_ > 0)
      throw Error("do not trust this device's results; send this output with a bug report");
  }

 private:
  template <class... Args>
  void Say(fmt::format_string<Args...> line, Args&&... args) const {
    if (!json_) Print(fmt::format(line, std::forward<Args>(args)...) + '\n');
  }

  /// Moves `turn` past the cases that one child gets through.
  void RunChild(Turn& turn) {
    Child child(name_, turn);
    const Json opening = child.Receive();
    if (!opening.contains("device")) return NoDevice(turn, opening);
    if (device_.empty()) Say("singa-like {} on {}", SINGA_VERSION, device_ = opening["device"]);
    while (turn.op_case < AllCases().size()) {
      const Json message = child.Receive();
      const bool fatal = message.contains("fatal");
      const std::string error = message[fatal ? "fatal" : "error"];
      if (error.empty()) {
        ++passed_;
        ++turn.op_case;
        continue;
      }
      // Each further case of the op would most likely cost another start.
      const std::string& op = AllCases()[turn.op_case].op;
      const auto others = std::span(AllCases()).subspan(turn.op_case + 1);
      const size_t left_out =
          fatal ? std::ranges::find_if(others, [&](const auto& other) { return other.op != op; }) -
                      others.begin()
                : 0;
      Fail(turn, left_out > 0
                     ? fmt::format("{}; the op's next {} cases count as failed", error, left_out)
                     : error);
      failed_ += 1 + left_out;
      turn.op_case += 1 + left_out;
      if (fatal) return;
    }
  }

  /// Only tf32 and bfloat16 are for a device to decline.
  void NoDevice(const Turn& turn, const Json& opening) {
    const std::string reason = opening.front();
    if (opening.contains("unavailable") && device_.empty()) throw InputError(reason);
    available_ = false;
    const check::Mode& mode = kModes[turn.mode];
    if (opening.contains("unavailable") && turn.op_case == 0 &&
        mode.precision != Precision::kStrict) {
      skipped_.push_back({{"precision", mode.name}, {"reason", reason}});
      return Say("{}: skipped: {}", mode.name, reason);
    }
    Fail(turn,
         "the device cannot be opened, so this and all later cases count as failed: " + reason);
    failed_ += AllCases().size() - turn.op_case;
  }

  void Fail(const Turn& turn, const std::string& error) {
    const check::OpCase& op_case = AllCases()[turn.op_case];
    const char* const precision = kModes[turn.mode].name;
    failures_.push_back(
        {{"op", op_case.op}, {"shape", op_case.shape}, {"precision", precision}, {"error", error}});
    const size_t count = ++failures_of_[{turn.mode, op_case.op}];
    if (count <= kShownForAnOp)
      Say("FAILED {}, {}, {}: {}", op_case.op, op_case.shape, precision, error);
    if (count == kShownForAnOp + 1)
      Say("FAILED {}, {}: further cases; --json lists them", op_case.op, precision);
  }

  std::string name_;
  bool json_;
  std::string device_;
  bool available_ = true;  // In the mode that is being checked.
  size_t passed_ = 0, failed_ = 0;
  std::map<std::pair<size_t, std::string>, size_t> failures_of_;  // By mode and op.
  Json failures_ = Json::array(), skipped_ = Json::array();
};

}  // namespace

void CheckDevice(const std::string& name, bool json) { DeviceCheck(name, json).Run(); }

}  // namespace singa::cli
