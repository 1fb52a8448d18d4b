#pragma once

#include <map>
#include <utility>
#include <vector>

#include "core/tensor/token_ops.h"
#include "singa-like/model/net.h"

namespace singa {

/// The keys and values of the tokens that a net has read so far, so that it can go on with only the
/// next ones. The net's layers find it through Active().
class KeyValueCache {
 public:
  /// Whether all the net's layers have the trait `by_token`.
  static bool Suits(const Net& net);
  /// The one whose Predict this thread is in, or null.
  static KeyValueCache* Active();

  /// The net's output for ids [N, tokens] that follow the earlier ones.
  Tensor Predict(const Net& net, const Tensor& ids);
  /// The tokens before those that are being read.
  size_t length() const { return length_; }
  /// Forgets the tokens, and keeps the memory.
  void Clear() { length_ = 0; }

  /// The rotary angles of the tokens that are being read, for x [N, tokens, heads, size].
  const Rotation& RotationOf(const Tensor& x, double base);
  /// For each attention in turn: stores its new keys and values [N, tokens, heads, size], and gives
  /// views of all that it has had.
  std::pair<Tensor, Tensor> Extend(const Tensor& keys, const Tensor& values);

 private:
  Tensor Store(const Tensor& more);

  /// Each is [N, heads, capacity, size], so that one head's tokens lie side by side.
  std::vector<Tensor> stores_;
  std::map<std::pair<size_t, double>, Rotation> rotations_;  // By head size and base.
  size_t next_ = 0;
  size_t length_ = 0;
};

}  // namespace singa
