// Reverse-mode automatic differentiation.
//
//     w.set_requires_grad(true);
//     Backward(Mean(Square(Mult(x, w) - y)));
//     const Tensor dw = w.grad();
//
// An operation is recorded only if one of its operands requires a gradient. The record lives as
// long as the results do. A write in place is recorded too, if no other handle shares the memory,
// and is refused otherwise.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

/// Whether this thread records operations. It does, unless a guard says otherwise.
bool IsRecording();

/// Turns this thread's recording on or off while it lives.
class GradMode {
 public:
  explicit GradMode(bool record);
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;
  ~GradMode();

 private:
  friend class Operation;

  bool before_;
  GradMode* outer_;
};

class NoGrad : public GradMode {
 public:
  NoGrad() : GradMode(false) {}
};

struct GradOptions {
  /// The gradient of each output. Where there is none, the output must have a single element.
  std::vector<Tensor> output_gradients = {};
  /// Keeps the saved tensors, so that the same record can be differentiated again.
  bool retain_graph = false;
  /// Records the backward pass, so that its results can be differentiated. It retains the graph.
  bool create_graph = false;
  /// For Grad: an input on which no output depends gives an empty tensor, and not an error.
  bool allow_unused = false;
};

/// Adds the gradient of y to the grad() of every leaf on which it depends. If it throws, no grad()
/// has changed.
void Backward(const Tensor& y, const GradOptions& options = {});

/// The gradient of the outputs' sum with respect to each input. No grad() changes.
std::vector<Tensor> Grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options = {});
inline Tensor Grad(const Tensor& y, const Tensor& x, const GradOptions& options = {}) {
  return Grad(std::vector{y}, std::vector{x}, options)[0];
}
inline std::vector<Tensor> Grad(const Tensor& y, std::initializer_list<Tensor> inputs,
                                const GradOptions& options = {}) {
  return Grad(std::vector{y}, std::vector(inputs), options);
}
inline std::vector<Tensor> Grad(const Tensor& y, const std::vector<Tensor>& inputs,
                                const GradOptions& options = {}) {
  return Grad(std::vector{y}, inputs, options);
}

/// Drops the grad() of each.
void ZeroGrad(const std::vector<Tensor>& leaves);

/// A tensor that a derivative needs.
class SavedTensor {
 public:
  /// The tensor. Throws if it has been written to since it was saved.
  Tensor operator*() const;

 private:
  friend class Operation;

  Tensor tensor_;
  uint64_t version_ = 0;
  // For an output. A strong reference would be a cycle.
  std::weak_ptr<autograd::Node> producer_;
  size_t output_ = 0;
};

/// From the outputs' gradients, one for each input. Those that are not `wanted` may be empty, and
/// an empty one counts as zero.
using Derivative = std::function<std::vector<Tensor>(const std::vector<Tensor>& output_gradients,
                                                     const std::vector<bool>& wanted)>;

/// Gives a function its derivative. All of the library's operations are written this way:
///
///     Tensor Cube(const Tensor& x) {
///       Operation op("Cube", {x});
///       return op.Result(x * x * x, [x = op.Save(x)](const Tensor& dy) {
///         return 3 * dy * Square(*x);
///       });
///     }
///
/// Recording is paused from the constructor until the result is given. A derivative that is written
/// in tensor operations, on saved inputs and outputs, can itself be differentiated.
class Operation {
 public:
  Operation(std::string_view name,
            std::initializer_list<std::reference_wrapper<const Tensor>> inputs) {
    for (const Tensor& x : inputs) {
      if (x.requires_grad() && Begin(name, inputs.size())) {
        for (const Tensor& input : inputs) AddInput(input);
        return;
      }
    }
  }
  Operation(std::string_view name, const std::vector<Tensor>& inputs);
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation() {
    if (node_) End();
  }

  /// Whether it is being recorded. If not, Save saves nothing and Result only returns its argument.
  explicit operator bool() const { return node_ != nullptr; }
  /// Whether that input requires a gradient.
  bool wants(size_t input) const;

  /// Saves an input or a constant, if it is `needed`.
  SavedTensor Save(const Tensor& x, bool needed = true);
  /// Saves what will be result number `k`.
  SavedTensor SaveOutput(const Tensor& y, size_t k = 0);
  /// Says that the derivative is not written in recorded operations. Differentiating it is an
  /// error.
  void FirstOrderOnly();

  /// y with its history. `derivative` is a Derivative, or one of these simpler forms:
  ///
  ///     Tensor(const Tensor& dy)                  for an operation with one input
  ///     Tensor(const Tensor& dy, size_t input)    is called for each input that wants a gradient
  template <class Function>
  Tensor Result(Tensor y, Function derivative) {
    if (!node_) return y;
    if constexpr (std::is_invocable_v<Function, const Tensor&>) {
      return Result(std::move(y), [f = std::move(derivative)](const Tensor& dy, size_t /*input*/) {
        return f(dy);
      });
    } else if constexpr (std::is_invocable_v<Function, const Tensor&, size_t>) {
      Finish({&y, 1}, [f = std::move(derivative)](const std::vector<Tensor>& dy,
                                                  const std::vector<bool>& wanted) {
        std::vector<Tensor> gradients(wanted.size());
        for (size_t i = 0; i < wanted.size(); ++i) {
          if (wanted[i]) gradients[i] = f(dy[0], i);
        }
        return gradients;
      });
    } else {
      Finish({&y, 1}, std::move(derivative));
    }
    return y;
  }
  std::vector<Tensor> Results(std::vector<Tensor> outputs, Derivative derivative);

 private:
  bool Begin(std::string_view name, size_t inputs);
  void AddInput(const Tensor& x);
  void Finish(std::span<Tensor> outputs, Derivative derivative);
  void End();

  std::shared_ptr<autograd::Node> node_;
  const GradMode* outer_guard_ = nullptr;
};

}  // namespace singa
