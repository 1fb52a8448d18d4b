// A record of the operations that a function calls, from which it can be written for other
// programs.
//
// An operation that has no composition notes itself in its first lines, and calls itself again:
//
//     if (IsTracing()) return Noted({"CumSum", {x}, {{axis}}}, [&] { return CumSum(x, axis); });
//
// Whatever else would touch a traced value is refused: a kernel, a raw view, a read on the host.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "singa-like/core/tensor_math.h"

namespace singa {

/// What an operation is told, beside its operands and the shape of its result.
struct TraceSettings {
  std::vector<int64_t> ints = {};
  std::vector<double> reals = {};
  /// For "Full": its value.
  Operand number = 0;
  /// For "Layer": the layer.
  void* subject = nullptr;
};

struct Note {
  std::string_view op;
  /// One that is left out is empty.
  std::vector<Tensor> operands = {};
  TraceSettings settings = {};
};

/// An operation and its result. An "Input", a "Parameter" and a "Constant" have no operands.
struct TraceStep {
  static constexpr size_t kLeftOut = SIZE_MAX;

  std::string_view op;
  /// Earlier steps.
  std::vector<size_t> operands = {};
  TraceSettings settings = {};
  Shape shape = {};
  DataType type = kFloat32;
  /// Those of a parameter or a constant.
  Tensor values = {};
  /// A parameter's.
  std::string name = {};
};

/// The inputs come first, and then the steps on which the outputs depend.
struct Trace {
  std::vector<TraceStep> steps;
  std::vector<size_t> outputs;
};

/// Records this thread's operations while it lives. Its refusals are InputErrors.
class Tracer {
 public:
  Tracer() : outer_(std::exchange(active, this)) {}
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer() { active = outer_; }

  /// Null within a noted operation too.
  static Tracer* Active() { return active; }

  /// Gives the tensor that is to be used in x's place. Inputs are added first.
  Tensor AddInput(const Tensor& x);
  /// The name also stands for the transpose of a matrix.
  void AddParameter(const std::string& name, const Tensor& values);
  Trace Finish(const std::vector<Tensor>& outputs);

  /// Adds the operation that has given `result`, and gives the tensor to use in its place.
  Tensor Add(const Note& note, Tensor result);
  /// `out` has been given the values, which have its shape and type.
  void Write(const Tensor& out, const Tensor& values);
  /// The host is about to read x's memory, or to write to it.
  void Expose(const Tensor& x, bool writes);
  [[noreturn]] void Refuse(const std::string& cause);
  /// Throws the first refusal again, if there was one. The traced function may have caught it.
  void RepeatRefusal() const;

 private:
  friend class Untraced;
  static constexpr size_t kNone = SIZE_MAX;

  /// A tensor that has been seen. A write changes the step that it stands for.
  struct Handle {
    size_t step;
    /// Of a view: the handle that its step reads, and the first of that chain.
    size_t parent, root;
  };
  using Layout = std::tuple<size_t, Shape, Strides, DataType>;
  using Layouts = std::map<Layout, size_t>;

  size_t Append(TraceStep step);
  size_t Bind(const Tensor& x, size_t step, size_t parent = kNone);
  size_t HandleOf(const Tensor& x);
  bool FollowsInputs(const Layouts& layouts) const;
  /// The step of a view, done on another operand.
  size_t Redo(size_t step, size_t operand);
  /// The whole of a view's root, with `values` in the view's place.
  size_t Inserted(size_t view, size_t values);

  static inline constinit thread_local Tracer* active = nullptr;

  Tracer* outer_;
  std::vector<TraceStep> steps_;
  std::vector<bool> follows_inputs_;  // For each step.
  std::vector<Handle> handles_;
  // Each noted view gets a block of its own around the same memory, so no two values look alike.
  std::map<std::weak_ptr<Block>, Layouts, std::owner_less<>> blocks_;
  std::string refusal_;
};

inline bool IsTracing() { return Tracer::Active() != nullptr; }

/// Hides this thread's operations from its tracer while it lives.
class Untraced {
 public:
  Untraced() : tracer_(std::exchange(Tracer::active, nullptr)) {}
  Untraced(const Untraced&) = delete;
  Untraced& operator=(const Untraced&) = delete;
  ~Untraced() { Tracer::active = tracer_; }

 private:
  Tracer* tracer_;
};

// The rest is for when IsTracing.

/// compute(), as one step.
Tensor Noted(const Note& note, const std::function<Tensor()>& compute);
/// The same for several results. Each is a "Result" that reads the step, and has its number.
std::vector<Tensor> NotedAll(const Note& note, const std::function<std::vector<Tensor>()>& compute);
/// out->CopyData(values).
void NotedWrite(Tensor* out, const Tensor& values);
/// Does `access`, in which the host reads x's values or writes them.
void NotedAccess(const Tensor& x, bool writes, const std::function<void()>& access);
/// For a kernel that runs outside any noted operation.
[[noreturn]] void RefuseKernel(const char* op);
/// x, or its number as a tensor that can be combined with `other`.
Tensor NotedOperand(const Operand& x, const Tensor& other);

/// Numbers, and lists of them, as one list.
template <class... Parts>
std::vector<int64_t> IntsOf(const Parts&... parts) {
  std::vector<int64_t> ints;
  const auto add = [&]<class Part>(const Part& part) {
    if constexpr (std::is_scalar_v<Part>) {
      ints.push_back(static_cast<int64_t>(part));
    } else {
      for (const auto each : part) ints.push_back(static_cast<int64_t>(each));
    }
  };
  (add(parts), ...);
  return ints;
}

/// The ints of an "Index" are a begin, an end and a step for each key, with Python's meaning and a
/// step above 0. These two steps mark the other keys.
inline constexpr int64_t kOnePlace = 0, kNewAxis = -1;

}  // namespace singa
