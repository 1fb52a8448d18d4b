// A narrow group would leave most of a vector's lanes empty. So neighbouring groups are joined into
// one, whose filters have zeros for the channels of the others. That takes about as many
// instructions for the sums, and far fewer for all else. A NaN or an infinity reaches the joined
// groups too, as NaN.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/narrow_groups.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/convolution-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// How many groups become one: those that fill a vector on the narrower side, or a tile on the
// wider.
size_t JoinedCount(const Geometry& g) {
  const auto [fewer, more] = std::minmax(g.channels, g.out_channels);
  const size_t width = std::max(fewer / g.groups, DivideUp(more / g.groups, 2));
  size_t count = std::max<size_t>(1, kLanes<float> / width);
  while (g.groups % count != 0) --count;
  return count;
}

Geometry Joined(Geometry g) {
  g.groups /= JoinedCount(g);
  return g;
}

// Zeros for the joined convolution's weight, whose memory is [filters, taps, channels].
Tensor JoinedLike(const Geometry& g, const Tensor& weight) {
  return Tensor({weight.Size() * JoinedCount(g)}, weight.device(), kFloat32);
}

// Calls copy(narrow, joined, count) for each run of weights, with its places in both layouts.
template <class Copy>
void ForRuns(const Geometry& g, const Copy& copy) {
  const size_t joined = JoinedCount(g);
  const size_t channels = g.channels / g.groups;
  const size_t taps = g.kernel_h * g.kernel_w;
  for (size_t filter = 0; filter < g.out_channels; ++filter) {
    const size_t place = filter / (g.out_channels / g.groups) % joined;
    for (size_t run = filter * taps; run < (filter + 1) * taps; ++run)
      copy(run * channels, (run * joined + place) * channels, channels);
  }
}

Tensor JoinWeight(const Geometry& g, const Tensor& weight) {
  Tensor joined = JoinedLike(g, weight);
  ForRuns(g, [from = In<float>(weight), to = Out<float>(joined)](size_t i, size_t j, size_t count) {
    std::copy_n(from + i, count, to + j);
  });
  return joined;
}

}  // namespace

bool NarrowGroupConvolution::Suits(const Geometry& g) { return JoinedCount(g) > 1; }

void NarrowGroupConvolution::Forward(const Tensor& x, const FilterBank& filters,
                                     const Epilogue& epilogue, Tensor& y) const {
  const Tensor packed = filters.As(FilterBank::kJoinedPanels, [&](const Tensor& plain) {
    return PackFilters<float>(team, Joined(g), FilterBank(JoinWeight(g, plain)));
  });
  DirectConvolution<float>{team, Joined(g)}.ForwardPacked(x, packed, false, epilogue, y);
}

void NarrowGroupConvolution::InputGradient(const Tensor& dy, const Tensor& weight,
                                           Tensor& dx) const {
  DirectConvolution<float>{team, Joined(g)}.InputGradient(dy, JoinWeight(g, weight), dx);
}

void NarrowGroupConvolution::WeightGradient(const Tensor& x, const Tensor& dy,
                                            Tensor& dweight) const {
  Tensor joined = JoinedLike(g, dweight);
  DirectConvolution<float>{team, Joined(g)}.WeightGradient(x, dy, joined);
  ForRuns(g, [from = In<float>(joined), to = Out<float>(dweight)](
                 size_t i, size_t j, size_t count) { std::copy_n(from + j, count, to + i); });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
