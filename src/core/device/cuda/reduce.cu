// Reductions in a fixed order, without atomics: blocks reduce slices, and a second launch joins
// them.
#include "core/device/cuda/kernel.h"

namespace singa::cuda {
namespace {

// Source is T, or the Partials of an earlier launch. With several slices it writes `partials`, as
// [outer, slices, inner].
template <ReduceOp kOp, class T, class Source>
SINGA_KERNEL ReduceKernel(AxisSplit s, const Source* x, Partial<kOp>* partials, void* out) {
  const size_t across = DivideUp(s.inner, blockDim.x);
  const size_t outer = blockIdx.x / across;
  const size_t column = blockIdx.x % across * blockDim.x + threadIdx.x;
  Partial<kOp> result;
  for (size_t i = FirstRow(); i < s.length && column < s.inner; i += RowStep()) {
    const Source& value = x[(outer * s.length + i) * s.inner + column];
    if constexpr (std::is_same_v<Source, T>) {
      result.Take(value, i);
    } else {
      result.Combine(value);
    }
  }
  result = CombineDown(result);
  if (threadIdx.y > 0 || column >= s.inner) return;
  if (gridDim.y == 1) {
    result.template Store<T>(out, outer * s.inner + column);
  } else {
    partials[(outer * gridDim.y + blockIdx.y) * s.inner + column] = result;
  }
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
  LaunchShape shape = ForColumns(*this, split.outer, split.length, split.inner, 32);
  const size_t slices = shape.blocks_y;
  VisitFloating(x.data_type(), [&]<class T>(T) {
    VisitEnum<ReduceOp::kArgMax>(op, [&]<ReduceOp kOp>() {
      Scratch<Partial<kOp>> partials(x, slices > 1 ? slices * out.Size() : 0);
      Launch(*this, ReduceKernel<kOp, T, T>, shape, split, In<T>(x), partials.get(),
             out.mutable_address());
      if (slices == 1) return;
      shape.blocks_y = 1;
      Launch(*this, ReduceKernel<kOp, T, Partial<kOp>>, shape,
             AxisSplit{split.outer, slices, split.inner}, partials.get(), nullptr,
             out.mutable_address());
    });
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
