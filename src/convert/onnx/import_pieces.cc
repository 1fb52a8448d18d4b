#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "convert/onnx/import_ops.h"
#include "singa-like/core/tensor_compat.h"

namespace singa::onnx_import {
namespace {

// Flows, as the ports that a layer joins or cuts along one of their axes.
struct Along {
  std::vector<Port> ports;
  int axis = 1;       // The layer's.
  size_t stride = 1;  // Places along the layer's axis for each place along the flows'.
};

Along PortsAlong(const Node& node, const std::vector<Flow>& flows, size_t axis) {
  const Flow& first = flows[0];
  Require(axis != first.batch_axis(), "no layer joins or cuts along the batch's axis");
  const auto as_stored = [](const Flow& x) { return x.sample() == x.port().sample; };
  // The outermost axis of a sample is also that of the flattened one.
  const bool flat = !std::ranges::all_of(flows, as_stored) && first.Before(axis) == 1;
  Along along;
  along.ports.reserve(flows.size());
  for (const Flow& x : flows)
    along.ports.push_back(flat ? node.net().Flat(x) : node.net().Whole(x));
  if (flat) {
    along.stride = Product(first.sample()) / first.dims()[axis];
  } else {
    along.axis = static_cast<int>(axis < first.batch_axis() ? axis + 1 : axis);
  }
  return along;
}

// `port`, seen as `like` is but for the size of one axis.
Flow Resized(const Port& port, const Flow& like, size_t axis, int64_t size) {
  Ints dims = like.dims();
  dims[axis] = size;
  return Flow::Seeing(port, dims);
}

int64_t SizeAlong(const Value& x, size_t axis) {
  if (const auto* flow = std::get_if<Flow>(&x)) {
    Require(axis != flow->batch_axis(), "no layer joins or cuts along the batch's axis");
    return flow->dims()[axis];
  }
  return static_cast<int64_t>(std::get<Constant>(x).values.shape(axis));
}

size_t AxisIn(const Node& node, int64_t axis) {
  return AxisOf(axis, node.Is<Flow>(0) ? node.flow(0).rank() : node.constant(0).values.nDim());
}

// The pieces between neighbouring `bounds`, which rise from 0 to the axis's size.
std::vector<Flow> Cut(const Node& node, const Flow& x, size_t axis, const Ints& bounds) {
  if (bounds.size() == 2) return {x};
  const Along along = PortsAlong(node, {x}, axis);
  Draft draft = DraftOf("slice");
  SliceConf& conf = *draft.conf.mutable_slice_conf();
  conf.set_axis(along.axis);
  for (size_t k = 1; k + 1 < bounds.size(); ++k)
    conf.add_slice_point(SizeSetting(bounds[k] * static_cast<int64_t>(along.stride)));
  std::vector<Flow> pieces;
  pieces.reserve(bounds.size() - 1);
  for (const Port& port : node.Add(std::move(draft), along.ports))
    pieces.push_back(Resized(port, x, axis, bounds[pieces.size() + 1] - bounds[pieces.size()]));
  return pieces;
}

Value Range(const Node& node, const Value& x, size_t axis, int64_t begin, int64_t end) {
  if (const auto* constant = std::get_if<Constant>(&x))
    return Constant{SliceOn(constant->values, begin, end, axis), constant->integer};
  Require(begin < end, "it gives no values");
  const std::set<int64_t> bounds = {0, begin, end, SizeAlong(x, axis)};
  return Cut(node, std::get<Flow>(x), axis, {bounds.begin(), bounds.end()})[begin > 0 ? 1 : 0];
}

// The places `indices` along an axis, as a list of all their values.
Tensor Picked(const Tensor& x, size_t axis, const Ints& indices) {
  const std::vector<double> all = x.ToVector<double>();
  const size_t run = RowMajorStrides(x.shape())[axis];
  std::vector<double> picked;
  for (size_t start = 0; start < all.size(); start += x.shape(axis) * run) {
    for (const int64_t index : indices)
      std::copy_n(&all[start + (index * run)], run, std::back_inserter(picked));
  }
  return Tensor::From({picked.size()}, picked).AsType(x.data_type());
}

}  // namespace

void Concat(Node& node) {
  const size_t axis = AxisIn(node, node.Int("axis", 1));
  if (node.input_count() == 1) return Identity(node);
  if (node.Is<Constant>(0)) {
    std::vector<Tensor> parts(node.input_count());
    for (int i = 0; i < node.input_count(); ++i) {
      parts[i] = node.constant(i).values;
      node.state().Spend(parts[i].shape());
    }
    return node.Set(Constant{ConcatOn(parts, static_cast<int>(axis)), node.constant(0).integer});
  }
  std::vector<Flow> flows;
  flows.reserve(node.input_count());
  int64_t size = 0;
  for (int i = 0; i < node.input_count(); ++i) {
    const Flow& x = flows.emplace_back(node.flow(i));
    Ints dims = flows[0].dims();
    if (x.rank() == dims.size()) dims[axis] = SizeAlong(x, axis);
    Require(dims == x.dims(), "{} and {} do not join along axis {}", flows[0].Describe(),
            x.Describe(), axis);
    size = SizeSetting(size + dims[axis]);
  }
  const Along along = PortsAlong(node, flows, axis);
  Draft draft = DraftOf("concat");
  draft.conf.mutable_concat_conf()->set_axis(along.axis);
  node.Set(Resized(node.Add(std::move(draft), along.ports)[0], flows[0], axis, size));
}

void Split(Node& node) {
  const size_t axis = AxisIn(node, node.Int("axis", 0));
  const int64_t total = SizeAlong(node.value(0), axis);
  const int count = node.proto().output_size();
  Ints sizes = node.List(1, "split");
  if (sizes.empty()) {
    sizes.assign(count, (total + count - 1) / count);
    sizes.back() = total - (sizes.front() * (count - 1));
  }
  Ints bounds = {0};
  for (const int64_t size : sizes) bounds.push_back(bounds.back() + SizeSetting(size));
  Require(std::cmp_equal(sizes.size(), count) && node.Int("num_outputs", count) == count &&
              bounds.back() == total,
          "pieces of {} do not cut {} values into {} outputs", Describe(sizes), total, count);
  if (node.Is<Flow>(0)) {
    const std::vector<Flow> pieces = Cut(node, node.flow(0), axis, bounds);
    for (int k = 0; k < count; ++k) node.Set(pieces[k], k);
    return;
  }
  for (int k = 0; k < count; ++k)
    node.Set(Range(node, node.value(0), axis, bounds[k], bounds[k + 1]), k);
}

void Slice(Node& node) {
  if (node.Is<Zeros>(0)) return Identity(node);
  const Ints starts = node.List(1, "starts");
  const Ints ends = node.List(2, "ends");
  const Ints axes = node.List(3, "axes");
  Require(ends.size() == starts.size() && (axes.empty() || axes.size() == starts.size()),
          "its starts, ends and axes differ in number");
  RequireFewAxes(starts.size());
  for (const int64_t step : node.List(4, ""))
    Require(step == 1, "steps other than 1 are not supported");
  Value x = node.value(0);
  for (size_t i = 0; i < starts.size(); ++i) {
    const size_t axis = AxisIn(node, axes.empty() ? static_cast<int64_t>(i) : axes[i]);
    if (starts[i] == 0 && ends[i] >= INT32_MAX) continue;
    const int64_t size = SizeAlong(x, axis);
    const auto bound = [&](int64_t place) {
      return std::clamp<int64_t>(place < 0 ? place + size : place, 0, size);
    };
    x = Range(node, x, axis, bound(starts[i]), std::max(bound(starts[i]), bound(ends[i])));
  }
  node.Set(std::move(x));
}

void Gather(Node& node) {
  if (node.Is<Zeros>(0)) return Identity(node);
  const size_t axis = AxisIn(node, node.Int("axis", 0));
  const int64_t size = SizeAlong(node.value(0), axis);
  const Shape& picked = node.constant(1).values.shape();
  Require(Product(picked) == 1 || (Product(picked) > 1 && node.Is<Constant>(0)),
          "only one index of computed values can be picked, not {}", Product(picked));
  Ints indices = node.List(1, "");
  for (int64_t& index : indices) {
    Require(index >= -size && index < size, "there is no index {} among {}", index, size);
    if (index < 0) index += size;
  }
  const auto in_place_of_axis = [&](auto dims) {
    const auto next = dims.erase(dims.begin() + static_cast<int64_t>(axis));
    dims.insert(next, picked.begin(), picked.end());
    return dims;
  };
  if (node.Is<Flow>(0)) {
    RequireFewAxes(node.flow(0).rank() - 1 + picked.size());
    const Flow piece = std::get<Flow>(Range(node, node.value(0), axis, indices[0], indices[0] + 1));
    return node.Set(piece.Reshaped(in_place_of_axis(piece.dims())));
  }
  const Constant& x = node.constant(0);
  const Shape shape = in_place_of_axis(x.values.shape());
  node.state().Spend(shape);
  node.Set(Constant{Reshape(Picked(x.values, axis, indices), shape), x.integer});
}

}  // namespace singa::onnx_import
