// ONNX's ops as tensor operations, so that they run on any device and can be differentiated.
#pragma once

#include <cmath>
#include <forward_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/element_types.h"
#include "core/tensor/grid_ops.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/proto/onnx.pb.h"

namespace singa::onnx {

using Ints = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;

/// The tensor type for a TensorProto::DataType, if there is one, and the reverse.
std::optional<DataType> TypeFor(int64_t code);
int32_t CodeOf(DataType type);
/// Within a graph, 16-bit floating values are held in float32.
inline DataType Working(DataType type) {
  return IsFloating(type) && !IsComputing(type) ? kFloat32 : type;
}
/// The values of a tensor that has them as raw data, in its working type.
Tensor Decoded(const TensorProto& proto);
/// `Conv "stem"`.
std::string PlaceOf(const NodeProto& node);
/// A negative axis counts from the end.
size_t AxisOf(int64_t axis, size_t rank);

/// A value in a graph. A weight may come with more.
struct Value {
  Tensor tensor = {};
  /// For int8: the scale of each output.
  Tensor scale = {};
  /// In prediction: the weight as a convolution's filters, which are laid out only once.
  const FilterBank* filters = nullptr;
  /// Likewise for an LSTM's or a GRU's weight: what InOurGateOrder gives.
  Tensor by_gates = {};
};

/// Thrown in a rehearsal on the dry device, where only running the graph can tell its shapes.
struct NeedsValues {};

/// One execution of a node. Inputs are counted from 0. Its attributes need only the `node`.
class Call {
 public:
  const NodeProto& node;
  int64_t opset = 0;
  std::vector<Value> inputs = {};
  /// Where it computes. That is the host for sizes and other small values.
  std::shared_ptr<Device> device = {}, host = {};
  /// For a product that has taken over the nodes after it: what they add, and then the bounds and
  /// the function that they apply.
  Tensors addends = {};
  Epilogue ending = {};
  /// In a rehearsal: how many more turns loops may take.
  size_t* turns_left = nullptr;
  /// The inputs that have been copied to the device.
  mutable std::forward_list<Tensor> moved = {};

  bool Has(size_t input) const { return input < inputs.size() && !inputs[input].tensor.empty(); }
  /// An input on the device. The second form gives an empty tensor for one that is left out.
  const Tensor& operator[](size_t input) const;
  Tensor Optional(size_t input) const { return Has(input) ? (*this)[input] : Tensor(); }
  Tensors All() const;
  /// An input that holds settings, on the host.
  Tensor Known(size_t input) const;
  double Number(size_t input, double usual) const {
    return Has(input) ? Known(input).Item() : usual;
  }
  /// An input that holds one whole number.
  int64_t Whole(size_t input) const;
  /// An input's whole numbers, or else those of the attribute that earlier opsets had for it.
  Ints List(size_t input, std::string_view attribute = "") const;
  bool Wants(int output) const {
    return output < node.output_size() && !node.output(output).empty();
  }

  const AttributeProto* Find(std::string_view name) const;
  int64_t Int(std::string_view name, int64_t usual = 0) const;
  double Real(std::string_view name, double usual) const;
  /// One of `choices`, by default the first.
  std::string_view Choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  /// With a `count`, so many numbers of at least `least`, which is also their default.
  Ints Attribute(std::string_view name) const;
  Ints Attribute(std::string_view name, size_t count, int64_t least) const;
  /// The attribute "axis" of the first input.
  size_t Axis(int64_t usual) const { return AxisOf(Int("axis", usual), inputs[0].tensor.nDim()); }

  /// Announces a loop whose length no list in the file bounds.
  void Loop(size_t turns) const;
  template <Element T>
  Tensor Vector(const std::vector<T>& values) const {
    return Tensor::From({values.size()}, values, device);
  }
};

struct Op {
  std::string_view name;
  Tensors (*run)(const Call&);
  /// Those that it follows or that make no difference, between spaces.
  std::string_view attributes = {};
  /// A letter for each input: 'x' for data and 's' for settings or statistics, which do not learn.
  /// Capitals may be left out, and '*' stands for any more data.
  std::string_view inputs = "x";
  /// The most outputs that it gives.
  int outputs = 1;
};

/// Null if it is not supported.
const Op* FindOp(std::string_view name);
std::span<const Op> ArithmeticOps();
std::span<const Op> AttentionOps();
std::span<const Op> IndexOps();
std::span<const Op> NormOps();
std::span<const Op> ProductOps();
std::span<const Op> RecurrentOps();
std::span<const Op> ReductionOps();
std::span<const Op> ResizeOps();
std::span<const Op> ShapeOps();
std::span<const Op> WindowOps();

/// Resize's "align_corners" as PyTorch means it: the last new position lies on the last old one,
/// also where the scale gives no whole size.
inline constexpr std::string_view kPyTorchCorners = "pytorch_align_corners";

/// softmax((q·a)·(k·b))·v, for the inputs q, a, k, b and v. No file can name it.
const Op* ProductOfSoftmax();

/// Makes an Op's `run` of an expression in the Call `c` that gives one tensor.
#define SINGA_ONNX(...) [](const Call& c) -> Tensors { return {__VA_ARGS__}; }

/// ONNX's Cast: integers wrap around.
Tensor CastTo(const Tensor& x, DataType type);
/// x + y, x·y and so on, in x's type.
Tensor Arithmetic(MapOp op, const Tensor& x, const Tensor& y);
/// A vector as it broadcasts along one axis of a tensor of this rank.
Tensor Along(const Tensor& vector, size_t axis, size_t rank);
/// `amounts` holds what to add before each axis from `first` on, and then what to add after each.
Tensor Padded(const Tensor& x, size_t first, const Ints& amounts, const Operand& value = 0,
              PadMode mode = PadMode::kConstant);
/// The weights or biases [directions, gates·size, ...] of an LSTM, which has 4 gates, or of a GRU.
/// Empty if they cannot be.
Tensor InOurGateOrder(const Tensor& x, size_t gates);
/// What a node of this op computes, if that is an activation which a product can take over.
std::optional<Pointwise> ActivationOf(std::string_view op, const Call& c);
/// y with these addends and the call's ending.
Tensor Finished(const Call& c, Tensor y, std::span<const Tensor> addends);
/// The same for what product(epilogue) gives. It has this shape, and does as much as it can.
Tensor Finished(const Call& c, const Shape& shape, const Tensor& bias,
                std::span<const Tensor> addends, const std::function<Tensor(Epilogue)>& product);
/// An input in floating values, although it may be held in int8 with a scale along this axis.
Tensor WeightOf(const Call& c, size_t input, size_t output_axis);

}  // namespace singa::onnx
