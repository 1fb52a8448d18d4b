#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

class Group;
class Transport;

/// One process's samples, [begin, end), among the `total` of a batch.
struct Share {
  size_t size() const { return end - begin; }
  /// Its weight in a mean over the batch. Those of a group add up to 1.
  double fraction() const;

  size_t begin = 0, end = 0, total = 0;
  /// Those who have the rest, or null where one process has all.
  Group* group = nullptr;
};

/// Processes that train one model.
///
/// The calls below the line are collective: every process makes them in the same order, from one
/// thread at a time, with tensors of the same size and type. They throw when another process has
/// failed or ended. In a group of one they do nothing.
class Group {
 public:
  /// The processes that mpirun or srun started together, or without a launcher this one. Only under
  /// a launcher does the first call load and start MPI, which then ends with the program.
  static const std::shared_ptr<Group>& World();
  /// This process by itself, even under a launcher.
  static const std::shared_ptr<Group>& Alone();

  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  /// Counted from 0.
  size_t rank() const;
  size_t size() const;
  /// A nearly equal part of `total` samples: this process's, or that of another.
  Share ShareOf(size_t total) { return ShareOf(total, rank()); }
  Share ShareOf(size_t total, size_t rank);
  /// Whether it falls to this process to show the error that Together threw: the first does, unless
  /// the others are out of reach.
  bool reports_failure() const;

  // ---------------------------------------------------------------------------------------------

  /// Runs `work`. If that throws on any process, this throws on all, and the group can be used
  /// again. A process that did not fail itself throws the message of the first that did.
  void Together(const std::function<void()>& work);

  /// Has later sums on this GPU go straight to the others' GPUs, and not through the hosts.
  void Connect(const std::shared_ptr<Device>& device);
  /// Replaces floating x by its sum over the processes. All get the same bits.
  void Sum(Tensor* x);
  /// The same in the background: x's memory may be used again after FinishSums. Poll, which is not
  /// collective, lets the sums advance meanwhile.
  void StartSum(const Tensor& x);
  void Poll();
  void FinishSums();
  /// Every process's floating x, as [size, x's shape...].
  Tensor Gather(const Tensor& x);
  /// Whether any process says so.
  bool Any(bool mine);
  /// Where this process's `count` samples stand when those of all are put together in order.
  Share Place(size_t count);

  /// Gives every process the values of process `from`.
  void Broadcast(Tensor* x, size_t from = 0);
  [[nodiscard]] std::string Broadcast(const std::string& bytes, size_t from = 0);
  /// Sends `to[i]` of the rows to process i, in order, and returns `from[i]` rows of each, on the
  /// host.
  Tensor Exchange(const Tensor& rows, const std::vector<size_t>& to,
                  const std::vector<size_t>& from);

 private:
  friend class Transport;
  explicit Group(std::unique_ptr<Transport> transport);

  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace singa
