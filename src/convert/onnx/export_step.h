// The steps of a trace as ONNX's nodes.
#pragma once

#include <map>

#include "convert/onnx/export_graph.h"
#include "convert/onnx/export_sizes.h"
#include "core/tensor/trace.h"

namespace singa::onnx {

/// Writes traces that have the same steps at different sizes as one graph. The public members but
/// the first are for the writer of one kind of step, and are about the step that is being written.
class StepWriter {
 public:
  /// Nodes are named "<prefix>/...".
  StepWriter(const std::vector<Trace>& traces, std::string prefix, GraphWriter* graph)
      : traces_(traces), prefix_(std::move(prefix)), graph_(*graph) {}

  /// Gives the outputs' names.
  NameList WriteAll(const NameList& inputs);

  GraphWriter& graph() const { return graph_; }
  /// As the first trace has them.
  const TraceStep& step() const { return traces_[0].steps[at_]; }
  const TraceStep& operand(size_t i) const { return traces_[0].steps[step().operands.at(i)]; }
  bool Has(size_t i) const;

  /// Chooses the type of operands, numbers and nodes from here on. It starts as the result's.
  void WorkIn(DataType type) { working_ = InFile(type); }
  /// int64 for all integers and booleans, since runtimes have little else for them.
  void WorkInNumbersLike(DataType type) { WorkIn(IsFloating(type) ? type : kInt64); }
  /// For an op that ONNX Runtime has in no other type.
  void WorkInFloat32();
  DataType working_type() const { return working_; }

  /// An operand in the working type, or in another.
  std::string operator[](size_t i) { return As(i, working_); }
  std::string As(size_t i, DataType type) { return Cast(names_[step().operands.at(i)], type); }
  /// The first operand, and those of the others that are given.
  NameList Operands();
  /// The matrix of which operand i is the transpose, or "".
  std::string Untransposed(size_t i);
  /// Its value, if it is one number in all traces.
  std::optional<double> NumberIn(size_t i) const;

  /// One of the step's ints, which may follow from the sizes of axes.
  Series Int(size_t i) const;
  /// These refuse ints that do.
  int64_t Setting(size_t i) const { return Settings(i, 1)[0]; }
  IntList Settings(size_t first, size_t count) const;
  std::vector<Series> Dims() const { return DimsAt(at_); }
  std::vector<Series> DimsOf(size_t i) const { return DimsAt(step().operands.at(i)); }
  Series Fixed(int64_t value) const { return Series(traces_.size(), value); }  // NOLINT(*-braced-*)
  bool CanCompute(const Series& size) const;

  WrittenNode Node(const char* op, const NameList& inputs) { return Node(op, inputs, working_); }
  WrittenNode Node(const char* op, const NameList& inputs, DataType result);
  std::string Apply(const char* op, const NameList& inputs) { return Node(op, inputs).output(); }
  /// A name for a value of the working type, which the caller writes.
  std::string NewValue(const std::string& role);
  std::string Cast(const std::string& x, DataType type);
  /// Scalars of the working type. The second is the step's own number.
  std::string Number(const Operand& value) { return NumberOf(value, working_); }
  std::string OwnNumber();
  /// Vectors of int64.
  std::string Integers(const IntList& values);
  std::string Sizes(const std::vector<Series>& sizes);
  /// One of ONNX's Reduce ops, whose axes depend on the opset.
  std::string Reduce(const char* op, const std::string& x, const IntList& axes, bool keep);

  /// For a step with several results.
  NameList results;

 private:
  DataType InFile(DataType type) const;
  std::vector<Series> DimsAt(size_t step) const;
  std::string WriteStep();
  std::string NumberOf(const Operand& value, DataType type);
  /// A vector of one int64.
  std::string Size(const Series& size);
  std::string Computed(const SizeFormula& formula);

  const std::vector<Trace>& traces_;
  std::string prefix_;
  GraphWriter& graph_;
  size_t at_ = 0;
  DataType working_ = kFloat32;
  NameList names_;  // Of the steps so far.
  std::map<std::string, DataType> types_;
  /// The sizes that vary, each with the value and the axis that first had it.
  std::vector<Series> axes_;
  std::vector<std::pair<std::string, int64_t>> axis_places_;
  // What has been written already.
  std::map<Series, std::string> sizes_;
  std::map<IntList, std::string> lists_;
  std::map<std::string, std::string> numbers_;
  std::map<std::string, std::string> booleans_;  // By their casts.
};

/// Each gives the name of the step's result, which may be in any type.
std::string WriteOperation(StepWriter& w);
std::string WriteMap(StepWriter& w);
std::string WriteConvolved(StepWriter& w);
std::string WritePooled(StepWriter& w);
std::string WriteResized(StepWriter& w);

}  // namespace singa::onnx
