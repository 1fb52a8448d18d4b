// Products with int8 weights. The other operand's rows are rounded to int16 as they come, which
// leaves room for the outliers in a transformer's activations.
#include "core/device/cpu/kernels/targets.h"
#include "core/tensor/int8_ops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/int8_product.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/gemv-inl.h"
#include "core/device/cpu/kernels/integers-inl.h"
#include "core/device/cpu/kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

constexpr size_t kShorts = 2 * kWords;
// Packing the weights costs about as much as multiplying this many rows by them as they lie.
constexpr size_t kFewRows = 8;

// Fills `to` up to a whole vector, and gives the step. It is NaN for a row that is not finite.
HWY_NOINLINE float RoundToShorts(std::span<const float> x, int16_t* to) {
  using V = Vec<float>;
  V largest(0);
  V zeros(0);
  ForVectors<float>(x.size(), [&](size_t i, size_t n) {
    const V value = Load(x.data() + i, n);
    largest = hn::Max(largest.raw, Abs(value).raw);
    zeros = zeros + value * V(0);
  });
  std::fill(to + (x.size() - 1) / kShorts * kShorts, to + RoundUp(x.size(), kShorts), 0);
  if (SumOfLanes(zeros) != 0) return std::fill_n(to, x.size(), 0), NAN;
  const float step = std::max(std::ranges::max(Lanes(largest)) / RowLimit(x.size()), 1e-37F);
  ForVectors<float>(x.size(), [=, gain = V(1 / step)](size_t i, size_t n) {
    StoreRounded(Load(x.data() + i, n) * gain, to + i);
  });
  return step;
}

// Some of the weight's rows, which are the result's columns.
struct Int8Columns {
  Int8Columns From(size_t j, size_t most) const {
    return {weight + j * depth, scale + j, bias != nullptr ? bias + j : nullptr,
            std::min(most, count - j), depth};
  }
  // The weights from the k-th of column j on.
  HWY_INLINE Words Shorts(size_t j, size_t k) const {
    const int8_t* from = weight + j * depth + k;
    if (HWY_LIKELY(k + kShorts <= depth)) return LoadAsShorts(from);
    int8_t rest[kShorts] = {};
    std::copy_n(from, depth - k, rest);
    return LoadAsShorts(rest);
  }
  HWY_INLINE void Finish(const int32_t* sums, float step, float* out) const {
    ForVectors<float>(count, [&](size_t j, size_t n) {
      const Vec<float> y = AsFloats(LoadWords(sums + j)) * Load(scale + j, n) * Vec<float>(step);
      Store(bias != nullptr ? y + Load(bias + j, n) : y, out + j, n);
    });
  }

  const int8_t* weight;
  const float *scale, *bias;
  size_t count, depth;
};

constexpr size_t kAhead = 1024;  // Bytes.

// kCount columns that lie `apart`. As in gemv-inl.h, they are several long streams.
template <bool kVnni, size_t kCount>
HWY_INLINE void DotInt8Columns(const int16_t* row, const Int8Columns& w, size_t j, size_t apart,
                               int32_t* sums) {
  Words lanes[kCount];
  for (Words& each : lanes) each = hn::Zero(WordTag());
  const int8_t* first = w.weight + j * w.depth;
  const auto add = [&](size_t k, const auto& shorts) {
    const Words x = LoadWords(row + k);
#pragma GCC unroll 8
    for (size_t i = 0; i < kCount; ++i)
      lanes[i] = AddWordProducts<Word::kShorts, kVnni>(x, shorts(i), lanes[i]);
  };
  size_t line = 0;
  for (; line + 64 <= w.depth; line += 64) {
    for (size_t i = 0; i < kCount; ++i) Prefetch<3>(first + i * apart * w.depth + line, kAhead);
#pragma GCC unroll 4
    for (size_t k = 0; k < 64; k += kShorts)
      add(line + k, [&](size_t i) { return LoadAsShorts(first + i * apart * w.depth + line + k); });
  }
  for (size_t k = line; k < w.depth; k += kShorts)
    add(k, [&](size_t i) { return w.Shorts(j + i * apart, k); });
  for (size_t i = 0; i < kCount; ++i)
    sums[j + i * apart] = hn::GetLane(hn::SumOfLanes(WordTag(), lanes[i]));
}

template <bool kVnni>
HWY_NOINLINE HWY_FLATTEN void MultiplyInt8Row(const int16_t* row, float step, const Int8Columns all,
                                              float* out) {
  constexpr size_t kAtOnce = 1024;
  int32_t sums[kAtOnce + kWords];
  for (size_t first = 0; first < all.count; first += kAtOnce) {
    const Int8Columns w = all.From(first, kAtOnce);
    const size_t run = w.count / kStreams;
    for (size_t at = 0; at < std::min(kAhead, run * w.depth); at += 64) {
      for (size_t i = 0; i < kStreams; ++i) Prefetch<3>(w.weight, i * run * w.depth + at);
    }
    for (size_t j = 0; j < run; ++j) DotInt8Columns<kVnni, kStreams>(row, w, j, run, sums);
    for (size_t j = run * kStreams; j < w.count; ++j) DotInt8Columns<kVnni, 1>(row, w, j, 0, sums);
    std::fill_n(sums + w.count, kWords, 0);
    w.Finish(sums, step, out + first);
  }
}

// `widened` and `panel` each have room for kWordColumns rows of `words`.
HWY_NOINLINE void PackShorts(const Int8Columns w, size_t words, int32_t* widened, int32_t* panel) {
  for (size_t j = 0; j < w.count; ++j) {
    for (size_t k = 0; k < words; k += kWords)
      hn::StoreU(w.Shorts(j, 2 * k), WordTag(), widened + j * words + k);
  }
  if (w.count < kWordColumns) std::fill_n(panel, words * kWordColumns, 0);
  TransposeInto(widened, words, 1, w.count, words, panel, kWordColumns);  // NOLINT(*-argument)
}

int32_t AccumulateRows(std::span<const Feature> x, const int8_t* weight, size_t width,
                       const int16_t* start, int16_t* out) {
  if (start != out) start != nullptr ? std::copy_n(start, width, out) : std::fill_n(out, width, 0);
  for (const Feature& feature : x) Prefetch(weight, feature.index * width);
  for (const Feature& feature : x) {
    const int8_t* __restrict row = weight + feature.index * width;
    const auto value = static_cast<int16_t>(feature.value);
    for (size_t j = 0; j < width; ++j) out[j] = static_cast<int16_t>(out[j] + value * row[j]);
  }
  int16_t least = 0;
  int16_t greatest = 0;
  for (size_t j = 0; j < width; ++j) {
    least = std::min(least, out[j]);
    greatest = std::max(greatest, out[j]);
  }
  return std::max<int32_t>(-least, greatest);
}

void WidenSums(std::span<const int16_t> sums, const float* scale, const float* bias, float* out) {
  for (size_t j = 0; j < sums.size(); ++j)
    out[j] = static_cast<float>(sums[j]) * scale[j] + (bias != nullptr ? bias[j] : 0);
}

template <bool kVnni>
void AffineOfRow(std::span<const float> x, const int8_t* weight, const float* scale,
                 const float* bias, int16_t* scratch, std::span<float> out) {
  const float step = RoundToShorts(x, scratch);
  MultiplyInt8Row<kVnni>(scratch, step, {weight, scale, bias, out.size(), x.size()}, out.data());
}

}  // namespace

Int8SampleKernels VectorBackend::int8_sample_kernels() const {
  Int8SampleKernels kernels = {AccumulateRows, WidenSums, nullptr};
  WithVnni(vnni_, [&]<bool kVnni>() { kernels.affine = AffineOfRow<kVnni>; });
  return kernels;
}

void VectorBackend::MatMulInt8(const Tensor& a, const Tensor& weight, const Tensor& scale,
                               const Tensor& bias, Tensor& c) const {
  const size_t rows = c.Size() / weight.shape(1);
  const Int8Columns w = {In<int8_t>(weight), In<float>(scale), In<float>(bias), weight.shape(1),
                         weight.shape(0)};
  const size_t words = RoundUp(w.depth, kShorts) / 2;
  // A row's step follows its values.
  const Scratch<int16_t> shorts(a, 2 * words + 2, rows);
  const auto step = [&](size_t i) -> float& {
    return *reinterpret_cast<float*>(shorts[i] + 2 * words);
  };
  team_.For(rows, w.depth, [&](Part part) {
    for (size_t i = part.begin; i < part.end; ++i)
      step(i) = RoundToShorts({In<float>(a) + i * w.depth, w.depth}, shorts[i]);
  });

  auto* const out = Out<float>(c);
  const size_t panels = DivideUp(w.count, kWordColumns);
  if (rows < kFewRows) {
    return team_.For(panels, rows * kWordColumns * w.depth / 2, [&](Part part) {
      const size_t j = part.begin * kWordColumns;
      const Int8Columns own = w.From(j, part.end * kWordColumns - j);
      WithVnni(vnni_, [&]<bool kVnni>() {
        for (size_t i = 0; i < rows; ++i)
          MultiplyInt8Row<kVnni>(shorts[i], step(i), own, out + i * w.count + j);
      });
    });
  }

  constexpr size_t kBlock = 8 * kWordRowUnit;
  constexpr std::array<size_t, 1> kOneRun = {0};
  constexpr std::array<int32_t, kWordColumns> kZeros = {};
  std::vector<const uint8_t*> starts(RoundUp(rows, kWordRowUnit));
  for (size_t i = 0; i < starts.size(); ++i)
    starts[i] = reinterpret_cast<const uint8_t*>(shorts[std::min(i, rows - 1)]);
  // A band of rows stays in the second-level cache, and is long enough to pay for the packing.
  const size_t band = EvenBlock(rows, std::max(2 * kBlock, 65536 / words), kWordRowUnit);
  const size_t items = DivideUp(rows, band) * panels;
  const size_t parts = team_.Parts(items, band * words);
  const Scratch<int32_t> scratch(a, 2 * words * kWordColumns, parts);
  team_.Deal(items, parts, [&](size_t thread, size_t item) {
    const size_t j = item % panels * kWordColumns;
    const Int8Columns own = w.From(j, kWordColumns);
    int32_t* const panel = scratch[thread];
    PackShorts(own, words, panel + words * kWordColumns, panel);
    alignas(64) int32_t sums[kBlock * kWordColumns];
    const size_t end = std::min(rows, (item / panels + 1) * band);
    for (size_t first = item / panels * band; first < end; first += kBlock) {
      const size_t count = std::min(kBlock, end - first);
      WordProduct{kOneRun, DivideUp(w.depth, 2), panel, kZeros.data(), vnni_}.Run<Word::kShorts>(
          starts.data() + first, count, own.count, sums);
      for (size_t i = 0; i < count; ++i)
        own.Finish(sums + i * kWordColumns, step(first + i), out + (first + i) * w.count + j);
    }
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
