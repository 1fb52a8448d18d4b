#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "convert/onnx/import_ops.h"
#include "model/settings.h"
#include "singa-like/core/tensor_compat.h"

namespace singa::onnx_import {
namespace {

struct Cell {
  std::string mode;
  /// ONNX's place of each of our gates.
  std::vector<size_t> gates;
};

Cell CellOf(Node& node, size_t directions) {
  std::vector<std::string> given;
  if (const auto* list = node.Find("activations", onnx::AttributeProto::STRINGS)) {
    given.reserve(list->strings_size());
    for (const std::string& name : list->strings()) given.push_back(ToLower(name));
  }
  Cell cell = {!given.empty() && given[0] == "relu" ? "relu" : "tanh", {0}};
  std::vector<std::string> ours = {cell.mode};
  if (node.op() == "LSTM") {
    cell = {"lstm", {0, 2, 3, 1}};
    ours = {"sigmoid", "tanh", "tanh"};
  } else if (node.op() == "GRU") {
    cell = {"gru", {1, 0, 2}};
    ours = {"sigmoid", "tanh"};
    node.Expect(node.Int("linear_before_reset", 0) != 0, "linear_before_reset 0 is not supported");
  }
  bool usual = given.empty() || given.size() >= directions * ours.size();
  for (size_t i = 0; i < given.size(); ++i) usual = usual && given[i] == ours[i % ours.size()];
  node.Expect(usual, fmt::format("the activations {} are not supported", fmt::join(given, ", ")));
  return cell;
}

// One direction's rows of `values`, from gate `first` on, with the gates in our order.
Tensor Gates(const Tensor& values, size_t direction, const Cell& cell, size_t hidden,
             size_t first = 0) {
  const Tensor rows =
      Reshape(SliceRows(values, direction, direction + 1), SampleShape(values.shape()));
  std::vector<Tensor> parts;
  parts.reserve(cell.gates.size());
  for (const size_t gate : cell.gates)
    parts.push_back(SliceRows(rows, (first + gate) * hidden, (first + gate + 1) * hidden));
  return ConcatOn(parts, 0);
}

bool IsZeros(const Node& node, int input) {
  if (!node.Has(input) || node.Is<Zeros>(input)) return true;
  if (node.Is<Flow>(input)) return false;
  return std::ranges::all_of(node.constant(input).values.ToVector<double>(),
                             [](double value) { return value == 0; });
}

// Whether a node's steps come from a recurrent node, rearranged, and nothing else reads that one.
bool ReadsStackAlone(const Node& node) {
  const Conversion& state = node.state();
  std::string name = node.proto().input(0);
  while (state.SoleReader(name) != nullptr && state.producer.contains(name)) {
    const onnx::NodeProto& from = *state.producer.at(name);
    const std::string& op = from.op_type();
    if (op == node.op()) return name == from.output(0) && !Node(from, &node.state()).Wanted(1);
    if (op != "Transpose" && op != "Reshape" && op != "Squeeze") break;
    name = from.input(0);
  }
  return false;
}

bool SameCells(const RNNConf& a, const RNNConf& b) {
  return a.rnn_mode() == b.rnn_mode() && a.hidden_size() == b.hidden_size() &&
         a.direction() == b.direction();
}

}  // namespace

void Recurrent(Node& node) {
  const std::string direction = node.Text("direction", "forward");
  const size_t directions = direction == "bidirectional" ? 2 : 1;
  node.Expect(directions == 2 || direction == "forward",
              fmt::format("the direction \"{}\" is not supported", direction));
  node.Expect(node.Int("layout", 0) == 0, "layout 1 is not supported");
  node.Expect(node.Int("input_forget", 0) == 0, "input_forget is not supported");
  node.Expect(!node.Has(4), "sequence_lens is not supported");
  const Cell cell = CellOf(node, directions);
  const bool from_zero = IsZeros(node, 5) && IsZeros(node, 6);
  const bool plain = IsZeros(node, 7);
  node.Expect(from_zero, "a first state other than zeros is not supported");
  node.Expect(plain, "peepholes are not supported");

  const Flow& x = node.flow(0);
  Require(x.rank() == 3 && x.batch_axis() == 1,
          "its input must be [T, N, F] from a net whose batch comes first, but is {}",
          x.Describe());
  const Shape steps = x.sample();
  RequireInOrder(x);
  const bool grey_image = x.port().sample == Shape{1, steps[0], steps[1]};
  Port port = grey_image ? x.port() : node.net().Whole(x);

  const size_t hidden = node.Weights(2, 3).shape(2);
  Require(std::cmp_equal(node.Int("hidden_size", static_cast<int64_t>(hidden)), hidden),
          "hidden_size is not that of its weights, {}", hidden);
  const size_t rows = cell.gates.size() * hidden;
  const Tensor w = node.WeightsOf(1, {directions, rows, steps[1]});
  const Tensor r = node.WeightsOf(2, {directions, rows, hidden});
  const Shape biases = {directions, 2 * rows};
  const Tensor b = node.Has(3) ? node.WeightsOf(3, biases) : Tensor(biases);
  for (const Tensor& copied : {w, r, b}) node.state().Spend(copied.shape());

  Draft draft = DraftOf("rnn");
  RNNConf& conf = *draft.conf.mutable_rnn_conf();
  conf.set_rnn_mode(cell.mode);
  conf.set_hidden_size(hidden);
  if (directions == 2) conf.set_direction("bidirectional");
  uint32_t stack = 0;
  const Draft* below = node.net().LayerOf(port);
  if (below != nullptr && ReadsStackAlone(node) && SameCells(below->conf.rnn_conf(), conf)) {
    const Draft earlier = node.net().Withdraw(port);
    stack = earlier.conf.rnn_conf().num_stacks();
    conf.set_num_stacks(stack + 1);
    draft.params = earlier.params;
    draft.origin = earlier.origin;
    port = earlier.inputs[0];
  }
  for (size_t d = 0; d < directions; ++d) {
    const std::string end = fmt::format("_l{}{}", stack, d == 0 ? "" : "_reverse");
    draft.params["weight_ih" + end] = Gates(w, d, cell, hidden);
    draft.params["weight_hh" + end] = Gates(r, d, cell, hidden);
    draft.params["bias_ih" + end] = Gates(b, d, cell, hidden);
    draft.params["bias_hh" + end] = Gates(b, d, cell, hidden, cell.gates.size());
  }
  const auto& names = node.proto().input();
  draft.origin +=
      fmt::format("{} {}", cell.mode, std::vector{names[1], names[2], node.Has(3) ? names[3] : ""});

  // A layer gives every step or the last state, so a node that is read for both becomes two.
  const auto d = static_cast<int64_t>(directions);
  const auto h = static_cast<int64_t>(hidden);
  if (node.Wanted(0))
    node.Set(Flow::Seeing(node.Add(draft, {port})[0], {x.dims()[0], d, kBatch, h}), 0);
  conf.set_return_sequences(false);
  if (node.Wanted(1)) node.Set(Flow::Seeing(node.Add(draft, {port})[0], {d, kBatch, h}), 1);
}

}  // namespace singa::onnx_import
