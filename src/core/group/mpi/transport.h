#pragma once

#include <deque>
#include <vector>

#include "core/group/mpi/channel.h"
#include "core/group/transport.h"

namespace singa::mpi {

/// All operations are MPI's non-blocking ones, so that a wait can be given up.
class MpiTransport : public Transport {
 public:
  size_t rank() const override { return channel_.rank(); }
  size_t size() const override { return channel_.size(); }
  bool broken() const override { return channel_.broken(); }

  void Sum(Tensor x) override;
  void StartSum(Tensor x) override;
  void Poll() override;
  void FinishSums() override { FinishFrom(0); }
  void Broadcast(Tensor x, size_t from) override;
  void Exchange(const Tensor& sent, std::span<const size_t> to, Tensor received,
                std::span<const size_t> from) override;
  PeerWatch Watch() override {
    return {[this] { channel_.RequireOthers(); }, channel_.timeout()};
  }
  Verdict Settle(const Outcome& mine) override;

  /// Whether no process can be waiting to hear why this one ends.
  bool just_settled() const { return just_settled_; }
  void Leave() { channel_.Leave(); }

 private:
  struct Operation {
    MPI_Request request = MPI_REQUEST_NULL;
    std::vector<Tensor> memory;
  };

  /// The request for a new operation, which keeps this memory.
  MPI_Request* Begin(std::vector<Tensor> memory);
  /// Waits for the operations from this one on.
  void FinishFrom(size_t first);
  /// An operation on the control communicator, in place on a new tensor.
  void Agree(Seconds patience, const Tensor& x,
             const std::function<int(void*, MPI_Request*)>& start);

  Channel channel_;
  std::deque<Operation> running_;
  std::vector<Operation> dropped_;  // MPI may still write to them.
  bool just_settled_ = false;
};

}  // namespace singa::mpi
