// The record of operations. Nothing here knows any particular one.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>
#include <vector>

#include "singa-like/core/autograd.h"

namespace singa::autograd {

/// One output of a node. Without a node it stands for an input that requires no gradient.
struct Edge {
  std::shared_ptr<Node> node;
  uint32_t output = 0;
};

/// Where Backward leaves a tensor's gradient. The tensor's handles own it and the record does not,
/// so a gradient that has a record of its own makes no cycle.
struct GradientHolder {
  std::shared_ptr<Node> node;
  Strides strides;
  std::mutex mutex = {};
  Tensor gradient = {};
};

struct Node : std::enable_shared_from_this<Node> {
  struct Output {
    Shape shape;
    DataType type;
    std::shared_ptr<Device> device;
    std::weak_ptr<GradientHolder> holder = {};
  };

  /// A chain of any length is destroyed in a loop, and not by recursion.
  static std::shared_ptr<Node> New(std::string_view name);
  /// Makes y the next output.
  void Adopt(Tensor& y);

  std::string name;
  /// Rises with each new node, so a node comes after all of its inputs.
  uint64_t order = 0;
  std::vector<Edge> inputs;  ///< A leaf has none.
  std::vector<Output> outputs;
  /// Null for a leaf, and once the saved tensors have been released.
  Derivative derivative;
  bool saves = false;
  bool first_order_only = false;
  Node* next_to_destroy = nullptr;
};

/// For Python, whose `with` has no destructor. Gives what it was before.
bool SetRecording(bool record);

Edge EdgeOf(const Tensor& x);

/// The leaves on which any of the tensors depends.
std::unordered_set<const Node*> LeavesBehind(const std::vector<Tensor>& tensors);

/// Grad, which calls take(i, gradient) as soon as that of inputs[i] is complete and no derivative
/// that is still to come reads that input. An input on which no output depends gets no call.
void GradInTurn(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                const GradOptions& options, const std::function<void(size_t, Tensor)>& take);

/// A number that tells this leaf from all others, in the whole life of the process.
uint64_t IdentityOf(const Tensor& leaf);

}  // namespace singa::autograd
