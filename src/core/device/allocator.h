#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "singa-like/core/device.h"

namespace singa {

/// Hands out a back end's memory and keeps what comes back, so that a steady training step asks the
/// system for nothing. It takes segments from the system, cuts the best-fitting free piece to size,
/// and joins free neighbours. A device runs its work in order, so memory can be handed out again
/// while its last reader is still queued.
class Allocator : public std::enable_shared_from_this<Allocator> {
 public:
  explicit Allocator(std::shared_ptr<Backend> backend);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator();

  std::byte* Allocate(size_t bytes);
  void Release(std::byte* memory) noexcept;
  /// Returns wholly free segments to the system.
  void Trim();
  /// Of this allocator and its arenas together.
  MemoryUse use() const;

  /// An allocator with segments of its own, which it keeps for life: recorded work points there.
  std::shared_ptr<Allocator> NewArena() const;
  size_t segment_count() const;
  bool idle() const;

  /// While it lives, this thread's new tensors on the arena's device come from the arena.
  class Scope {
   public:
    explicit Scope(std::shared_ptr<Allocator> arena);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    static bool active();

   private:
    std::shared_ptr<Allocator> outer_;
  };
  /// While it lives, this thread keeps the pieces that it has taken and released, and takes them
  /// again without a lock. So threads that each repeat small operations do not wait for one
  /// another, and find their memory in their own caches. No other thread may release them
  /// meanwhile.
  class Recycler {
   public:
    Recycler();
    Recycler(const Recycler&) = delete;
    Recycler& operator=(const Recycler&) = delete;
    ~Recycler();

   private:
    friend class Allocator;
    struct Held {
      std::shared_ptr<Allocator> allocator;
      std::byte* memory;
      size_t bytes;
      bool free;
    };

    std::vector<Held> held_;
    Recycler* outer_;
  };

  /// The allocator for this thread's next tensor on `device`.
  static const std::shared_ptr<Allocator>& For(const Device& device);

 private:
  struct Piece {
    size_t size;
    std::byte* segment;
    bool small;  // Small tensors have their own segments, where they cannot pin a large one.
    bool free;
  };
  struct Ledger {
    std::mutex mutex;
    MemoryUse use;
  };
  using Pieces = std::map<std::byte*, Piece>;
  using FreeList = std::set<std::pair<size_t, std::byte*>>;

  /// Takes a piece of exactly this size from the free lists.
  std::byte* Cut(size_t size);
  void Free(Pieces::iterator piece);
  void Grow(size_t size, bool small);
  void ReleaseSegments(bool small);
  void JoinWithNext(Pieces::iterator piece);

  std::shared_ptr<Backend> backend_;
  std::shared_ptr<Ledger> ledger_ = std::make_shared<Ledger>();
  std::map<std::byte*, size_t> segments_;
  Pieces pieces_;
  std::array<FreeList, 2> free_;  // By Piece::small.
  // The last few of the smallest pieces that were released. Their next user saves a cut and a join.
  struct Spares {
    std::array<std::byte*, 16> pieces;
    size_t count = 0;
  };
  std::array<Spares, 4> spares_ = {};  // By size, in units of the alignment.
  size_t live_ = 0;
  bool is_arena_ = false;
};

}  // namespace singa
