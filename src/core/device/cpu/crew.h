// The threads that help one calling thread.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace singa::cpu {

/// A caller offers each of its helpers a share of a task, does its own, and then takes back every
/// share that has not been begun. So it never waits for a thread that has no core, as it would at a
/// barrier, and on a busy machine it is about as fast as it would be alone.
class Crew {
 public:
  struct Task {
    const void* data;
    void (*call)(const void* data, size_t share);
  };

  /// Calls the task once for each of [0, shares), on the calling thread and that thread's helpers.
  /// They start when they are first needed, and end with it. The task must not throw.
  static void Run(size_t shares, Task task);

  Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

 private:
  class Helper;

  void Hire(size_t count);
  void Share(size_t shares, Task task);

  std::vector<std::unique_ptr<Helper>> helpers_;
};

}  // namespace singa::cpu
