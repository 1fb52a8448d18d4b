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

/// For each line of indices along the middle axis, its places in the order of their indices.
struct IndexOrder {
  const int64_t* places;
  size_t outer_stride, column_stride;
};

// A thread takes one place in that order. Of a run of equal indices, the first adds them all, or
// the last writes. The sort is stable, so this is the order in which the indices were given.
template <class T, bool kAdd>
SINGA_KERNEL ScatterKernel(Indices indices, IndexOrder order, size_t size, const T* values,
                           T* out) {
  const size_t count = indices.count.value();
  const size_t inner = indices.inner.value();
  for (size_t at = FirstItem(); at < size; at += ItemStep()) {
    const size_t i = at % indices.inner;
    const size_t row = at / indices.inner;
    const size_t o = row / indices.count;
    const int64_t* places = order.places + (o * order.outer_stride) + (i * order.column_stride);
    size_t rank = row % indices.count;
    const size_t index = indices.At(o, places[rank], i);
    if (index >= indices.length) continue;
    const auto in_run = [&](size_t k) { return k < count && indices.At(o, places[k], i) == index; };
    const auto value = [&](size_t k) { return values[(o * count + places[k]) * inner + i]; };
    T& target = out[(o * indices.length + index) * inner + i];
    if constexpr (kAdd) {
      if (rank > 0 && in_run(rank - 1)) continue;
      T sum = target;
      for (; in_run(rank); ++rank) sum += value(rank);
      target = sum;
    } else if (!in_run(rank + 1)) {
      target = value(rank);
    }
  }
}

SINGA_KERNEL CountKernel(size_t size, double* out) {
  for (size_t i = FirstItem(); i < size; i += ItemStep()) out[i] = static_cast<double>(i);
}

// One round of a merge sort. Runs of `width` places are in order, and each place finds where it
// belongs among those of the neighbouring run. A null `from` stands for 0, 1, 2...
// Only the first `kept` of a run matter.
template <class T>
SINGA_KERNEL MergeKernel(const T* x, Divisor<size_t> length, size_t size, size_t width, size_t kept,
                         bool descending, const int64_t* from, int64_t* to) {
  for (size_t at = FirstItem(); at < size; at += ItemStep()) {
    const size_t i = at % length;
    const size_t row = at - i;
    const auto place_at = [&](size_t k) {
      return from != nullptr ? from[row + k] : static_cast<int64_t>(k);
    };
    const size_t own = i & ~(width - 1);
    if (i - own >= kept) continue;
    const int64_t place = place_at(i);
    const size_t reach = width < kept ? width : kept;
    const size_t other = (own ^ width) < length.value() ? own ^ width : length.value();
    size_t low = other;
    for (size_t high = other + reach < length.value() ? other + reach : length.value();
         low < high;) {
      const size_t middle = (low + high) / 2;
      const int64_t rival = place_at(middle);
      if (SortsBefore(x[row + rival], rival, x[row + place], place, descending)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    const size_t rank = (i - own) + (low - other);
    if (rank < kept) to[row + (own & ~width) + rank] = place;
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
  // A line that is repeated along an axis is sorted once.
  const Strides& steps = indices.stride();
  const size_t count = indices.shape(1);
  const size_t outer = steps[0] == 0 ? 1 : indices.shape(0);
  const size_t columns = steps[2] == 0 ? 1 : indices.shape(2);
  const Tensor lines =
      Contiguous(Reshape(indices.View({outer, columns, count}, {steps[0], steps[2], steps[1]}),
                         {outer * columns, count}));
  Tensor places = Tensor::UninitializedLike(lines);
  SortRows(lines, false, places);
  const IndexOrder order = {In<int64_t>(places), outer > 1 ? columns * count : 0,
                            columns > 1 ? count : 0};

  const auto scatter = [&]<class T>(auto* kernel, T) {
    Launch(*this, kernel, ForItems(values.Size()), Indices(indices, out.shape(1), out.shape(2)),
           order, values.Size(), In<T>(values), Out<T>(out));
  };
  if (add)
    return VisitFloating(out.data_type(),
                         [&]<class T>(T type) { scatter(ScatterKernel<T, true>, type); });
  VisitWords(out.data_type(),
             [&]<class Word>(Word word) { scatter(ScatterKernel<Word, false>, word); });
}

void CudaBackend::Count(Tensor& out) {
  Launch(*this, CountKernel, ForItems(out.Size()), out.Size(), Out<double>(out));
}

void CudaBackend::SortRows(const Tensor& x, bool descending, Tensor& places) {
  Tensor sorted;
  VisitAmong<float, double, int64_t>(x.data_type(), [&]<class T>(T) {
    for (size_t width = 1; width == 1 || width < x.shape(1); width *= 2) {
      Tensor merged = Tensor::Uninitialized(x.shape(), x.device(), kInt64);
      Launch(*this, MergeKernel<T>, ForItems(x.Size()), In<T>(x), Divisor(x.shape(1)), x.Size(),
             width, places.shape(1), descending, In<int64_t>(sorted), Out<int64_t>(merged));
      sorted = std::move(merged);
    }
  });
  Copy(SliceOn(sorted, 0, places.shape(1), 1), places);
}

}  // namespace singa::cuda
