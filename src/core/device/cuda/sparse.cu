// Products with sparse rows. Every sum belongs to one thread and has a fixed order.
#include <utility>

#include "core/device/cuda/kernel.h"
#include "core/tensor/sparse_ops.h"

namespace singa::cuda {
namespace {

// The host may not have seen these rows, so an index that does not exist gives NaN.
template <class T, int kWidth>
SINGA_KERNEL SparseProductKernel(const Feature* rows, size_t slots, const T* weight, size_t inputs,
                                 Divisor<size_t> width, const T* start, size_t start_stride,
                                 size_t count, T* y) {
  using Values = Pack<T, kWidth>;
  for (size_t i = FirstItem() * kWidth; i < count; i += ItemStep() * kWidth) {
    const size_t n = i / width;
    const size_t column = i % width;
    Values sum = {};
    for (size_t slot = n * slots; slot < (n + 1) * slots; ++slot) {
      if (rows[slot].index == kNoFeature) break;
      const auto index = static_cast<size_t>(rows[slot].index);
      const auto value = static_cast<T>(index < inputs ? rows[slot].value : NAN);
      const Values w = Values::Load(weight + (index < inputs ? index : 0) * width.value() + column);
      for (int k = 0; k < kWidth; ++k) sum[k] = MulAdd(value, w[k], sum[k]);
    }
    if (start != nullptr) {
      const Values before = Values::Load(start + n * start_stride + column);
      for (int k = 0; k < kWidth; ++k) sum[k] += before[k];
    }
    sum.Store(y + i);
  }
}

// The gradient needs the slots by input. A slot's key is its index, then its place: so no two are
// equal, an input's slots keep their order, and empty ones come last.
__device__ inline uint64_t SlotKey(uint32_t index, size_t slot) {
  return uint64_t{index} << 32 | slot;
}

// How many of the sorted `keys` are below `key`.
__device__ inline size_t KeysBelow(const uint64_t* keys, size_t count, uint64_t key) {
  size_t low = 0;
  while (low < count) {
    const size_t middle = (low + count) / 2;
    if (keys[middle] < key) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

SINGA_KERNEL SlotKeysKernel(const Feature* rows, size_t count, uint64_t* keys) {
  for (size_t i = FirstItem(); i < count; i += ItemStep()) keys[i] = SlotKey(rows[i].index, i);
}

// Merges pairs of sorted runs, whose length is a power of two. Each key finds its own place.
SINGA_KERNEL MergeKeysKernel(const uint64_t* keys, size_t count, size_t run, uint64_t* merged) {
  for (size_t i = FirstItem(); i < count; i += ItemStep()) {
    const size_t other = (i & ~(run - 1)) ^ run;
    size_t place = i & ~run;
    if (other < count) {
      place += KeysBelow(keys + other, other + run < count ? run : count - other, keys[i]);
    }
    merged[place] = keys[i];
  }
}

// Input i's samples and values become terms[first[i]] up to terms[first[i + 1]].
SINGA_KERNEL ListTermsKernel(const Feature* rows, Divisor<size_t> slots, const uint64_t* keys,
                             size_t count, size_t inputs, Feature* terms, size_t* first) {
  for (size_t i = FirstItem(); i < count; i += ItemStep()) {
    const auto slot = static_cast<uint32_t>(keys[i]);
    terms[i].index = static_cast<int32_t>(slot / slots);
    terms[i].value = rows[slot].value;
  }
  for (size_t i = FirstItem(); i <= inputs; i += ItemStep()) {
    first[i] = KeysBelow(keys, count, SlotKey(i < 0x80000000U ? i : 0x80000000U, 0));
  }
}

template <class T, int kWidth>
SINGA_KERNEL SparseGradientKernel(const Feature* terms, const size_t* first, const T* dy,
                                  Divisor<size_t> width, size_t count, T* dweight) {
  using Values = Pack<T, kWidth>;
  for (size_t i = FirstItem() * kWidth; i < count; i += ItemStep() * kWidth) {
    const T* column = dy + i % width;
    const size_t end = first[i / width + 1];
    Values sum = {};
    for (size_t t = first[i / width]; t < end; ++t) {
      const Values g = Values::Load(column + terms[t].index * width.value());
      for (int k = 0; k < kWidth; ++k)
        sum[k] = MulAdd(static_cast<T>(terms[t].value), g[k], sum[k]);
    }
    sum.Store(dweight + i);
  }
}

}  // namespace

void CudaBackend::SparseProduct(const Tensor& rows, const Tensor& weight, const Tensor& start,
                                Tensor& y) {
  const size_t width = y.shape(1);
  VisitPacks(y.data_type(), width, {weight.address(), start.address(), y.address()},
             [&]<class T, int kWidth>() {
               Launch(*this, SparseProductKernel<T, kWidth>, ForItems(y.Size() / kWidth),
                      In<Feature>(rows), rows.shape(1), In<T>(weight), weight.shape(0),
                      Divisor(width), In<T>(start), start.nDim() == 2 ? width : 0, y.Size(),
                      Out<T>(y));
             });
}

void CudaBackend::SparseWeightGradient(const Tensor& rows, const Tensor& dy, Tensor& dweight) {
  const size_t count = rows.shape(0) * rows.shape(1);
  const size_t inputs = dweight.shape(0);
  const size_t width = dweight.shape(1);
  Scratch<uint64_t> both(dy, 2 * count);
  uint64_t* keys = both.get();
  uint64_t* merged = keys + count;
  Launch(*this, SlotKeysKernel, ForItems(count), In<Feature>(rows), count, keys);
  for (size_t run = 1; run < count; run *= 2) {
    Launch(*this, MergeKeysKernel, ForItems(count), keys, count, run, merged);
    std::swap(keys, merged);
  }

  Scratch<Feature> terms(dy, count);
  Scratch<size_t> first(dy, inputs + 1);
  Launch(*this, ListTermsKernel, ForItems(std::max(count, inputs + 1)), In<Feature>(rows),
         Divisor(rows.shape(1)), keys, count, inputs, terms.get(), first.get());
  VisitPacks(dy.data_type(), width, {dy.address(), dweight.address()}, [&]<class T, int kWidth>() {
    Launch(*this, SparseGradientKernel<T, kWidth>, ForItems(dweight.Size() / kWidth), terms.get(),
           first.get(), In<T>(dy), Divisor(width), dweight.Size(), Out<T>(dweight));
  });
}

}  // namespace singa::cuda
