#include "convert/onnx/export_trace.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>

#include "convert/onnx/export_step.h"
#include "model/onnx/program.h"

namespace singa::onnx {
namespace {

// Of the largest value. Sums in another order stay far below it, and products in bfloat16 within
// it.
constexpr double kTraceTolerance = 1e-2;

// Whether they differ by at most this share of the largest finite value. NaN equals NaN.
bool AreClose(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape() != expected.shape()) return false;
  if (expected.Size() == 0) return true;
  const DataType type = expected.data_type() == kFloat32 ? kFloat32 : kFloat64;
  const Tensor a = actual.To(expected.device()).AsType(type);
  const Tensor b = expected.AsType(type);
  const double largest = Max(Where(Abs(b) < HUGE_VAL, Abs(b), 0)).Item();
  const double bound = tolerance * std::max(largest, 1e-3);
  const Tensor both_nan = (a != a) * (b != b);  // NOLINT(*-redundant-*)
  return Min((a == b) + (Abs(a - b) <= bound) + both_nan).Item() > 0;
}

Trace TraceOnce(const FunctionToWrite& function, const Tensors& sample) {
  Tracer tracer;
  Tensors inputs(function.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = tracer.AddInput(sample[i]);
  for (const auto& [name, values] : function.params) tracer.AddParameter(name, values);
  try {
    return tracer.Finish(function.run(inputs));
  } catch (const std::exception&) {
    tracer.RepeatRefusal();  // Which may have become another language's exception.
    throw;
  }
}

void RequireSameSteps(const Trace& first, const Trace& other) {
  const auto alike = [](const TraceStep& a, const TraceStep& b) {
    return a.op == b.op && a.operands == b.operands && a.type == b.type && a.name == b.name &&
           a.shape.size() == b.shape.size() && a.settings.ints.size() == b.settings.ints.size() &&
           a.settings.reals == b.settings.reals && a.settings.subject == b.settings.subject;
  };
  Require(first.outputs == other.outputs && std::ranges::equal(first.steps, other.steps, alike),
          "its operations depend on the size of its inputs, as with a loop over the batch or over "
          "an axis that varies; work on whole tensors, or give the inputs a fixed shape");
  for (size_t i = 0; i < first.steps.size(); ++i) {
    Require(first.steps[i].op != "Constant" ||
                AreClose(other.steps[i].values, first.steps[i].values, 0),
            "it uses a tensor of shape {} that is made outside tensor operations, and differs from "
            "call to call; make it with operations such as Arange and Tril",
            first.steps[i].shape);
  }
}

// Gives the results their names, and drops the nodes from `first` on that they do not need.
void NameResults(const NameList& results, const NameList& names, int first, GraphWriter* graph) {
  auto& nodes = *graph->proto().mutable_node();
  std::map<std::string, std::string> renamed;
  for (size_t k = 0; k < names.size(); ++k) {
    const auto gives = [&](const NodeProto& node) {
      return std::ranges::count(node.output(), results.at(k)) > 0;
    };
    if (std::none_of(nodes.begin() + first, nodes.end(), gives) ||
        !renamed.emplace(results[k], names[k]).second)
      graph->Node("Identity", {results[k]}, {names[k]});
  }
  const auto rename = [&](std::string& name) {
    if (renamed.contains(name)) name = renamed.at(name);
  };
  std::set<std::string> read(names.begin(), names.end());
  for (int i = nodes.size(); i-- > first;) {
    NodeProto& node = nodes[i];
    rename(*node.mutable_name());
    std::ranges::for_each(*node.mutable_input(), rename);
    std::ranges::for_each(*node.mutable_output(), rename);
    if (std::ranges::any_of(node.output(), [&](const auto& name) {
          return !name.empty() && read.contains(name);
        })) {
      read.insert(node.input().begin(), node.input().end());
    } else {
      nodes.DeleteSubrange(i, 1);
    }
  }
}

// The nodes from `first` on as a model whose inputs are the function's and then the initializers.
ModelProto ExcerptOf(const FunctionToWrite& function, int first, GraphWriter& graph) {
  ModelProto model;
  model.add_opset_import()->set_version(graph.opset());
  GraphProto& excerpt = *model.mutable_graph();
  const auto& nodes = graph.proto().node();
  excerpt.mutable_node()->Add(nodes.begin() + first, nodes.end());
  std::set<std::string> inputs;
  for (const NodeProto& node : excerpt.node()) {
    for (const std::string& name : node.input()) {
      const bool outer = graph.IsInitializer(name) || std::ranges::count(function.inputs, name) > 0;
      if (outer && inputs.insert(name).second) excerpt.add_input()->set_name(name);
    }
  }
  for (const std::string& name : function.outputs) excerpt.add_output()->set_name(name);
  return model;
}

void RequireSameResults(const FunctionToWrite& function, const Program& program,
                        const Tensors& sample, const GraphWriter& graph) {
  const std::shared_ptr<Device>& device = sample[0].device();
  std::vector<Value> given;
  for (const ValueInfoProto& input : program.graph().input()) {
    const size_t i = std::ranges::find(function.inputs, input.name()) - function.inputs.begin();
    const Tensor x = i < function.inputs.size() ? sample[i] : graph.ValuesOf(input.name());
    given.push_back({graph.narrows() && x.data_type() == kFloat64 ? x.AsType(kFloat32) : x});
  }
  const std::string place = fmt::format("its traced graph is wrong for an input of shape {}",
                                        ToString(sample[0].shape()));
  At(place, [&] {
    for (size_t k = function.inputs.size(); const Tensor& y : program.Run(given, device)) {
      Require(AreClose(y, sample.at(k++), kTraceTolerance),
              "the results differ; it may choose what to do by the size of its inputs, or keep a "
              "state between calls");
    }
  });
}

}  // namespace

bool VariesThroughout(const FunctionToWrite& function, const Samples& samples) {
  const auto varies = [&](const Tensors& sample) {
    return !std::ranges::equal(sample, samples.to_trace[0], [](const Tensor& a, const Tensor& b) {
      return a.nDim() == 0 || SampleShape(a.shape()) == SampleShape(b.shape());
    });
  };
  if (std::ranges::none_of(samples.to_trace, varies)) return true;
  // For a step's axis: the lengths that it reads, its kernels and its numbers of positions.
  std::map<std::pair<size_t, size_t>, std::array<std::set<size_t>, 3>> seen;
  for (const Tensors& sample : samples.to_trace) {
    const Trace trace = TraceOnce(function, sample);
    for (size_t i = 0; i < trace.steps.size(); ++i) {
      const TraceStep& step = trace.steps[i];
      for (size_t axis = 2; axis < step.shape.size() && (step.op == "Conv" || step.op == "Pool");
           ++axis) {
        auto& [lengths, kernels, positions] = seen[{i, axis}];
        lengths.insert(trace.steps[step.operands[0]].shape[axis]);
        kernels.insert(step.settings.ints[axis - 2]);
        positions.insert(step.shape[axis]);
      }
    }
  }
  return std::ranges::all_of(seen, [](const auto& each) {
    const auto& [lengths, kernels, positions] = each.second;
    return lengths.size() == 1 || kernels.size() > 1 ||
           positions.size() >= std::min<size_t>(lengths.size(), 3);
  });
}

void DrawSamplesFor(const SampleKinds& inputs, FunctionToWrite* function) {
  const auto with_results = [&](Tensors x) {
    std::ranges::copy(function->run(x), std::back_inserter(x));
    return x;
  };
  function->samples =
      DrawSamples(inputs, with_results, std::bind_front(VariesThroughout, std::cref(*function)));
}

void WriteTraced(const FunctionToWrite& function, GraphWriter* graph) {
  std::vector<Trace> traces;
  for (const Tensors& sample : function.samples.to_trace) {
    traces.push_back(TraceOnce(function, sample));
    RequireSameSteps(traces[0], traces.back());
  }
  const int first = graph->proto().node_size();
  NameResults(StepWriter(traces, function.outputs.at(0), graph).WriteAll(function.inputs),
              function.outputs, first, graph);

  const Program program(ExcerptOf(function, first, *graph));
  for (const Tensors& sample : function.samples.to_check)
    RequireSameResults(function, program, sample, *graph);
}

}  // namespace singa::onnx
