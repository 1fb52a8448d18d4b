#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "convert/onnx/import_ops.h"
#include "singa-like/core/tensor_math.h"

namespace singa::onnx_import {
namespace {

Tensor Times(const Node& node, const Tensor& values, double factor) {
  if (factor == 1) return values;
  node.state().Spend(values.shape());
  return values.AsType(kFloat64) * factor;
}

// A Gemm or a MatMul as a dense layer. Its bias, if any, is an input of `adder`.
Flow DenseOf(const Node& node, const Node& adder, int bias) {
  const Flow& x = node.flow(0);
  RequireInOrder(x);
  const bool transposed = node.Int("transB", 0) != 0;
  const Tensor weight = transposed ? node.Weights(1, 2) : Transpose(node.Weights(1, 2));
  Require(std::cmp_equal(x.dims().back(), weight.shape(1)),
          "weights for {} values do not suit its input {}", weight.shape(1), x.Describe());
  Require(weight.shape(1) == Product(x.sample()),
          "it takes each row of {} by itself, and a dense layer takes the whole sample",
          x.Describe());
  Ints dims = x.dims();
  dims.back() = static_cast<int64_t>(weight.shape(0));

  Draft draft = DraftOf("dense");
  draft.conf.mutable_dense_conf()->set_num_output(weight.shape(0));
  const double alpha = node.Real("alpha", 1);
  const double beta = node.Real("beta", 1);
  draft.params["weight"] = Times(node, weight, alpha);
  const bool biased = adder.Has(bias);
  if (biased) {
    const Tensor given = adder.Weights(bias, adder.constant(bias).values.nDim());
    Require(given.nDim() <= x.rank() &&
                (given.Size() == 1 ||
                 (given.Size() == weight.shape(0) && given.shape().back() == given.Size())),
            "a bias of {} is not one value for each of {} outputs", given.shape(), weight.shape(0));
    draft.params["bias"] =
        Times(node, Broadcast(Reshape(given, {given.Size()}), {weight.shape(0)}), beta);
  } else {
    draft.conf.mutable_dense_conf()->set_bias_term(false);
  }
  draft.origin = fmt::format("Gemm {}", std::tuple(node.proto().input(1), transposed, alpha, beta,
                                                   biased ? adder.proto().input(bias) : ""));
  return Flow::Seeing(node.Add(std::move(draft), {x.port()}, 1)[0], dims);
}

// Whether input `product` of an Add is a MatMul whose bias is the other.
bool AddsBias(const Node& node, int product) {
  if (node.op() != "Add" || node.Producer(product, "MatMul") == nullptr ||
      node.state().SoleReader(node.proto().input(product)) == nullptr)
    return false;
  const Shape& shape = node.constant(1 - product).values.shape();
  const Flow& y = node.flow(product);
  return !shape.empty() && shape.size() <= y.rank() && Product(shape) == shape.back() &&
         std::cmp_equal(shape.back(), y.dims().back());
}

void Fold(const Node& node) {
  const Constant& a = node.constant(0);
  const Constant& b = node.constant(1);
  Shape shape(std::max(a.values.nDim(), b.values.nDim()), 1);
  for (const Tensor& operand : {a.values, b.values}) {
    std::transform(operand.shape().rbegin(), operand.shape().rend(), shape.rbegin(), shape.rbegin(),
                   [](size_t x, size_t y) { return std::max(x, y); });
  }
  node.state().Spend(shape);
  static const std::map<std::string, MapOp> ops = {{"Add", MapOp::kAdd},
                                                   {"Sub", MapOp::kSubtract},
                                                   {"Mul", MapOp::kMultiply},
                                                   {"Div", MapOp::kDivide}};
  const auto operand = [&](const Constant& constant) {
    std::vector<double> values = constant.values.ToVector<double>();
    if (constant.integer) std::ranges::replace(values, kBatchSize, std::nan(""));
    return Tensor::From(constant.values.shape(), values);
  };
  const Tensor result = Map(ops.at(node.op()), operand(a), operand(b));
  if (!a.integer) return node.Set(Constant{result.AsType(a.values.data_type())});
  std::vector<double> values = result.ToVector<double>();
  for (double& value : values) {
    Require(!std::isinf(value), "it divides by 0, or overflows");
    value = std::trunc(value);
  }
  node.Set(Constant{Tensor::From(result.shape(), values), true});
}

// x·c, x + c and the like, where x is input `variable`.
void ShiftOrScale(const Node& node, int variable) {
  const int fixed = 1 - variable;
  const Flow& x = node.flow(variable);
  const Tensor given = node.Weights(fixed, node.constant(fixed).values.nDim());
  const Tensor values = PerChannel(given, x);
  Require(!values.empty(), "a constant of {} is not one value for each channel of {}",
          given.shape(), x.Describe());
  Require(node.op() != "Div" || variable == 0, "no layer divides by its input");

  Port port = values.Size() == 1 ? x.port() : node.net().Channels(x);
  const Shape channels = {port.sample[0]};
  // Subtrahends, divisors and single numbers are part of the formula, and were never learned.
  const bool learns = (node.op() == "Add" || node.op() == "Mul") &&
                      (values.Size() > 1 || channels[0] == 1) && given.nDim() > 0 &&
                      node.Producer(fixed, "Constant") == nullptr;
  const auto apply = [&](const std::string& type, const Tensor& parameter) {
    node.state().Spend(channels);
    Draft draft = DraftOf(type);
    draft.params[type == "bias" ? "bias" : "weight"] = Broadcast(parameter, channels);
    if (!learns) draft.conf.add_param()->set_lr_mult(0);
    port = node.Add(std::move(draft), {port}, fixed)[0];
  };
  if (node.op() == "Mul") {
    apply("scale", values);
  } else if (node.op() == "Div") {
    Require(std::ranges::count(values.ToVector<double>(), 0.0) == 0, "it divides by 0");
    apply("scale", 1.0 / values.AsType(kFloat64));
  } else if (node.op() == "Sub" && variable == 0) {
    apply("bias", -values);
  } else {
    if (node.op() == "Sub") apply("scale", Tensor::From<double>({1}, {-1}));
    apply("bias", values);
  }
  node.Set(x.Over(port));
}

void Swish(const Node& node) {
  for (const int gate : {0, 1}) {
    const onnx::NodeProto* sigmoid = node.Producer(gate, "Sigmoid");
    if (sigmoid == nullptr || sigmoid->input(0) != node.proto().input(1 - gate)) continue;
    const Flow& x = node.flow(1 - gate);
    const Port& gated = node.flow(gate).port();
    if (node.state().SoleReader(sigmoid->output(0)) != nullptr) node.net().Withdraw(gated);
    return node.Set(x.Over(node.Add(DraftOf("swish"), {x.port()})[0]));
  }
  Reject("no layer multiplies two computed values, other than x·Sigmoid(x)");
}

}  // namespace

Tensor PerChannel(const Tensor& constant, const Flow& flow) {
  if (constant.nDim() > flow.rank()) return {};
  const size_t count = constant.Size();
  if (count > 1) {
    const size_t missing = flow.rank() - constant.nDim();
    if (flow.rank() < 2 || missing > 1 || constant.shape(1 - missing) != count ||
        std::cmp_not_equal(flow.dims()[1], count))
      return {};
  }
  return Reshape(constant, {count});
}

void Gemm(Node& node) {
  node.Expect(node.Int("transA", 0) == 0, "transA is not supported");
  node.Set(DenseOf(node, node, 2));
}

void Sum(Node& node) {
  if (node.input_count() == 1) return Identity(node);
  const Flow& first = node.flow(0);
  bool alike = true;
  for (int i = 0; i < node.input_count(); ++i) {
    const Flow& x = node.flow(i);
    RequireInOrder(x);
    Require(x.dims() == first.dims(), "it broadcasts between {} and {}, which no layer does",
            first.Describe(), x.Describe());
    alike = alike && x.port().sample == first.port().sample;
  }
  std::vector<Port> ports(node.input_count());
  for (int i = 0; i < node.input_count(); ++i)
    ports[i] = alike ? node.flow(i).port() : node.net().Flat(node.flow(i));
  node.Set(first.Over(node.Add(DraftOf("add"), ports)[0]));
}

void Arithmetic(Node& node) {
  if (const auto divisor = LrnDivisor(node.proto(), &node.state()); !divisor.empty())
    return SpeltOutLrn(node, divisor);
  const bool first = node.Is<Flow>(0);
  const bool second = node.Is<Flow>(1);
  if (!first && !second) return Fold(node);
  if (first && second) {
    if (node.op() == "Mul") return Swish(node);
    Require(node.op() == "Add", "no layer takes the {} of two computed values",
            node.op() == "Sub" ? "difference" : "quotient");
    return Sum(node);
  }
  const int variable = first ? 0 : 1;
  if (!AddsBias(node, variable)) return ShiftOrScale(node, variable);
  node.net().Withdraw(node.flow(variable).port());
  node.Set(DenseOf(Node(*node.Producer(variable, "MatMul"), &node.state()), node, 1 - variable));
}

}  // namespace singa::onnx_import
