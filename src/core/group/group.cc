#include "singa-like/core/group.h"

#include <algorithm>
#include <exception>
#include <mutex>
#include <numeric>
#include <set>
#include <utility>

#include "core/device/watched_link.h"
#include "core/group/transport.h"
#include "core/tensor/dispatch.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// What a transport takes: x itself if it can.
Tensor RowMajorOnHost(const Tensor& x) {
  return Contiguous(x.device()->is_host() ? x : x.ToHost());
}

void CopyBack(const Tensor& staged, Tensor* x) {
  if (!staged.SharesMemoryWith(*x)) x->CopyData(staged);
}

Outcome Attempt(const std::function<void()>& work, std::exception_ptr* failure) {
  const auto failed = [&](Outcome::Kind kind, const char* message) {
    *failure = std::current_exception();
    return Outcome{kind, message};
  };
  try {
    work();
    return {};
  } catch (const PeerStopped& error) {
    return failed(Outcome::kPeerStopped, error.what());
  } catch (const InputError& error) {
    return failed(Outcome::kBadInput, error.what());
  } catch (const std::bad_alloc&) {
    return failed(Outcome::kFailed, "out of memory");
  } catch (const std::exception& error) {
    return failed(Outcome::kFailed, error.what());
  } catch (...) {
    return failed(Outcome::kFailed, "an exception of an unknown type");
  }
}

}  // namespace

struct Group::Parts {
  /// Calls work(transport), as a row in the profile of x's device.
  template <class Work>
  void Transfer(const Tensor& x, const Work& work) {
    try {
      Run("between processes", x, [&](Backend& /*backend*/) { work(*transport); });
    } catch (...) {
      Disconnect();  // Before the caller's unwinding can wait for the device.
      throw;
    }
  }
  bool Links(const Tensor& x) const { return link && x.device() == linked; }
  void Disconnect() {
    if (link) {
      const std::scoped_lock lock(DeviceAccess::BackendOf(*linked));
      link->Abandon();
    }
    link.reset();
    linked.reset();
  }

  std::unique_ptr<Transport> transport;  // Null in a group of one.
  std::shared_ptr<Device> linked;
  std::unique_ptr<DeviceLink> link;
  /// Each tensor of StartSum, and the one that is summed in its place.
  std::vector<std::pair<Tensor, Tensor>> started;
  bool together = false;
};

double Share::fraction() const {
  if (total == 0) return group == nullptr || group->rank() == 0 ? 1 : 0;
  return static_cast<double>(size()) / static_cast<double>(total);
}

Group::Group(std::unique_ptr<Transport> transport) : parts_(std::make_unique<Parts>()) {
  parts_->transport = std::move(transport);
}

Group::~Group() = default;

size_t Group::rank() const { return parts_->transport ? parts_->transport->rank() : 0; }
size_t Group::size() const { return parts_->transport ? parts_->transport->size() : 1; }
bool Group::reports_failure() const { return rank() == 0 || parts_->transport->broken(); }

Share Group::ShareOf(size_t total, size_t rank) {
  Require(rank < size(), "there is no process {} in a group of {}", rank, size());
  const auto start = [&](size_t i) { return i * (total / size()) + std::min(i, total % size()); };
  return {start(rank), start(rank + 1), total, size() > 1 ? this : nullptr};
}

void Group::Together(const std::function<void()>& work) {
  Parts& p = *parts_;
  if (size() == 1 || std::exchange(p.together, true)) return work();
  std::exception_ptr failure;
  const Outcome mine = Attempt(work, &failure);
  p.together = false;
  if (failure) p.Disconnect();
  const auto rethrow_own = [&](bool with_place) {
    if (!with_place) std::rethrow_exception(failure);
    At(fmt::format("process {}", rank()), [&] { std::rethrow_exception(failure); });
  };

  Verdict verdict;
  try {
    verdict = p.transport->Settle(mine);
  } catch (const Error&) {
    if (failure) rethrow_own(true);
    throw;
  }
  if (verdict.outcome.kind == Outcome::kDone) return;
  p.Disconnect();
  p.started.clear();
  if (mine.kind >= Outcome::kBadInput) rethrow_own(!verdict.all_failed);
  const std::string message = fmt::format("process {}: {}", verdict.rank, verdict.outcome.message);
  if (verdict.outcome.kind == Outcome::kBadInput) throw InputError(message);
  throw Error(message);
}

void Group::Connect(const std::shared_ptr<Device>& device) {
  if (size() == 1) return;
  Parts& p = *parts_;
  if (!Any(!p.link || p.linked != device)) return;
  if (p.link) p.linked->Sync();
  // The old link goes only once every process has finished its sums.
  const bool has_gpus = Any(!device->is_host());
  p.Disconnect();
  if (!has_gpus) return;

  Backend& backend = DeviceAccess::BackendOf(*device);
  const std::scoped_lock lock(backend);
  const std::string identity = backend.link_identity();
  constexpr uint64_t kExact = uint64_t{1} << 52U;
  const double number = identity.empty() ? 0 : 1 + std::hash<std::string>()(identity) % kExact;
  const auto all = Gather(Tensor::From({1}, std::vector{number})).ToVector<double>();
  const std::set<double> distinct(all.begin(), all.end());
  if (distinct.contains(0) || distinct.size() < size()) {
    if (rank() > 0) return;
    return Warn(fmt::format("gradients go through the hosts' memory, which is slow, because {}",
                            distinct.contains(0) ? "not every process has a GPU and NCCL"
                                                 : "several processes share a GPU"));
  }
  auto link = backend.Link(Broadcast(rank() == 0 ? backend.NewLinkToken() : ""), rank(), size());
  if (auto* const watched = dynamic_cast<WatchedLink*>(link.get()))
    watched->Join(p.transport->Watch());
  p.link = std::move(link);
  p.linked = device;
}

void Group::Sum(Tensor* x) {
  RequireWritable("sum over processes", x);
  RequireFloating("sum over processes", {{"x", *x}});
  if (size() == 1) return;
  Parts& p = *parts_;
  Tensor staged = p.Links(*x) ? Contiguous(*x) : RowMajorOnHost(*x);
  p.Transfer(*x, [&](Transport& transport) {
    if (!p.Links(*x)) return transport.Sum(staged);
    p.link->StartSum(staged);
    p.link->FinishSums();
  });
  CopyBack(staged, x);
}

void Group::StartSum(const Tensor& x) {
  RequireWritable("sum over processes", &x);
  RequireFloating("sum over processes", {{"x", x}});
  if (size() == 1 || x.Size() == 0) return;
  Parts& p = *parts_;
  Tensor staged = p.Links(x) ? Contiguous(x) : RowMajorOnHost(x);
  p.started.emplace_back(x, staged);
  p.Transfer(x, [&](Transport& transport) {
    p.Links(x) ? p.link->StartSum(staged) : transport.StartSum(staged);
  });
}

void Group::Poll() {
  if (parts_->started.empty()) return;
  parts_->Transfer(parts_->started[0].first, [](Transport& transport) { transport.Poll(); });
}

void Group::FinishSums() {
  Parts& p = *parts_;
  if (p.started.empty()) return;
  p.Transfer(p.started[0].first, [&](Transport& transport) {
    transport.FinishSums();
    if (!p.link) return;
    const std::scoped_lock lock(DeviceAccess::BackendOf(*p.linked));
    p.link->FinishSums();
  });
  for (auto& [x, staged] : std::exchange(p.started, {})) CopyBack(staged, &x);
}

// Adding zeros changes no value, so one operation serves both.
Tensor Group::Gather(const Tensor& x) {
  RequireFloating("gather from processes", {{"x", x}});
  Tensor all(WithBatch(size(), x.shape()), x.device(), x.data_type());
  SliceRows(all, rank(), rank() + 1).CopyData(x);
  Sum(&all);
  return all;
}

bool Group::Any(bool mine) { return size() == 1 ? mine : Place(mine ? 1 : 0).total > 0; }

Share Group::Place(size_t count) {
  if (size() == 1) return ShareOf(count);
  const auto counts =
      Gather(Tensor::From({1}, std::vector{static_cast<double>(count)})).ToVector<double>();
  const auto before = [&](size_t process) {
    return static_cast<size_t>(std::reduce(counts.data(), counts.data() + process));
  };
  return {before(rank()), before(rank() + 1), before(size()), this};
}

void Group::Broadcast(Tensor* x, size_t from) {
  RequireWritable("broadcast", x);
  Require(from < size(), "there is no process {} in a group of {}", from, size());
  if (size() == 1) return;
  const Tensor staged = RowMajorOnHost(*x);
  parts_->Transfer(*x, [&](Transport& transport) { transport.Broadcast(staged, from); });
  CopyBack(staged, x);
}

std::string Group::Broadcast(const std::string& bytes, size_t from) {
  Tensor length = Tensor::From({1}, std::vector{static_cast<double>(bytes.size())});
  Broadcast(&length, from);
  // A tensor of its own, since an operation that is dropped keeps its memory.
  Tensor copy = Tensor::Uninitialized({static_cast<size_t>(length.Item())}, nullptr, kUChar);
  if (rank() == from) std::ranges::copy(bytes, copy.mutable_data<uint8_t>());
  Broadcast(&copy, from);
  return {static_cast<const char*>(copy.address()), copy.Size()};
}

Tensor Group::Exchange(const Tensor& rows, const std::vector<size_t>& to,
                       const std::vector<size_t>& from) {
  Require(to.size() == size() && from.size() == size() && to[rank()] == from[rank()],
          "exchange: expected counts for each of {} processes, with equal ones for this", size());
  const size_t leaving = std::reduce(to.begin(), to.end());
  Require(rows.nDim() > 0 && rows.shape(0) == leaving && Product(SampleShape(rows.shape())) > 0,
          "exchange: expected {} rows of values, got the shape {}", leaving, rows.shape());
  const Tensor sent = RowMajorOnHost(rows);
  if (size() == 1) return sent.Clone();
  Tensor received = Tensor::Uninitialized(
      WithBatch(std::reduce(from.begin(), from.end()), SampleShape(rows.shape())), nullptr,
      rows.data_type());
  // Even a process with nothing to send or receive takes part.
  parts_->Transfer(Tensor({1}),
                   [&](Transport& transport) { transport.Exchange(sent, to, received, from); });
  return received;
}

}  // namespace singa
