// Kernels that move or convert values. They are plain loops, which the compiler vectorises.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/copy.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

template <class From, class To>
void CopyRun(const void* source, size_t from_stride, void* target, size_t to_stride,
             size_t length) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(target);
  if (from_stride == 1 && to_stride == 1) {
    for (size_t i = 0; i < length; ++i) to[i] = Convert<To>(from[i]);
  } else if (from_stride == 0 && to_stride == 1) {
    std::fill_n(to, length, Convert<To>(*from));
  } else {
    for (size_t i = 0; i < length; ++i) to[i * to_stride] = Convert<To>(from[i * from_stride]);
  }
}

void CopyRuns(const Team& team, const StridedWalk& walk, const void* from, DataType type,
              Tensor& out) {
  decltype(&CopyRun<float, float>) run = nullptr;
  if (type == out.data_type()) {
    VisitWords(type, [&]<class Word>(Word) { run = CopyRun<Word, Word>; });
  } else {
    VisitNumbers(type, [&]<class From>(From) {
      VisitNumbers(out.data_type(), [&]<class To>(To) { run = CopyRun<From, To>; });
    });
  }
  ForEachRun(team, walk, out.Size(), 1,
             [&, to = Out<std::byte>(out), from_size = SizeOf(type),
              to_size = SizeOf(out.data_type())](StridedWalk::Offsets at, size_t length) {
               run(static_cast<const std::byte*>(from) + at.x * from_size, walk.stride[0].x,
                   to + at.out * to_size, walk.stride[0].out, length);
             });
}

// For a walk whose first two axes change places between x and out. It goes by blocks, so that both
// use whole cache lines.
template <class T>
void CopyTransposed(const Team& team, const StridedWalk& walk, const Tensor& x, Tensor& out) {
  constexpr size_t kBlock = 64;
  const size_t width = walk.size[0];
  const size_t height = walk.size[1];
  const size_t band = kBlock * std::max<size_t>(kBlock / width, 1);
  const size_t bands = DivideUp(height, band);
  team.For(out.Size() / (width * height) * bands, width * std::min(height, band),
           [&, from = In<T>(x), to = Out<T>(out)](Part part) {
             for (size_t task = part.begin; task < part.end; ++task) {
               const size_t row = task % bands * band;
               const StridedWalk::Offsets at = walk.At((task / bands * height + row) * width);
               for (size_t column = 0; column < width; column += kBlock) {
                 TransposeInto(from + at.x + column * walk.stride[0].x, walk.stride[0].x, 1,
                               std::min(kBlock, width - column), std::min(band, height - row),
                               to + at.out + column, walk.stride[1].out);
               }
             }
           });
}

}  // namespace

void VectorBackend::Copy(const Tensor& x, Tensor& out) {
  const StridedWalk walk = StridedWalk::Over(out, x, {}, {});
  const bool transposes =
      walk.rank > 1 && walk.stride[0].out == 1 && walk.stride[0].x > 1 && walk.stride[1].x == 1;
  if (transposes && x.data_type() == out.data_type() && IsComputing(x.data_type())) {
    return VisitFloating(x.data_type(),
                         [&]<class T>(T) { CopyTransposed<T>(team_, walk, x, out); });
  }
  CopyRuns(team_, walk, x.address(), x.data_type(), out);
}

void VectorBackend::Fill(const void* value, Tensor& out) {
  CopyRuns(team_, StridedWalk::Over(out, {}, {}, {}), value, out.data_type(), out);
}

void VectorBackend::Select(const Tensor& mask, const Tensor& x, const Tensor& y, Tensor& out) {
  const StridedWalk walk = StridedWalk::Over(out, x, y, mask);
  const StridedWalk::Offsets step = walk.stride[0];
  VisitWords(out.data_type(), [&]<class Word>(Word) {
    ForEachRun(
        team_, walk, out.Size(), 1,
        [&, all = Out<Word>(out)](StridedWalk::Offsets at, size_t length) {
          const uint8_t* tests = In<uint8_t>(mask) + at.z;
          const Word* yes = In<Word>(x) + at.x;
          const Word* no = In<Word>(y) + at.y;
          Word* to = all + at.out;
          const auto select = [=](auto z_step, auto x_step, auto y_step, auto out_step) {
            for (size_t i = 0; i < length; ++i) {
              const Word a = yes[i * x_step];
              const Word b = no[i * y_step];
              to[i * out_step] = tests[i * z_step] != 0 ? a : b;
            }
          };
          constexpr std::integral_constant<size_t, 0> kRepeated;
          constexpr std::integral_constant<size_t, 1> kNext;
          if (step.z != 1 || step.out != 1 || step.x > 1 || step.y > 1 || step.x + step.y == 0)
            return select(step.z, step.x, step.y, step.out);
          if (step.x == 0) return select(kNext, kRepeated, kNext, kNext);
          step.y == 0 ? select(kNext, kNext, kRepeated, kNext) : select(kNext, kNext, kNext, kNext);
        });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
