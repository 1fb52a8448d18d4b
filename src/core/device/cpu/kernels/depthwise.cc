// The depthwise convolution and its gradients. They do so little arithmetic for each value that
// memory sets the pace, so each goes once through its tensors, row after row.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/depthwise.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/convolution-inl.h"
#include "core/device/cpu/kernels/depthwise_slide-inl.h"
#include "core/device/cpu/kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

using depthwise::kLine, depthwise::Row, depthwise::Sweep, depthwise::TapPitch;

// The sweeps that make one axis of dx. With a stride, only some taps reach an input, and which
// depends on its remainder. They are taken backwards, so that dy is read forwards.
std::vector<Sweep> Reversed(const Sweep& s) {
  const size_t common = std::gcd(s.stride, s.spacing);
  std::vector<Sweep> sweeps;
  for (size_t first = 0; first < std::min(s.stride, s.source_size); ++first) {
    Sweep back = {first,
                  s.stride,
                  DivideUp(s.source_size - first, s.stride),
                  0,
                  -(s.stride / common),
                  0,
                  0,
                  1,
                  s.spacing / common,
                  s.count};
    for (size_t t = 0; t < s.taps; ++t) {
      const auto distance = static_cast<ptrdiff_t>(first - s.origin - t * s.spacing);
      if (distance % static_cast<ptrdiff_t>(s.stride) != 0) continue;
      back.tap = t;
      back.origin = distance / static_cast<ptrdiff_t>(s.stride);
      ++back.taps;
    }
    sweeps.push_back(back);
  }
  return sweeps;
}

// With a dilation, the pixels that lie that far apart share their windows' values. Each such set is
// a sweep of its own, if strips can use that.
std::vector<Sweep> Phases(const Sweep& s) {
  if (s.stride != 1 || s.taps != 5 || s.count < 4 * s.spacing) return {s};
  std::vector<Sweep> sweeps(s.spacing, s);
  for (size_t first = 0; Sweep & phase : sweeps) {
    phase.step = phase.stride = s.spacing;
    phase.count = DivideUp(s.count - first, s.spacing);
    phase.origin += first;
    phase.first = first++;
  }
  return sweeps;
}

// Computes a row, which starts at out[start].
void Filter(const Row& row, const float* weights, const Finish<float>& finish, float* out,
            size_t start) {
  // A copy of `finish` would keep its bounds in registers that the sums need.
  ForPieces(row, [=, &finish](const auto& strip) { strip.Filter(weights, finish, out, start); });
}

// The three directions, a row at a time. Rows are counted through the whole batch.
struct Rows {
  Row Windows(size_t index, Part slice, const float* x, const Sweep& columns) const {
    return {g, x, index / g.out_height, down, index % g.out_height, columns, slice};
  }

  void InputGradient(size_t index, Part slice, const float* dy, const float* weights,
                     float* dx) const {
    const size_t line = index % g.height;
    for (const Sweep& columns : back_across) {
      Filter({g, dy, index / g.height, back_down[line % g.stride_h], line / g.stride_h, columns,
              slice},
             weights, bare, dx, index * g.width * g.channels);
    }
  }

  void WeightGradient(size_t index, Part slice, const float* x, const float* dy,
                      float* dweight) const {
    ForPieces(Windows(index, slice, x, across),
              [=, slopes = dy + index * g.out_width * g.channels](const auto& strip) {
                strip.AddGradient(slopes, dweight);
              });
  }

  size_t Parts(const Team& team) const {
    return team.Parts(g.batch * g.out_height * DivideUp(g.channels, kLine),
                      g.out_width * kLine * g.kernel_h);
  }

  // Calls work(band, slice) for `bands` bands of `rows` rows. Too few bands for the threads, as in
  // a batch of one, are cut into slices of channels, between cache lines.
  template <class Work>
  void Deal(const Team& team, size_t rows, size_t bands, const Work& work) const {
    const size_t lines = DivideUp(g.channels, kLine);
    const size_t parts = Parts(team);
    const size_t slices = bands >= parts ? 1 : std::min(lines, DivideUp(2 * parts, bands));
    team.Deal(bands * slices, parts, [&](size_t /*thread*/, size_t item) {
      const Part slice = Part::Of(lines, slices, item % slices);
      work(Part::Of(rows, bands, item / slices),
           Part{slice.index, slice.begin * kLine, std::min(g.channels, slice.end * kLine)});
    });
  }

  // Calls work(index, slice) for each of `rows` rows of `width` pixels.
  template <class Work>
  void ForEach(const Team& team, size_t rows, size_t width, const Work& work) const {
    const size_t bands = std::min(rows, DivideUp(rows * width * g.channels, 4096));
    Deal(team, rows, bands, [&](Part band, Part slice) {
      for (size_t index = band.begin; index < band.end; ++index) work(index, slice);
    });
  }

  // The weight's gradient. after(index, slice) follows each row of dy, while that is in the cache.
  template <class Work>
  void Sum(const Team& team, const Tensor& x, const Tensor& dy, Tensor& dweight,
           const Work& after) const {
    const size_t rows = g.batch * g.out_height;
    const size_t taps = g.kernel_h * g.kernel_w;
    // Enough shares for the threads, and to keep each sum short and so accurate, as long as adding
    // them up costs little.
    const size_t pixels = rows * g.out_width;
    const size_t wanted = RoundUp(DivideUp(pixels, 128 * taps), Parts(team));
    const size_t shares = std::min({wanted, rows, DivideUp(pixels, 8 * taps)});
    const size_t pitch = TapPitch(g.channels);
    const Scratch<float> sums(x, taps * pitch, shares);
    Deal(team, rows, shares, [&, in = In<float>(x), slopes = In<float>(dy)](Part band, Part slice) {
      float* share = sums[band.index];
      const size_t end = slice.end == g.channels ? pitch : slice.end;
      for (size_t t = 0; t < taps; ++t)
        std::fill(share + t * pitch + slice.begin, share + t * pitch + end, 0.0F);
      for (size_t index = band.begin; index < band.end; ++index) {
        WeightGradient(index, slice, in, slopes, share);
        after(index, slice);
      }
    });
    Tensor total = Tensor::Uninitialized({taps, pitch}, x.device(), kFloat32);
    SumShares(team, sums, shares, total);
    TransposeInto(In<float>(total), pitch, 1, taps, g.channels, Out<float>(dweight), taps);
  }

  const Geometry& g;
  Sweep down = {0, 1, g.out_height, 0, 1, g.kernel_h, -g.pad_h, g.stride_h, g.dilation_h, g.height};
  Sweep across = {0, 1, g.out_width, 0, 1, g.kernel_w, -g.pad_w, g.stride_w, g.dilation_w, g.width};
  std::vector<Sweep> back_down = Reversed(down), back_across = Reversed(across);
  Finish<float> bare = Finish<float>();
};

// The weight as [tap][channel].
Tensor ByTaps(const Tensor& weight) {
  const size_t channels = weight.shape(0);
  const size_t taps = weight.Size() / channels;
  Tensor packed = Tensor::Uninitialized({taps, TapPitch(channels)}, weight.device(), kFloat32);
  TransposeInto(In<float>(weight), taps, 1, channels, taps, Out<float>(packed), TapPitch(channels));
  return packed;
}

}  // namespace

void DepthwiseConvolution::Forward(const Tensor& x, const FilterBank& filters,
                                   const Epilogue& epilogue, Tensor& y) const {
  const Tensor packed = filters.As(FilterBank::kTaps, ByTaps);
  const Finish<float> finish(epilogue);
  const Rows rows = {g};
  const std::vector<Sweep> phases = Phases(rows.across);
  rows.ForEach(team, g.batch * g.out_height, g.out_width,
               [&, in = In<float>(x), weights = In<float>(packed), out = Out<float>(y)](
                   size_t index, Part slice) {
                 const size_t start = index * g.out_width * g.channels;
                 for (const Sweep& columns : phases)
                   Filter(rows.Windows(index, slice, in, columns), weights, finish, out, start);
                 finish.Activate(out + start + slice.begin, g.out_width, slice.end - slice.begin,
                                 g.channels);
               });
}

void DepthwiseConvolution::InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const {
  const Tensor packed = ByTaps(weight);
  const Rows rows = {g};
  rows.ForEach(
      team, g.batch * g.height, g.width,
      [&, in = In<float>(dy), weights = In<float>(packed), out = Out<float>(dx)](
          size_t index, Part slice) { rows.InputGradient(index, slice, in, weights, out); });
}

void DepthwiseConvolution::WeightGradient(const Tensor& x, const Tensor& dy,
                                          Tensor& dweight) const {
  Rows{g}.Sum(team, x, dy, dweight, [](size_t /*index*/, Part /*slice*/) {});
}

void DepthwiseConvolution::Gradients(const Tensor& x, const Tensor& dy, const Tensor& weight,
                                     Tensor& dx, Tensor& dweight) const {
  const Tensor packed = ByTaps(weight);
  const Rows rows = {g};
  rows.Sum(team, x, dy, dweight,
           [&, in = In<float>(dy), weights = In<float>(packed), out = Out<float>(dx)](size_t index,
                                                                                      Part slice) {
             const Part level = Part::Of(g.height, g.out_height, index);  // dx's rows beside it.
             for (size_t i = level.begin; i < level.end; ++i)
               rows.InputGradient(i, slice, in, weights, out);
           });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
