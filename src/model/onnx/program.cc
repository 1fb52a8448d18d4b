#include "model/onnx/program.h"

#include <algorithm>
#include <ranges>

namespace singa::onnx {
namespace {

const GraphProto& BranchOf(const NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attribute(), name, &AttributeProto::name);
  Require(found != node.attribute().end() && found->g().output_size() == node.output_size(),
          "it needs a {} with {} outputs", name, node.output_size());
  return found->g();
}

Weight::Use UseOf(const Step& step, size_t input, size_t rank) {
  const Call c = {.node = *step.node};
  if (step.Is("Conv") && input == 1 && rank >= 3 && rank <= 5) return Weight::kFilters;
  if (step.Is("LSTM") && (input == 1 || input == 2) && rank == 3) return Weight::kLstmGates;
  if (step.Is("GRU") && (input == 1 || input == 2) && rank == 3) return Weight::kGruGates;
  if (rank != 2) return Weight::kAny;
  if (step.Is("Gather") && input == 0 && c.Int("axis") == 0) return Weight::kRows;
  if ((!step.Is("MatMul") && !step.Is("Gemm")) || input != 1) return Weight::kAny;
  return c.Int("transB") != 0 ? Weight::kOutputsByInputs : Weight::kInputsByOutputs;
}

}  // namespace

void ForReads(const Step& step, const std::function<void(size_t)>& read) {
  for (const size_t value : step.inputs) {
    if (value != kAbsent) read(value);
  }
  std::ranges::for_each(step.addends, read);
  for (const Block& branch : step.branches) {
    for (const Step& inner : branch.steps) ForReads(inner, read);
    std::ranges::for_each(branch.outputs, read);
  }
}

void FindProblems(const NodeProto& node, const std::function<void(const std::string&)>& problem) {
  if (!node.domain().empty() && node.domain() != "ai.onnx")
    return problem(fmt::format("ops of the domain \"{}\" are not supported", node.domain()));
  if (node.op_type() == "If") {
    if (node.input_size() != 1 || node.input(0).empty()) problem("it needs one input");
    return;
  }
  const Op* op = FindOp(node.op_type());
  if (op == nullptr) return problem(fmt::format("the op {} is not supported", node.op_type()));
  const std::string known = fmt::format(" {} ", op->attributes);
  for (const AttributeProto& attribute : node.attribute()) {
    const std::string& name = attribute.name();
    if (known.find(' ' + name + ' ') == std::string::npos)
      problem(fmt::format("the attribute {} is not supported", name));
    const bool scatters = name == "reduction" && op->name.starts_with("Scatter");
    if ((scatters && attribute.s() != "none" && attribute.s() != "add") ||
        attribute.s() == "tf_crop_and_resize")
      problem(fmt::format("the {} \"{}\" is not supported", name, attribute.s()));
    if ((name == "to" || name.ends_with("dtype")) && attribute.i() != 0 && !TypeFor(attribute.i()))
      problem(fmt::format("the element type number {} is not supported", attribute.i()));
  }
  for (int i = 0; std::cmp_less(i, op->inputs.size()); ++i) {
    if (op->inputs[i] >= 'a' && (i >= node.input_size() || node.input(i).empty()))
      problem(fmt::format("it lacks input {}", i + 1));
  }
  if (!op->inputs.ends_with('*') && std::cmp_greater(node.input_size(), op->inputs.size()))
    problem(fmt::format("it has {} inputs, but takes {}", node.input_size(), op->inputs.size()));
  for (int i = op->outputs; i < node.output_size(); ++i) {
    if (!node.output(i).empty())
      return problem(fmt::format("its output {} is not supported", i + 1));
  }
}

Program::Program(ModelProto model)
    : model_(std::move(model)),
      opset_(model_.opset_import_size() > 0 ? model_.opset_import(0).version() : 0) {
  Scope scope;
  for (const ValueInfoProto& input : graph().input())
    Require(Define(input.name(), scope) != kAbsent, "an input has no name");
  for (const TensorProto& tensor : graph().initializer()) {
    if (tensor.has_raw_data()) continue;
    Require(Define(tensor.name(), scope) != kAbsent, "a weight has no name");
    weights_.push_back({tensor.name(), Shape(tensor.dims().begin(), tensor.dims().end()),
                        tensor.data_type() == TensorProto::DOUBLE ? kFloat64 : kFloat32});
  }
  const size_t first = graph().input_size();
  main_ = Compile(graph(), scope);
  Fuse(main_, constants_,
       [&](size_t value) { return value >= first && value - first < weights_.size(); });
  std::set<size_t> seen;
  FindUses(main_, seen);

  std::set<size_t> read_later(main_.outputs.begin(), main_.outputs.end());
  for (Step& step : std::views::reverse(main_.steps)) {
    ForReads(step, [&](size_t value) {
      if (read_later.insert(value).second) step.last_reads.push_back(value);
    });
  }
}

size_t Program::Define(const std::string& name, Scope& scope) {
  if (name.empty()) return kAbsent;
  Require(scope.emplace(name, value_count_).second, "\"{}\" has a value already", name);
  return value_count_++;
}

Block Program::Compile(const GraphProto& graph, Scope& scope) {
  const size_t first = value_count_;
  for (const TensorProto& tensor : graph.initializer()) {
    if (tensor.has_raw_data() && !tensor.name().empty())
      constants_[Define(tensor.name(), scope)] = Decoded(tensor);
  }
  Block block;
  for (const NodeProto& node : graph.node()) {
    At(PlaceOf(node), [&] {
      Step& step = block.steps.emplace_back(Compile(node, scope));
      for (const std::string& name : node.output()) step.outputs.push_back(Define(name, scope));
    });
  }
  for (const ValueInfoProto& output : graph.output()) {
    Require(scope.contains(output.name()), "no node gives the output \"{}\"", output.name());
    block.outputs.push_back(scope.at(output.name()));
  }
  const auto forget = [&](const std::string& name) {
    if (const auto found = scope.find(name); found != scope.end() && found->second >= first)
      scope.erase(found);
  };
  for (const TensorProto& tensor : graph.initializer()) forget(tensor.name());
  for (const NodeProto& node : graph.node()) std::ranges::for_each(node.output(), forget);
  return block;
}

Step Program::Compile(const NodeProto& node, Scope& scope) {
  FindProblems(node, [](const std::string& problem) { Reject("{}", problem); });
  Step step = {&node, FindOp(node.op_type()), {}, {}};
  for (const std::string& name : node.input()) {
    Require(name.empty() || scope.contains(name),
            "no input, tensor or earlier node gives the value \"{}\"", name);
    step.inputs.push_back(name.empty() ? kAbsent : scope.at(name));
  }
  if (step.op == nullptr)
    step.branches = {Compile(BranchOf(node, "then_branch"), scope),
                     Compile(BranchOf(node, "else_branch"), scope)};
  return step;
}

void Program::FindUses(const Block& block, std::set<size_t>& seen) {
  const auto note = [&](size_t value, const Step* step, size_t input) {
    const size_t i = value - graph().input_size();
    if (i >= weights_.size()) return;
    Weight& weight = weights_[i];
    const Weight::Use use =
        step != nullptr ? UseOf(*step, input, weight.shape.size()) : Weight::kAny;
    weight.use = seen.insert(i).second || use == weight.use ? use : Weight::kAny;
  };
  for (const Step& step : block.steps) {
    for (size_t i = 0; i < step.inputs.size(); ++i) note(step.inputs[i], &step, i);
    for (const size_t value : step.addends) note(value, nullptr, 0);
    for (const Block& branch : step.branches) FindUses(branch, seen);
  }
  for (const size_t value : block.outputs) note(value, nullptr, 0);
}

}  // namespace singa::onnx
