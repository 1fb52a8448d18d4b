// Convolution, pooling and resizing as ONNX's nodes. The first two's ints start with lists that
// have a number for each axis of the window: the kernel, the stride, the dilation, the padding
// before and that after.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "convert/onnx/export_step.h"
#include "core/tensor/resize_ops.h"

namespace singa::onnx {
namespace {

enum WindowList : uint8_t { kKernel, kStride, kDilation, kPadBefore, kPadAfter, kWindowLists };

size_t WindowAxes(const StepWriter& w) { return w.step().shape.size() - 2; }

IntList ListOf(const StepWriter& w, size_t list, size_t lists = 1) {
  return w.Settings(list * WindowAxes(w), lists * WindowAxes(w));
}

// Whether the window is the whole image, whatever its size.
bool IsGlobal(const StepWriter& w) {
  const std::vector<Series> dims = w.DimsOf(0);
  for (size_t axis = 0; axis < WindowAxes(w); ++axis) {
    if (w.Int(axis) != dims[2 + axis]) return false;
  }
  return std::ranges::max(ListOf(w, kPadBefore, 2)) == 0;
}

// A scale is rounded up, so that a size that is whole does not fall short of that.
std::string ScalesOf(StepWriter& w) {
  const std::vector<double>& given = w.step().settings.reals;
  std::vector<float> scales(w.step().shape.size(), 1);
  for (size_t axis = 2; axis < scales.size(); ++axis) {
    const double scale = given[(axis - 2) % given.size()];
    scales[axis] = static_cast<float>(scale);
    if (scales[axis] < scale) scales[axis] = std::nextafter(scales[axis], HUGE_VALF);
  }
  return w.graph().Values(w.NewValue("Resize") + "/scales", Tensor::From({scales.size()}, scales),
                          kFloat32);
}

// An axis's new size as a vector, from its scale if it has one.
std::string NewSize(StepWriter& w, size_t axis) {
  const std::vector<double>& scales = w.step().settings.reals;
  if (scales.empty() || axis < 2 || IsFixed(w.DimsOf(0)[axis])) return w.Sizes({w.Dims()[axis]});
  const DataType type = w.working_type();
  w.WorkIn(kFloat64);
  const std::string from = w.Cast(w.Sizes({w.DimsOf(0)[axis]}), kFloat64);
  const std::string to = w.Apply("Mul", {from, w.Number(scales[(axis - 2) % scales.size()])});
  w.WorkIn(type);
  return w.Cast(to, kInt64);
}

// Runtimes find these positions in float32, which may miss one that is whole.
std::string WriteNearest(StepWriter& w) {
  const std::vector<double>& scales = w.step().settings.reals;
  const DataType type = w.working_type();
  std::string y = w[0];
  for (int64_t axis = 2; std::cmp_less(axis, w.step().shape.size()); ++axis) {
    w.WorkIn(kInt64);
    const std::string to = NewSize(w, axis);
    std::string places = w.Apply("Range", {w.Number(0), w.Apply("Squeeze", {to}), w.Number(1)});
    if (scales.empty()) {
      places = w.Apply("Div", {w.Apply("Mul", {places, w.Sizes({w.DimsOf(0)[axis]})}), to});
    } else {
      w.WorkIn(kFloat64);
      places =
          w.Apply("Div", {w.Cast(places, kFloat64), w.Number(scales[(axis - 2) % scales.size()])});
      places = w.Cast(w.Apply("Add", {places, w.Number(kPositionSlack)}), kInt64);
    }
    y = w.Node("Gather", {y, places}, type).Int("axis", axis).output();
  }
  return y;
}

std::string NewSizes(StepWriter& w) {
  if (w.step().settings.reals.empty()) return w.Sizes(w.Dims());
  NameList sizes;
  for (size_t axis = 0; axis < w.step().shape.size(); ++axis) sizes.push_back(NewSize(w, axis));
  return w.Node("Concat", sizes, kInt64).Int("axis", 0).output();
}

}  // namespace

// After the window come the groups and, if it is transposed, what it adds to each axis.
std::string WriteConvolved(StepWriter& w) {
  w.WorkInFloat32();
  const size_t rest = kWindowLists * WindowAxes(w);
  const bool transposed = w.step().op == "ConvTranspose";
  WrittenNode node = w.Node(transposed ? "ConvTranspose" : "Conv", w.Operands());
  if (transposed) node.Ints("output_padding", w.Settings(rest + 1, WindowAxes(w)));
  return node.Ints("kernel_shape", ListOf(w, kKernel))
      .Ints("strides", ListOf(w, kStride))
      .Ints("dilations", ListOf(w, kDilation))
      .Ints("pads", ListOf(w, kPadBefore, 2))
      .Int("group", w.Setting(rest))
      .output();
}

// After the window come three flags: maximum, ceil, and whether an average counts the padding.
//
// Runtimes differ on ceil_mode, so rounding up is written as more padding at the end: enough for
// one more window, but not for one that starts beyond the input.
std::string WritePooled(StepWriter& w) {
  const size_t axes = WindowAxes(w);
  const IntList flags = w.Settings(kWindowLists * axes, 3);
  const bool maximum = flags[0] != 0;
  if (IsGlobal(w)) {
    IntList all(axes);
    std::iota(all.begin(), all.end(), 2);
    return w.Reduce(maximum ? "ReduceMax" : "ReduceMean", w[0], all, true);
  }
  if (!maximum) w.WorkInFloat32();
  const IntList kernel = ListOf(w, kKernel);
  const IntList stride = ListOf(w, kStride);
  const IntList given = ListOf(w, kPadBefore, 2);
  IntList pads = given;
  for (size_t axis = 0; axis < axes && flags[1] != 0; ++axis)
    pads[axes + axis] = std::min(pads[axes + axis] + stride[axis], kernel[axis]) - 1;
  std::string x = w[0];
  const bool counts = !maximum && flags[2] != 0 && std::ranges::max(given) > 0;
  const bool apart = counts && pads != given;
  if (apart) {  // Only the given padding counts, so it becomes part of the input.
    IntList zeros = given;
    zeros.insert(zeros.begin() + static_cast<ptrdiff_t>(axes), 2, 0);
    zeros.insert(zeros.begin(), 2, 0);
    x = w.Apply("Pad", {x, w.Integers(zeros)});
    std::ranges::transform(pads, given, pads.begin(), std::minus());
  }
  WrittenNode node = w.Node(maximum ? "MaxPool" : "AveragePool", {x});
  if (counts && !apart) node.Int("count_include_pad", 1);
  return node.Ints("kernel_shape", kernel).Ints("strides", stride).Ints("pads", pads).output();
}

// Its ints are three flags: nearest, cubic and align_corners. Its reals are the scales, if any.
std::string WriteResized(StepWriter& w) {
  const bool nearest = w.Setting(0) != 0;
  const bool corners = w.Setting(2) != 0;
  const std::vector<double>& scales = w.step().settings.reals;
  const bool by_sizes = corners || scales.empty();
  const bool whole = std::ranges::all_of(scales, [](double s) { return s == std::floor(s); });
  if (nearest && (by_sizes || !whole)) return WriteNearest(w);
  w.WorkInFloat32();
  WrittenNode node = w.Node(
      "Resize", by_sizes ? NameList{w[0], "", "", NewSizes(w)} : NameList{w[0], "", ScalesOf(w)});
  if (nearest)
    return node.Text("coordinate_transformation_mode", "asymmetric")
        .Text("nearest_mode", "floor")
        .output();
  return node.Text("mode", w.Setting(1) != 0 ? "cubic" : "linear")
      .Text("coordinate_transformation_mode", corners ? "align_corners" : "half_pixel")
      .output();
}

}  // namespace singa::onnx
