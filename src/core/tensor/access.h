// What op functions and the record of operations do with a Tensor, and its users do not.
#pragma once

#include "singa-like/core/autograd.h"

namespace singa {

/// Whether an operation on x would be recorded now.
inline bool IsTracked(const Tensor& x) { return x.requires_grad() && IsRecording(); }

struct TensorAccess {
  static autograd::Node* NodeOf(const Tensor& x) { return x.node_.get(); }
  static uint32_t OutputOf(const Tensor& x) { return x.output_; }
  static void Attach(Tensor& x, std::shared_ptr<autograd::Node> node, size_t output) {
    x.node_ = std::move(node);
    x.output_ = static_cast<uint32_t>(output);
  }

  /// The handles that share x's block, x included.
  static size_t HandleCount(const Tensor& x) { return x.block_.use_count(); }
  /// Whether the block is memory that Tensor::Wrap was given.
  static bool IsWrapped(const Tensor& x);
  static const std::shared_ptr<Block>& BlockOf(const Tensor& x) { return x.block_; }
  static size_t OffsetOf(const Tensor& x) { return x.offset_; }
  /// x with another block around the same memory.
  static Tensor Alias(Tensor x);
  /// x's memory as a tensor of `device`. Both are the host's.
  static Tensor Lend(const Tensor& x, std::shared_ptr<Device> device);
  /// Whether nobody else can see x's memory.
  static bool IsPrivate(const Tensor& x) { return HandleCount(x) == 1 && !IsWrapped(x); }
  /// A view of the bytes of a row-major x as a smaller type, with a last axis within each element.
  static Tensor Reinterpret(const Tensor& x, DataType type);
};

}  // namespace singa
