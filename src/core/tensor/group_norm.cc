// Group normalisation. Its formulas are those of row_norm.cc, where a row is one sample's group of
// channels, and the scale and the bias have a value for each channel.
#include "core/tensor/dispatch.h"

namespace singa {
namespace {

constexpr const char* kGroupNorm = "group norm";

// x as [N, groups, channels of a group, positions].
struct StandardGroups {
  StandardGroups(const GroupSplit& norm, const Tensor& x)
      : shape{x.shape(0), norm.groups, x.shape(1) / norm.groups, AroundAxis(x.shape(), 1)[2]} {
    const Tensor centred = Reshape(x, shape) - MeanOf(Reshape(x, shape));
    inverse_deviation = Rsqrt(MeanOf(Square(centred)) + norm.epsilon);
    values = centred * inverse_deviation;
  }
  static Tensor MeanOf(const Tensor& grouped) { return Mean(grouped, {2, 3}, kKeepAxes); }
  Tensor Along(const Tensor& vector) const { return Reshape(vector, {shape[1], shape[2], 1}); }

  Shape shape;
  Tensor inverse_deviation, values;
};

// Those of x, the scale and the bias, in operations that can be differentiated again.
std::vector<Tensor> GroupNormGradients(const GroupSplit& norm, const Tensor& x, const Tensor& scale,
                                       const Tensor& gradient) {
  const StandardGroups groups(norm, x);
  const Tensor dy = Reshape(gradient, groups.shape);
  const Tensor g = dy * groups.Along(scale);
  const Tensor rest =
      g - StandardGroups::MeanOf(g) - (groups.values * StandardGroups::MeanOf(g * groups.values));
  return {Reshape(rest * groups.inverse_deviation, x.shape()),
          FlattenAxes(Sum(dy * groups.values, {0, 3})), FlattenAxes(Sum(dy, {0, 3}))};
}

// Other programs have only instance norm, to which each group is one channel.
Tensor TracedGroupNorm(const Tensor& x, size_t groups, const Tensor& scale, const Tensor& bias,
                       double epsilon) {
  const auto of_instances = [&](const Tensor& values, const Tensor& gain, const Tensor& offset) {
    const auto given = [&](const Tensor& vector, double usual) {
      return vector.empty() ? Repeated(usual, {groups}, x) : vector;
    };
    return Noted({"InstanceNorm", {values, given(gain, 1), given(offset, 0)}, {.reals = {epsilon}}},
                 [&] { return GroupNormalize(values, groups, gain, offset, epsilon); });
  };
  if (groups == x.shape(1) && x.nDim() > 2) return of_instances(x, scale, bias);
  const Shape grouped = {x.shape(0), groups, Product(SampleShape(x.shape())) / groups};
  Tensor y = Reshape(of_instances(Reshape(x, grouped), {}, {}), x.shape());
  if (!scale.empty()) y = y * ForChannels(scale, x);
  return bias.empty() ? y : y + ForChannels(bias, x);
}

}  // namespace

void Backend::NormalizeGroups(const GroupSplit& norm, const Tensor& x, const Tensor& scale,
                              const Tensor& bias, Tensor& y) {
  const StandardGroups groups(norm, x);
  y.CopyData((groups.values * groups.Along(scale)) + groups.Along(bias));
}

void Backend::NormalizeGroupsGradient(const GroupSplit& norm, const Tensor& x, const Tensor& scale,
                                      const Tensor& dy, Tensor& dx, Tensor& sums) {
  const std::vector<Tensor> found = GroupNormGradients(norm, x, scale, dy);
  dx.CopyData(found[0]);
  sums.CopyData(Stack({found[1], found[2]}));
}

Tensor GroupNormalize(const Tensor& x, size_t groups, const Tensor& scale, const Tensor& bias,
                      double epsilon) {
  if (x.data_type() == kBfloat16)
    return GroupNormalize(x.AsType(kFloat32), groups, scale, bias, epsilon).AsType(kBfloat16);
  Require(x.nDim() >= 2, "group norm: expected a batch [N, C, ...], got {}", x.shape());
  const Shape channels = {x.shape(1)};
  Require(groups > 0 && channels[0] % groups == 0,
          "group norm: {} groups do not divide {} channels", groups, channels[0]);
  RequireShape(kGroupNorm, {"the scale", scale, kOptional}, channels);
  RequireShape(kGroupNorm, {"the bias", bias, kOptional}, channels);
  if (IsTracing()) return TracedGroupNorm(x, groups, scale, bias, epsilon);
  const Tensor images = ChannelsLast(x);
  const Tensor gain = Contiguous(scale.empty() ? Repeated(1, channels, x) : scale);
  const Tensor offset = Contiguous(bias.empty() ? Repeated(0, channels, x) : bias);
  const GroupSplit norm = {groups, epsilon};

  Operation op("GroupNormalize", {images, gain, offset});
  RequireFloating(kGroupNorm, {{"x", images}, {"the scale", gain}, {"the bias", offset}});
  Tensor y = NewImage(x, x.shape());
  Run(kGroupNorm, y, [&](Backend& b) { b.NormalizeGroups(norm, images, gain, offset, y); });
  return op.Result(y, [norm, x = op.Save(images), scale = op.Save(gain)](
                          const std::vector<Tensor>& dy, const std::vector<bool>& /*wanted*/) {
    if (IsRecording() || dy[0].Size() == 0) return GroupNormGradients(norm, *x, *scale, dy[0]);
    Tensor dx = NewImage(dy[0], dy[0].shape());
    Tensor sums = NewResult(dx, {2, dx.shape(1)});
    Run("group norm gradient", dx, [&](Backend& backend) {
      backend.NormalizeGroupsGradient(norm, *x, *scale, ChannelsLast(dy[0]), dx, sums);
    });
    return std::vector{dx, Index(sums, {0}), Index(sums, {1})};
  });
}

}  // namespace singa
