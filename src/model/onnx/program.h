// An ONNX graph, ready to run: its values have numbers, and its nodes have their ops.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "model/onnx/op.h"

namespace singa::onnx {

/// A value's number, or this for an input or output that is left out.
inline constexpr size_t kAbsent = SIZE_MAX;

struct Step;
struct Block {
  std::vector<Step> steps;
  std::vector<size_t> outputs;
};

struct Step {
  const NodeProto* node;
  /// Null for If, which has two branches.
  const Op* op;
  std::vector<size_t> inputs, outputs;
  std::vector<Block> branches = {};
  /// As in Call.
  std::vector<size_t> addends = {};
  Epilogue ending = {};
  /// The values that no later step reads.
  std::vector<size_t> last_reads = {};

  bool Is(std::string_view name) const { return op != nullptr && op->name == name; }
};

/// Calls `read` for each value that a step reads, within its branches too.
void ForReads(const Step& step, const std::function<void(size_t)>& read);

/// Says what keeps a node from running, whatever its inputs are.
void FindProblems(const NodeProto& node, const std::function<void(const std::string&)>& problem);

/// An initializer without values, which are given with each run.
struct Weight {
  /// What all of its readers take it for, if that lets it be laid out in advance or held in int8.
  enum Use : uint8_t {
    kAny,
    kFilters,
    kRows,
    kOutputsByInputs,
    kInputsByOutputs,
    kLstmGates,
    kGruGates
  };

  std::string name;
  Shape shape;
  DataType type;
  Use use = kAny;

  bool compactable() const { return use != kAny && use != kLstmGates && use != kGruGates; }
};

/// Its inputs are the first values, and its weights the next.
class Program {
 public:
  /// The model has no functions, and its tensors have raw data or none.
  explicit Program(ModelProto model);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() = default;

  const GraphProto& graph() const { return model_.graph(); }
  const std::vector<Weight>& weights() const { return weights_; }

  /// `given` holds the inputs and then the weights, on `device`. On the dry device it is a
  /// rehearsal, which finds the outputs' shapes in bounded time and memory, or throws NeedsValues.
  Tensors Run(std::vector<Value> given, const std::shared_ptr<Device>& device) const;

 private:
  using Scope = std::map<std::string, size_t>;
  class Runner;

  Block Compile(const GraphProto& graph, Scope& scope);
  Step Compile(const NodeProto& node, Scope& scope);
  size_t Define(const std::string& name, Scope& scope);
  void FindUses(const Block& block, std::set<size_t>& seen);

  ModelProto model_;
  int64_t opset_;
  std::vector<Weight> weights_;
  std::map<size_t, Tensor> constants_;
  size_t value_count_ = 0;
  Block main_;
  /// From the last run, by their numbers: the small values that follow from shapes alone.
  mutable std::shared_ptr<const Tensors> sizes_;
  mutable std::mutex sizes_mutex_;
};

/// Joins steps that one kernel can do, and drops those that no output needs.
void Fuse(Block& block, const std::map<size_t, Tensor>& constants,
          const std::function<bool(size_t)>& is_weight);

}  // namespace singa::onnx
