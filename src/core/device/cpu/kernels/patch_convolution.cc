#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/patch_convolution.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/convolution-inl.h"
#include "core/device/cpu/kernels/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// One group's windows, as the rows of a matrix: a row for each output pixel, counted through the
// batch, and a column for each of a filter's weights.
struct Patches {
  explicit Patches(const Geometry& geometry)
      : g(geometry),
        channels(g.channels / g.groups),
        filters(g.out_channels / g.groups),
        width(g.kernel_h * g.kernel_w * channels),
        per_image(g.out_height * g.out_width),
        chunk(std::clamp<size_t>(32768 / width / kTileRows, 8, 40) * kTileRows) {}

  // For rows [first, first + count), calls visit(place in the matrix, place in the images, inside)
  // for each run of `channels` values. A run that is not inside is padding.
  template <class Visitor>
  HWY_INLINE void ForEachRun(size_t group, size_t first, size_t count, const Visitor& visit) const {
    size_t place = 0;
    for (size_t pixel = first; pixel < first + count; ++pixel) {
      const size_t image = pixel / per_image;
      const size_t top = pixel % per_image / g.out_width * g.stride_h - g.pad_h;  // May wrap round.
      const size_t left = pixel % g.out_width * g.stride_w - g.pad_w;
      for (size_t i = 0, row = top; i < g.kernel_h; ++i, row += g.dilation_h) {
        for (size_t j = 0, column = left; j < g.kernel_w; ++j, column += g.dilation_w) {
          visit(place,
                ((image * g.height + row) * g.width + column) * g.channels + group * channels,
                row < g.height && column < g.width);
          place += channels;
        }
      }
    }
  }

  template <class T>
  void Gather(const T* x, size_t group, size_t first, size_t count, T* matrix) const {
    ForEachRun(group, first, count, [&](size_t to, size_t from, bool inside) {
      for (size_t c = 0; c < channels; ++c) matrix[to + c] = inside ? x[from + c] : 0;
    });
  }

  // Calls visit(group, first, count) for chunks of rows [begin, end) that stay in the cache.
  template <class Visitor>
  void ForEachChunk(size_t begin, size_t end, const Visitor& visit) const {
    for (size_t first = begin; first < end; first += chunk) {
      for (size_t group = 0; group < g.groups; ++group)
        visit(group, first, std::min(chunk, end - first));
    }
  }

  const Geometry& g;
  size_t channels, filters, width, per_image, chunk;
};

}  // namespace

template <class T>
void PatchConvolution<T>::Forward(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                  Tensor& y) const {
  const Patches p(g);
  const size_t parts = team.Parts(g.batch * p.per_image, weight.Size() / 8 + 1);
  const Scratch<T> patches(y, p.chunk * p.width, parts);
  const Scratch<T> scratch(y, Product<T>::ScratchSize(), parts);
  T* out = Out<T>(y);
  team.Split(g.batch * p.per_image, parts, [&](Part part) {
    p.ForEachChunk(part.begin, part.end, [&](size_t group, size_t first, size_t count) {
      const size_t filter = group * p.filters;
      p.Gather(In<T>(x), group, first, count, patches[part.index]);
      Product<T>{.rows = count,
                 .columns = p.filters,
                 .depth = p.width,
                 .a = {patches[part.index], p.width, 1},
                 .b = {In<T>(weight) + filter * p.width, 1, p.width},
                 .c = out + first * g.out_channels + filter,
                 .c_stride = g.out_channels,
                 .bias = bias.empty() ? nullptr : In<T>(bias) + filter}
          .Run(scratch[part.index]);
    });
  });
}

// Windows overlap, so a thread takes whole images.
template <class T>
void PatchConvolution<T>::InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const {
  const Patches p(g);
  const size_t parts = team.Parts(g.batch, p.per_image * weight.Size() / 8 + 1);
  const Scratch<T> patches(dx, p.chunk * p.width, parts);
  const Scratch<T> scratch(dx, Product<T>::ScratchSize(), parts);
  const size_t image_size = dx.Size() / g.batch;
  T* out = Out<T>(dx);
  team.Split(g.batch, parts, [&](Part part) {
    std::fill(out + part.begin * image_size, out + part.end * image_size, 0);
    T* matrix = patches[part.index];
    const auto scatter = [&](size_t group, size_t first, size_t count) {
      const size_t filter = group * p.filters;
      Product<T>{.rows = count,
                 .columns = p.width,
                 .depth = p.filters,
                 .a = {In<T>(dy) + first * g.out_channels + filter, g.out_channels, 1},
                 .b = {In<T>(weight) + filter * p.width, p.width, 1},
                 .c = matrix,
                 .c_stride = p.width}
          .Run(scratch[part.index]);
      p.ForEachRun(group, first, count, [&](size_t from, size_t to, bool inside) {
        for (size_t c = 0; c < p.channels && inside; ++c) out[to + c] += matrix[from + c];
      });
    };
    p.ForEachChunk(part.begin * p.per_image, part.end * p.per_image, scatter);
  });
}

// Each thread sums its pixels' share, and the shares are added in order.
template <class T>
void PatchConvolution<T>::WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const {
  const Patches p(g);
  const size_t parts = team.Parts(g.batch * p.per_image, dweight.Size() / 8 + 1);
  const Scratch<T> patches(x, p.chunk * p.width, parts);
  const Scratch<T> scratch(x, Product<T>::ScratchSize(), parts);
  const Scratch<T> shares(x, dweight.Size(), parts);
  team.Split(g.batch * p.per_image, parts, [&](Part part) {
    p.ForEachChunk(part.begin, part.end, [&](size_t group, size_t first, size_t count) {
      const size_t filter = group * p.filters;
      p.Gather(In<T>(x), group, first, count, patches[part.index]);
      Product<T>{.rows = p.filters,
                 .columns = p.width,
                 .depth = count,
                 .a = {In<T>(dy) + first * g.out_channels + filter, 1, g.out_channels},
                 .b = {patches[part.index], p.width, 1},
                 .c = shares[part.index] + filter * p.width,
                 .c_stride = p.width,
                 .beta = static_cast<T>(first > part.begin)}
          .Run(scratch[part.index]);
    });
  });
  T* out = Out<T>(dweight);
  team.For(dweight.Size(), parts, [&](Part part) {
    std::copy(shares[0] + part.begin, shares[0] + part.end, out + part.begin);
    for (size_t share = 1; share < parts; ++share) {
      for (size_t i = part.begin; i < part.end; ++i) out[i] += shares[share][i];
    }
  });
}

template struct PatchConvolution<double>;

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
