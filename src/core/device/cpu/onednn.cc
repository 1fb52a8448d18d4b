// The only file that knows oneDNN, versions 2 and 3. Images stay channels-last; weights are
// reordered to and from the layout that each primitive prefers.
#include "core/device/cpu/onednn.h"

#include <glog/logging.h>

#include <oneapi/dnnl/dnnl.hpp>
#include <tuple>
#include <unordered_map>

#include "core/device/plan_cache.h"

namespace singa::cpu {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

template <class... Sizes>
memory::dims Dims(Sizes... sizes) {
  return {static_cast<memory::dim>(sizes)...};
}

memory::desc Floats(const memory::dims& dims, Tag tag) {
  return {dims, memory::data_type::f32, tag};
}

memory::desc WeightLayout(const Geometry& g, bool any) {
  if (g.groups == 1) {
    return Floats(Dims(g.out_channels, g.channels, g.kernel_h, g.kernel_w),
                  any ? Tag::any : Tag::ohwi);
  }
  return Floats(
      Dims(g.groups, g.out_channels / g.groups, g.channels / g.groups, g.kernel_h, g.kernel_w),
      any ? Tag::any : Tag::gohwi);
}

template <class Primitive, class Hint, class... Args>
typename Primitive::primitive_desc Describe(const dnnl::engine& engine, const Hint* hint,
                                            const Args&... args) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  constexpr bool kForward = std::is_same_v<Primitive, dnnl::convolution_forward>;
#if DNNL_VERSION_MAJOR >= 3
  if constexpr (kForward) {
    return {engine, args..., attributes};
  } else {
    return {engine, args..., *hint, attributes};
  }
#else
  if constexpr (kForward) {
    return {typename Primitive::desc(args...), attributes, engine};
  } else {
    return {typename Primitive::desc(args...), attributes, engine, *hint};
  }
#endif
}

struct ConvolutionPlan {
  memory::desc x, y, bias, our_weight, its_weight, scratch;
  dnnl::primitive convolution;
  dnnl::primitive reorder;  // Of the weight to its layout, or of its gradient to ours.
};

}  // namespace

class OneDnn::Plans {
 public:
  explicit Plans(const Team& team) : team_(team) {}

  /// Whichever of x, weight and y the direction writes has had its version raised.
  void Run(Direction direction, const Geometry& g, const Tensor& x, const Tensor& weight,
           const Tensor& bias, const Tensor& y) {
    const Team::Lend lend(team_);
    try {
      const auto plan = cache_.Get({g, direction, !bias.empty()},
                                   [&] { return Make(direction, g, !bias.empty()); });
      Execute(direction, *plan, x, weight, bias, y);
    } catch (const dnnl::error& error) {
      throw Error(fmt::format("oneDNN cannot convolve {} by {}: {}", ToString(x.shape()),
                              ToString(weight.shape()), error.what()));
    }
  }

 private:
  std::shared_ptr<ConvolutionPlan> Make(Direction direction, const Geometry& g, bool bias) const {
    auto plan = std::make_shared<ConvolutionPlan>();
    plan->x = Floats(Dims(g.batch, g.channels, g.height, g.width), Tag::nhwc);
    plan->y = Floats(Dims(g.batch, g.out_channels, g.out_height, g.out_width), Tag::nhwc);
    if (bias) plan->bias = Floats(Dims(g.out_channels), Tag::x);
    plan->our_weight = WeightLayout(g, false);
    const memory::desc any = WeightLayout(g, true);
    const memory::dims strides = Dims(g.stride_h, g.stride_w);
    const memory::dims gaps = Dims(g.dilation_h - 1, g.dilation_w - 1);
    const memory::dims pad = Dims(g.pad_h, g.pad_w);
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;

    const auto take = [&](const auto& description, const memory::desc& weight) {
      plan->convolution = dnnl::primitive(description);
      plan->its_weight = weight;
      plan->scratch = description.scratchpad_desc();
      VLOG(1) << "oneDNN chose " << description.impl_info_str();
    };
    const auto forward = Describe<dnnl::convolution_forward, void>(
        engine_, nullptr, dnnl::prop_kind::forward_training, kDirect, plan->x, any, plan->bias,
        plan->y, strides, gaps, pad, pad);
    if (direction == Direction::kForward) {
      take(forward, forward.weights_desc());
    } else if (direction == Direction::kInputGradient) {
      const auto backward = Describe<dnnl::convolution_backward_data>(
          engine_, &forward, kDirect, plan->x, any, plan->y, strides, gaps, pad, pad);
      take(backward, backward.weights_desc());
    } else {
      const auto backward = Describe<dnnl::convolution_backward_weights>(
          engine_, &forward, kDirect, plan->x, any, plan->y, strides, gaps, pad, pad);
      take(backward, backward.diff_weights_desc());
    }
    const bool outwards = direction == Direction::kWeightGradient;
    plan->reorder = dnnl::reorder(
        dnnl::reorder::primitive_desc(engine_, outwards ? plan->its_weight : plan->our_weight,
                                      engine_, outwards ? plan->our_weight : plan->its_weight));
    return plan;
  }

  void Execute(Direction direction, const ConvolutionPlan& plan, const Tensor& x,
               const Tensor& weight, const Tensor& bias, const Tensor& y) const {
    const auto wrap = [&](const memory::desc& layout, const Tensor& tensor) {
      return memory(layout, engine_, const_cast<void*>(tensor.address()));
    };
    const Tensor reordered =
        Tensor::Uninitialized({plan.its_weight.get_size()}, y.device(), kUChar);
    const Tensor scratch = Tensor::Uninitialized({plan.scratch.get_size()}, y.device(), kUChar);
    const memory ours = wrap(plan.our_weight, weight);
    const memory its = wrap(plan.its_weight, reordered);

    const bool to_weight = direction == Direction::kWeightGradient;
    std::unordered_map<int, memory> arguments = {
        {direction == Direction::kInputGradient ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC,
         wrap(plan.x, x)},
        {direction == Direction::kForward ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, wrap(plan.y, y)},
        {to_weight ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, its},
        {DNNL_ARG_SCRATCHPAD, wrap(plan.scratch, scratch)}};
    if (!bias.empty()) arguments.emplace(DNNL_ARG_BIAS, wrap(plan.bias, bias));

    dnnl::stream stream(engine_);
    if (!to_weight) plan.reorder.execute(stream, {{DNNL_ARG_FROM, ours}, {DNNL_ARG_TO, its}});
    plan.convolution.execute(stream, arguments);
    if (to_weight) plan.reorder.execute(stream, {{DNNL_ARG_FROM, its}, {DNNL_ARG_TO, ours}});
    stream.wait();
  }

  Team team_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  PlanCache<std::tuple<Geometry, Direction, bool>, ConvolutionPlan> cache_;
};

OneDnn::OneDnn(const Team& team) : plans_(std::make_unique<Plans>(team)) {
  dnnl::get_effective_cpu_isa();  // oneDNN reads its limit from the environment now, as we do.
}

OneDnn::~OneDnn() = default;

void OneDnn::Convolution::Forward(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                  Tensor& y) const {
  y.mutable_address();
  plans.Run(Direction::kForward, g, x, weight, bias, y);
}

void OneDnn::Convolution::InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const {
  dx.mutable_address();
  plans.Run(Direction::kInputGradient, g, dx, weight, {}, dy);
}

void OneDnn::Convolution::WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const {
  dweight.mutable_address();
  plans.Run(Direction::kWeightGradient, g, x, dweight, {}, dy);
}

}  // namespace singa::cpu
