#include "core/group/mpi/transport.h"

#include <algorithm>
#include <climits>
#include <iterator>
#include <utility>

namespace singa::mpi {
namespace {

/// How long a process that has failed waits for the others, before it ends and the launcher ends
/// them.
constexpr Seconds kGrace{10};

/// MPI counts in an int. Calls use(address, count) for each piece of x, in units of `bytes`.
template <class Use>
void ForPieces(Tensor& x, size_t bytes, const Use& use) {
  constexpr size_t kPieceBytes = size_t{1} << 28U;
  auto* const memory = static_cast<std::byte*>(x.mutable_address());
  for (size_t first = 0; first < x.MemSize(); first += kPieceBytes) {
    use(memory + first, static_cast<int>(std::min(kPieceBytes, x.MemSize() - first) / bytes));
  }
}

/// The bytes of each process's rows, and below them their offsets.
Tensor BytesAndOffsets(std::span<const size_t> rows, const Tensor& x) {
  Require(x.MemSize() <= INT_MAX, "one exchange takes up to 2 GiB, got {} bytes", x.MemSize());
  const size_t row_bytes = Product(SampleShape(x.shape())) * SizeOf(x.data_type());
  std::vector<int32_t> table(2 * rows.size());
  for (size_t i = 0, offset = 0; i < rows.size(); offset += rows[i++] * row_bytes) {
    table[i] = static_cast<int32_t>(rows[i] * row_bytes);
    table[rows.size() + i] = static_cast<int32_t>(offset);
  }
  return Tensor::From({2, rows.size()}, table);
}

}  // namespace

MPI_Request* MpiTransport::Begin(std::vector<Tensor> memory) {
  channel_.Check(MPI_SUCCESS);
  just_settled_ = false;
  return &running_.emplace_back(Operation{.memory = std::move(memory)}).request;
}

void MpiTransport::FinishFrom(size_t first) {
  for (size_t i = first; i < running_.size(); ++i) channel_.Wait(&running_[i].request);
  running_.resize(first);
}

void MpiTransport::StartSum(Tensor x) {
  MPI_Datatype type = x.data_type() == kFloat64 ? MPI_DOUBLE : MPI_FLOAT;
  ForPieces(x, SizeOf(x.data_type()), [&](void* piece, int count) {
    channel_.Check(MPI_Iallreduce(MPI_IN_PLACE, piece, count, type, MPI_SUM,
                                  channel_.communicator(), Begin({x})));
  });
}

void MpiTransport::Sum(Tensor x) {
  const size_t first = running_.size();
  StartSum(std::move(x));
  FinishFrom(first);
}

// MPI advances its operations only within its calls, by one round of messages in each.
void MpiTransport::Poll() {
  for (Operation& operation : running_) {
    int done = 0;
    channel_.Check(MPI_Test(&operation.request, &done, MPI_STATUS_IGNORE));
  }
}

void MpiTransport::Broadcast(Tensor x, size_t from) {
  const size_t first = running_.size();
  ForPieces(x, 1, [&](void* piece, int count) {
    channel_.Check(MPI_Ibcast(piece, count, MPI_BYTE, static_cast<int>(from),
                              channel_.communicator(), Begin({x})));
  });
  FinishFrom(first);
}

void MpiTransport::Exchange(const Tensor& sent, std::span<const size_t> to, Tensor received,
                            std::span<const size_t> from) {
  const size_t first = running_.size();
  const Tensor out = BytesAndOffsets(to, sent);
  const Tensor in = BytesAndOffsets(from, received);
  const auto* outs = out.data<int32_t>();
  const auto* ins = in.data<int32_t>();
  channel_.Check(MPI_Ialltoallv(sent.address(), outs, outs + size(), MPI_BYTE,
                                received.mutable_address(), ins, ins + size(), MPI_BYTE,
                                channel_.communicator(), Begin({sent, received, out, in})));
  FinishFrom(first);
}

void MpiTransport::Agree(Seconds patience, const Tensor& x,
                         const std::function<int(void*, MPI_Request*)>& start) {
  MPI_Request* request = Begin({x});
  channel_.Check(start(Tensor(x).mutable_address(), request));
  channel_.WaitAtMost(patience, request);
  running_.pop_back();
}

Verdict MpiTransport::Settle(const Outcome& mine) {
  if (mine.kind != Outcome::kDone) channel_.Stop();
  // The one that failed gives up first, since it knows the cause.
  const Seconds patience = mine.kind == Outcome::kDone          ? channel_.timeout()
                           : mine.kind == Outcome::kPeerStopped ? 2 * kGrace
                                                                : kGrace;
  const auto count = static_cast<int>(size());
  std::vector<int32_t> own(2 * size());  // Each process's kind, then its message's length.
  own[rank()] = mine.kind;
  own[size() + rank()] = static_cast<int32_t>(std::min<size_t>(mine.message.size(), 1U << 16U));
  const Tensor all = Tensor::From({own.size()}, own);
  Agree(patience, all, [&](void* values, MPI_Request* request) {
    return MPI_Iallreduce(MPI_IN_PLACE, values, 2 * count, MPI_INT32_T, MPI_SUM, channel_.control(),
                          request);
  });

  const std::span kinds(all.data<int32_t>(), size());
  const auto by_itself = [](int32_t kind) { return std::min<int32_t>(kind, Outcome::kBadInput); };
  const auto first =
      static_cast<int>(std::ranges::max_element(kinds, {}, by_itself) - kinds.begin());
  Verdict verdict = {{static_cast<Outcome::Kind>(kinds[first])},
                     static_cast<size_t>(first),
                     std::ranges::min(kinds) >= Outcome::kBadInput};
  if (verdict.outcome.kind == Outcome::kDone) return verdict;

  const int length = all.data<int32_t>()[count + first];
  std::vector<uint8_t> text(mine.message.begin(), mine.message.end());
  text.resize(length);
  const Tensor message = Tensor::From({text.size()}, text);
  Agree(channel_.timeout(), message, [&](void* bytes, MPI_Request* request) {
    return MPI_Ibcast(bytes, length, MPI_BYTE, first, channel_.control(), request);
  });
  verdict.outcome.message.assign(static_cast<const char*>(message.address()), length);
  std::ranges::move(std::exchange(running_, {}), std::back_inserter(dropped_));
  channel_.Reopen();
  just_settled_ = true;
  return verdict;
}

}  // namespace singa::mpi
