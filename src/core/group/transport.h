// What a Group needs of MPI, and what the module that has it exports.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "core/device/watched_link.h"
#include "singa-like/core/group.h"

namespace singa {

/// Thrown by a collective that cannot complete, because another process has stopped its work.
class PeerStopped : public Error {
 public:
  using Error::Error;
};

/// How a process's part of some common work ended.
struct Outcome {
  enum Kind { kDone, kPeerStopped, kBadInput, kFailed };
  Kind kind = kDone;
  std::string message = {};
};

/// The outcome of the first process that failed by itself, or else the worst.
struct Verdict {
  Outcome outcome;
  size_t rank = 0;
  bool all_failed = false;
};

/// Collective operations on row-major host tensors that have elements.
class Transport {
 public:
  virtual ~Transport() = default;
  /// Null gives a group of one.
  static std::shared_ptr<Group> GroupOver(std::unique_ptr<Transport> transport) {
    return std::shared_ptr<Group>(new Group(std::move(transport)));
  }

  virtual size_t rank() const = 0;
  virtual size_t size() const = 0;
  /// Whether a process has been lost, so that every further operation throws.
  virtual bool broken() const = 0;

  virtual void Sum(Tensor x) = 0;
  virtual void StartSum(Tensor x) = 0;
  virtual void Poll() = 0;
  virtual void FinishSums() = 0;
  virtual void Broadcast(Tensor x, size_t from) = 0;
  /// The counts are of rows. Either tensor may have none.
  virtual void Exchange(const Tensor& sent, std::span<const size_t> to, Tensor received,
                        std::span<const size_t> from) = 0;

  /// For waits that are not the transport's own. It must not outlive the transport.
  virtual PeerWatch Watch() { return {}; }

  /// Ends some common work. A failure wakes those who wait for this process, and drops all
  /// unfinished operations.
  virtual Verdict Settle(const Outcome& mine) = 0;
};

class TransportModule {
 public:
  /// The library's version that it was built with. This stays the first member.
  virtual const char* version() const = 0;
  /// Starts MPI, unless the program has done so. The transport must never be destroyed.
  virtual std::unique_ptr<Transport> Join() const = 0;

 protected:
  ~TransportModule() = default;
};

}  // namespace singa

extern "C" __attribute__((visibility("default"))) const singa::TransportModule*
SingaTransportModule();
