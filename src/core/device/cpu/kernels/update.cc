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

// Each thread takes the same share of every large parameter: mostly the part whose gradient it has
// just computed, which is still in its cache. Small ones are dealt out whole.
void VectorBackend::Update(const UpdateSettings& settings, std::span<UpdateItem> items,
                           const Tensor& clock, const Tensor& halted) {
  if (!halted.empty() && *In<double>(halted) != 0) return;
  const double step = clock.empty() ? 1 : In<double>(clock)[kClockStep];
  const double rate = clock.empty() ? 1 : In<double>(clock)[kClockRate];
  constexpr size_t kLeastPiece = 2048;
  constexpr size_t kLine = 16;
  size_t total = 0;
  for (const UpdateItem& item : items) total += item.value.Size();

  VisitFloating(items[0].value.data_type(), [&]<class T>(T) {
    VisitEnum<kLastUpdateRule>(settings.rule, [&]<UpdateRule kRule>() {
      const size_t parts = team_.Parts(total, 1);
      team_.Split(parts, parts, [&](Part part) {
        for (size_t turn = part.index; UpdateItem & item : items) {
          const size_t size = item.value.Size();
          const size_t pieces = std::clamp<size_t>(size / kLeastPiece, 1, parts);
          const size_t mine = pieces == parts ? part.index : (turn += pieces) % parts;
          if (mine >= pieces) continue;
          const Part lines = Part::Of(DivideUp(size, kLine), pieces, mine);
          UpdateRange<kRule, T>({settings, step, rate * item.rate, item.decay, item.gradient_scale},
                                item, lines.begin * kLine, std::min(size, lines.end * kLine));
        }
      });
    });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
