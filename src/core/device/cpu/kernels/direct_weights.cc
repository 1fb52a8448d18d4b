// The direct convolution's weight gradient: dyᵀ times the matrix of windows, summed over pixels.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/direct_weights.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/convolution-inl.h"
#include "core/device/cpu/kernels/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// Writes one group's windows for output pixels [first, first + count) as the rows of a matrix, with
// a column for each of a filter's weights (im2col). A vector of zeros follows each row.
template <class T>
HWY_NOINLINE void GatherWindows(const Geometry g, const T* x, size_t group, size_t first,
                                size_t count, T* matrix, size_t stride) {
  const size_t channels = g.channels / g.groups;
  Pixel pixel(first, g.out_height, g.out_width);
  for (; count > 0; --count, matrix += stride, pixel.Advance()) {
    const size_t top = pixel.row * g.stride_h - g.pad_h;  // These may wrap round.
    const size_t left = pixel.column * g.stride_w - g.pad_w;
    const bool joined =
        g.groups == 1 && g.dilation_w == 1 && left < g.width && left + g.kernel_w <= g.width;
    const size_t taps = joined ? g.kernel_w : 1;  // That lie together in the image.
    T* to = matrix;
    for (size_t i = 0, row = top; i < g.kernel_h; ++i, row += g.dilation_h) {
      for (size_t j = 0, column = left; j < g.kernel_w; j += taps, column += g.dilation_w) {
        const bool inside = row < g.height && column < g.width;
        const size_t from =
            ((pixel.image * g.height + row) * g.width + column) * g.channels + group * channels;
        ForVectors<T>(taps * channels, [=](size_t c, size_t n) {
          Store(inside ? Load(x + from + c, n) : Vec<T>(0), to + c);
        });
        to += taps * channels;
      }
    }
    Store(Vec<T>(0), to);
  }
}

}  // namespace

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
  const bool paired = pairs && PairsPay(filters, window, pixels);
  const size_t chunk =
      (paired ? 2 : 1) * (plain ? 128 : std::clamp<size_t>(32768 / window, 128, 256));
  // Packing the windows pays only if they outgrow the cache, or would crowd into a few of its sets.
  const bool in_place =
      chunk * window <= 49152 && stride % (4 * kLine) != 0 && (!plain || window % kLanes<T> == 0);

  // Pixels are cut into shares, as far as adding those up costs little, and then the filters.
  const size_t parts = team.Parts(pixels * g.out_channels, window / 8 + 1);
  const size_t shares = ShareCount(parts, pixels, 384);
  const size_t tiles = DivideUp(filters, kTileRows);
  const size_t cuts = std::clamp<size_t>(parts / (shares * g.groups), 1, tiles);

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
          if (!plain) GatherWindows(g, In<T>(x), group, first, count, patches[thread], stride);
          Product<T>{.rows = std::min(filters, cut.end * kTileRows) - cut.begin * kTileRows,
                     .columns = window,
                     .depth = count,
                     .a = {In<T>(dy) + first * g.out_channels + filter, 1, g.out_channels},
                     .b = {plain ? In<T>(x) + first * stride + group * window : patches[thread],
                           stride, 1},
                     .c = (shares == 1 ? out : sums[share.index]) + filter * window,
                     .c_stride = window,
                     .beta = static_cast<T>(first > share.begin),
                     .b_in_place = in_place,
                     .paired = paired}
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
