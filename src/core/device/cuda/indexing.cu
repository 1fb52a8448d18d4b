// Gathering, scattering and sorting. None uses atomics, so results repeat bit for bit.
#include <cstring>
#include <utility>

#include "core/device/cuda/kernel.h"

namespace singa::cuda {
namespace {

/// The indices of [outer, count, inner], into an axis of `length`. The host may not have seen them.
struct Indices {
  Indices(const Tensor& indices, size_t axis_length, size_t width)
      : first(In<int64_t>(indices)),
        outer_stride(indices.stride()[0]),
        row_stride(indices.stride()[1]),
        column_stride(indices.stride()[2]),
        length(axis_length),
        count(indices.shape(1)),
        inner(width) {}
  __device__ size_t At(size_t o, size_t j, size_t i) const {
    return static_cast<size_t>(first[o * outer_stride + j * row_stride + i * column_stride]);
  }

  const int64_t* first;
  size_t outer_stride, row_stride, column_stride, length;
  Divisor<size_t> count, inner;
};

// An index that does not exist gives all bits set, which is NaN.
template <class Word>
SINGA_KERNEL GatherKernel(Indices indices, const Word* x, size_t size, Word* out) {
  for (size_t at = FirstItem(); at < size; at += ItemStep()) {
    const size_t row = at / indices.inner;
    const size_t o = row / indices.count;
    const size_t i = at % indices.inner;
    const size_t index = indices.At(o, row % indices.count, i);
    Word word;
    std::memset(&word, 0xFF, sizeof(word));
    if (index < indices.length) word = x[(o * indices.length + index) * indices.inner.value() + i];
    out[at] = word;
  }
}

// A thread goes through all the indices of one column, and serves those in its slice of the axis.
template <class T, bool kAdd>
SINGA_KERNEL ScatterKernel(Indices indices, Divisor<size_t> slices, size_t threads, const T* values,
                           T* out) {
  const size_t inner = indices.inner.value();
  for (size_t thread = FirstItem(); thread < threads; thread += ItemStep()) {
    const size_t i = thread % indices.inner;
    const size_t o = thread / indices.inner / slices;
    const size_t slice = thread / indices.inner % slices;
    for (size_t j = 0; j < indices.count.value(); ++j) {
      const size_t index = indices.At(o, j, i);
      if (index >= indices.length || index % slices != slice) continue;
      T& place = out[(o * indices.length + index) * inner + i];
      const T value = values[(o * indices.count.value() + j) * inner + i];
      if constexpr (kAdd) {
        place += value;
      } else {
        place = value;
      }
    }
  }
}

// One round of a merge sort. Runs of `width` places are in order, and each place finds where it
// belongs among those of the neighbouring run. A null `from` stands for 0, 1, 2...
template <class T>
SINGA_KERNEL MergeKernel(const T* x, Divisor<size_t> length, size_t size, size_t width,
                         bool descending, const int64_t* from, int64_t* to) {
  for (size_t at = FirstItem(); at < size; at += ItemStep()) {
    const size_t i = at % length;
    const size_t row = at - i;
    const auto place_at = [&](size_t k) {
      return from != nullptr ? from[row + k] : static_cast<int64_t>(k);
    };
    const int64_t place = place_at(i);
    const size_t own = i & ~(width - 1);
    const size_t other = (own ^ width) < length.value() ? own ^ width : length.value();
    size_t low = other;
    for (size_t high = other + width < length.value() ? other + width : length.value();
         low < high;) {
      const size_t middle = (low + high) / 2;
      const int64_t rival = place_at(middle);
      if (SortsBefore(x[row + rival], rival, x[row + place], place, descending)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    to[row + (own & ~width) + (i - own) + (low - other)] = place;
  }
}

}  // namespace

void CudaBackend::Gather(const Tensor& x, const Tensor& indices, Tensor& out) {
  const size_t bytes = x.shape(2) * SizeOf(x.data_type());
  const auto gather = [&]<class Word>(Word) {
    const size_t size = out.MemSize() / sizeof(Word);
    Launch(*this, GatherKernel<Word>, ForItems(size),
           Indices(indices, x.shape(1), bytes / sizeof(Word)), In<Word>(x), size, Out<Word>(out));
  };
  const bool whole_rows = indices.stride()[2] == 0;
  if (whole_rows && Packable<uint8_t>(bytes, {x.address(), out.address()}))
    return gather(Pack<uint32_t, 4>());
  VisitWords(x.data_type(), gather);
}

void CudaBackend::Scatter(const Tensor& values, const Tensor& indices, bool add, Tensor& out) {
  const auto scatter = [&]<class T>(auto* kernel, T) {
    const size_t columns = out.shape(0) * out.shape(2);
    const size_t room = cuda::ResidentBlocks(*this, kernel, ForItems(1)) * kBlockThreads;
    const size_t slices =
        std::clamp<size_t>(room / columns, 1, std::min(out.shape(1), indices.shape(1)));
    Launch(*this, kernel, ForItems(columns * slices), Indices(indices, out.shape(1), out.shape(2)),
           Divisor(slices), columns * slices, In<T>(values), Out<T>(out));
  };
  if (add)
    return VisitFloating(out.data_type(),
                         [&]<class T>(T type) { scatter(ScatterKernel<T, true>, type); });
  VisitWords(out.data_type(),
             [&]<class Word>(Word word) { scatter(ScatterKernel<Word, false>, word); });
}

void CudaBackend::SortRows(const Tensor& x, bool descending, Tensor& places) {
  Tensor sorted;
  VisitAmong<float, double, int64_t>(x.data_type(), [&]<class T>(T) {
    for (size_t width = 1; width == 1 || width < x.shape(1); width *= 2) {
      Tensor merged = Tensor::Uninitialized(x.shape(), x.device(), kInt64);
      Launch(*this, MergeKernel<T>, ForItems(x.Size()), In<T>(x), Divisor(x.shape(1)), x.Size(),
             width, descending, In<int64_t>(sorted), Out<int64_t>(merged));
      sorted = std::move(merged);
    }
  });
  Copy(SliceOn(sorted, 0, places.shape(1), 1), places);
}

}  // namespace singa::cuda
