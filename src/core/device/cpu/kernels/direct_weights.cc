// The direct convolution's weight gradient: dyᵀ times the matrix of windows, summed over pixels.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/direct_weights.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/convolution-inl.h"
#include "core/device/cpu/kernels/gemm-inl.h"
#include "core/device/cpu/kernels/patches-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

template <class T>
void DirectConvolution<T>::WeightGradient(const Tensor& x, const Tensor& dy,
                                          Tensor& dweight) const {
  const size_t filters = g.out_channels / g.groups;
  const size_t window = dweight.Size() / g.out_channels;
  const size_t pixels = dy.Size() / g.out_channels;
  // The windows of a 1×1 convolution are the image itself.
  const bool plain =
      g.kernel_h * g.kernel_w * g.stride_h * g.stride_w == 1 && g.pad_h + g.pad_w == 0;
  // An odd number of cache lines from row to row spreads a column over the cache's sets.
  constexpr size_t kLine = 64 / sizeof(T);
  const size_t stride = plain ? g.channels : (DivideUp(window, kLine) | 1) * kLine;
  const size_t chunk = std::clamp<size_t>(32768 / window, 128, 256);

  // Pixels are cut into shares, as far as adding those up costs little, and then the filters.
  const size_t parts = team.Parts(pixels * g.out_channels, window / 8 + 1);
  const size_t shares = parts == 1 ? 1 : std::clamp<size_t>(pixels / 1024, 1, 4 * parts);
  const size_t tiles = DivideUp(filters, kTileRows);
  const size_t slices = std::min(tiles, parts / std::gcd(parts, shares * g.groups));
  const size_t cuts = shares * g.groups >= 4 * parts ? 1 : slices;

  const Scratch<T> patches(x, plain ? 0 : chunk * stride + kLanes<T>, parts);
  const Scratch<T> scratch(x, Product<T>::ScratchSize(), parts);
  const Scratch<T> sums(x, shares == 1 ? 0 : dweight.Size(), shares);
  team.Deal(
      shares * g.groups * cuts, parts, [&, out = Out<T>(dweight)](size_t thread, size_t item) {
        const Part share = Part::Of(pixels, shares, item / cuts / g.groups);
        const size_t group = item / cuts % g.groups;
        const Part cut = Part::Of(tiles, cuts, item % cuts);
        const size_t filter = group * filters + cut.begin * kTileRows;
        const size_t step = EvenBlock(share.end - share.begin, chunk, 1);
        for (size_t first = share.begin; first < share.end; first += step) {
          const size_t count = std::min(step, share.end - first);
          if (!plain) GatherPatches(g, In<T>(x), group, first, count, patches[thread], stride);
          Product<T>{.rows = std::min(filters, cut.end * kTileRows) - cut.begin * kTileRows,
                     .columns = window,
                     .depth = count,
                     .a = {In<T>(dy) + first * g.out_channels + filter, 1, g.out_channels},
                     .b = {plain ? In<T>(x) + first * stride + group * window : patches[thread],
                           stride, 1},
                     .c = (shares == 1 ? out : sums[share.index]) + filter * window,
                     .c_stride = window,
                     .beta = static_cast<T>(first > share.begin),
                     .b_in_place = !plain || (window % kLanes<T> == 0 && stride % (4 * kLine) != 0)}
              .Run(scratch[thread]);
        }
      });
  if (shares > 1) SumShares(team, sums, shares, dweight);
}

template void DirectConvolution<float>::WeightGradient(const Tensor&, const Tensor&, Tensor&) const;
template void DirectConvolution<double>::WeightGradient(const Tensor&, const Tensor&,
                                                        Tensor&) const;

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
