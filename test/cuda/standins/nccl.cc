// NCCL's sums, between processes that share a file in memory.
//
// A sum takes its operand as early as its stream allows, and gives its result as late: between the
// two the buffer holds NaN. So a wait that is missing before it or after it shows.
//
// As within one machine, no process hears that another has aborted. Processes connect in their
// first sum. A communicator that does not block does a call's work only while it is asked for its
// state.
#ifdef SINGA_HAS_NCCL

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <thread>

#include "gpu_memory.h"
#include "numbers.h"
#include "stream.h"

#pragma GCC visibility push(default)  // The back end looks these up by name.
#include <nccl.h>
#pragma GCC visibility pop

using namespace singa::standin;

namespace singa::standin {
namespace {

struct Operand {
  size_t count;
  Format format;
  alignas(8) std::array<char, size_t{8} << 20> bytes;
};

/// What all processes see. It starts as zeros.
struct Board {
  struct Place {
    int gpu;
    std::atomic<uint64_t> offered;  ///< Counts the operands.
    /// Two are enough: whoever has all operands of a sum knows that the one before it is over.
    std::array<Operand, 2> operands;
  };
  std::atomic<int> joined;
  std::atomic<int> connected;
  std::atomic<int> aborted;
  std::array<Place, 4> places;
};

/// One process's end, which queued sums keep alive.
struct Member {
  ~Member() { munmap(board, sizeof(Board)); }

  /// Takes on a call's work, which is tried until it gives another result than ncclInProgress.
  ncclResult_t Begin(std::function<ncclResult_t()> work) {
    job = std::move(work);
    caller = std::this_thread::get_id();
    state = ncclInProgress;
    while (blocking && state == ncclInProgress) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      Continue();
    }
    return state;
  }

  // Another thread only looks on, so that tests know when queued work runs.
  void Continue() {
    if (state != ncclInProgress || caller != std::this_thread::get_id()) return;
    const std::scoped_lock lock(machine_mutex);
    state = job();
    if (state != ncclInProgress) job = nullptr;
  }

  void Offer(const void* from, void* to, size_t count, Format format) {
    if (aborted || fault != ncclSuccess) return;
    Board::Place& place = board->places[rank];
    Operand& operand = place.operands[place.offered % 2];
    operand.count = count;
    operand.format = format;
    std::memcpy(operand.bytes.data(), from, count * BytesOf(format));
    std::memset(to, 0xFF, count * BytesOf(format));
    ++place.offered;
  }

  // As on a GPU, a sum that cannot be finished stays until it is aborted.
  void Collect(uint64_t sum, void* to, size_t count, Format format) {
    const auto operand = [&](int of) -> Operand& { return board->places[of].operands[sum % 2]; };
    for (int of = 0; of < size; ++of) {
      while (board->places[of].offered <= sum || fault != ncclSuccess) {
        if (aborted) return;
        Stream::Stall();
      }
      if (operand(of).count != count || operand(of).format != format) {
        fault = ncclInvalidUsage;
        return;
      }
    }
    for (size_t i = 0; i < count; ++i) {
      for (int of = 0; of < size; ++of)
        Blend(1, Read(operand(of).bytes.data(), format, i), of > 0 ? 1 : 0, to, format, i);
    }
    if (std::getenv("NCCL_DEBUG") != nullptr)
      std::fprintf(stderr, "process %d of %d summed on GPU %d\n", rank, size, gpu);
  }

  Board* board = nullptr;
  int rank = 0, size = 0, gpu = current_gpu;
  uint64_t sums = 0;
  bool blocking = true;
  std::string file;
  std::function<ncclResult_t()> job;
  std::atomic<std::thread::id> caller;
  std::atomic<ncclResult_t> state = ncclSuccess;  // Of the last call.
  std::atomic<bool> aborted = false;
  std::atomic<ncclResult_t> fault = ncclSuccess;
};

template <class Body>
ncclResult_t NcclCall(const Body& body) {
  return Call(ncclInternalError, ncclUnhandledCudaError, body);
}

}  // namespace
}  // namespace singa::standin

struct ncclComm : Resource {
  std::shared_ptr<Member> member;
};

ncclResult_t ncclGetVersion(int* version) {
  *version = machine.settings.nccl_version;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclSystemError ? "the network is down" : "a call went wrong";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return ""; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return NcclCall([&] {
    *id = {};  // Real ones hold zeros too, so the name starts after one.
    std::snprintf(id->internal + 1, sizeof id->internal - 1, "/singa-nccl-%d-%u", getpid(),
                  std::random_device()());
    return ncclSuccess;
  });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  return NcclCall([&] {
    if (rank < 0 || rank >= size || size > 4) return ncclInvalidArgument;
    const int file = shm_open(id.internal + 1, O_RDWR | O_CREAT, 0600);
    if (file < 0) return ncclSystemError;
    void* const memory =
        ftruncate(file, sizeof(Board)) != 0
            ? MAP_FAILED
            : mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (memory == MAP_FAILED) return ncclSystemError;

    const auto member = std::make_shared<Member>(static_cast<Board*>(memory), rank, size);
    member->blocking = config == nullptr || config->blocking != 0;
    member->file = id.internal + 1;
    *comm = new ncclComm;
    (*comm)->member = member;
    Board& board = *member->board;
    board.places[rank].gpu = current_gpu;
    if (++board.joined == size) shm_unlink(member->file.c_str());
    return member->Begin([&board, size, gpu = current_gpu] {
      if (board.joined < size) return ncclInProgress;
      const auto shares = [&](const Board::Place& place) { return place.gpu == gpu; };
      return std::count_if(board.places.begin(), board.places.begin() + size, shares) > 1
                 ? ncclInvalidUsage
                 : ncclSuccess;
    });
  });
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t handle) {
  return NcclCall([&] {
    const std::shared_ptr<Member> member = comm->member;
    const Format format = type == ncclFloat64 ? Format::kFloat64 : Format::kFloat32;
    const size_t bytes = count * BytesOf(format);
    if (op != ncclSum || (type != ncclFloat32 && type != ncclFloat64) || !IsOnGpu(from, bytes) ||
        !IsOnGpu(to, bytes) || bytes > sizeof Operand::bytes || member->state != ncclSuccess) {
      return ncclInvalidArgument;
    }
    Stream& stream = *Stream::Of(handle);
    if (member->gpu != current_gpu || stream.capturing()) return ncclInvalidUsage;
    const uint64_t sum = member->sums++;
    const auto is = [&](long chosen) {
      return member->rank == member->size - 1 && static_cast<long>(sum) + 1 == chosen;
    };
    if (is(machine.settings.refused_sum)) return ncclSystemError;
    const bool fails = is(machine.settings.failing_sum);
    if (sum == 0) ++member->board->connected;

    return member->Begin([=, &stream, offered = std::optional<uint64_t>()]() mutable {
      if (member->board->connected < member->size) return ncclInProgress;
      if (!offered) {
        stream.Note([=] { member->Offer(from, to, count, format); });
        offered = stream.position();
        stream.Note([=] {
          if (fails) member->fault = ncclSystemError;
          member->Collect(sum, to, count, format);
        });
      }
      // This host may never wait for its stream, and the others need the operand.
      return stream.TryAdvance(*offered) ? ncclSuccess : ncclInProgress;
    });
  });
}

// These two come from another thread while a sum holds the machine's mutex.
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  Enter<ncclResult_t>();
  Member& member = *comm->member;
  member.Continue();
  *error = member.fault != ncclSuccess ? member.fault : member.state;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  Member& member = *comm->member;
  member.aborted = true;
  shm_unlink(member.file.c_str());
  Board& board = *member.board;
  ++board.aborted;
  while (machine.settings.abort_waits && board.connected == member.size &&
         board.aborted < member.size)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  const std::scoped_lock lock(machine_mutex);
  member.job = nullptr;
  Destroy(comm);
  return ncclSuccess;
}

#endif
