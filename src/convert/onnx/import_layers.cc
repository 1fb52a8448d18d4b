#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "convert/onnx/import_ops.h"
#include "model/settings.h"

namespace singa::onnx_import {
namespace {

// Where a convolution's or a pooling's window goes. Each list is [height, width].
class Window {
 public:
  explicit Window(Node& node)
      : stride(node.List("strides", {1, 1})),
        dilation(node.List("dilations", {1, 1})),
        pads_(node.List("pads", {0, 0, 0, 0})),
        automatic_(node.Text("auto_pad", "NOTSET")) {
    Require(stride.size() == 2 && dilation.size() == 2 && pads_.size() == 4 &&
                node.List("kernel_shape", {1, 1}).size() == 2,
            "only windows of two axes are supported");
    for (const int64_t step : {stride[0], stride[1], dilation[0], dilation[1]})
      Require(SizeSetting(step) > 0, "strides and dilations must be above 0");
    node.Expect(pads_[0] == pads_[2] && pads_[1] == pads_[3],
                fmt::format("pads {} differ between opposite sides", pads_));
    node.Expect(automatic_ == "NOTSET" || automatic_ == "VALID" || same(),
                fmt::format("auto_pad \"{}\" is not supported", automatic_));
  }

  bool same() const { return automatic_ == "SAME_UPPER" || automatic_ == "SAME_LOWER"; }

  /// On each of the two ends of a side.
  uint32_t Pad(size_t side, const Port& image, int64_t kernel) const {
    if (!same()) return automatic_ == "VALID" ? 0 : SizeSetting(pads_[side]);
    const auto size = static_cast<int64_t>(image.sample[side + 1]);
    const int64_t last_start = (size - 1) / stride[side] * stride[side];
    const int64_t reach = (dilation[side] * (int64_t{SizeSetting(kernel)} - 1)) + 1;
    const int64_t total = std::max<int64_t>(last_start + reach - size, 0);
    Require(total % 2 == 0, "auto_pad {} pads opposite sides differently here", automatic_);
    return SizeSetting(total / 2);
  }

  Ints stride;
  Ints dilation;

 private:
  Ints pads_;
  std::string automatic_;
};

Port ImageOf(const Node& node) {
  const Flow& x = node.flow(0);
  RequireBatchFirst(x);
  Require(x.rank() == 4, "its input must be [N, C, H, W], but is {}", x.Describe());
  return node.net().Whole(x);
}

Flow PoolAll(const Node& node, bool maximum) {
  Draft draft = DraftOf("pooling");
  draft.conf.mutable_pooling_conf()->set_pool(maximum ? PoolingConf::MAX : PoolingConf::AVE);
  draft.conf.mutable_pooling_conf()->set_global_pooling(true);
  return Flow(node.Add(std::move(draft), {ImageOf(node)})[0]);
}

// Gives the node's output by a layer that keeps the shape of `port`, which is its input's.
void Apply(const Node& node, Draft draft, const Port& port, int weights = -1) {
  node.Set(node.flow(0).Over(node.Add(std::move(draft), {port}, weights)[0]));
}

void ApplyToEach(const Node& node, Draft draft) {
  Apply(node, std::move(draft), node.flow(0).port());
}

}  // namespace

void Conv(Node& node) {
  const Window window(node);
  const uint32_t group = SizeSetting(node.Int("group", 1));
  const Port image = ImageOf(node);
  const Tensor weight = node.Weights(1, 4);
  const Ints kernel(weight.shape().begin() + 2, weight.shape().end());
  Require(weight.shape(1) * group == image.sample[0] && node.List("kernel_shape", kernel) == kernel,
          "weights of {} do not suit its attributes and {} channels", weight.shape(),
          image.sample[0]);

  Draft draft = DraftOf("convolution");
  ConvolutionConf& conf = *draft.conf.mutable_convolution_conf();
  conf.set_num_output(weight.shape(0));
  const auto set = [](auto* field, int64_t height, int64_t width, int64_t usual) {
    if (height != usual || width != usual) field->Add(SizeSetting(height));
    if (height != width) field->Add(SizeSetting(width));
  };
  set(conf.mutable_kernel_size(), kernel[0], kernel[1], 0);
  set(conf.mutable_stride(), window.stride[0], window.stride[1], 1);
  set(conf.mutable_dilation(), window.dilation[0], window.dilation[1], 1);
  set(conf.mutable_pad(), window.Pad(0, image, kernel[0]), window.Pad(1, image, kernel[1]), 0);
  if (group != 1) conf.set_group(group);
  draft.params["weight"] = weight;
  draft.origin = fmt::format(
      "Conv {}", std::pair(node.proto().input(1), node.Has(2) ? node.proto().input(2) : ""));
  if (node.Has(2)) {
    draft.params["bias"] = node.WeightsOf(2, {weight.shape(0)});
  } else {
    conf.set_bias_term(false);
  }
  node.Set(Flow(node.Add(std::move(draft), {image}, 1)[0]));
}

void Pool(Node& node) {
  const Window window(node);
  const Ints kernel = node.List("kernel_shape");
  Require(!kernel.empty(), "it has no kernel_shape");
  node.Expect(window.dilation == Ints{1, 1}, "pooling with dilations is not supported");
  const bool average = node.op() == "AveragePool";
  const auto expect_counted = [&](bool padded) {
    node.Expect(!average || !padded || node.Int("count_include_pad", 0) != 0,
                "an average that leaves its padding out (count_include_pad 0) is not supported");
  };
  expect_counted(std::ranges::count(node.List("pads", {0, 0, 0, 0}), 0) < 4);
  const Port image = ImageOf(node);
  if (kernel == Ints{1, 1} && window.stride == kernel && window.Pad(0, image, 1) == 0 &&
      window.Pad(1, image, 1) == 0)
    return Identity(node);

  Draft draft = DraftOf("pooling");
  PoolingConf& conf = *draft.conf.mutable_pooling_conf();
  conf.set_pool(average ? PoolingConf::AVE : PoolingConf::MAX);
  conf.set_kernel_h(SizeSetting(kernel[0]));
  conf.set_kernel_w(SizeSetting(kernel[1]));
  conf.set_stride_h(window.stride[0]);
  conf.set_stride_w(window.stride[1]);
  conf.set_pad_h(window.Pad(0, image, kernel[0]));
  conf.set_pad_w(window.Pad(1, image, kernel[1]));
  expect_counted(conf.pad_h() > 0 || conf.pad_w() > 0);
  if (node.Int("ceil_mode", 0) != 0 && !window.same()) conf.set_ceil(true);
  node.Set(Flow(node.Add(std::move(draft), {image})[0]));
}

void GlobalPool(Node& node) { node.Set(PoolAll(node, node.op() == "GlobalMaxPool")); }

void Reduce(Node& node) {
  const Ints axes = node.List(1, "axes");
  if (axes.empty() && node.Int("noop_with_empty_axes", 0) != 0) return Identity(node);
  const Flow& x = node.flow(0);
  std::set<size_t> reduced;
  for (const int64_t axis : axes) reduced.insert(AxisOf(axis, x.rank()));
  Require(x.rank() == 4 && reduced == std::set<size_t>{2, 3},
          "only H and W of [N, C, H, W] can be reduced, not the axes {} of {}",
          fmt::format("{}", axes), x.Describe());
  const Flow y = PoolAll(node, node.op() == "ReduceMax");
  node.Set(node.Int("keepdims", 1) != 0 ? y : y.Reshaped({kBatch, x.dims()[1]}));
}

void BatchNormalization(Node& node) {
  node.Expect(node.Int("spatial", 1) == 1, "spatial 0 is not supported");
  node.Expect(node.Int("training_mode", 0) == 0,
              "it is in training mode; export the model in evaluation mode");
  Draft draft = DraftOf("batchnorm");
  draft.conf.mutable_batchnorm_conf()->set_epsilon(node.Real("epsilon", 1e-5));
  draft.conf.mutable_batchnorm_conf()->set_momentum(node.Real("momentum", 0.9));
  const Port port = node.net().Channels(node.flow(0));
  int input = 0;
  for (const char* role : {"weight", "bias", "running_mean", "running_var"})
    draft.params[role] = node.WeightsOf(++input, {port.sample[0]});
  Apply(node, std::move(draft), port, 1);
}

void Lrn(Node& node) {
  Draft draft = DraftOf("lrn");
  LRNConf& conf = *draft.conf.mutable_lrn_conf();
  conf.set_local_size(SizeSetting(node.Int("size", 0)));
  conf.set_alpha(node.Real("alpha", 1e-4));
  conf.set_beta(node.Real("beta", 0.75));
  conf.set_k(node.Real("bias", 1));
  node.Expect(conf.local_size() % 2 == 1,
              "an even size has its extra channel after the centre, and our lrn's is before it");
  Apply(node, std::move(draft), node.net().Channels(node.flow(0)));
}

void Activate(Node& node) {
  const bool leaky = node.op() == "LeakyRelu";
  Draft draft = DraftOf(leaky ? "relu" : ToLower(node.op()));
  if (leaky) draft.conf.mutable_relu_conf()->set_negative_slope(node.Real("alpha", 0.01));
  node.Expect(leaky || node.Real("alpha", 1) == 1, "an alpha other than 1 is not supported");
  ApplyToEach(node, std::move(draft));
}

void PRelu(Node& node) {
  const Flow& x = node.flow(0);
  const Tensor given = node.Weights(1, node.constant(1).values.nDim());
  const Tensor slope = PerChannel(given, x);
  Require(!slope.empty(), "slopes of {} are not one for each channel of {}", given.shape(),
          x.Describe());
  Draft draft = DraftOf("prelu");
  if (slope.Size() == 1) draft.conf.mutable_prelu_conf()->set_channel_shared(true);
  draft.params["weight"] = slope;
  Apply(node, std::move(draft), slope.Size() == 1 ? x.port() : node.net().Channels(x), 1);
}

void Clip(Node& node) {
  constexpr double kNone = std::numeric_limits<double>::infinity();
  const double min = node.Real(1, "min", -kNone);
  const double max = node.Real(2, "max", kNone);
  if (min == -kNone && max == kNone) return Identity(node);
  Draft draft = DraftOf("clip");
  if (min != -kNone) draft.conf.mutable_clip_conf()->set_min(min);
  if (max != kNone) draft.conf.mutable_clip_conf()->set_max(max);
  ApplyToEach(node, std::move(draft));
}

void Bound(Node& node) {
  const int variable = node.Is<Flow>(0) ? 0 : 1;
  const Flow& x = node.flow(variable);
  const double bound = node.Real(1 - variable, "", 0);
  Require(node.constant(1 - variable).values.nDim() <= x.rank(), "its bound adds axes to {}",
          x.Describe());
  Draft draft = DraftOf("clip");
  ClipConf& conf = *draft.conf.mutable_clip_conf();
  if (node.op() == "Max") conf.set_min(bound);
  if (node.op() == "Min") conf.set_max(bound);
  node.Set(x.Over(node.Add(std::move(draft), {x.port()})[0]));
}

void Dropout(Node& node) {
  node.Expect(!node.Has(2) || node.Real(2, "", 0) == 0,
              "it is in training mode; export the model in evaluation mode");
  Draft draft = DraftOf("dropout");
  draft.conf.mutable_dropout_conf()->set_dropout_ratio(node.Real(1, "ratio", 0.5));
  ApplyToEach(node, std::move(draft));
}

void Softmax(Node& node) {
  // Before opset 13 it is over all axes from `axis` on.
  const bool onwards = node.state().opset < 13;
  const Flow& x = node.flow(0);
  RequireBatchFirst(x);
  const size_t axis = AxisOf(node.Int("axis", onwards ? 1 : -1), x.rank());
  const size_t begin = x.Before(axis);
  const size_t end = x.Before(onwards ? x.rank() : axis + 1);
  Require(axis == 1 || (axis > 1 && begin == 1 && end == Product(x.sample())),
          "it is over axis {} of {}, and our softmax is over axis 1", axis, x.Describe());
  const bool channels = end == x.Before(2);
  Apply(node, DraftOf("softmax"), channels ? node.net().Channels(x) : node.net().Flat(x));
}

}  // namespace singa::onnx_import
