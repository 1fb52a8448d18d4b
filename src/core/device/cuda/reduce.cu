// Reductions in a fixed order, without atomics: blocks reduce slices, and a second launch joins
// them.
#include "core/device/cuda/kernel.h"

namespace singa::cuda {
namespace {

// Up to this length, one thread reduces a whole axis.
constexpr size_t kShortAxis = 32;

// Source is a floating type, or the Partials of an earlier launch.
template <ReduceOp kOp, class Source>
__device__ void Include(const Source& value, size_t index, Partial<kOp>* result) {
  if constexpr (std::is_floating_point_v<Computed<Source>>) {
    result->Take(Convert<Computed<Source>>(value), index);
  } else {
    result->Combine(value);
  }
}

// What becomes of a reduction's results: those of Reduce, and those of pooling a whole image.

template <class T>
struct PlainResults {
  template <ReduceOp kOp>
  __device__ void Store(const Partial<kOp>& result, size_t at) const {
    result.template Store<T>(out, at);
  }
  void* out;
};

template <class S>
struct PooledResults {
  using T = Computed<S>;

  __device__ void Store(const Partial<ReduceOp::kSum>& sum, size_t at) const {
    y[at] = Convert<S>(static_cast<T>(sum.value / area));
  }
  __device__ void Store(const Partial<ReduceOp::kMax>& largest, size_t at) const {
    y[at] = Convert<S>(static_cast<T>(largest.value));
    if (choice != nullptr) choice[at] = static_cast<T>(largest.index);
  }
  S* y;
  T* choice;
  double area;
};

template <ReduceOp kOp, class Source, class Results>
SINGA_KERNEL ShortReduceKernel(AxisSplit s, Divisor<size_t> inner, const Source* x,
                               Results results) {
  for (size_t at = FirstItem(); at < s.outer * s.inner; at += ItemStep()) {
    const Source* first = x + at / inner * s.length * s.inner + at % inner;
    Partial<kOp> result;
    for (size_t i = 0; i < s.length; ++i) Include(first[i * s.inner], i, &result);
    results.Store(result, at);
  }
}

// `across` blocks lie side by side in each matrix. With several slices it writes `partials`, as
// [outer, slices, inner].
template <ReduceOp kOp, class Source, class Results>
SINGA_KERNEL ReduceKernel(AxisSplit s, Divisor<uint32_t> across, const Source* x,
                          Partial<kOp>* partials, Results results) {
  const size_t outer = blockIdx.x / across;
  const size_t column = size_t{blockIdx.x % across} * blockDim.x + threadIdx.x;
  Partial<kOp> result;
  WalkRows<8>(
      FirstRow(), column < s.inner ? s.length : 0,
      [&](size_t i) { return x[(outer * s.length + i) * s.inner + column]; },
      [&](size_t i, const Source& value) { Include(value, i, &result); });
  result = CombineDown(result);
  if (threadIdx.y > 0 || column >= s.inner) return;
  if (gridDim.y == 1) {
    results.Store(result, outer * s.inner + column);
  } else {
    partials[(outer * gridDim.y + blockIdx.y) * s.inner + column] = result;
  }
}

// Scratch memory is taken on the device of `beside`.
template <ReduceOp kOp, class Source, class Results>
void ReduceAxis(const CudaBackend& gpu, const AxisSplit& s, const Source* x, const Results& results,
                const Tensor& beside) {
  const size_t count = s.outer * s.inner;
  if (s.length <= kShortAxis) {
    Launch(gpu, ShortReduceKernel<kOp, Source, Results>, ForItems(count), s, Divisor(s.inner), x,
           results);
    return;
  }
  auto* const kernel = ReduceKernel<kOp, Source, Results>;
  // Many slices come of few results, so each of those gets a block to join them.
  const LaunchShape shape = std::is_floating_point_v<Computed<Source>>
                                ? ForColumns(gpu, kernel, s.outer, s.length, s.inner, 32)
                                : LaunchShape{count, 1, 1};
  const size_t slices = shape.blocks_y;
  Scratch<Partial<kOp>> partials(beside, slices > 1 ? slices * count : 0);
  Launch(gpu, kernel, shape, s, Divisor(static_cast<uint32_t>(DivideUp(s.inner, shape.threads_x))),
         x, partials.get(), results);
  if (slices > 1) ReduceAxis<kOp>(gpu, {s.outer, slices, s.inner}, partials.get(), results, beside);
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
    VisitEnum<ReduceOp::kArgMax>(op, [&]<ReduceOp kOp>() {
      ReduceAxis<kOp>(*this, split, In<T>(x), PlainResults<T>{out.mutable_address()}, x);
    });
  });
}

void CudaBackend::PoolWhole(const Geometry& g, bool maximum, const Tensor& x, Tensor& y,
                            Tensor& choice) const {
  const AxisSplit split = {g.batch, g.height * g.width, g.channels};
  VisitAmong<float, double, Bfloat16>(x.data_type(), [&]<class S>(S) {
    const PooledResults<S> results = {Out<S>(y), Out<Computed<S>>(choice),
                                      static_cast<double>(split.length)};
    maximum ? ReduceAxis<ReduceOp::kMax>(*this, split, In<S>(x), results, x)
            : ReduceAxis<ReduceOp::kSum>(*this, split, In<S>(x), results, x);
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
