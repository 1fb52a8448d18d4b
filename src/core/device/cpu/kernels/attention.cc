// Attention by blocks, with a running softmax (Dao et al. 2022). Its formulas are in
// core/tensor/attention.cc.
//
// A panel of queries lies along the vectors' lanes, and the scores are held transposed, one row for
// each key. So the softmax needs no sum across lanes, keys and values are read where they lie, and
// the weights come out in the layout in which the next product takes them. Keys that no query of a
// panel sees are skipped. The forward pass leaves log Σ exp(score) of each query in `notes`, from
// which the backward pass computes the weights again.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/attention.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/gemm-inl.h"
#include "core/device/cpu/kernels/one_query-inl.h"
#include "core/device/cpu/kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

constexpr size_t kKeyBlock = 96;

/// c [rows, columns] = a·panel, plus c if `add`.
template <class T, class A>
HWY_NOINLINE void MultiplyPanel(A a, size_t rows, const T* panel, size_t depth, size_t columns,
                                T* c, size_t c_stride, bool add) {
  const auto all = [&]<size_t kVectors>() {
    size_t row = 0;
    const auto tiles = [&]<size_t kRows>() {
      for (; row + kRows <= rows; row += kRows) {
        Tile<T, kRows, kVectors> tile;
        tile.Accumulate(a.From(row), panel, depth);
        tile.ForEach(columns,
                     [=, first = c + row * c_stride](size_t i, size_t j, size_t n, Vec<T> sums) {
                       T* out = first + i * c_stride + j;
                       Store(add ? sums + Load(out, n) : sums, out, n);
                     });
      }
    };
    tiles.template operator()<kTileRows * 2 / 3>();
    tiles.template operator()<2>();
    tiles.template operator()<1>();
  };
  columns > kLanes<T> ? all.template operator()<2>() : all.template operator()<1>();
}

/// One head of one sample in a tensor [N, tokens, heads, size], from some token on.
template <class T>
struct HeadRows {
  HeadRows From(size_t token) const { return {values + token * stride, stride, size}; }

  T* values;
  size_t stride, size;
};

template <class T>
HeadRows<T> HeadOf(T* all, const Tensor& x, size_t sample, size_t head) {
  return {all + sample * x.stride()[0] + head * x.stride()[2], x.stride()[1], x.shape(3)};
}

/// A panel of one head's queries. Its arrays have one row of kWidth values for each key of a block,
/// or for each value of a head.
template <class T>
class QueryPanel {
 public:
  using V = Vec<T>;
  using Rows = HeadRows<const T>;
  static constexpr size_t kWidth = kTileColumns<T>;

  static size_t ScratchSize(const Attended& operands) {
    const size_t size = RoundUp(std::max(operands.q.shape(3), operands.v.shape(3)), kWidth);
    return kWidth * (3 * kKeyBlock + 5 * size);
  }

  /// `head` counts those of all samples, and `first` is the panel's first query.
  QueryPanel(const AttentionOptions& options, const Attended& operands, size_t head, size_t first,
             T* scratch)
      : options_(options),
        head_(head),
        first_(first),
        heads_(operands.q.shape(2)),
        queries_(operands.q.shape(1)),
        keys_(operands.k.shape(1)),
        count_(std::min(kWidth, queries_ - first)),
        lanes_(RoundUp(count_, kLanes<T>)),
        q_(Own(In<T>(operands.q), operands.q).From(first)),
        k_(Shared(operands.k)),
        v_(Shared(operands.v)),
        scale_(options.scale.value_or(1)),
        unused_(scratch),
        weights_(Take(kKeyBlock)),
        kept_(options.dropout > 0 ? Take(kKeyBlock) : nullptr),
        turned_q_(Turned(q_)) {
    FindKeys();
  }

  /// This head's part of a tensor that has all heads.
  template <class U>
  HeadRows<U> Own(U* all, const Tensor& x) const {
    return HeadOf(all, x, head_ / heads_, head_ % heads_);
  }

  void Forward(HeadRows<T> y, T* log_sums) {
    T* out = Zeros(v_.size);
    T* max = Take(1);
    T* sum = Zeros(1);
    std::fill_n(max, kWidth, std::numeric_limits<T>::lowest());
    for (size_t key = begin_; key < end_; key += kKeyBlock) {
      const size_t block = FindScores(key);
      for (size_t j = 0; j < lanes_; j += kLanes<T>) {
        V top = Load(max + j);
        ForScores(key, block, j, [&](size_t at, V score) {
          Store(score, weights_ + at);
          top = hn::Max(top.raw, score.raw);  // A NaN that is lost here comes back with its exp.
        });
        const V shrink = ExpOrZero(Load(max + j) - top);
        V total = Load(sum + j) * shrink;
        for (size_t at = j; at < block * kWidth; at += kWidth) {
          const V weight = ExpOrZero(Load(weights_ + at) - top);
          total = total + weight;
          Store(Dropped(weight, at), weights_ + at);
        }
        Store(top, max + j);
        Store(total, sum + j);
        if (key > begin_) Scale(out + j, v_.size, shrink);
      }
      AddWeighted(v_.From(key), block, weights_, out);
    }
    for (size_t j = 0; j < lanes_; j += kLanes<T>) {
      const V total = Load(sum + j);
      const auto blind = total == V(0);
      Scale(out + j, v_.size, Where(blind, V(0), V(1) / total));
      Store(Where(blind, V(HUGE_VAL), Load(max + j) + Log(total)), log_sums + first_ + j,
            count_ - j);
    }
    TransposeInto(out, kWidth, 1, v_.size, count_, y.From(first_).values, y.stride);
  }

  /// Writes its own part of dq, and adds to dk and dv.
  void Backward(Rows y, const T* log_sums, Rows all_dy, HeadRows<T> dq, HeadRows<T> dk,
                HeadRows<T> dv) {
    const Rows dy = all_dy.From(first_);
    T dots[kWidth] = {};  // Σ dP∘P, which is dy·y.
    for (size_t i = 0; i < count_; ++i) {
      dots[i] = SumOver<T>(
          y.size, [a = dy.From(i).values, b = y.From(first_ + i).values](size_t at, size_t n) {
            return Load(a + at, n) * Load(b + at, n);
          });
    }
    const T* turned_dy = Turned(dy);
    const T* packed_dy = Packed(dy);
    const T* packed_q = Packed(q_);
    T* dscores = Take(kKeyBlock);
    T* turned_dq = Zeros(q_.size);
    for (size_t key = begin_; key < end_; key += kKeyBlock) {
      const size_t block = FindScores(key);
      Dot(v_.From(key), block, turned_dy, dscores);
      for (size_t j = 0; j < lanes_; j += kLanes<T>) {
        const V log_sum = Load(log_sums + first_ + j, count_ - j);
        const V dot = Load(dots + j);
        ForScores(key, block, j, [&](size_t at, V score) {
          const V weight = ExpOrZero(score - log_sum);
          Store(weight * V(scale_) * (Dropped(Load(dscores + at), at) - dot), dscores + at);
          Store(Dropped(weight, at), weights_ + at);
        });
      }
      AddWeighted(k_.From(key), block, dscores, turned_dq);
      AddToKeys(weights_, block, packed_dy, dv.From(key));
      AddToKeys(dscores, block, packed_q, dk.From(key));
    }
    TransposeInto(turned_dq, kWidth, 1, q_.size, count_, dq.From(first_).values, dq.stride);
  }

 private:
  Rows Shared(const Tensor& x) const {
    return HeadOf(In<T>(x), x, head_ / heads_, head_ % heads_ / (heads_ / x.shape(2)));
  }

  T* Take(size_t rows) { return std::exchange(unused_, unused_ + rows * kWidth); }
  T* Zeros(size_t rows) {
    std::fill_n(unused_, rows * kWidth, 0);
    return Take(rows);
  }
  /// The panel's rows of x as columns.
  const T* Turned(Rows x) {
    PackPanels<T>({x.values, 1, x.stride}, x.size, count_, unused_);
    return Take(x.size);
  }
  /// The same rows as the right operand of a product.
  const T* Packed(Rows x) {
    PackPanels<T>({x.values, x.stride, 1}, count_, x.size, unused_);
    return Take(RoundUp(x.size, kWidth));
  }
  static void Scale(T* column, size_t rows, V factor) {
    for (size_t at = 0; at < rows * kWidth; at += kWidth)
      Store(Load(column + at) * factor, column + at);
  }

  /// out[key][query] = x[key]·turned[query]
  void Dot(Rows x, size_t block, const T* turned, T* out) const {
    MultiplyPanel(ByRows<T>{x.values, x.stride}, block, turned, x.size, lanes_, out, kWidth, false);
  }
  /// out[query] += Σ weights[key][query]·x[key]
  void AddWeighted(Rows x, size_t block, const T* weights, T* out) const {
    MultiplyPanel(ByColumns<T>{x.values, x.stride}, x.size, weights, block, lanes_, out, kWidth,
                  true);
  }
  /// out[key] += Σ weights[key][query]·packed[query]
  void AddToKeys(const T* weights, size_t block, const T* packed, HeadRows<T> out) const {
    for (size_t j = 0; j < out.size; j += kWidth) {
      MultiplyPanel(ByRows<T>{weights, kWidth}, block, packed + j * count_, count_, out.size - j,
                    out.values + j, out.stride, true);
    }
  }

  /// Narrows [begin_, end_) to the keys that some query sees.
  void FindKeys() {
    end_ = options_.causal ? keys_ - queries_ + first_ + count_ : keys_;
    if (options_.key_mask.empty()) return;
    const size_t sample = head_ / heads_;
    key_texts_ = In<int32_t>(options_.key_mask) + sample * keys_;
    if (!options_.query_mask.empty())
      std::copy_n(In<int32_t>(options_.query_mask) + sample * queries_ + first_, count_, texts_);
    const auto [low, high] = std::ranges::minmax(std::span(texts_, count_));
    const auto seen = [&, low = low, high = high](T text) {
      return text != 0 && (low == 0 || (low <= text && text <= high));
    };
    // Texts are numbered in order, so in a long packed row the search can start at the panel.
    if (low != 0 && queries_ == keys_) {
      const auto beyond = [high = high](T text) { return text > high; };
      const auto before = [low = low](T text) { return text != 0 && text < low; };
      end_ = std::find_if(key_texts_ + first_, key_texts_ + end_, beyond) - key_texts_;
      for (begin_ = first_; begin_ > 0 && !before(key_texts_[begin_ - 1]);) --begin_;
    }
    while (end_ > begin_ && !seen(key_texts_[end_ - 1])) --end_;
    while (begin_ < end_ && !seen(key_texts_[begin_])) ++begin_;
  }

  /// Leaves the block's unscaled scores in weights_, draws its dropout, and gives its size.
  size_t FindScores(size_t key) {
    const size_t block = std::min(kKeyBlock, end_ - key);
    Dot(k_.From(key), block, turned_q_, weights_);
    if (kept_ == nullptr) return block;
    // As BernoulliLike draws for the weights [N, heads, queries, keys].
    const RandomKey& random = options_.key;
    const double share = 1 - options_.dropout;
    std::fill_n(kept_, block * kWidth, 0);
    for (size_t i = 0; i < count_; ++i) {
      const uint64_t query = (random.first_sample * heads_ + head_) * queries_ + first_ + i;
      const RandomFill fill = {Distribution::kBernoulli,
                               share,
                               1 / share,
                               random.seed,
                               random.stream,
                               In<double>(random.step),
                               query * keys_ + key,
                               block};
      T row[kKeyBlock];
      for (size_t group = 0; group < fill.groups(); ++group) fill.FillGroup(group, row);
      for (size_t r = 0; r < block; ++r) kept_[r * kWidth + i] = row[r];
    }
    return block;
  }
  HWY_INLINE V Dropped(V x, size_t at) const { return kept_ == nullptr ? x : x * Load(kept_ + at); }

  /// Calls visit(place, scores) for each key of a block and the queries from j on. A score is −∞
  /// where the query does not see the key.
  template <class Visitor>
  HWY_INLINE HWY_FLATTEN void ForScores(size_t key, size_t block, size_t j, Visitor visit) const {
    const V hidden(-HUGE_VAL);
    const V scale(scale_);
    const V texts = Load(texts_ + j);
    const size_t position = options_.causal ? keys_ - queries_ + first_ + j : keys_;
    for (size_t at = j; at < block * kWidth; at += kWidth, ++key) {
      V scores = Load(weights_ + at) * scale;
      if (key > position) scores = V::First(key - position, hidden, scores);
      if (key_texts_ != nullptr) {
        const auto seen = hn::Or(texts == V(key_texts_[key]), texts == V(0));
        scores = key_texts_[key] == 0 ? hidden : Where(seen, scores, hidden);
      }
      visit(at, scores);
    }
  }

  const AttentionOptions& options_;
  size_t head_, first_, heads_, queries_, keys_;
  size_t count_, lanes_;  // The panel's queries, and that in whole vectors.
  Rows q_, k_, v_;
  T scale_;
  T* unused_;  // The rest of the scratch memory.
  T* weights_;
  T* kept_;  // Dropout's factors, or null.
  const T* turned_q_;
  size_t begin_ = 0, end_ = 0;
  const int32_t* key_texts_ = nullptr;
  T texts_[kWidth] = {};
};

/// What a query costs, in the elements that Team counts.
size_t CostOfQuery(const Attended& operands) {
  return operands.k.shape(1) * (operands.q.shape(3) + operands.v.shape(3)) / 8;
}

template <class T>
void AttendOneByOne(const Team& team, const AttentionOptions& options, const Attended& operands,
                    Tensor& y, Tensor& notes) {
  const size_t queries = y.shape(1);
  const size_t heads = y.shape(2);
  const size_t keys = operands.k.shape(1);
  const size_t parts = team.Parts(notes.Size(), keys * (operands.k.shape(3) + y.shape(3)));
  const Scratch<T> scores(y, keys, parts);
  team.Split(notes.Size(), parts, [&, out = Out<T>(y), sums = Out<T>(notes)](Part part) {
    for (size_t i = part.begin; i < part.end; ++i) {
      const size_t sample = i / queries / heads;
      const size_t head = i / queries % heads;
      const auto shared = [&](const Tensor& x) {
        const auto rows = HeadOf(In<T>(x), x, sample, head / (heads / x.shape(2)));
        return Matrix<T>{rows.values, rows.stride, 1};
      };
      const auto query = HeadOf(In<T>(operands.q), operands.q, sample, head).From(i % queries);
      sums[i] =
          AttendOneQuery<T>(query.values, options.scale.value_or(1), shared(operands.k),
                            shared(operands.v), keys, query.size, y.shape(3), scores[part.index],
                            HeadOf(out, y, sample, head).From(i % queries).values);
    }
  });
}

}  // namespace

void VectorBackend::Attend(const AttentionOptions& options, const Attended& operands, Tensor& y,
                           Tensor& notes) {
  const size_t queries = y.shape(1);
  VisitFloating(y.data_type(), [&]<class T>(T) {
    const bool sees_all = !options.causal && options.key_mask.empty() && options.dropout == 0;
    if (sees_all && queries <= 4) return AttendOneByOne<T>(team_, options, operands, y, notes);
    using Panel = QueryPanel<T>;
    const size_t panels = DivideUp(queries, Panel::kWidth);
    const size_t items = y.shape(0) * y.shape(2) * panels;
    const size_t parts = team_.Parts(items, kLanes<T> * CostOfQuery(operands));
    const Scratch<T> scratch(y, Panel::ScratchSize(operands), parts);
    team_.Deal(items, parts, [&, out = Out<T>(y), sums = Out<T>(notes)](size_t thread, size_t i) {
      const size_t head = i / panels;
      Panel panel(options, operands, head, i % panels * Panel::kWidth, scratch[thread]);
      panel.Forward(panel.Own(out, y), sums + head * queries);
    });
  });
}

// A thread takes whole heads. Those that share a key head have gradients of their own for it, which
// are added afterwards.
void VectorBackend::AttendGradient(const AttentionOptions& options, const Attended& operands,
                                   const Tensor& y, const Tensor& notes, const Tensor& dy,
                                   Attended& gradients) {
  const size_t queries = y.shape(1);
  const size_t heads = y.shape(2);
  const size_t keys = operands.k.shape(1);
  const size_t group = heads / operands.k.shape(2);
  const auto for_each_head = [&](const Tensor& sum) {
    return group == 1 ? sum
                      : Tensor::Uninitialized({y.shape(0), keys, heads, sum.shape(3)}, y.device(),
                                              y.data_type());
  };
  Tensor dk = for_each_head(gradients.k);
  Tensor dv = for_each_head(gradients.v);
  VisitFloating(y.data_type(), [&]<class T>(T) {
    using Panel = QueryPanel<T>;
    const size_t items = y.shape(0) * heads;
    const size_t parts = team_.Parts(items, queries * CostOfQuery(operands));
    const Scratch<T> scratch(y, Panel::ScratchSize(operands), parts);
    const std::array out = {Out<T>(gradients.q), Out<T>(dk), Out<T>(dv)};
    team_.Deal(items, parts, [&](size_t thread, size_t head) {
      const HeadRows<T> own_dk = HeadOf(out[1], dk, head / heads, head % heads);
      const HeadRows<T> own_dv = HeadOf(out[2], dv, head / heads, head % heads);
      for (size_t key = 0; key < keys; ++key) {
        for (const HeadRows<T>& sums : {own_dk, own_dv})
          std::fill_n(sums.From(key).values, sums.size, 0);
      }
      for (size_t first = 0; first < queries; first += Panel::kWidth) {
        Panel panel(options, operands, head, first, scratch[thread]);
        panel.Backward(panel.Own(In<T>(y), y), In<T>(notes) + head * queries,
                       panel.Own(In<T>(dy), dy), panel.Own(out[0], gradients.q), own_dk, own_dv);
      }
    });
  });
  if (group == 1) return;
  const size_t rows = gradients.k.Size() / dk.shape(3);
  Reduce(ReduceOp::kSum, {rows, group, dk.shape(3)}, dk, gradients.k);
  Reduce(ReduceOp::kSum, {rows, group, dv.shape(3)}, dv, gradients.v);
}

void VectorBackend::Rotate(const Tensor& x, const Tensor& cosines, const Tensor& sines, Tensor& y) {
  const size_t half = cosines.shape(1);
  const size_t width = x.shape(2) * x.shape(3);
  VisitFloating(x.data_type(), [&]<class T>(T) {
    team_.For(x.Size() / width, width, [&, in = In<T>(x), out = Out<T>(y)](Part part) {
      for (size_t token = part.begin; token < part.end; ++token) {
        const T* cos = In<T>(cosines) + token % x.shape(1) * half;
        const T* sin = In<T>(sines) + token % x.shape(1) * half;
        for (size_t at = token * width; at < (token + 1) * width; at += 2 * half) {
          ForVectors<T>(half, [=](size_t i, size_t n) {
            const Vec<T> first = Load(in + at + i, n);
            const Vec<T> second = Load(in + at + half + i, n);
            Store(first * Load(cos + i, n) - second * Load(sin + i, n), out + at + i, n);
            Store(second * Load(cos + i, n) + first * Load(sin + i, n), out + at + half + i, n);
          });
        }
      }
    });
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
