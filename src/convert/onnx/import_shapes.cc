#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "convert/onnx/import_ops.h"

namespace singa::onnx_import {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;

Ints DimsOf(const Node& node) {
  if (node.Is<Flow>(0)) return node.flow(0).dims();
  const Shape& shape = node.constant(0).values.shape();
  return {shape.begin(), shape.end()};
}

// Gives the node's first input with other sizes.
void SetReshaped(const Node& node, const Ints& dims) {
  if (node.Is<Flow>(0)) return node.Set(node.flow(0).Reshaped(dims));
  Require(std::ranges::count(dims, kBatch) == 0, "a constant cannot take the batch's size");
  const Constant& x = node.constant(0);
  if (!x.values.is_contiguous()) node.state().Spend(x.values.shape());
  node.Set(Constant{Reshape(x.values, Shape(dims.begin(), dims.end())), x.integer});
}

// The product of the sizes, without the batch's and one that is yet to be inferred.
int64_t CountOf(const Ints& dims) {
  Shape sizes;
  for (const int64_t size : dims)
    if (size >= 0) sizes.push_back(size);
  Require(std::in_range<int64_t>(Product(sizes)), "the shape {} is too large", Describe(dims));
  return static_cast<int64_t>(Product(sizes));
}

// Finds the batch among a Reshape's sizes where it is a number, or the -1.
void MarkBatch(const Flow& x, int64_t fixed_batch, Ints* dims) {
  if (std::ranges::count(*dims, kBatch) > 0) return;
  const auto inferred = std::ranges::find(*dims, -1);
  const int64_t total = CountOf(x.dims());
  const auto before = static_cast<int64_t>(x.Before(x.batch_axis()));
  const bool rest_is_sample = inferred != dims->end() && CountOf(*dims) == total;
  for (auto size = dims->begin(); size != dims->end(); ++size) {
    const Ints earlier(dims->begin(), size);
    const Ints later(size + 1, dims->end());
    const bool placed =
        inferred < size ? CountOf(later) == total / before : CountOf(earlier) == before;
    if (placed && (size == inferred ? rest_is_sample : fixed_batch > 0 && *size == fixed_batch)) {
      *size = kBatch;
      return;
    }
  }
  Reject("going from {} to {} does not keep the samples apart", x.Describe(), Describe(*dims));
}

// The type in which we hold an input.
int64_t TypeOf(const Node& node, int input) {
  DataType type = node.state().data_type;
  if (node.Is<Constant>(input)) {
    if (node.constant(input).integer) return TensorProto::INT64;
    type = node.constant(input).values.data_type();
  }
  return type == kFloat64 ? TensorProto::DOUBLE : TensorProto::FLOAT;
}

template <class Values>
Tensor ListOf(const Values& values) {
  return Tensor::From({static_cast<size_t>(values.size())},
                      std::vector<double>(values.begin(), values.end()));
}

}  // namespace

void Literal(Node& node) {
  if (const auto* tensor = node.Find("value", AttributeProto::TENSOR)) {
    node.Set(node.state().tensors.Read(tensor->t()));
  } else if (const auto* real = node.Find("value_float", AttributeProto::FLOAT)) {
    node.Set(Constant{Tensor::From<float>({}, {real->f()})});
  } else if (const auto* reals = node.Find("value_floats", AttributeProto::FLOATS)) {
    node.Set(Constant{ListOf(reals->floats()).AsType(kFloat32)});
  } else if (const auto* integer = node.Find("value_int", AttributeProto::INT)) {
    node.Set(Constant{Tensor::From<double>({}, {static_cast<double>(integer->i())}), true});
  } else if (const auto* integers = node.Find("value_ints", AttributeProto::INTS)) {
    node.Set(Constant{ListOf(integers->ints()), true});
  } else {
    Require(node.proto().attribute_size() > 0, "it has no value");
    throw Unknown();  // The attribute has been refused.
  }
}

void Fill(Node& node) {
  const bool expand = node.op() == "Expand";
  if (expand && node.Is<Zeros>(0)) return Identity(node);
  Constant fill = {Tensor(Shape{})};
  if (expand) fill = node.constant(0);
  if (const auto* given = node.Find("value", AttributeProto::TENSOR))
    fill = node.state().tensors.Read(given->t());

  const int input = expand ? 1 : 0;
  const auto depends = [](double size) { return !std::isfinite(size); };
  if (std::ranges::any_of(node.constant(input).values.ToVector<double>(), depends)) {
    const std::vector<double> values = fill.values.ToVector<double>();
    Require(std::cmp_equal(std::ranges::count(values, 0.0), values.size()),
            "only zeros can be repeated for each sample");
    return node.Set(Zeros());
  }
  Shape shape;
  for (const int64_t size : node.List(input, "")) shape.push_back(SizeSetting(size));
  RequireFewAxes(shape.size());
  if (!expand) fill.values = Reshape(fill.values, {});
  // Expand broadcasts both ways.
  const Shape& own = fill.values.shape();
  if (shape.size() < own.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
  std::transform(own.rbegin(), own.rend(), shape.rbegin(), shape.rbegin(),
                 [](size_t have, size_t want) { return want == 1 ? have : want; });
  node.state().Spend(shape);
  node.Set(Constant{Contiguous(Broadcast(fill.values, shape)), fill.integer});
}

void ShapeOf(Node& node) {
  const Ints dims = DimsOf(node);
  const auto rank = static_cast<int64_t>(dims.size());
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  std::vector<double> sizes;
  for (int64_t i = bound(node.Int("start", 0)); i < bound(node.Int("end", rank)); ++i)
    sizes.push_back(dims[i] == kBatch ? kBatchSize : static_cast<double>(dims[i]));
  node.Set(Constant{ListOf(sizes), true});
}

void Identity(Node& node) { node.Set(node.value(0)); }

void Cast(Node& node) {
  const int64_t to = node.op() == "Cast" ? node.Int("to", 0) : TypeOf(node, 1);
  const bool real = to == TensorProto::FLOAT || to == TensorProto::DOUBLE;
  const bool integer = to == TensorProto::INT64 || to == TensorProto::INT32;
  Require(real || integer, "a cast to the type number {} is not supported", to);
  if (!node.Is<Constant>(0)) {
    Require(to == TensorProto::DOUBLE || (real && node.state().data_type == kFloat32),
            "it rounds computed values, which no layer does");
    return Identity(node);
  }
  const Constant& x = node.constant(0);
  node.state().Spend(x.values.shape());
  std::vector<double> values = x.values.ToVector<double>();
  for (double& value : values) {
    Require(std::isfinite(value) || integer == x.integer,
            "it converts the batch's size, or a value that is not finite");
    if (integer) value = std::trunc(value);
  }
  const DataType type = to == TensorProto::FLOAT ? kFloat32 : kFloat64;
  node.Set(Constant{Tensor::From(x.values.shape(), values).AsType(type), integer});
}

void Flatten(Node& node) {
  const Ints dims = DimsOf(node);
  const int64_t given = node.Int("axis", 1);
  const auto cut = dims.begin() + (std::cmp_equal(given, dims.size())
                                       ? given
                                       : static_cast<int64_t>(AxisOf(given, dims.size())));
  const auto merged = [](const Ints& part) {
    return std::ranges::count(part, kBatch) > 0 ? kBatch : CountOf(part);
  };
  SetReshaped(node, {merged(Ints(dims.begin(), cut)), merged(Ints(cut, dims.end()))});
}

void ReshapeTo(Node& node) {
  if (node.Is<Zeros>(0)) return Identity(node);
  const Ints from = DimsOf(node);
  RequireFewAxes(node.constant(1).values.Size());
  Ints dims;
  for (const double size : node.constant(1).values.ToVector<double>()) {
    if (size == 0 && node.Int("allowzero", 0) == 0) {
      dims.push_back(from[AxisOf(static_cast<int64_t>(dims.size()), from.size())]);
    } else if (!std::isfinite(size)) {
      dims.push_back(size == kBatchSize ? kBatch : -1);
    } else {
      Require(size >= -1 && size <= 0x1p53, "the size {} is out of range", size);
      dims.push_back(static_cast<int64_t>(size));
    }
  }
  Require(std::ranges::count(dims, -1) <= 1, "the shape {} leaves several sizes open",
          Describe(dims));
  if (node.Is<Flow>(0)) MarkBatch(node.flow(0), node.state().fixed_batch, &dims);
  std::ranges::replace(dims, int64_t{-1}, CountOf(from) / std::max<int64_t>(CountOf(dims), 1));
  SetReshaped(node, dims);
}

void Squeeze(Node& node) {
  if (node.Is<Zeros>(0)) return Identity(node);
  Ints dims = DimsOf(node);
  constexpr int64_t kGone = -1;
  const Ints axes = node.List(1, "axes");
  if (axes.empty()) {
    Require(!node.Is<Flow>(0) || node.state().fixed_batch != 1,
            "without axes it also removes the batch's axis");
    std::ranges::replace(dims, int64_t{1}, kGone);
  }
  for (const int64_t axis : axes) {
    int64_t& size = dims[AxisOf(axis, dims.size())];
    Require(size == 1, "axis {} of {} does not have size 1", axis, Describe(DimsOf(node)));
    size = kGone;
  }
  std::erase(dims, kGone);
  SetReshaped(node, dims);
}

void Unsqueeze(Node& node) {
  if (node.Is<Zeros>(0)) return Identity(node);
  Ints dims = DimsOf(node);
  const Ints given = node.List(1, "axes");
  RequireFewAxes(dims.size() + given.size());
  std::set<size_t> axes;
  for (const int64_t axis : given) axes.insert(AxisOf(axis, dims.size() + given.size()));
  Require(axes.size() == given.size(), "it names an axis twice");
  for (const size_t axis : axes) dims.insert(dims.begin() + static_cast<int64_t>(axis), 1);
  SetReshaped(node, dims);
}

void Permute(Node& node) {
  Ints all(DimsOf(node).size());
  std::iota(all.rbegin(), all.rend(), 0);
  const Ints given = node.List("perm", all);
  Require(std::ranges::is_permutation(given, all), "perm {} is not an order of {} axes",
          Describe(given), all.size());
  const std::vector<size_t> axes(given.begin(), given.end());
  if (node.Is<Flow>(0)) return node.Set(node.flow(0).Transposed(axes));
  node.Set(Constant{Transpose(node.constant(0).values, axes), node.constant(0).integer});
}

}  // namespace singa::onnx_import
