// A net's graph: each layer by its writer, or else by tracing it.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "convert/foreign_net.h"
#include "convert/onnx/export_model.h"
#include "convert/onnx/export_trace.h"
#include "convert/onnx/metadata.h"
#include "core/varying_axes.h"
#include "io/inputs.h"
#include "model/net/access.h"
#include "model/net/graph.h"

namespace singa::onnx {
namespace {

/// Writes a net's graph. Values keep their names where they can.
class NetWriter {
 public:
  NetWriter(const Net& net, const ModelInfo& info, GraphWriter* graph)
      : net_(net), info_(info), source_(NetAccess::GraphOf(net)), graph_(*graph) {}

  void Write() {
    ClaimNames();
    WriteInputs();
    Obstacles obstacles;
    std::set<size_t> read;
    for (const Graph::Node& node : source_.nodes()) {
      read.insert(node.inputs.begin(), node.inputs.end());
      try {
        WriteNode(node);
      } catch (const InputError& error) {
        obstacles.Add(node.place, error.what());
      }
    }
    obstacles.Refuse(kExportAction);
    const auto add_output = [&](const std::string& name, size_t value) {
      graph_.AddOutput(name, source_.values()[value].shape, source_.values()[value].type);
    };
    add_output(InTargetUnits(names_[source_.output()]), source_.output());
    // A layer that nothing reads is a further head, which a runtime would drop if it were no
    // output.
    for (const Graph::Node& node : source_.nodes()) {
      const auto is_read = [&](size_t value) { return read.contains(value); };
      if (&node != &source_.nodes().back() && std::ranges::none_of(node.outputs, is_read))
        add_output(names_[node.outputs[0]], node.outputs[0]);
    }
  }

 private:
  template <class T>
  static std::vector<T> Pick(const std::vector<T>& all, const std::vector<size_t>& places) {
    std::vector<T> picked(places.size());
    std::ranges::transform(places, picked.begin(), [&](size_t place) { return all[place]; });
    return picked;
  }

  /// A layer may read one value twice.
  static std::vector<size_t> DistinctInputs(const Graph::Node& node) {
    std::vector<size_t> values;
    for (const size_t value : node.inputs) {
      if (std::ranges::count(values, value) == 0) values.push_back(value);
    }
    return values;
  }

  /// What a layer reads and gives, for the net's inputs.
  Tensors EndsOf(const Graph::Node& last, Tensors values) const {
    values.resize(source_.values().size());
    for (const Graph::Node& node : source_.nodes()) {
      const Tensors y =
          At(node.place, [&] { return node.layer->Forward(kEval, Pick(values, node.inputs)); });
      for (size_t k = 0; k < node.outputs.size(); ++k) values[node.outputs[k]] = y.at(k);
      if (&node == &last) break;
    }
    Tensors ends = Pick(values, DistinctInputs(last));
    std::ranges::copy(Pick(values, last.outputs), std::back_inserter(ends));
    return ends;
  }

  /// For a layer that refuses made-up inputs, as one does whose inputs' sizes must be in a ratio.
  Samples DrawThroughNet(const Graph::Node& node, const FunctionToWrite& function) const {
    const auto suffice = [&](const Samples& samples) {
      for (size_t i = 0; const Graph::Value& value : Pick(source_.values(), DistinctInputs(node))) {
        for (size_t axis = 0; axis < value.shape.size(); ++axis) {
          std::set<size_t> sizes;
          for (const Tensors& sample : samples.to_trace) sizes.insert(sample[i].shape(axis + 1));
          if (value.shape[axis] == kVaries && sizes.size() < 3) return false;
        }
        ++i;
      }
      return VariesThroughout(function, samples);
    };
    return DrawSamples(InputsOf(net_), [&](const Tensors& x) { return EndsOf(node, x); }, suffice);
  }

  void WriteNode(const Graph::Node& node) {
    Layer& layer = *node.layer;
    const NameList inputs = Pick(names_, node.inputs);
    const NameList outputs = Pick(names_, node.outputs);
    if (CanWrite(layer))
      return WriteLayer(
          {layer, node.conf, source_.nodes()[node.owner].conf.name(), inputs, outputs}, &graph_);
    const std::vector<size_t> distinct = DistinctInputs(node);
    const auto run = [&](const Tensors& x) {
      Tensors given;
      for (const size_t value : node.inputs)
        given.push_back(x[std::ranges::find(distinct, value) - distinct.begin()]);
      return layer.Forward(kEval, given);
    };
    FunctionToWrite function = {run, {}, {}, Pick(names_, distinct), outputs};
    for (const NetParam& param : Pick(net_.params(), node.params))
      function.params.emplace_back(param.name, param.info.OnDisk(param.value));
    SampleKinds kinds = {{}, {}, net_.device()};
    for (const Graph::Value& value : Pick(source_.values(), distinct)) {
      kinds.shapes.push_back(value.shape);
      kinds.types.push_back(value.type.value_or(net_.data_type()));
    }
    try {
      DrawSamplesFor(kinds, &function);
    } catch (const std::exception&) {
      function.samples = DrawThroughNet(node, function);
    }
    WriteTraced(function, &graph_);
  }

  /// First those with a meaning, then the user's, so that the steps between get what is left.
  void ClaimNames() {
    for (const char* name : {kMeanNode, kStdNode, kTargetStdNode, kTargetMeanNode})
      graph_.Claim(name);
    for (const Graph::Value& value : source_.values()) names_.push_back(graph_.Claim(value.name));
  }

  void WriteInputs() {
    const bool several = source_.input_count() > 1;
    size_t column = 0;  // Several inputs are normalised as the parts of one row.
    for (size_t i = 0; i < source_.input_count(); ++i) {
      const Shape& sample = source_.values()[i].shape;
      std::string& x = names_[i];
      const std::string suffix = "/" + x;
      graph_.AddInput(x, sample, source_.values()[i].type);
      const auto apply = [&](const char* op, const char* node, const auto& all) {
        if (all.empty()) return;
        Shape shape(sample.size(), 1);
        shape[ChannelAxis(sample)] = all.size();
        const bool own_part = several && all.size() > 1;
        if (own_part) shape = sample;
        const double* first = all.data() + (own_part ? column : 0);
        x = Apply(op, x, Tensor::From(shape, std::vector(first, first + Product(shape))),
                  several ? graph_.Claim(fmt::format("{}{}", node, suffix)) : node);
      };
      apply("Sub", kMeanNode, info_.preprocessing().mean());
      apply("Div", kStdNode, info_.preprocessing().std());
      column += Product(WithVarying(sample, 1));
    }
  }

  std::string InTargetUnits(const std::string& y) {
    if (!ScalesTargets(info_)) return y;
    const auto [means, stds] = TargetScaling::Of(info_);
    const Shape output = net_.output_shape();
    return Apply("Add", Apply("Mul", y, AlongOutputs(stds, output), kTargetStdNode),
                 AlongOutputs(means, output), kTargetMeanNode);
  }

  std::string Apply(const char* op, const std::string& x, const Tensor& values,
                    const std::string& node) {
    return graph_.Node(op, {x, graph_.Constant(node + ".values", values)}, {node}).output();
  }

  const Net& net_;
  const ModelInfo& info_;
  const Graph& source_;
  GraphWriter& graph_;
  NameList names_;  // In the file, for each of the net's values.
};

}  // namespace

void WriteNet(const Net& net, const ModelInfo& info, GraphWriter* graph) {
  NetWriter(net, info, graph).Write();
}

}  // namespace singa::onnx
