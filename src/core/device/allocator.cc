#include "core/device/allocator.h"

#include <algorithm>
#include <limits>

#include "core/device/backend.h"
#include "core/memory.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

constexpr size_t kPieceAlignment = 256;
constexpr size_t kSmallPiece = size_t{128} << 10;
constexpr size_t kSmallSegment = size_t{1} << 20;

// AddressSanitizer sees an overrun only if it hits bytes that no tensor has.
#ifdef __has_feature
constexpr size_t kGuardBytes = __has_feature(address_sanitizer) ? 64 : 0;
#else
constexpr size_t kGuardBytes = 0;
#endif

thread_local std::shared_ptr<Allocator> current_arena;
thread_local Allocator::Recycler* current_recycler = nullptr;

}  // namespace

Allocator::Allocator(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}

Allocator::~Allocator() {
  const std::scoped_lock device_lock(*backend_);
  const std::scoped_lock lock(ledger_->mutex);
  for (const auto& [segment, size] : segments_) {
    backend_->Free(segment, size);
    ledger_->use.reserved -= size;
  }
}

std::byte* Allocator::Allocate(size_t bytes) {
  Require(bytes < std::numeric_limits<size_t>::max() / 2, "a tensor of {} bytes is too large",
          bytes);
  Recycler* const recycler = current_recycler;
  if (recycler != nullptr) {
    for (Recycler::Held& held : recycler->held_) {
      if (held.bytes == bytes && held.allocator.get() == this && std::exchange(held.free, false))
        return held.memory;
    }
    recycler->held_.reserve(recycler->held_.size() + 1);
  }
  const size_t size = RoundUp(std::max<size_t>(bytes, 1) + kGuardBytes, kPieceAlignment);
  // The back end's lock comes first: its operations allocate scratch memory while they hold it.
  const std::scoped_lock device_lock(*backend_);
  const std::scoped_lock lock(ledger_->mutex);

  const size_t kind = (size / kPieceAlignment) - 1;
  const bool spare = kind < spares_.size() && spares_[kind].count > 0;
  std::byte* const memory = spare ? spares_[kind].pieces[--spares_[kind].count] : Cut(size);
  backend_->NoteLent(memory, bytes);
  ++live_;
  MemoryUse& use = ledger_->use;
  use.in_use += size;
  use.peak = std::max(use.peak, use.in_use);
  if (recycler != nullptr) {
    // Another thread may have released what this one took here before.
    std::erase_if(recycler->held_,
                  [&](const Recycler::Held& held) { return held.memory == memory; });
    recycler->held_.push_back({shared_from_this(), memory, bytes, false});
  }
  return memory;
}

std::byte* Allocator::Cut(size_t size) {
  const bool small = size <= kSmallPiece;
  FreeList& free = free_[small];
  if (free.empty() || free.rbegin()->first < size) Grow(size, small);
  const auto best = free.lower_bound({size, nullptr});
  std::byte* const memory = best->second;
  Piece& piece = pieces_.at(memory);
  if (const size_t rest = piece.size - size; rest > 0) {
    pieces_.emplace(memory + size, Piece{rest, piece.segment, small, true});
    free.emplace(rest, memory + size);
  }
  free.erase(best);
  piece.size = size;
  piece.free = false;
  return memory;
}

Allocator::Recycler::Recycler() : outer_(std::exchange(current_recycler, this)) {}

Allocator::Recycler::~Recycler() {
  current_recycler = outer_;
  for (const Held& held : held_) {
    if (held.free) held.allocator->Release(held.memory);
  }
}

void Allocator::Release(std::byte* memory) noexcept {
  if (Recycler* const recycler = current_recycler) {
    const auto held = std::ranges::find(recycler->held_, memory, &Recycler::Held::memory);
    if (held != recycler->held_.end()) {
      held->free = true;
      return;
    }
  }
  const std::scoped_lock lock(ledger_->mutex);
  const auto piece = pieces_.find(memory);
  backend_->NoteReturned(memory, piece->second.size);
  --live_;
  ledger_->use.in_use -= piece->second.size;
  const size_t kind = (piece->second.size / kPieceAlignment) - 1;
  if (kind >= spares_.size() || spares_[kind].count == spares_[kind].pieces.size())
    return Free(piece);
  spares_[kind].pieces[spares_[kind].count++] = memory;
}

void Allocator::Free(Pieces::iterator piece) {
  piece->second.free = true;
  free_[piece->second.small].emplace(piece->second.size, piece->first);
  JoinWithNext(piece);
  if (piece != pieces_.begin()) JoinWithNext(std::prev(piece));
}

void Allocator::JoinWithNext(Pieces::iterator piece) {
  const auto next = std::next(piece);
  if (next == pieces_.end() || next->second.segment != piece->second.segment) return;
  if (!piece->second.free || !next->second.free) return;
  FreeList& free = free_[piece->second.small];
  free.erase({next->second.size, next->first});
  auto entry = free.extract({piece->second.size, piece->first});
  entry.value().first = piece->second.size += next->second.size;
  free.insert(std::move(entry));
  pieces_.erase(next);
}

// Free segments are all too small by now. Trading them for one that fits keeps memory flat while
// sizes change, and it ends, because segments only ever get larger.
void Allocator::Grow(size_t size, bool small) {
  ReleaseSegments(small);
  const size_t segment_size = small ? kSmallSegment : size;
  auto* const segment = static_cast<std::byte*>(backend_->Allocate(segment_size));
  MemoryUse& use = ledger_->use;
  if (segment == nullptr) {
    throw OutOfMemory(fmt::format(
        "out of memory on {}: {} more are needed, tensors hold {} and {} are free; try a smaller "
        "batch or net",
        backend_->name(), SizeInWords(segment_size), SizeInWords(use.in_use),
        SizeInWords(backend_->available_bytes())));
  }
  segments_.emplace(segment, segment_size);
  pieces_.emplace(segment, Piece{segment_size, segment, small, true});
  free_[small].emplace(segment_size, segment);
  use.reserved += segment_size;
  ++use.system_allocations;
}

void Allocator::ReleaseSegments(bool small) {
  if (is_arena_) return;
  std::erase_if(free_[small], [&](const auto& entry) {
    const auto [size, memory] = entry;
    const auto segment = segments_.find(memory);
    if (segment == segments_.end() || segment->second != size) return false;
    backend_->Free(memory, size);
    ledger_->use.reserved -= size;
    segments_.erase(segment);
    pieces_.erase(memory);
    return true;
  });
}

void Allocator::Trim() {
  const std::scoped_lock device_lock(*backend_);
  const std::scoped_lock lock(ledger_->mutex);
  for (Spares& spares : spares_) {
    while (spares.count > 0) Free(pieces_.find(spares.pieces[--spares.count]));
  }
  ReleaseSegments(false);
  ReleaseSegments(true);
}

MemoryUse Allocator::use() const {
  const std::scoped_lock lock(ledger_->mutex);
  return ledger_->use;
}

std::shared_ptr<Allocator> Allocator::NewArena() const {
  auto arena = std::make_shared<Allocator>(backend_);
  arena->ledger_ = ledger_;
  arena->is_arena_ = true;
  return arena;
}

size_t Allocator::segment_count() const {
  const std::scoped_lock lock(ledger_->mutex);
  return segments_.size();
}

bool Allocator::idle() const {
  const std::scoped_lock lock(ledger_->mutex);
  return live_ == 0;
}

Allocator::Scope::Scope(std::shared_ptr<Allocator> arena)
    : outer_(std::exchange(current_arena, std::move(arena))) {}

bool Allocator::Scope::active() { return current_arena != nullptr; }

Allocator::Scope::~Scope() { current_arena = std::move(outer_); }

const std::shared_ptr<Allocator>& Allocator::For(const Device& device) {
  const bool scoped =
      current_arena && current_arena->backend_.get() == &DeviceAccess::BackendOf(device);
  return scoped ? current_arena : DeviceAccess::AllocatorOf(device);
}

}  // namespace singa
