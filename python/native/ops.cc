#include "native/ops.h"

#include "core/autograd/node.h"
#include "core/tensor/access.h"
#include "core/tensor/integers.h"
#include "core/tensor/promotion.h"
#include "model/call.h"
#include "native/tensor_object.h"
#include "singa-like/singa.h"

namespace singa::python {
namespace {

using T = const Tensor&;
using O = const Operand&;
using A = const Axes&;
using S = const Shape&;
using Ts = const std::vector<Tensor>&;
using Ints = const std::vector<int64_t>&;

GridWindow WindowOf(S kernel, S stride, S pad, S dilation) {
  GridWindow window;
  for (size_t i = 0; i < kernel.size(); ++i)
    window.push_back({kernel[i], stride.at(i), pad.at(i), pad.at(i), dilation.at(i)});
  return window;
}

Shape KernelOf(T weight, size_t axes) {
  Require(weight.nDim() == axes + 2, "expected a weight with {} axes, got {}", axes + 2,
          weight.shape());
  return {weight.shape().begin() + 2, weight.shape().end()};
}

// Gives a Function's results their history. For each of `saved`, `places` has its place among the
// outputs, or −1. The derivative is backward(saved, gradients, wanted).
std::vector<Tensor> Record(const std::string& name, Ts inputs, Ts outputs, Ts saved, Ints places,
                           bool first_order_only, const Object& backward) {
  Operation op(name, inputs);
  if (first_order_only) op.FirstOrderOnly();
  std::vector<SavedTensor> kept;
  kept.reserve(saved.size());
  for (size_t i = 0; i < saved.size(); ++i)
    kept.push_back(places.at(i) < 0 ? op.Save(saved[i])
                                    : op.SaveOutput(saved[i].Detach(), places[i]));
  std::vector<Tensor> results(outputs.size());
  std::ranges::transform(outputs, results.begin(), &Tensor::Detach);
  return op.Results(results, [kept, backward](Ts dy, const std::vector<bool>& wanted) {
    std::vector<Tensor> restored(kept.size());
    std::ranges::transform(kept, restored.begin(), &SavedTensor::operator*);
    const Gil gil;
    return As<std::vector<Tensor>>(Call(backward, restored, dy, wanted));
  });
}

// The object becomes another leaf, as when its layer has been moved, and stays frozen if it was.
void Follow(TensorObject* self, T leaf) {
  if (self->tensor.SharesMemoryWith(leaf) &&
      !(leaf.requires_grad() && self->tensor.requires_grad()))
    return;
  const bool is_frozen = !self->frozen.empty() && leaf.requires_grad();
  if (is_frozen) self->frozen = leaf;
  self->tensor = is_frozen ? leaf.Detach() : leaf;
}

void KeepExported(TensorObject* self) {
  if (self->exported.empty() || !self->exported.back().SharesMemoryWith(self->tensor))
    self->exported.push_back(self->tensor.Detach());
}

Tensor RowsFromWords(T words) {
  const Tensor rows = Tensor::Uninitialized({words.shape(0), words.shape(1)}, nullptr, kFeature);
  TensorAccess::Reinterpret(rows, kInt).CopyData(words);
  return rows;
}

std::map<std::string, int> MapNumbers() {
  std::map<std::string, int> numbers;
  for (int op = 0; op < static_cast<int>(MapOp::kCount); ++op)
    numbers[Name(static_cast<MapOp>(op))] = op;
  return numbers;
}

std::vector<std::string> TypeNames() {
  std::vector<std::string> names(internal::kTypeTraits.size());
  std::ranges::transform(internal::kTypeTraits, names.begin(), &internal::TypeTraits::name);
  return names;
}

}  // namespace

void AddOperations(PyObject* module) {
  // clang-format off
  static std::array functions = {
    Define("register_tensor_class", [](const Object& type, const Object& operand, const Object& index) { RegisterTensorClass(type, operand, index); }),
    Define("map_numbers", [] { return MapNumbers(); }),
    Define("type_names", [] { return TypeNames(); }),

    // Memory and types.
    Define("shares_memory", [](T x, T y) { return x.SharesMemoryWith(y); }),
    Define("contiguous", [](T x) { return Contiguous(x); }),
    Define("clone", [](T x) { return x.Clone(); }),
    Define("to_host", [](T x) { return x.ToHost(); }),
    Define("convert", [](T x, DataType type) { return AsTypeChecked(x, type); }),
    Define("follow", [](TensorObject* x, T leaf) { Follow(x, leaf); }),
    Define("keep_exported", [](TensorObject* x) { KeepExported(x); }),
    Define("words_of_rows", [](T rows) { return TensorAccess::Reinterpret(rows, kInt); }),
    Define("rows_from_words", [](T words) { return RowsFromWords(words); }),
    Define("manual_seed", [](uint64_t seed) { SetRandSeed(seed); }),
    Define("uniform", [](Tensor* x, double low, double high) { Uniform(low, high, x); }),
    Define("gaussian", [](Tensor* x, double mean, double deviation) { Gaussian(mean, deviation, x); }),

    // Element by element.
    Define("map", [](MapOp op, O x, O y) { return MapPromoted(op, x, y); }),
    Define("compare", [](MapOp op, O x, O y) { return MapPromoted(op, x, y).AsType(kBool); }),
    Define("clip", [](T x, O low, O high) { return Clip(x, low, high); }),
    Define("where", [](T condition, O x, O y) { return Where(condition, x, y); }),
    Define("gelu", [](T x, bool by_tanh) { return Gelu(x, by_tanh); }),
    Define("hardswish", [](T x) { return Hardswish(x); }),
    Define("hardsigmoid", [](T x) { return Hardsigmoid(x); }),
    Define("elu", [](T x, double alpha) { return Elu(x, alpha); }),
    Define("selu", [](T x) { return Selu(x); }),
    Define("mish", [](T x) { return Mish(x); }),
    Define("softplus", [](T x) { return SoftPlus(x); }),

    // Reductions.
    Define("sum", [](T x, A axes, bool keep) { return Sum(x, axes, keep); }),
    Define("mean", [](T x, A axes, bool keep) { return Mean(x, axes, keep); }),
    Define("prod", [](T x, A axes, bool keep) { return Prod(x, axes, keep); }),
    Define("amax", [](T x, A axes, bool keep) { return Max(x, axes, keep); }),
    Define("amin", [](T x, A axes, bool keep) { return Min(x, axes, keep); }),
    Define("argmax", [](T x, A axes, bool keep) { return ArgMax(x, axes, keep); }),
    Define("argmin", [](T x, A axes, bool keep) { return ArgMin(x, axes, keep); }),
    Define("any", [](T x, A axes, bool keep) { return Any(x, axes, keep); }),
    Define("all", [](T x, A axes, bool keep) { return All(x, axes, keep); }),
    Define("logsumexp", [](T x, A axes, bool keep) { return LogSumExp(x, axes, keep); }),
    Define("var", [](T x, A axes, bool keep, double correction) { return Var(x, axes, keep, correction); }),
    Define("std", [](T x, A axes, bool keep, double correction) { return Std(x, axes, keep, correction); }),
    Define("norm", [](T x, double p, A axes, bool keep) { return Norm(x, p, axes, keep); }),
    Define("cumsum", [](T x, int64_t axis) { return CumSum(x, axis); }),
    Define("softmax", [](T x, int64_t axis) { return SoftmaxAlong(x, axis); }),
    Define("log_softmax", [](T x, int64_t axis) { return LogSoftmax(x, axis); }),
    Define("topk", [](T x, size_t k, int64_t axis, bool largest) { return TopK(x, k, axis, largest); }),
    Define("sort", [](T x, int64_t axis, bool descending) { return Sort(x, axis, descending); }),
    Define("matmul", [](T a, T b) { return MatMul(a, b); }),
    Define("einsum", [](const std::string& equation, Ts operands) { return Einsum(equation, operands); }),

    // Shapes and indices.
    Define("reshape", [](T x, Ints sizes) { return ReshapeTo(x, sizes); }),
    Define("flatten", [](T x, int64_t first, int64_t last) { return FlattenAxes(x, first, last); }),
    Define("permute", [](T x, A axes) { return axes.size() == 0 ? Transpose(x) : Permute(x, axes); }),
    Define("swapaxes", [](T x, int64_t first, int64_t second) { return SwapAxes(x, first, second); }),
    Define("squeeze", [](T x, A axes) { return Squeeze(x, axes); }),
    Define("unsqueeze", [](T x, A axes) { return Unsqueeze(x, axes); }),
    Define("expand", [](T x, Ints sizes) { return Expand(x, sizes); }),
    Define("diagonal", [](T x, int64_t first, int64_t second) { return Diagonal(x, first, second); }),
    Define("split", [](T x, S lengths, int64_t axis) { return SplitOn(x, lengths, axis); }),
    Define("concat", [](Ts parts, int64_t axis) { return Concatenate(parts, axis); }),
    Define("stack", [](Ts parts, int64_t axis) { return Stack(parts, axis); }),
    Define("tile", [](T x, S times) { return Tile(x, times); }),
    Define("flip", [](T x, A axes) { return Flip(x, axes); }),
    Define("tril", [](T x, int64_t diagonal) { return Tril(x, diagonal); }),
    Define("triu", [](T x, int64_t diagonal) { return Triu(x, diagonal); }),
    Define("pad", [](T x, Ints amounts, PadMode mode, O value) { return Pad(x, amounts, mode, value); }),
    Define("index_select", [](T x, int64_t axis, T indices) { return IndexSelect(x, axis, indices); }),
    Define("embedding", [](T ids, T weight) { return Embed(ids, weight); }),
    Define("index_add", [](T x, int64_t axis, T indices, T values) { return IndexAdd(x, axis, indices, values); }),
    Define("gather", [](T x, int64_t axis, T indices) { return Gather(x, axis, indices); }),
    Define("scatter", [](T x, int64_t axis, T indices, O values) { return Scatter(x, axis, indices, values); }),
    Define("scatter_add", [](T x, int64_t axis, T indices, O values) { return ScatterAdd(x, axis, indices, values); }),
    Define("nonzero", [](T x) { return Nonzero(x); }),
    Define("one_hot", [](T labels, size_t classes) { return OneHot(labels, classes); }),

    // The operations of layers.
    Define("convolve", [](T x, T weight, T bias, S stride, S pad, S dilation, size_t groups) {
      return ConvolveGrid(WindowOf(KernelOf(weight, stride.size()), stride, pad, dilation), x, weight, bias, groups);
    }),
    Define("convolve_transposed", [](T x, T weight, T bias, S stride, S pad, S dilation, size_t groups, S extra) {
      return ConvolveGridTransposed(WindowOf(KernelOf(weight, stride.size()), stride, pad, dilation), x, weight, bias, groups, extra);
    }),
    Define("pool", [](T x, S kernel, S stride, S pad, S dilation, bool maximum, bool count_pad, bool ceil) {
      const PoolKind average = count_pad ? PoolKind::kAverage : PoolKind::kAverageWithoutPadding;
      return PoolGrid(WindowOf(kernel, stride, pad, dilation), x, maximum ? PoolKind::kMaximum : average, ceil);
    }),
    Define("interpolate", [](T x, S size, const std::vector<double>& scale, const std::string& mode, bool align_corners) {
      return Interpolate(x, {size, scale, mode, align_corners});
    }),
    Define("batch_norm", [](T x, T scale, T bias, T mean, T variance, bool training, double momentum, double epsilon) {
      return BatchNormalize(x, scale, bias, mean, variance, {training, momentum, epsilon});
    }),
    Define("layer_norm", [](T x, S over, T scale, T bias, double epsilon) { return LayerNormalize(x, over, scale, bias, epsilon); }),
    Define("rms_norm", [](T x, S over, T scale, double epsilon) { return RmsNormalize(x, over, scale, epsilon); }),
    Define("attend", [](T q, T k, T v, bool causal, T query_mask, T key_mask, double scale) {
      return Attend(q, k, v, {causal, query_mask, key_mask, scale});
    }),
    Define("rotate_positions", [](T x, size_t first, double base) { return RotatePositions(x, first, base); }),
    Define("group_norm", [](T x, size_t groups, T scale, T bias, double epsilon) { return GroupNormalize(x, groups, scale, bias, epsilon); }),

    // Automatic differentiation.
    Define("is_recording", [] { return IsRecording(); }),
    Define("is_plain", [] { return IsRecording() && RunningLayer::Innermost() == nullptr; }),
    Define("set_recording", [](bool record) { return autograd::SetRecording(record); }),
    Define("detach", [](T x) { return x.Detach(); }),
    Define("retain_grad", [](TensorObject* x) { x->tensor.RetainGrad(); }),
    Define("record", [](const std::string& name, Ts inputs, Ts outputs, Ts saved, Ints places, bool first_order_only, const Object& backward) {
      return Record(name, inputs, outputs, saved, places, first_order_only, backward);
    }),
    PyMethodDef{}};
  // clang-format on
  if (PyModule_AddFunctions(module, functions.data()) != 0) throw PythonError();
}

}  // namespace singa::python
