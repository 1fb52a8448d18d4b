#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/update.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

template <UpdateRule kRule, class T>
void UpdateRange(const Updater<kRule, Vec<T>>& updater, UpdateItem& item, size_t begin,
                 size_t end) {
  constexpr int kStates = StateCount(kRule);
  T* w = Out<T>(item.value) + begin;
  const T* g = In<T>(item.gradient) + begin;
  std::array<T*, kMaxStates> kept = {};
  for (int k = 0; k < kStates; ++k) kept[k] = Out<T>(item.state[k]) + begin;
  ForVectors<T>(end - begin, [=](size_t i, size_t n) {
    Vec<T> state[kMaxStates];
    for (int k = 0; k < kStates; ++k) state[k] = Load(kept[k] + i, n);
    Store(updater(Load(w + i, n), Load(g + i, n), state), w + i, n);
    for (int k = 0; k < kStates; ++k) Store(state[k], kept[k] + i, n);
  });
}

}  // namespace

// Threads share out the parameters as if they were one long vector.
void VectorBackend::Update(const UpdateSettings& settings, std::span<UpdateItem> items,
                           const Tensor& clock, const Tensor& halted) {
  if (!halted.empty() && *In<double>(halted) != 0) return;
  const double step = clock.empty() ? 1 : In<double>(clock)[kClockStep];
  const double rate = clock.empty() ? 1 : In<double>(clock)[kClockRate];
  size_t total = 0;
  for (const UpdateItem& item : items) total += item.value.Size();

  VisitFloating(items[0].value.data_type(), [&]<class T>(T) {
    VisitEnum<kLastUpdateRule>(settings.rule, [&]<UpdateRule kRule>() {
      team_.For(total, 1, [&](Part part) {
        size_t first = 0;
        for (UpdateItem& item : items) {
          const size_t begin = std::max(first, part.begin);
          const size_t end = std::min(first + item.value.Size(), part.end);
          if (begin < end) {
            UpdateRange<kRule, T>(
                {settings, step, rate * item.rate, item.decay, item.gradient_scale}, item,
                begin - first, end - first);
          }
          first += item.value.Size();
        }
      });
    });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
