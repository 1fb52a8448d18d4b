#include "core/group/mpi/channel.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <thread>

#include "core/group/transport.h"

namespace singa::mpi {
namespace {

using Clock = std::chrono::steady_clock;

/// How long a wait goes on that a neighbour completed before it stopped.
constexpr Seconds kLastChance{2};
constexpr const char* kStopped = "another process has stopped its work";

Seconds TimeoutFromEnvironment() {
  const char* text = std::getenv("SINGA_MPI_TIMEOUT");
  if (text == nullptr) return std::chrono::minutes(30);
  char* end = nullptr;
  const double seconds = std::strtod(text, &end);
  Require(*end == '\0' && seconds > 0, "SINGA_MPI_TIMEOUT must be seconds above 0, not \"{}\"",
          text);
  return Seconds(seconds);
}

}  // namespace

Channel::Channel() : timeout_(TimeoutFromEnvironment()) {
  Check(MPI_Comm_dup(MPI_COMM_WORLD, &control_));
  Check(MPI_Comm_set_errhandler(control_, MPI_ERRORS_RETURN));
  Check(MPI_Comm_rank(control_, &rank_));
  Check(MPI_Comm_size(control_, &size_));
  Open();
}

void Channel::Open() {
  waits_ = 0;
  passed_on_.reset();
  Check(MPI_Comm_dup(control_, &work_));
  Check(MPI_Irecv(received_.data(), kNoticeEntries, MPI_UINT64_T, left(), 0, work_, &receiving_));
}

void Channel::Break(const std::string& fault) {
  fault_ = fault;
  throw Error(fault);
}

void Channel::Check(int status) {
  if (broken()) throw Error(fault_);
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text = {};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  Break(fmt::format("the connection to another process failed ({})", text.data()));
}

void Channel::Spin(Seconds patience, MPI_Request* request, const std::function<void()>& watch) {
  const auto start = Clock::now();
  for (int done = 0;;) {
    Check(MPI_Test(request, &done, MPI_STATUS_IGNORE));
    if (done != 0) return;
    watch();
    const Seconds waited = Clock::now() - start;
    if (waited > patience) {
      Break(
          fmt::format("another process has not answered for {:g} s; if it needs longer, raise "
                      "SINGA_MPI_TIMEOUT, or else check its machine and the network",
                      patience.count()));
    }
    // The one that is waited for may need this core.
    if (waited > std::chrono::milliseconds(250)) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    } else if (waited > std::chrono::microseconds(100)) {
      std::this_thread::yield();
    }
  }
}

bool Channel::Notified() {
  int done = 0;
  Check(MPI_Test(&receiving_, &done, MPI_STATUS_IGNORE));
  return done != 0;
}

void Channel::Wait(MPI_Request* request) {
  std::optional<Clock::time_point> notified;
  Spin(timeout_, request, [&] {
    if (!Notified()) return;
    if (!notified) notified = Clock::now();
    const bool leaves = received_[kLeaves] != 0;
    if (waits_ < received_[kWaits] && (leaves || Clock::now() - *notified < kLastChance)) return;
    if (!leaves) throw PeerStopped(kStopped);
    Break(
        fmt::format("process {} has ended, but process {} still waits for it; all must make the "
                    "same calls",
                    left(), rank_));
  });
  ++waits_;
}

void Channel::WaitAtMost(Seconds patience, MPI_Request* request) {
  Spin(patience, request, [] {});
}

// Such waits are not counted, so any may still complete. The notice is passed on first, or the
// moments would add up around the ring. A process that leaves may well have done its part.
void Channel::RequireOthers() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized != 0 || !Notified() || received_[kLeaves] != 0) return;
  Stop();
  if (!passed_on_) passed_on_ = Clock::now();
  if (Clock::now() - *passed_on_ > kLastChance) throw PeerStopped(kStopped);
}

void Channel::Notify(bool leaving) {
  if (sending_ != MPI_REQUEST_NULL) return;
  sent_ = {Notified() ? std::min(waits_, received_[kWaits]) : waits_, leaving ? 1U : 0U};
  Check(MPI_Isend(sent_.data(), kNoticeEntries, MPI_UINT64_T, (rank_ + 1) % size_, 0, work_,
                  &sending_));
}

// The old communicator cannot be freed while its operations are unfinished.
void Channel::Reopen() {
  Stop();
  WaitAtMost(timeout_, &sending_);
  WaitAtMost(timeout_, &receiving_);
  Open();
}

void Channel::Leave() {
  Notify(true);
  WaitAtMost(Seconds::max(), &sending_);
  WaitAtMost(Seconds::max(), &receiving_);
}

}  // namespace singa::mpi
