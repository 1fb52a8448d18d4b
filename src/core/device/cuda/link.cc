// Sums over the GPUs of several processes.
#include <tuple>
#include <utility>

#include "core/device/cuda/backend.h"
#include "core/device/cuda/communicator.h"
#include "singa-like/core/log.h"

namespace singa::cuda {

#ifdef SINGA_HAS_NCCL

/// Sums run on a stream of their own, beside the back end's. Its priority is the highest, because a
/// sum that waits for room on this GPU holds up all the others. The back end must outlive it.
class CudaBackend::NcclLink final : public WatchedLink {
 public:
  NcclLink(CudaBackend& backend, const std::string& token, size_t rank, size_t size)
      : backend_(backend) {
    int lowest = 0;
    int highest = 0;
    SINGA_CHECKED(cudaDeviceGetStreamPriorityRange, &lowest, &highest);
    SINGA_CHECKED(cudaStreamCreateWithPriority, Into(side_), cudaStreamNonBlocking, highest);
    SINGA_CHECKED(cudaEventCreateWithFlags, Into(reached_), cudaEventDisableTiming);
    communicator_ = std::make_shared<Communicator>(token, rank, size, backend.index_, side_.get());
    backend.communicator_ = communicator_;
  }
  ~NcclLink() override {
    const std::scoped_lock lock(backend_);
    backend_.AwaitSumsOrTheirFailure();
    Abandon();
    communicator_.reset();
    if (!IsExiting()) return;
    std::ignore = side_.release();
    std::ignore = reached_.release();
  }

  void Join(PeerWatch watch) override { communicator_->Join(std::move(watch)); }
  void StartSum(Tensor& x) override {
    backend_.RequireNotRecording("sum over processes");
    Order(backend_.stream(), side_.get());
    communicator_->QueueSum(x);
  }
  void FinishSums() override {
    backend_.RequireNotRecording("sum over processes");
    Order(side_.get(), backend_.stream());
    communicator_->RequireSound();
  }
  void Abandon() noexcept override {
    if (IsExiting()) return;
    communicator_->Abort();
    // The pool knows only the back end's stream, and lends a sum's memory again once it is free.
    cudaStreamSynchronize(side_.get());
    cudaGetLastError();
  }

 private:
  /// A wait is for what the event held when it was queued, so one event serves all.
  void Order(cudaStream_t first, cudaStream_t then) {
    SINGA_CHECKED(cudaEventRecord, reached_.get(), first);
    SINGA_CHECKED(cudaStreamWaitEvent, then, reached_.get(), 0);
  }

  CudaBackend& backend_;
  Owned<cudaStream_t, cudaStreamDestroy> side_;
  Owned<cudaEvent_t, cudaEventDestroy> reached_;
  std::shared_ptr<Communicator> communicator_;
};

std::string CudaBackend::link_identity() {
  if (!Communicator::IsAvailable()) return {};
  cudaDeviceProp gpu = {};
  SINGA_CHECKED(cudaGetDeviceProperties, &gpu, index_);
  std::string uuid;
  for (const char byte : gpu.uuid.bytes) uuid += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return uuid;
}

std::string CudaBackend::NewLinkToken() {
  return Communicator::IsAvailable() ? Communicator::NewToken() : "";
}

std::unique_ptr<DeviceLink> CudaBackend::Link(const std::string& token, size_t rank, size_t size) {
  if (!Communicator::IsAvailable()) return {};
  Require(communicator_.expired(), "{} is linked to other GPUs already", name_);
  return std::make_unique<NcclLink>(*this, token, rank, size);
}

void CudaBackend::RequireSoundSums() const {
  if (const auto communicator = communicator_.lock()) communicator->RequireSound();
}

void CudaBackend::AwaitSums(const std::function<cudaError_t()>& query) const {
  if (const auto communicator = communicator_.lock()) communicator->AwaitSums(query);
}

#else

std::string CudaBackend::link_identity() {
  Warn("NCCL cannot be used: this build was made without nccl.h; set NCCL_ROOT, and build again");
  return {};
}
std::string CudaBackend::NewLinkToken() { return {}; }
std::unique_ptr<DeviceLink> CudaBackend::Link(const std::string& /*token*/, size_t /*rank*/,
                                              size_t /*size*/) {
  return {};
}
void CudaBackend::RequireSoundSums() const {}
void CudaBackend::AwaitSums(const std::function<cudaError_t()>& /*query*/) const {}

#endif

void CudaBackend::AwaitSumsOrTheirFailure() const noexcept {
  if (IsExiting()) return;
  try {
    AwaitSums([] { return cudaErrorNotReady; });
  } catch (...) {  // NOLINT(bugprone-empty-catch): the communicator keeps it for the next call.
  }
}

}  // namespace singa::cuda
