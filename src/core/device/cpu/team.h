#pragma once

#include <algorithm>
#include <cstddef>

namespace singa::cpu {

/// Positions [begin, end), which are part number `index` of a split.
struct Part {
  /// One of `parts` nearly equal parts of [0, count).
  static Part Of(size_t count, size_t parts, size_t index) {
    return {index, count * index / parts, count * (index + 1) / parts};
  }

  size_t index, begin, end;
};

/// A device's threads. How work is cut up depends only on their number, never on timing, so results
/// repeat bit for bit.
class Team {
 public:
  /// Below about this many elements, a thread costs more to wake than it saves.
  static constexpr size_t kGrain = 16384;

  explicit Team(int threads);

  /// 1 within the work of a team, so that an operation which is called there stays on its thread.
  size_t threads() const;
  /// The parts into which `count` items of `cost` elements each are worth splitting.
  size_t Parts(size_t count, size_t cost) const {
    return std::max<size_t>(1, std::min({threads(), count, count * cost / kGrain}));
  }

  /// Calls work(Part) for each of `parts` nearly equal parts of [0, count). One part stays on the
  /// caller's thread. `work` must not throw.
  template <class Work>
  void Split(size_t count, size_t parts, const Work& work) const {
    Run(count, parts, &work,
        [](const void* erased, Part part) { (*static_cast<const Work*>(erased))(part); });
  }
  template <class Work>
  void For(size_t count, size_t cost, const Work& work) const {
    Split(count, Parts(count, cost), work);
  }

  /// Calls work(thread, item) for each of [0, count), with `thread` below `parts`. A thread starts
  /// on a stretch of its own and then helps the others, so a slow core holds nobody up. Which
  /// thread gets an item depends on timing: `thread` may choose scratch memory, and nothing else.
  template <class Work>
  void Deal(size_t count, size_t parts, const Work& work) const {
    RunDealt(count, parts, &work, [](const void* erased, size_t thread, size_t item) {
      (*static_cast<const Work*>(erased))(thread, item);
    });
  }

 private:
  void Run(size_t count, size_t parts, const void* work, void (*call)(const void*, Part)) const;
  void RunDealt(size_t count, size_t parts, const void* work,
                void (*call)(const void*, size_t, size_t)) const;

  size_t threads_;
};

}  // namespace singa::cpu
