#pragma once

#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

class Recording;

/// Whether this thread is in a Replayer's work. That must go the same way before and while it is
/// recorded, so it may never depend on values that the host reads or draws.
bool InReplayedWork();

/// Runs the same work again and again on new inputs, by recording it once and replaying that.
///
/// A recording is tied to addresses and may not allocate from the system. So the inputs are copied
/// to fixed places, and the work's own tensors come from an arena that nothing else uses. The work
/// runs as usual until the arena has stopped growing, and is recorded the next time.
class Replayer {
 public:
  using Work = std::function<void(const std::vector<Tensor>& inputs)>;

  explicit Replayer(std::shared_ptr<Device> device);
  ~Replayer();

  /// `work` may not touch the host's memory, and only its effects on the device happen each time.
  /// `key` stands for all that it depends on, but for the inputs and the values in other tensors.
  void Run(std::vector<uint64_t> key, const std::vector<Tensor>& inputs, const Work& work);

 private:
  struct Entry {
    std::vector<uint64_t> key;
    std::vector<Tensor> inputs;
    /// The arena's segments when the work last ran without adding one; 0 before that.
    size_t settled_at = 0;
    std::unique_ptr<Recording> recording;
  };
  Entry& Find(std::vector<uint64_t> key, const std::vector<Tensor>& inputs);

  std::shared_ptr<Device> device_;
  std::shared_ptr<Allocator> arena_;
  std::list<Entry> entries_;  // The last used first.
};

}  // namespace singa
