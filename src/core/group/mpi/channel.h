#pragma once

#include <mpi.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace singa::mpi {

using Seconds = std::chrono::duration<double>;

/// A communicator whose waits end when another process gives up.
///
/// MPI cannot cancel a collective. So a process that stops sends its right neighbour a notice of
/// how many waits it completed. All processes make the same waits in the same order: a later one
/// will never complete, and a process that stops for this reason passes the lowest number on. An
/// earlier one is given a moment, since a broadcast or an exchange can complete in one process and
/// still lack a third in another.
class Channel {
 public:
  Channel();

  size_t rank() const { return rank_; }
  size_t size() const { return size_; }
  MPI_Comm communicator() const { return work_; }
  /// For agreeing on what went wrong, when communicator() has operations that will never end.
  MPI_Comm control() const { return control_; }
  bool broken() const { return !fault_.empty(); }

  /// Throws for a status other than success, or if the channel is broken already.
  void Check(int status);
  /// Waits for an operation on communicator(), or throws PeerStopped.
  void Wait(MPI_Request* request);
  /// Waits for an operation on control(), for at most `patience`.
  void WaitAtMost(Seconds patience, MPI_Request* request);
  /// For a wait outside MPI to call over and over. It throws PeerStopped a moment after a notice.
  void RequireOthers();
  Seconds timeout() const { return timeout_; }

  /// Tells the others not to wait for this process.
  void Stop() { Notify(false); }
  /// After all have agreed that some stopped: replaces communicator().
  void Reopen();
  /// Before MPI ends.
  void Leave();

 private:
  enum NoticeEntry { kWaits, kLeaves, kNoticeEntries };
  using Notice = std::array<uint64_t, kNoticeEntries>;

  void Open();
  void Notify(bool leaving);
  /// Whether the left neighbour's notice has come.
  bool Notified();
  /// Calls `watch` while it waits.
  void Spin(Seconds patience, MPI_Request* request, const std::function<void()>& watch);
  [[noreturn]] void Break(const std::string& fault);
  int left() const { return (rank_ + size_ - 1) % size_; }

  int rank_ = 0, size_ = 1;
  Seconds timeout_;
  MPI_Comm work_ = MPI_COMM_NULL, control_ = MPI_COMM_NULL;
  uint64_t waits_ = 0;
  std::optional<std::chrono::steady_clock::time_point> passed_on_;
  Notice sent_ = {}, received_ = {};
  MPI_Request sending_ = MPI_REQUEST_NULL, receiving_ = MPI_REQUEST_NULL;
  std::string fault_;
};

}  // namespace singa::mpi
