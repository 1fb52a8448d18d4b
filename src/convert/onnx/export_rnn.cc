// The rnn layer as one of ONNX's RNN, LSTM or GRU nodes for each stack.
#include <fmt/format.h>

#include <algorithm>

#include "convert/onnx/export_graph.h"
#include "model/settings.h"
#include "singa-like/model/layer/rnn.h"

namespace singa::onnx {
namespace {

struct WrittenCell {
  const char* op;
  /// Our place of each of ONNX's gates.
  std::vector<size_t> gates;
};

WrittenCell WrittenCellOf(const std::string& mode) {
  if (mode == "lstm") return {"LSTM", {0, 3, 1, 2}};  // i, o, f, g from i, f, g, o.
  if (mode == "gru") return {"GRU", {1, 0, 2}};       // z, r, n from r, z, n.
  return {"RNN", {0}};
}

/// The parameters one after another, each with its gates in ONNX's order.
Tensor InOnnxGateOrder(const std::vector<Tensor>& params, const WrittenCell& cell,
                       const Shape& shape) {
  std::vector<double> joined;
  joined.reserve(Product(shape));
  for (const Tensor& param : params) {
    const size_t hidden = param.shape(0) / cell.gates.size();
    for (const size_t gate : cell.gates) {
      const auto values = SliceRows(param, gate * hidden, (gate + 1) * hidden).ToVector<double>();
      joined.insert(joined.end(), values.begin(), values.end());
    }
  }
  return Tensor::From(shape, joined);
}

/// From [T, N, F] and the parts of the first state, if any. It gives the state of every step,
/// [T, D, N, H], and the parts of the last, [D, N, H]. What is not needed is "".
NameList WriteRnnStack(const LayerToWrite& it, size_t stack, const std::string& x,
                       const NameList& state, bool every_step, GraphWriter* graph) {
  const auto& rnn = dynamic_cast<const RNN&>(it.layer);
  const std::string mode = ToLower(rnn.rnn_mode());
  const WrittenCell cell = WrittenCellOf(mode);
  const size_t directions = rnn.num_directions();
  std::vector<Tensor> input_weights(directions);
  std::vector<Tensor> state_weights(directions);
  std::vector<Tensor> biases(2 * directions);
  for (size_t d = 0; d < directions; ++d) {
    input_weights[d] = rnn.weight_ih(stack, d == 1);
    state_weights[d] = rnn.weight_hh(stack, d == 1);
    biases[2 * d] = rnn.bias_ih(stack, d == 1);
    biases[(2 * d) + 1] = rnn.bias_hh(stack, d == 1);
  }
  const auto constant = [&](const char* role, const std::vector<Tensor>& params,
                            const Shape& each) {
    return graph->Constant(fmt::format("{}.{}_l{}", it.owner, role, stack),
                           InOnnxGateOrder(params, cell, WithBatch(directions, each)));
  };
  NameList inputs = {x, constant("weight_ih", input_weights, input_weights[0].shape()),
                     constant("weight_hh", state_weights, state_weights[0].shape()),
                     constant("bias", biases, {2 * biases[0].Size()})};
  if (!state.empty()) inputs.emplace_back();  // All sequences have the whole length.
  inputs.insert(inputs.end(), state.begin(), state.end());
  NameList outputs(std::max<size_t>(every_step ? 1 : 2, it.outputs.size()));
  for (size_t k = every_step ? 0 : 1; k < outputs.size(); ++k)
    outputs[k] = graph->Claim(it.Part(fmt::format("l{}", stack)));
  WrittenNode node = graph->Node(cell.op, inputs, outputs);
  node.Int("hidden_size", static_cast<int64_t>(rnn.hidden_size()));
  if (directions == 2) node.Text("direction", "bidirectional");
  if (mode == "gru") node.Int("linear_before_reset", 1);
  if (mode == "relu") node.Texts("activations", NameList(directions, "Relu"));
  return outputs;
}

/// For each stack, the parts of the state that the layer is given, as [D, N, H].
std::vector<NameList> WriteFirstStates(const LayerToWrite& it, GraphWriter* graph) {
  const auto& rnn = dynamic_cast<const RNN&>(it.layer);
  std::vector<NameList> states(rnn.num_stacks());
  for (size_t i = 1; i < it.inputs.size(); ++i) {
    const auto part = [&] { return graph->Claim(it.Part(i == 1 ? "h" : "c")); };
    const std::string whole = graph->ReshapeSamples(
        it.inputs[i], {states.size() * rnn.num_directions(), rnn.hidden_size()}, part());
    const std::string turned =
        graph->Node("Transpose", {whole}, {part()}).Ints("perm", {1, 0, 2}).output();
    NameList parts;
    for (NameList& state : states) parts.push_back(state.emplace_back(part()));
    const IntList sizes(parts.size(), static_cast<int64_t>(rnn.num_directions()));
    graph->Node("Split", {turned, graph->Integers(turned + "/sizes", sizes)}, parts);
  }
  return states;
}

}  // namespace

// ONNX Runtime takes sequences only with time first, so they are transposed on the way in and out.
void WriteRnn(const LayerToWrite& it, GraphWriter* graph) {
  const auto& rnn = dynamic_cast<const RNN&>(it.layer);
  const auto transpose = [&](const std::string& x, const IntList& axes, const std::string& y) {
    return graph->Node("Transpose", {x}, {y}).Ints("perm", axes).output();
  };
  const auto with_integers = [&](const char* op, const std::string& x, const char* role,
                                 const IntList& values, const std::string& y) {
    return graph->Node(op, {x, graph->Integers(y + "/" + role, values)}, {y}).output();
  };
  const auto width = static_cast<int64_t>(rnn.num_directions() * rnn.hidden_size());

  std::string x = it.inputs[0];
  if (rnn.in_sample_shape().size() == 3)
    x = with_integers("Squeeze", x, "axes", {1}, graph->Claim(it.Part("steps")));
  const bool channels_first = it.conf.rnn_conf().channels_first();
  x = transpose(x, channels_first ? IntList{2, 0, 1} : IntList{1, 0, 2},
                graph->Claim(it.Part("time_first")));
  const std::vector<NameList> first_states = WriteFirstStates(it, graph);
  std::vector<NameList> last_states(it.outputs.size());  // By the output that joins them.
  for (size_t stack = 0; stack < rnn.num_stacks(); ++stack) {
    const bool every_step = rnn.return_sequences() || stack + 1 < rnn.num_stacks();
    const NameList results = WriteRnnStack(it, stack, x, first_states[stack], every_step, graph);
    for (size_t k = 1; k < last_states.size(); ++k) last_states[k].push_back(results[k]);
    x = results[every_step ? 0 : 1];
    // The directions go side by side: [T, N, D·H], or [N, D·H].
    const std::string joined = every_step ? graph->Claim(x + "/joined") : it.outputs[0];
    if (rnn.num_directions() == 1) {
      x = with_integers("Squeeze", x, "axes", {every_step ? 1 : 0}, joined);
      continue;
    }
    x = transpose(x, every_step ? IntList{0, 2, 1, 3} : IntList{1, 0, 2},
                  graph->Claim(fmt::format("{}/by_sample", x)));
    x = with_integers("Reshape", x, "shape", every_step ? IntList{0, 0, width} : IntList{0, width},
                      joined);
  }
  if (rnn.return_sequences())
    transpose(x, channels_first ? IntList{1, 2, 0} : IntList{1, 0, 2}, it.outputs[0]);
  for (size_t k = 1; k < last_states.size(); ++k) {
    const std::string all = graph->Claim(it.Part("states"));
    graph->Node("Concat", last_states[k], {all}).Int("axis", 0);
    transpose(all, {1, 0, 2}, it.outputs[k]);
  }
}

}  // namespace singa::onnx
