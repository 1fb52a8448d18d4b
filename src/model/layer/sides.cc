#include "model/layer/sides.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/tensor/grid_ops.h"
#include "model/settings.h"

namespace singa {
namespace {

using SettingList = google::protobuf::RepeatedField<uint32_t>;
using BySide = std::array<std::optional<uint32_t>, 3>;  // The _d, _h and _w forms.

std::optional<uint32_t> IfSet(bool set, uint32_t value) {
  return set ? std::optional(value) : std::nullopt;
}

SettingList ListIfSet(bool set, uint32_t value) {
  SettingList list;
  if (set) list.Add(value);
  return list;
}

size_t AxesOfGrid(const Shape& sample) {
  Require(sample.size() >= 2 && sample.size() <= 4,
          "needs images, [C, H, W], or else signals [C, L] or volumes [C, D, H, W], got {}",
          sample);
  return sample.size() - 1;
}

Shape Sides(const char* setting, const SettingList& all, const BySide& sides, size_t axes,
            size_t usual) {
  Shape values = ForEachAxis(setting, all, axes, usual);
  for (size_t i = 0; const std::optional<uint32_t>& side : sides) {
    const size_t from_end = sides.size() - i++;
    if (!side) continue;
    Require(all.empty(), "give {} or its _h and _w forms, not both", setting);
    Require(from_end <= axes, "the _{} form of {} is for an axis that these samples lack",
            "whd"[from_end - 1], setting);
    values[axes - from_end] = *side;
  }
  return values;
}

GridWindow Joined(const Shape& kernel, const Shape& stride, const Shape& pad,
                  const SettingList& pad_end, const SettingList& dilation) {
  const size_t axes = kernel.size();
  const Shape after = pad_end.empty() ? pad : ForEachAxis("pad_end", pad_end, axes, 0);
  const Shape spacing = ForEachAxis("dilation", dilation, axes, 1);
  GridWindow window(axes);
  for (size_t i = 0; i < axes; ++i)
    window[i] = {kernel[i], stride[i], pad[i], after[i], spacing[i]};
  return window;
}

}  // namespace

Shape ForEachAxis(const char* setting, const SettingList& values, size_t axes, size_t usual) {
  constexpr std::array kForms = {"[length]", "[height, width]", "[depth, height, width]"};
  Shape sizes(values.begin(), values.end());
  Require(sizes.size() <= 1 || sizes.size() == axes, "{} is one value or {}, got {} values",
          setting, kForms.at(axes - 1), sizes.size());
  sizes.resize(axes, sizes.empty() ? usual : values[0]);
  return sizes;
}

GridWindow WindowOf(const ConvolutionConf& c, const Shape& sample) {
  const size_t axes = AxesOfGrid(sample);
  Require(c.num_output() > 0, "needs convolution_conf.num_output above 0");
  Require(c.group() > 0, "needs convolution_conf.group above 0");
  Require(c.bias_term() || !c.has_bias_filler(), "bias_filler needs bias_term: true");
  const Shape kernel =
      Sides("kernel_size", c.kernel_size(),
            {{{}, IfSet(c.has_kernel_h(), c.kernel_h()), IfSet(c.has_kernel_w(), c.kernel_w())}},
            axes, 0);
  const Shape stride =
      Sides("stride", c.stride(),
            {{{}, IfSet(c.has_stride_h(), c.stride_h()), IfSet(c.has_stride_w(), c.stride_w())}},
            axes, 1);
  const Shape pad =
      Sides("pad", c.pad(),
            {{{}, IfSet(c.has_pad_h(), c.pad_h()), IfSet(c.has_pad_w(), c.pad_w())}}, axes, 0);
  Require(std::ranges::min(kernel) > 0, "needs convolution_conf.kernel_size above 0");
  return Joined(kernel, stride, pad, c.pad_end(), c.dilation());
}

GridWindow WindowOf(const PoolingConf& c, const Shape& sample) {
  const size_t axes = AxesOfGrid(sample);
  if (c.global_pooling()) RequireOnly(c, {"pool", "global_pooling"}, "global pooling");
  Require(c.pool() == PoolingConf::AVE || !c.has_count_pad(),
          "count_pad has no effect on a maximum");
  const Shape kernel =
      Sides("kernel_size", ListIfSet(c.has_kernel_size(), c.kernel_size()),
            {IfSet(c.has_kernel_d(), c.kernel_d()), IfSet(c.has_kernel_h(), c.kernel_h()),
             IfSet(c.has_kernel_w(), c.kernel_w())},
            axes, 0);
  const Shape stride =
      Sides("stride", ListIfSet(c.has_stride(), c.stride()),
            {IfSet(c.has_stride_d(), c.stride_d()), IfSet(c.has_stride_h(), c.stride_h()),
             IfSet(c.has_stride_w(), c.stride_w())},
            axes, 1);
  const Shape pad = Sides("pad", ListIfSet(c.has_pad(), c.pad()),
                          {IfSet(c.has_pad_d(), c.pad_d()), IfSet(c.has_pad_h(), c.pad_h()),
                           IfSet(c.has_pad_w(), c.pad_w())},
                          axes, 0);
  GridWindow window = Joined(kernel, stride, pad, c.pad_end(), {});
  if (c.global_pooling()) return window;
  Require(std::ranges::min(kernel) > 0,
          "needs pooling_conf.kernel_size above 0, or global_pooling");
  for (const WindowAxis& w : window) {
    Require(IsPlanar(window) || std::max(w.before, w.after) < w.kernel,
            "pad {} must be less than the kernel {}", std::max(w.before, w.after), kernel);
  }
  return window;
}

ConvolutionConf SquareConvolution(uint32_t outputs, uint32_t kernel, uint32_t stride,
                                  uint32_t pad) {
  ConvolutionConf c;
  c.set_num_output(outputs);
  c.add_kernel_size(kernel);
  c.add_stride(stride);
  c.add_pad(pad);
  return c;
}

}  // namespace singa
