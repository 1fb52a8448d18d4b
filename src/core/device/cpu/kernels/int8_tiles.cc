// The inner kernel of integer products and convolutions.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/int8_tiles.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

template <Word kWord, bool kVnni, size_t kVectors>
HWY_NOINLINE void MultiplyWords(const WordProduct p, const uint8_t* const* rows, size_t count,
                                size_t columns, int32_t* out) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * kWords)
      return MultiplyWords<kWord, kVnni, kVectors - 1>(p, rows, count, columns, out);
  }
  constexpr size_t kRows = kWordRows<kVnni>;
  for (size_t row = 0; row < count; row += kRows, out += kRows * kWordColumns) {
    Words sums[kRows * kVectors];
#pragma GCC unroll 24
    for (size_t i = 0; i < kRows * kVectors; ++i)
      sums[i] = LoadWords(p.start + i % kVectors * kWords);
    const int32_t* panel = p.panel;
    for (const size_t run : p.runs) {
#pragma GCC unroll 2
      for (size_t at = run; at != run + 4 * p.run_words; at += 4, panel += kWordColumns) {
        for (size_t j = 0; j < kVectors * kWords; j += 16)
          Prefetch<3>(panel + j, 24 * kWordColumns);
        Words weights[kVectors];
#pragma GCC unroll 4
        for (size_t j = 0; j < kVectors; ++j) weights[j] = LoadWords(panel + j * kWords);
#pragma GCC unroll 24
        for (size_t i = 0; i < kRows * kVectors; ++i) {
          sums[i] = AddWordProducts<kWord, kVnni>(RepeatWord(rows[row + i / kVectors] + at),
                                                  weights[i % kVectors], sums[i]);
        }
      }
    }
#pragma GCC unroll 24
    for (size_t i = 0; i < kRows * kVectors; ++i)
      hn::StoreU(sums[i], WordTag(), out + i / kVectors * kWordColumns + i % kVectors * kWords);
  }
}

}  // namespace

template <Word kWord>
void WordProduct::Run(const uint8_t* const* rows, size_t count, size_t columns,
                      int32_t* sums) const {
  WithVnni(vnni, [&]<bool kVnni>() {
    MultiplyWords<kWord, kVnni, kWordVectors>(*this, rows, count, columns, sums);
  });
}

template void WordProduct::Run<Word::kBytes>(const uint8_t* const*, size_t, size_t, int32_t*) const;
template void WordProduct::Run<Word::kShorts>(const uint8_t* const*, size_t, size_t,
                                              int32_t*) const;

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
