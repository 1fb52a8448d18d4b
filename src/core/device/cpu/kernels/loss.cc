// Softmax and the losses, a row at a time.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/loss.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE Vec<T> RowMaximum(const T* x, size_t size) {
  Vec<T> max(-HUGE_VAL);
  ForVectors<T>(
      size, [&](size_t i, size_t n) { max = Larger(max, Vec<T>::First(n, Load(x + i, n), max)); });
  return Vec<T>(std::ranges::max(Lanes(max)));  // A NaN that is lost here comes back with exp(x).
}

// Softmax cross-entropy for a label, with one exp for each class. `gradient` may be x, or null.
template <class T>
T LabelLoss(const T* x, size_t size, size_t label, T scale, T* gradient) {
  const Vec<T> max = RowMaximum(x, size);
  const T own = x[label] - Lanes(max)[0];
  const double sum = SumOver<T>(size, [&](size_t i, size_t n) {
    const Vec<T> value = ExpOrZero(Load(x + i, n) - max);
    if (gradient != nullptr) Store(value, gradient + i, n);
    return value;
  });
  if (gradient != nullptr) {
    const double chance = gradient[label] / sum;
    ForVectors<T>(size, [=, factor = Vec<T>(scale / sum)](size_t i, size_t n) {
      Store(Load(gradient + i, n) * factor, gradient + i, n);
    });
    gradient[label] = static_cast<T>((chance - 1) * scale);
  }
  return static_cast<T>(std::log(sum) - own);
}

// `target` is null where there is a label; `gradient` may be null.
template <LossKind kKind, class T>
T RowLoss(const T* x, size_t size, const T* target, int64_t label, T scale, T* gradient) {
  using V = Vec<T>;
  const auto target_at = [&](size_t i, size_t n) {
    if (target != nullptr) return Load(target + i, n);
    return Where(V::Indices() == V(label - static_cast<int64_t>(i)), V(1), V(0));
  };
  SoftmaxRow<V> row = {V(0), V(0), V(1)};
  if constexpr (kKind == LossKind::kSoftmaxCrossEntropy) {
    if (target == nullptr) return LabelLoss(x, size, label, scale, gradient);
    row.max = RowMaximum(x, size);
    row.log_sum = V(std::log(
        SumOver<T>(size, [&](size_t i, size_t n) { return Exp(Load(x + i, n) - row.max); })));
    row.target_sum = V(SumOver<T>(size, target_at));
  }
  // In one loop with the gradient, the compiler could round the loss in two ways.
  const double loss = SumOver<T>(size, [&](size_t i, size_t n) {
    V unused;
    return LossTerm<kKind>(Load(x + i, n), target_at(i, n), row, &unused);
  });
  if (gradient != nullptr) {
    ForVectors<T>(size, [&](size_t i, size_t n) {
      V derivative;
      LossTerm<kKind>(Load(x + i, n), target_at(i, n), row, &derivative);
      Store(derivative * V(scale), gradient + i, n);
    });
  }
  return static_cast<T>(loss);
}

// Calls visit(offset, size) for each row along axis 1.
template <class Visitor>
void ForEachRow(const Team& team, const Tensor& x, const Visitor& visit) {
  const size_t size = x.shape(1);
  team.For(x.Size() / size, 4 * size, [&](Part part) {
    for (size_t row = part.begin; row < part.end; ++row) visit(row * size, size);
  });
}

}  // namespace

void VectorBackend::SoftMax(const Tensor& x, bool logarithm, Tensor& y) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    ForEachRow(team_, x, [=, in = In<T>(x), out = Out<T>(y)](size_t at, size_t size) {
      const Vec<T> max = RowMaximum(in + at, size);
      const Vec<T> sum(SumOver<T>(size, [&](size_t i, size_t n) {
        const Vec<T> value = Exp(Load(in + at + i, n) - max);
        Store(value, out + at + i, n);
        return value;
      }));
      if (logarithm) {
        return ForVectors<T>(size, [=, log_sum = Log(sum)](size_t i, size_t n) {
          Store((Load(in + at + i, n) - max) - log_sum, out + at + i, n);
        });
      }
      ForVectors<T>(
          size, [=](size_t i, size_t n) { Store(Load(out + at + i, n) / sum, out + at + i, n); });
    });
  });
}

// dx = y·(dy − Σ dy·y)
void VectorBackend::SoftMaxGradient(const Tensor& y, const Tensor& dy, Tensor& dx) {
  VisitFloating(y.data_type(), [&]<class T>(T) {
    ForEachRow(team_, y, [p = In<T>(y), d = In<T>(dy), out = Out<T>(dx)](size_t at, size_t size) {
      const Vec<T> dot(SumOver<T>(
          size, [&](size_t i, size_t n) { return Load(p + at + i, n) * Load(d + at + i, n); }));
      ForVectors<T>(size, [=](size_t i, size_t n) {
        Store(Load(p + at + i, n) * (Load(d + at + i, n) - dot), out + at + i, n);
      });
    });
  });
}

void VectorBackend::ComputeLoss(const LossSpec& spec, const Tensor& x, const Tensor& target,
                                Tensor& losses, Tensor& gradient) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    decltype(&RowLoss<kLastLossKind, T>) row_loss = nullptr;
    VisitEnum<kLastLossKind>(spec.kind, [&]<LossKind kKind>() { row_loss = RowLoss<kKind, T>; });
    const bool labelled = target.data_type() == kInt;
    ForEachRow(team_, x, [&, out = Out<T>(losses), dx = Out<T>(gradient)](size_t at, size_t size) {
      const size_t row = at / size;
      T* row_gradient = dx != nullptr ? dx + at : nullptr;
      const int32_t label = labelled ? In<int32_t>(target)[row] : 0;
      const bool ignored = labelled && label == spec.ignore_label;
      if (ignored || static_cast<size_t>(label) >= size) {
        out[row] = ignored ? 0 : NAN;
        if (dx != nullptr) std::fill_n(row_gradient, size, out[row]);
      } else {
        out[row] = row_loss(In<T>(x) + at, size, labelled ? nullptr : In<T>(target) + at, label,
                            spec.gradient_scale, row_gradient);
      }
    });
  });
}

// The rank is RankShare's: earlier classes count from the label's score on, later ones above it.
void VectorBackend::ComputeHits(const Tensor& x, const Tensor& labels, size_t top_k, Tensor& hits) {
  VisitFloating(x.data_type(), [&]<class T>(T) {
    using V = Vec<T>;
    ForEachRow(team_, x, [&, out = Out<T>(hits)](size_t at, size_t size) {
      const T* scores = In<T>(x) + at;
      const auto label = static_cast<size_t>(In<int32_t>(labels)[at / size]);
      if (label >= size) return void(out[at / size] = 0);
      const V own(scores[label]);
      const double rank = SumOver<T>(size, [&](size_t i, size_t n) {
        const V score = Load(scores + i, n);
        const V tie = V::First(label - std::min(label, i), V(1), V(0));
        return Where(score == own, tie, Where(score < own, V(0), Where(own < score, V(1), V(NAN))));
      });
      out[at / size] = rank < static_cast<double>(top_k);
    });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
