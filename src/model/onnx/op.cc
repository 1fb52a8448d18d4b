#include "model/onnx/op.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "core/device/dry_device.h"

namespace singa::onnx {
namespace {

constexpr auto kTypeCodes =
    std::to_array<std::pair<int32_t, DataType>>({{TensorProto::FLOAT, kFloat32},
                                                 {TensorProto::DOUBLE, kFloat64},
                                                 {TensorProto::FLOAT16, kFloat16},
                                                 {TensorProto::BFLOAT16, kBfloat16},
                                                 {TensorProto::INT64, kInt64},
                                                 {TensorProto::INT32, kInt},
                                                 {TensorProto::INT8, kInt8},
                                                 {TensorProto::UINT8, kUChar},
                                                 {TensorProto::BOOL, kBool}});

constexpr size_t kLongestList = 65'536;

}  // namespace

std::optional<DataType> TypeFor(int64_t code) {
  const auto* row =
      std::ranges::find(kTypeCodes, code, [](const auto& each) { return each.first; });
  return row == kTypeCodes.end() ? std::nullopt : std::optional(row->second);
}

int32_t CodeOf(DataType type) {
  return std::ranges::find(kTypeCodes, type, [](const auto& each) { return each.second; })->first;
}

Tensor Decoded(const TensorProto& proto) {
  const std::optional<DataType> type = TypeFor(proto.data_type());
  if (!type) Reject("the element type number {} is not supported", proto.data_type());
  const Shape shape(proto.dims().begin(), proto.dims().end());
  const std::string& bytes = proto.raw_data();
  Require(bytes.size() % SizeOf(*type) == 0 && bytes.size() / SizeOf(*type) == Product(shape),
          "{} bytes are not the values of a tensor of shape {}", bytes.size(), shape);
  Tensor values(shape, *type == kBool ? kUChar : *type);
  if (!bytes.empty()) std::memcpy(values.mutable_address(), bytes.data(), bytes.size());
  return values.AsType(Working(*type));
}

std::string PlaceOf(const NodeProto& node) {
  const bool by_output = node.name().empty() && node.output_size() > 0;
  return fmt::format("{} \"{}\"", node.op_type(), by_output ? node.output(0) : node.name());
}

size_t AxisOf(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  Require(axis >= -count && axis < count, "there is no axis {} among {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

const Tensor& Call::operator[](size_t input) const {
  Require(Has(input), "it lacks input {}", input + 1);
  const Tensor& x = inputs[input].tensor;
  return x.device() == device ? x : moved.emplace_front(x.To(device));
}

Tensors Call::All() const {
  Tensors all(inputs.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = (*this)[i];
  return all;
}

Tensor Call::Known(size_t input) const {
  Require(Has(input), "it lacks input {}", input + 1);
  const Tensor& x = inputs[input].tensor;
  Require(x.Size() <= kLongestList, "input {} has {} numbers, but the limit is {}", input + 1,
          x.Size(), kLongestList);
  if (IsDry(*x.device())) throw NeedsValues();  // NOLINT(*-exception-baseclass)
  return x.Detach().To(host);
}

int64_t Call::Whole(size_t input) const {
  return Reshape(Known(input), {1}).ToVector<int64_t>()[0];
}

Ints Call::List(size_t input, std::string_view attribute) const {
  return Has(input) ? Known(input).ToVector<int64_t>() : Attribute(attribute);
}

const AttributeProto* Call::Find(std::string_view name) const {
  const auto found = std::ranges::find(node.attribute(), name, &AttributeProto::name);
  return found == node.attribute().end() ? nullptr : &*found;
}

int64_t Call::Int(std::string_view name, int64_t usual) const {
  const AttributeProto* found = Find(name);
  if (found == nullptr) return usual;
  Require(found->type() == AttributeProto::INT, "{} must be a whole number", name);
  return found->i();
}

double Call::Real(std::string_view name, double usual) const {
  const AttributeProto* found = Find(name);
  if (found == nullptr) return usual;
  Require(found->type() == AttributeProto::FLOAT, "{} must be a real number", name);
  return found->f();
}

std::string_view Call::Choice(std::string_view name,
                              std::initializer_list<std::string_view> choices) const {
  const AttributeProto* found = Find(name);
  if (found == nullptr) return *choices.begin();
  Require(std::ranges::count(choices, found->s()) > 0, "{} must be one of {}, got \"{}\"", name,
          fmt::to_string(fmt::join(choices, ", ")), found->s());
  return found->s();
}

Ints Call::Attribute(std::string_view name) const {
  const AttributeProto* found = Find(name);
  if (found == nullptr) return {};
  Require(found->type() == AttributeProto::INTS, "{} must be a list of whole numbers", name);
  return {found->ints().begin(), found->ints().end()};
}

Ints Call::Attribute(std::string_view name, size_t count, int64_t least) const {
  Ints list = Attribute(name);
  if (list.empty()) list.assign(count, least);
  const auto fits = [&](int64_t n) { return n >= least && n <= INT32_MAX; };
  Require(list.size() == count && std::ranges::all_of(list, fits),
          "{} must be {} numbers from {} to 2³¹ − 1", name, count, least);
  return list;
}

void Call::Loop(size_t turns) const {
  if (turns_left == nullptr) return;
  if (turns > *turns_left) throw NeedsValues();  // NOLINT(*-exception-baseclass)
  *turns_left -= turns;
}

const Op* FindOp(std::string_view name) {
  static const auto ops = [] {
    std::map<std::string_view, const Op*> by_name;
    for (const auto family : {ArithmeticOps, AttentionOps, IndexOps, NormOps, ProductOps,
                              RecurrentOps, ReductionOps, ResizeOps, ShapeOps, WindowOps}) {
      for (const Op& op : family()) by_name[op.name] = &op;
    }
    return by_name;
  }();
  const auto found = ops.find(name);
  return found == ops.end() ? nullptr : found->second;
}

Tensor Along(const Tensor& vector, size_t axis, size_t rank) {
  Require(axis < rank, "there is no axis {} among {}", axis, rank);
  Shape shape(rank - axis, 1);
  shape[0] = vector.Size();
  return Reshape(vector, shape);
}

Tensor Padded(const Tensor& x, size_t first, const Ints& amounts, const Operand& value,
              PadMode mode) {
  const size_t axes = x.nDim() - first;
  Require(amounts.size() == 2 * axes, "{} axes need {} pads, got {}", axes, 2 * axes,
          amounts.size());
  Ints from_last;
  for (size_t i = axes; i-- > 0;)
    from_last.insert(from_last.end(), {amounts[i], amounts[i + axes]});
  while (!from_last.empty() && from_last.back() == 0 && from_last.end()[-2] == 0)
    from_last.resize(from_last.size() - 2);
  return from_last.empty() ? x : Pad(x, from_last, mode, value);
}

Tensor Finished(const Call& c, Tensor y, std::span<const Tensor> addends) {
  for (const Tensor& addend : addends) y = y + addend.To(c.device);
  const Epilogue& e = c.ending;
  if (e.is_bounded()) y = e.high == HUGE_VAL && e.low == 0 ? ReLU(y) : Clip(y, e.low, e.high);
  return e.function ? (*e.function)(y) : y;
}

Tensor Finished(const Call& c, const Shape& shape, const Tensor& bias,
                std::span<const Tensor> addends, const std::function<Tensor(Epilogue)>& product) {
  if (addends.size() > 1 || (addends.size() == 1 && addends[0].shape() != shape))
    return Finished(c, product({.bias = bias}), addends);
  const Epilogue& e = c.ending;
  return product(
      {bias, addends.empty() ? Tensor() : addends[0].To(c.device), e.low, e.high, e.function});
}

Tensor WeightOf(const Call& c, size_t input, size_t output_axis) {
  Tensor weight = c[input];
  const Tensor& scale = c.inputs[input].scale;
  if (scale.empty()) return weight;
  return weight.AsType(scale.data_type()) * Along(scale, output_axis, weight.nDim());
}

}  // namespace singa::onnx
