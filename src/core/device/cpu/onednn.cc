// The only file that knows oneDNN, versions 2 and 3. Images stay channels-last; weights are
// reordered to and from the layout that each primitive prefers, and the same step rounds operands.
#include "core/device/cpu/onednn.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <oneapi/dnnl/dnnl.hpp>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "core/device/plan_cache.h"
#include "singa-like/core/tensor_math.h"

namespace singa::cpu {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;
using Type = memory::data_type;

template <class... Sizes>
memory::dims Dims(Sizes... sizes) {
  return {static_cast<memory::dim>(sizes)...};
}

memory::desc WeightLayout(const Geometry& g, Type type, bool any) {
  if (g.groups == 1) {
    return {Dims(g.out_channels, g.channels, g.kernel_h, g.kernel_w), type,
            any ? Tag::any : Tag::ohwi};
  }
  return {Dims(g.groups, g.out_channels / g.groups, g.channels / g.groups, g.kernel_h, g.kernel_w),
          type, any ? Tag::any : Tag::gohwi};
}

memory::desc ImageLayout(const Geometry& g, Type type, bool output) {
  return {output ? Dims(g.batch, g.out_channels, g.out_height, g.out_width)
                 : Dims(g.batch, g.channels, g.height, g.width),
          type, Tag::nhwc};
}

template <class Primitive, class Hint, class... Args>
typename Primitive::primitive_desc Describe(const dnnl::engine& engine, const Hint* hint,
                                            const Args&... args) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  constexpr bool kForward = std::is_void_v<Hint>;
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

// A tensor as we hold it, and as a primitive takes or gives it.
struct Slot {
  int argument;
  memory::desc ours, its;
  dnnl::primitive reorder = {};  // Null where the two are the same.
};

// The operands come first, and the result last.
struct PrimitivePlan {
  dnnl::primitive primitive;
  memory::desc scratch;
  std::array<Slot, 3> slots;
};

Tensor Bytes(const memory::desc& layout, const Tensor& beside) {
  return Tensor::Uninitialized({layout.get_size()}, beside.device(), kUChar);
}

// Each instruction set's bits include those of the ones that it extends.
bool Has(dnnl::cpu_isa set) {
  const auto needed = static_cast<unsigned>(set);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

}  // namespace

class OneDnn::Plans {
 public:
  Plans(const Team& team, bool bfloat16)
      : team_(team), operand_(bfloat16 ? Type::bf16 : Type::f32) {}

  /// Calls work() with our threads lent to oneDNN, and gives its errors a place.
  template <class Work>
  void Guard(const Tensor& a, const Tensor& b, const Work& work) const {
    const Team::Lend lend(team_);
    try {
      work();
    } catch (const dnnl::error& error) {
      throw Error(fmt::format("oneDNN cannot combine {} with {}: {}", ToString(a.shape()),
                              ToString(b.shape()), error.what()));
    }
  }

  std::shared_ptr<const PrimitivePlan> For(const Geometry& g, Direction direction) {
    return convolutions_.Get({g, direction}, [&] { return Make(g, direction); });
  }

  std::shared_ptr<const PrimitivePlan> ForProduct(const Tensor& a, const Tensor& b) {
    return products_.Get({a.shape(), a.stride(), b.shape(), b.stride()}, [&] {
      const auto dims = [](const std::vector<size_t>& sizes) { return Dims(sizes[0], sizes[1]); };
      const memory::desc c(Dims(a.shape(0), b.shape(1)), Type::f32, Tag::ab);
      const memory::desc left(dims(a.shape()), operand_, Tag::ab);
      const auto product = Describe<dnnl::matmul, void>(
          engine_, nullptr, left, memory::desc(dims(b.shape()), operand_, Tag::any), c);
      return Complete(product,
                      {{{DNNL_ARG_SRC, {dims(a.shape()), Type::f32, dims(a.stride())}, left},
                        {DNNL_ARG_WEIGHTS,
                         {dims(b.shape()), Type::f32, dims(b.stride())},
                         product.weights_desc()},
                        {DNNL_ARG_DST, c, c}}});
    });
  }

  /// An operand as the primitive takes it.
  Tensor Prepare(const Slot& slot, const Tensor& ours) const {
    if (!slot.reorder) return ours;
    Tensor its = Bytes(slot.its, ours);
    Execute(slot.reorder,
            {{DNNL_ARG_FROM, Wrap(slot.ours, ours)}, {DNNL_ARG_TO, Wrap(slot.its, its)}});
    return its;
  }

  /// Takes prepared operands.
  void Run(const PrimitivePlan& plan, const Tensor& first, const Tensor& second,
           Tensor& result) const {
    const auto& [a, b, c] = plan.slots;
    result.mutable_address();  // Raises its version.
    const Tensor its = c.reorder ? Bytes(c.its, result) : result;
    const Tensor scratch = Bytes(plan.scratch, result);
    Execute(plan.primitive, {{a.argument, Wrap(a.its, first)},
                             {b.argument, Wrap(b.its, second)},
                             {c.argument, Wrap(c.its, its)},
                             {DNNL_ARG_SCRATCHPAD, Wrap(plan.scratch, scratch)}});
    if (c.reorder)
      Execute(c.reorder, {{DNNL_ARG_FROM, Wrap(c.its, its)}, {DNNL_ARG_TO, Wrap(c.ours, result)}});
  }

  void PrepareAndRun(const PrimitivePlan& plan, const Tensor& first, const Tensor& second,
                     Tensor& result) const {
    Run(plan, Prepare(plan.slots[0], first), Prepare(plan.slots[1], second), result);
  }

  /// The number under which a FilterBank keeps this layout.
  size_t LayoutNumber(const memory::desc& layout) {
    const std::lock_guard lock(mutex_);
    const size_t index = std::ranges::find(layouts_, layout) - layouts_.begin();
    if (index == layouts_.size()) layouts_.push_back(layout);
    return FilterBank::kOther + index;
  }

 private:
  std::shared_ptr<PrimitivePlan> Make(const Geometry& g, Direction direction) const {
    const auto image = [&](int argument, bool output, Type type) {
      return Slot{argument, ImageLayout(g, Type::f32, output), ImageLayout(g, type, output)};
    };
    const auto describe = [&]<class Primitive>(const Primitive&, const auto* hint, Type x,
                                               Type weight, Type y, auto... kind) {
      const memory::dims pad = Dims(g.pad_h, g.pad_w);
      return Describe<Primitive>(engine_, hint, kind..., dnnl::algorithm::convolution_direct,
                                 ImageLayout(g, x, false), WeightLayout(g, weight, true),
                                 ImageLayout(g, y, true), Dims(g.stride_h, g.stride_w),
                                 Dims(g.dilation_h - 1, g.dilation_w - 1), pad, pad);
    };
    const memory::desc weight = WeightLayout(g, Type::f32, false);
    const auto forward = describe(dnnl::convolution_forward(), static_cast<const void*>(nullptr),
                                  operand_, operand_, Type::f32, dnnl::prop_kind::forward_training);
    if (direction == Direction::kForward) {
      return Complete(forward, {image(DNNL_ARG_SRC, false, operand_),
                                {DNNL_ARG_WEIGHTS, weight, forward.weights_desc()},
                                image(DNNL_ARG_DST, true, Type::f32)});
    }
    const Slot dy = image(DNNL_ARG_DIFF_DST, true, operand_);
    if (direction == Direction::kInputGradient) {
      const auto backward =
          describe(dnnl::convolution_backward_data(), &forward, Type::f32, operand_, operand_);
      return Complete(backward, {dy,
                                 {DNNL_ARG_WEIGHTS, weight, backward.weights_desc()},
                                 image(DNNL_ARG_DIFF_SRC, false, Type::f32)});
    }
    const auto backward =
        describe(dnnl::convolution_backward_weights(), &forward, operand_, Type::f32, operand_);
    return Complete(backward, {image(DNNL_ARG_SRC, false, operand_),
                               dy,
                               {DNNL_ARG_DIFF_WEIGHTS, weight, backward.diff_weights_desc()}});
  }

  std::shared_ptr<PrimitivePlan> Complete(const dnnl::primitive_desc& description,
                                          std::array<Slot, 3> slots) const {
    VLOG(1) << "oneDNN chose " << description.impl_info_str();
    for (Slot& slot : slots) {
      if (slot.ours == slot.its) continue;
      const bool result = &slot == &slots.back();
      slot.reorder = dnnl::reorder(dnnl::reorder::primitive_desc(
          engine_, result ? slot.its : slot.ours, engine_, result ? slot.ours : slot.its));
    }
    return std::make_shared<PrimitivePlan>(PrimitivePlan{
        dnnl::primitive(description), description.scratchpad_desc(), std::move(slots)});
  }

  memory Wrap(const memory::desc& layout, const Tensor& tensor) const {
    return {layout, engine_, const_cast<void*>(tensor.address())};
  }

  void Execute(const dnnl::primitive& primitive,
               const std::unordered_map<int, memory>& arguments) const {
    dnnl::stream stream(engine_);
    primitive.execute(stream, arguments);
    stream.wait();
  }

  Team team_;
  Type operand_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  PlanCache<std::tuple<Geometry, Direction>, PrimitivePlan> convolutions_;
  PlanCache<std::tuple<Shape, Strides, Shape, Strides>, PrimitivePlan> products_;
  std::mutex mutex_;
  std::vector<memory::desc> layouts_;
};

bool OneDnn::HasBfloat16() { return Has(dnnl::cpu_isa::avx512_core_bf16); }

bool OneDnn::HasAmx() { return Has(dnnl::cpu_isa::avx512_core_amx); }

OneDnn::OneDnn(const Team& team, bool bfloat16) : plans_(std::make_unique<Plans>(team, bfloat16)) {
  dnnl::get_effective_cpu_isa();  // oneDNN reads its limit from the environment now, as we do.
}

OneDnn::~OneDnn() = default;

void OneDnn::MatMul(double alpha, const Tensor& a, const Tensor& b, const Tensor& bias, double beta,
                    Tensor& c) const {
  const bool at_once = alpha == 1 && beta == 0 && c.has_strides(RowMajorStrides(c.shape()));
  Tensor product = at_once ? c : Tensor::Uninitialized(c.shape(), c.device(), kFloat32);
  plans_->Guard(a, b, [&] { plans_->PrepareAndRun(*plans_->ForProduct(a, b), a, b, product); });
  if (!at_once)
    MapInto(&c, MapOp::kAxpby, product, beta == 0 ? Operand(0) : Operand(c), alpha, beta);
  if (!bias.empty()) c += bias;
}

void OneDnn::Convolution::Forward(const Tensor& x, const FilterBank& filters, Tensor& y) const {
  plans.Guard(x, filters.like(), [&] {
    const auto plan = plans.For(g, Direction::kForward);
    const Slot& slot = plan->slots[1];
    const Tensor weight = filters.As(plans.LayoutNumber(slot.its),
                                     [&](const Tensor& ours) { return plans.Prepare(slot, ours); });
    plans.Run(*plan, plans.Prepare(plan->slots[0], x), weight, y);
  });
}

void OneDnn::Convolution::InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const {
  plans.Guard(dy, weight, [&] {
    plans.PrepareAndRun(*plans.For(g, Direction::kInputGradient), dy, weight, dx);
  });
}

void OneDnn::Convolution::WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const {
  plans.Guard(x, dy, [&] {
    plans.PrepareAndRun(*plans.For(g, Direction::kWeightGradient), x, dy, dweight);
  });
}

}  // namespace singa::cpu
