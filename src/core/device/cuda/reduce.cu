// Reductions in a fixed order, without atomics: blocks reduce slices, and a second launch joins
// them.
#include "core/device/cuda/kernel.h"

namespace singa::cuda {
namespace {

// Up to this length, one thread reduces a whole axis.
constexpr size_t kShortAxis = 32;

// Source is T, or the Partials of an earlier launch.
template <ReduceOp kOp, class Source>
__device__ void Include(const Source& value, size_t index, Partial<kOp>* result) {
  if constexpr (std::is_floating_point_v<Source>) {
    result->Take(value, index);
  } else {
    result->Combine(value);
  }
}

template <ReduceOp kOp, class T, class Source>
SINGA_KERNEL ShortReduceKernel(AxisSplit s, const Source* x, void* out) {
  for (size_t at = FirstItem(); at < s.outer * s.inner; at += ItemStep()) {
    const Source* first = x + at / s.inner * s.length * s.inner + at % s.inner;
    Partial<kOp> result;
    for (size_t i = 0; i < s.length; ++i) Include(first[i * s.inner], i, &result);
    result.template Store<T>(out, at);
  }
}

// With several slices it writes `partials`, as [outer, slices, inner].
template <ReduceOp kOp, class T, class Source>
SINGA_KERNEL ReduceKernel(AxisSplit s, const Source* x, Partial<kOp>* partials, void* out) {
  const size_t across = DivideUp(s.inner, blockDim.x);
  const size_t outer = blockIdx.x / across;
  const size_t column = blockIdx.x % across * blockDim.x + threadIdx.x;
  Partial<kOp> result;
  WalkRows<8>(
      FirstRow(), column < s.inner ? s.length : 0,
      [&](size_t i) { return x[(outer * s.length + i) * s.inner + column]; },
      [&](size_t i, const Source& value) { Include(value, i, &result); });
  result = CombineDown(result);
  if (threadIdx.y > 0 || column >= s.inner) return;
  if (gridDim.y == 1) {
    result.template Store<T>(out, outer * s.inner + column);
  } else {
    partials[(outer * gridDim.y + blockIdx.y) * s.inner + column] = result;
  }
}

template <ReduceOp kOp, class T, class Source>
void ReduceAxis(const CudaBackend& gpu, const AxisSplit& s, const Source* x, Tensor& out) {
  if (s.length <= kShortAxis) {
    Launch(gpu, ShortReduceKernel<kOp, T, Source>, ForItems(gpu, out.Size()), s, x,
           out.mutable_address());
    return;
  }
  // Many slices come of few results, so each of those gets a block to join them.
  const LaunchShape shape = std::is_same_v<Source, T>
                                ? ForColumns(gpu, s.outer, s.length, s.inner, 32)
                                : LaunchShape{out.Size(), 1, 1};
  const size_t slices = shape.blocks_y;
  Scratch<Partial<kOp>> partials(out, slices > 1 ? slices * out.Size() : 0);
  Launch(gpu, ReduceKernel<kOp, T, Source>, shape, s, x, partials.get(), out.mutable_address());
  if (slices > 1) ReduceAxis<kOp, T>(gpu, {s.outer, slices, s.inner}, partials.get(), out);
}

struct StepSums {
  __device__ void Combine(const StepSums& other) {
    loss += other.loss;
    hits += other.hits;
  }
  double loss, hits;
};

template <class T>
SINGA_KERNEL TallyKernel(const T* losses, const T* hits, size_t count, const double* counted,
                         double* totals) {
  StepSums sums = {0, 0};
  for (size_t i = FirstRow(); i < count; i += RowStep()) {
    sums.Combine({losses[i], hits != nullptr ? hits[i] : T{0}});
  }
  sums = CombineDown(sums);
  if (threadIdx.y > 0) return;
  TallyStep(sums.loss, sums.hits, counted != nullptr ? *counted : static_cast<double>(count),
            totals);
}

}  // namespace

void CudaBackend::Reduce(ReduceOp op, const AxisSplit& split, const Tensor& x, Tensor& out) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    VisitEnum<ReduceOp::kArgMax>(
        op, [&]<ReduceOp kOp>() { ReduceAxis<kOp, T>(*this, split, In<T>(x), out); });
  });
}

void CudaBackend::Tally(const Tensor& losses, const Tensor& hits, const Tensor& counted,
                        Tensor& totals) {
  VisitFloating(losses.data_type(), [&]<class T>(T) {
    Launch(*this, TallyKernel<T>, {1, 1, 1}, In<T>(losses), In<T>(hits), losses.Size(),
           In<double>(counted), Out<double>(totals));
  });
}

}  // namespace singa::cuda
