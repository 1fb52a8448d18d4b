// Softmax, losses and accuracy. A warp takes a row.
#include "core/device/cuda/kernel.h"

namespace singa::cuda {
namespace {

struct Rows {
  __device__ static size_t First() { return size_t{blockIdx.x} * blockDim.y + threadIdx.y; }
  __device__ static size_t Step() { return size_t{gridDim.x} * blockDim.y; }

  // Every lane gets the same bits, because each pair adds the same two numbers.
  template <class Term>
  __device__ double Sum(const Term& term) const {
    double sum = 0;
    for (size_t i = threadIdx.x; i < size; i += kWarp) sum += term(i);
    for (int mask = kWarp / 2; mask > 0; mask /= 2) sum += SwapInWarp(sum, mask);
    return sum;
  }
  template <class T>
  __device__ T Maximum(const T* x) const {
    double max = -HUGE_VAL;
    for (size_t i = threadIdx.x; i < size; i += kWarp) max = Larger<double>(max, x[i]);
    for (int mask = kWarp / 2; mask > 0; mask /= 2) max = Larger(max, SwapInWarp(max, mask));
    return static_cast<T>(max);
  }

  size_t count, size;
};

template <class Kernel, class... Args>
void LaunchOnRows(const CudaBackend& gpu, Kernel* kernel, const Tensor& x, const Args&... args) {
  const Rows rows = {x.Size() / x.shape(1), x.shape(1)};
  const LaunchShape shape = {
      .blocks_x = DivideUp(rows.count, kBlockThreads / kWarp), .threads_x = kWarp, .loops = true};
  Launch(gpu, kernel, shape, rows, args...);
}

template <class T>
SINGA_KERNEL SoftMaxKernel(Rows rows, const T* x, bool logarithm, T* y) {
  for (size_t row = Rows::First(); row < rows.count; row += Rows::Step()) {
    const T* in = x + row * rows.size;
    const T max = rows.Maximum(in);
    const auto sum = static_cast<T>(rows.Sum([&](size_t i) { return Exp(in[i] - max); }));
    const T log_sum = Log(sum);
    for (size_t i = threadIdx.x; i < rows.size; i += kWarp)
      y[row * rows.size + i] = logarithm ? (in[i] - max) - log_sum : Exp(in[i] - max) / sum;
  }
}

// dx = y·(dy − Σ dy·y)
template <class T>
SINGA_KERNEL SoftMaxGradientKernel(Rows rows, const T* y, const T* dy, T* dx) {
  for (size_t row = Rows::First(); row < rows.count; row += Rows::Step()) {
    const size_t at = row * rows.size;
    const auto dot = static_cast<T>(rows.Sum([&](size_t i) { return y[at + i] * dy[at + i]; }));
    for (size_t i = at + threadIdx.x; i < at + rows.size; i += kWarp) dx[i] = y[i] * (dy[i] - dot);
  }
}

template <class T>
struct Targets {
  const int32_t* labels;  // One of these two is null.
  const T* values;
  int64_t ignored;
};

template <LossKind kKind, class T>
SINGA_KERNEL LossKernel(Rows rows, const T* x, Targets<T> targets, T scale, T* losses,
                        T* gradient) {
  for (size_t row = Rows::First(); row < rows.count; row += Rows::Step()) {
    const size_t at = row * rows.size;
    const bool labelled = targets.labels != nullptr;
    const int64_t label = labelled ? targets.labels[row] : 0;
    const auto target = [&](size_t i) {
      return labelled ? static_cast<T>(i == static_cast<size_t>(label)) : targets.values[at + i];
    };
    SoftmaxRow<T> softmax = {0, 0, 1};
    if constexpr (kKind == LossKind::kSoftmaxCrossEntropy) {
      softmax.max = rows.Maximum(x + at);
      softmax.log_sum =
          static_cast<T>(Log(rows.Sum([&](size_t i) { return Exp(x[at + i] - softmax.max); })));
      if (!labelled) softmax.target_sum = static_cast<T>(rows.Sum(target));
    }
    const bool ignored = labelled && label == targets.ignored;
    const bool usable = !ignored && static_cast<size_t>(label) < rows.size;
    const T otherwise = ignored ? T{0} : static_cast<T>(NAN);
    const double loss = rows.Sum([&](size_t i) {
      T derivative;
      const T term = LossTerm<kKind>(x[at + i], target(i), softmax, &derivative);
      if (gradient != nullptr) gradient[at + i] = usable ? derivative * scale : otherwise;
      return term;
    });
    if (threadIdx.x == 0) losses[row] = usable ? static_cast<T>(loss) : otherwise;
  }
}

template <class T>
SINGA_KERNEL HitsKernel(Rows rows, const T* x, const int32_t* labels, double top_k, T* hits) {
  for (size_t row = Rows::First(); row < rows.count; row += Rows::Step()) {
    const auto label = static_cast<size_t>(labels[row]);
    const double above = rows.Sum([&](size_t i) {
      return label < rows.size ? RankShare(x + row * rows.size, i, label) : HUGE_VAL;
    });
    if (threadIdx.x == 0) hits[row] = above < top_k;
  }
}

}  // namespace

void CudaBackend::SoftMax(const Tensor& x, bool logarithm, Tensor& y) {
  // The kernel gives a row to one warp, which leaves the GPU idle for a few long ones.
  if (x.shape(1) >= 8192 && x.Size() / x.shape(1) < 256) return Backend::SoftMax(x, logarithm, y);
  VisitFloating(x.data_type(), [&]<class T>(T) {
    LaunchOnRows(*this, SoftMaxKernel<T>, x, In<T>(x), logarithm, Out<T>(y));
  });
}

void CudaBackend::SoftMaxGradient(const Tensor& y, const Tensor& dy, Tensor& dx) {
  VisitFloating(y.data_type(), [&]<class T>(T) {
    LaunchOnRows(*this, SoftMaxGradientKernel<T>, y, In<T>(y), In<T>(dy), Out<T>(dx));
  });
}

void CudaBackend::ComputeLoss(const LossSpec& spec, const Tensor& x, const Tensor& target,
                              Tensor& losses, Tensor& gradient) {
  const bool labelled = target.data_type() == kInt;
  VisitFloating(x.data_type(), [&]<class T>(T) {
    const Targets<T> targets = {labelled ? In<int32_t>(target) : nullptr,
                                labelled ? nullptr : In<T>(target),
                                spec.ignore_label ? *spec.ignore_label : INT64_MIN};
    VisitEnum<kLastLossKind>(spec.kind, [&]<LossKind kKind>() {
      LaunchOnRows(*this, LossKernel<kKind, T>, x, In<T>(x), targets,
                   static_cast<T>(spec.gradient_scale), Out<T>(losses), Out<T>(gradient));
    });
  });
}

void CudaBackend::ComputeHits(const Tensor& x, const Tensor& labels, size_t top_k, Tensor& hits) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    LaunchOnRows(*this, HitsKernel<T>, x, In<T>(x), In<int32_t>(labels), static_cast<double>(top_k),
                 Out<T>(hits));
  });
}

}  // namespace singa::cuda
