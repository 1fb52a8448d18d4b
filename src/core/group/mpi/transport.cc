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

/// MPI counts in an int. Calls use(first byte, bytes) for each piece of x.
template <class Use>
void ForPieces(const Tensor& x, const Use& use) {
  constexpr size_t kPieceBytes = size_t{1} << 28U;
  for (size_t first = 0; first < x.MemSize(); first += kPieceBytes) {
    use(first, static_cast<int>(std::min(kPieceBytes, x.MemSize() - first)));
  }
}

std::byte* ByteOf(Tensor& x, size_t byte) {
  return static_cast<std::byte*>(x.mutable_address()) + byte;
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
  // In place, Open MPI sums through a tree, whose root moves all the values 2·log₂ N times. From a
  // copy, with four processes or more, each moves them only twice.
  Tensor copy = size() >= 4 ? x.Clone() : Tensor();
  ForPieces(x, [&](size_t first, int bytes) {
    channel_.Check(MPI_Iallreduce(copy.empty() ? MPI_IN_PLACE : ByteOf(copy, first),
                                  ByteOf(x, first), bytes / static_cast<int>(SizeOf(x.data_type())),
                                  type, MPI_SUM, channel_.communicator(), Begin({x, copy})));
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
  ForPieces(x, [&](size_t byte, int bytes) {
    channel_.Check(MPI_Ibcast(ByteOf(x, byte), bytes, MPI_BYTE, static_cast<int>(from),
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
