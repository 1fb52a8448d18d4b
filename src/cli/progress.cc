#include "cli/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "cli/output.h"
#include "train/report/summary.h"

namespace singa::cli {
namespace {

constexpr double kSecondsBetweenLines = 10;
constexpr const char* kClearLine = "\r\x1b[K";

bool CanRedraw() {
  const char* term = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (term == nullptr || std::string_view(term) != "dumb");
}

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressDisplay::ProgressDisplay()
    : terminal_(CanRedraw()),
      previous_handler_(
          SetWarningHandler([this](const std::string& text) { Line("warning: " + text); })) {}

ProgressDisplay::~ProgressDisplay() {
  if (terminal_) Tell(kClearLine);
  SetWarningHandler(previous_handler_);
}

void ProgressDisplay::Show(const TrainStatus& status) {
  const double share = static_cast<double>(status.steps_done) / static_cast<double>(status.steps);
  const std::string epoch = fmt::format("epoch {}/{}", status.epoch, status.epochs);
  const std::string figures =
      fmt::format("{:3}%  loss {}  {} {}s/s  {} left", static_cast<int>(100 * share),
                  Figure(status.train.loss), Grouped(status.samples_per_second),
                  CountedThing(status.train), Duration(status.seconds_left));
  if (!terminal_) {
    if (since_line_.seconds() >= kSecondsBetweenLines) Line(epoch + " " + figures);
    return;
  }

  // The bar's length does not follow the figures', or it would jitter. A line that wrapped could
  // not be redrawn.
  constexpr size_t kRoomForText = 66;
  const size_t width = TerminalWidth() - 1;
  const size_t length = std::min<size_t>(width - std::min(width, kRoomForText), 40);
  const auto filled = static_cast<size_t>(share * static_cast<double>(length));
  const std::string bar =
      length < 5 ? "" : fmt::format("[{:<{}}]", std::string(filled, '=') + '>', length + 1);
  Tell(fmt::format("\r{:.{}}\x1b[K", fmt::format("{} {}{}", epoch, bar, figures), width));
}

void ProgressDisplay::Line(const std::string& text) {
  Tell(fmt::format("{}{}\n", terminal_ ? kClearLine : "", text));
  since_line_ = {};
}

}  // namespace singa::cli
