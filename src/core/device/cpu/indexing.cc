// Gathering, scattering, sorting and running sums.
#include <algorithm>
#include <array>

#include "core/device/cpu/host_backend.h"
#include "core/device/scalar_formulas.h"

namespace singa::cpu {
namespace {

/// The indices of [outer, count, inner].
struct IndexRows {
  explicit IndexRows(const Tensor& indices)
      : first(In<int64_t>(indices)),
        count(indices.shape(1)),
        inner(indices.shape(2)),
        stride{indices.stride()[0], indices.stride()[1], inner == 1 ? 0 : indices.stride()[2]} {}
  const int64_t* Row(size_t outer, size_t j) const {
    return first + (outer * stride[0]) + (j * stride[1]);
  }

  const int64_t* first;
  size_t count, inner;
  std::array<size_t, 3> stride;  // With a last one of 0, a whole row has one index.
};

// Each thread owns some of the matrices, or else some rows of each. Either way every place receives
// its values in their order, whatever the number of threads.
template <class T, class Write>
void ScatterRows(const Team& team, const T* values, const IndexRows& indices, Tensor& out,
                 const Write& write) {
  const size_t outer = out.shape(0);
  const size_t length = out.shape(1);
  const size_t inner = indices.inner;
  const size_t parts = team.Parts(outer * indices.count, inner);
  const size_t slices = outer < parts && indices.stride[2] == 0 && inner > 1 ? parts : 1;
  team.Split(outer * slices, std::min(parts, outer * slices), [&, all = Out<T>(out)](Part part) {
    for (size_t task = part.begin; task < part.end; ++task) {
      const size_t o = task / slices;
      const auto slice = static_cast<int64_t>(task % slices);
      T* const to = all + (o * length * inner);
      for (size_t j = 0; j < indices.count; ++j) {
        const int64_t* const row = indices.Row(o, j);
        const T* const from = values + (((o * indices.count) + j) * inner);
        if (indices.stride[2] != 0) {
          for (size_t i = 0; i < inner; ++i)
            write(to[(row[i * indices.stride[2]] * inner) + i], from[i]);
        } else if (slices == 1 || *row % static_cast<int64_t>(slices) == slice) {
          T* const line = to + (*row * inner);
#pragma omp simd
          for (size_t i = 0; i < inner; ++i) write(line[i], from[i]);
        }
      }
    }
  });
}

}  // namespace

void HostBackend::Gather(const Tensor& x, const Tensor& indices, Tensor& out) {
  const IndexRows rows(indices);
  const size_t inner = rows.inner;
  const size_t matrix = x.shape(1) * inner;
  VisitWords(x.data_type(), [&]<class Word>(Word) {
    team_.For(out.Size() / inner, inner,
              [&, all = In<Word>(x), results = Out<Word>(out)](Part part) {
                size_t o = part.begin / rows.count;
                size_t j = part.begin % rows.count;
                for (Word* to = results + (part.begin * inner); to != results + (part.end * inner);
                     to += inner) {
                  const Word* const from = all + (o * matrix);
                  const int64_t* const row = rows.Row(o, j);
                  if (rows.stride[2] == 0 && inner > 1) {
                    std::copy_n(from + (*row * inner), inner, to);
                  } else {
                    for (size_t i = 0; i < inner; ++i)
                      to[i] = from[(row[i * rows.stride[2]] * inner) + i];
                  }
                  if (++j == rows.count) j = 0, ++o;
                }
              });
  });
}

void HostBackend::Scatter(const Tensor& values, const Tensor& indices, bool add, Tensor& out) {
  const IndexRows rows(indices);
  if (add) {
    return VisitFloating(out.data_type(), [&]<class T>(T) {
      ScatterRows(team_, In<T>(values), rows, out, [](T& sum, T value) { sum += value; });
    });
  }
  VisitWords(out.data_type(), [&]<class Word>(Word) {
    ScatterRows(team_, In<Word>(values), rows, out, [](Word& to, Word value) { to = value; });
  });
}

void HostBackend::SortRows(const Tensor& x, bool descending, Tensor& places) {
  const size_t length = x.shape(1);
  const size_t wanted = places.shape(1);
  const size_t parts = team_.Parts(x.shape(0), 16 * length);
  VisitAmong<float, double, int64_t>(x.data_type(), [&]<class T>(T) {
    struct Item {
      T value;
      int64_t place;
    };
    const auto before = [=](const Item& a, const Item& b) {
      return SortsBefore(a.value, a.place, b.value, b.place, descending);
    };
    const Scratch<Item> scratch(x, length, parts);
    team_.Split(x.shape(0), parts, [&, all = In<T>(x), out = Out<int64_t>(places)](Part part) {
      Item* const items = scratch[part.index];
      for (size_t row = part.begin; row < part.end; ++row) {
        for (size_t i = 0; i < length; ++i)
          items[i] = {all[(row * length) + i], static_cast<int64_t>(i)};
        if (wanted < length / 16) {  // A heap is quick only for a few.
          std::partial_sort(items, items + wanted, items + length, before);
        } else {
          std::sort(items, items + length, before);
        }
        for (size_t i = 0; i < wanted; ++i) out[(row * wanted) + i] = items[i].place;
      }
    });
  });
}

void HostBackend::CumSum(const Tensor& x, Tensor& out) {
  constexpr size_t kWidth = 64;  // A task is a strip of so many columns.
  const size_t length = x.shape(1);
  const size_t inner = x.shape(2);
  const size_t across = DivideUp(inner, kWidth);
  VisitFloating(x.data_type(), [&]<class T>(T) {
    team_.For(x.shape(0) * across, length * std::min(inner, kWidth),
              [&, from = In<T>(x), to = Out<T>(out)](Part part) {
                for (size_t task = part.begin; task < part.end; ++task) {
                  const size_t column = task % across * kWidth;
                  const size_t first = (task / across * length * inner) + column;
                  if (inner == 1) {
                    double sum = 0;
                    for (size_t at = first; at < first + length; ++at)
                      to[at] = static_cast<T>(sum += from[at]);
                    continue;
                  }
                  const size_t width = std::min(kWidth, inner - column);
                  std::array<double, kWidth> sums = {};
                  for (size_t at = first; at < first + (length * inner); at += inner) {
#pragma omp simd
                    for (size_t i = 0; i < width; ++i)
                      to[at + i] = static_cast<T>(sums[i] += from[at + i]);
                  }
                }
              });
  });
}

}  // namespace singa::cpu
