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
        chunk(std::clamp<size_t>(32768 / width / 12, 8, 20) * 12) {}

  // For rows [first, first + count), calls visit(place in the matrix, place in the images, length,
  // inside) for each run of values that lie together in both. A run that is not inside is padding.
  template <class Visitor>
  HWY_INLINE HWY_FLATTEN void ForEachRun(size_t group, size_t first, size_t count,
                                         Visitor visit) const {
    const Geometry g = this->g;  // A copy, which the visitor's stores cannot change.
    const size_t run = channels;
    size_t image = first / per_image;
    size_t out_row = first % per_image / g.out_width;
    size_t out_column = first % g.out_width;
    for (size_t place = 0; count > 0; --count) {
      const size_t top = out_row * g.stride_h - g.pad_h;  // These may wrap round.
      const size_t left = out_column * g.stride_w - g.pad_w;
      const bool joined =
          g.groups == 1 && g.dilation_w == 1 && left < g.width && left + g.kernel_w <= g.width;
      const size_t taps = joined ? g.kernel_w : 1;
      for (size_t i = 0, row = top; i < g.kernel_h; ++i, row += g.dilation_h) {
        for (size_t j = 0, column = left; j < g.kernel_w; j += taps, column += g.dilation_w) {
          visit(place, ((image * g.height + row) * g.width + column) * g.channels + group * run,
                taps * run, row < g.height && column < g.width);
          place += taps * run;
        }
      }
      if (++out_column < g.out_width) continue;
      out_column = 0;
      if (++out_row == g.out_height) out_row = 0, ++image;
    }
  }

  // Whole vectors are stored, so the matrix needs room for one more.
  template <class T>
  void Gather(const T* x, size_t group, size_t first, size_t count, T* matrix) const {
    ForEachRun(group, first, count, [=](size_t to, size_t from, size_t length, bool inside) {
      ForVectors<T>(length, [=](size_t i, size_t n) {
        Store(inside ? Load(x + from + i, n) : Vec<T>(0), matrix + to + i);
      });
    });
  }

  // Each group's weights as the panels of B: [filters, width], or its transpose.
  template <class T>
  Scratch<T> Pack(const Team& team, const Tensor& weight, bool transposed) const {
    const size_t depth = transposed ? width : filters;
    const size_t columns = transposed ? filters : width;
    const size_t panels = DivideUp(columns, kTileColumns<T>);
    Scratch<T> packed(weight, depth * panels * kTileColumns<T>, g.groups);
    team.For(panels, weight.Size() / panels, [&](Part part) {
      const size_t j = part.begin * kTileColumns<T>;
      for (size_t group = 0; group < g.groups; ++group) {
        const Matrix<T> w = {In<T>(weight) + group * filters * width, width, 1};
        PackPanels((transposed ? w.Transposed() : w).From(0, j), depth,
                   std::min(columns, part.end * kTileColumns<T>) - j, packed[group] + j * depth);
      }
    });
    return packed;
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
  const Scratch<T> patches(y, p.chunk * p.width + kLanes<T>, parts);
  const Scratch<T> scratch(y, Product<T>::ScratchSize(), parts);
  const Scratch<T> panels = p.Pack<T>(team, weight, true);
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
                 .bias = bias.empty() ? nullptr : In<T>(bias) + filter,
                 .panels = panels[group]}
          .Run(scratch[part.index]);
    });
  });
}

// Windows overlap, so a thread takes whole images.
template <class T>
void PatchConvolution<T>::InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const {
  const Patches p(g);
  const size_t parts = team.Parts(g.batch, p.per_image * weight.Size() / 8 + 1);
  const Scratch<T> patches(dx, p.chunk * p.width + kLanes<T>, parts);
  const Scratch<T> scratch(dx, Product<T>::ScratchSize(), parts);
  const Scratch<T> panels = p.Pack<T>(team, weight, false);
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
                 .c_stride = p.width,
                 .panels = panels[group]}
          .Run(scratch[part.index]);
      p.ForEachRun(group, first, count, [=](size_t from, size_t to, size_t length, bool inside) {
        ForVectors<T>(inside ? length : 0, [=](size_t i, size_t n) {
          Store(Load(out + to + i, n) + Load(matrix + from + i, n), out + to + i, n);
        });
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
  const Scratch<T> patches(x, p.chunk * p.width + kLanes<T>, parts);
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
  SumShares(team, shares, parts, dweight);
}

template struct PatchConvolution<float>;
template struct PatchConvolution<double>;

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
