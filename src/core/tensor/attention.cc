// Scaled dot-product attention. With S = scale·q·kᵀ, P = softmax(S) and y = P·v, the gradients are
//
//     dv = Pᵀ·dy    dP = dy·vᵀ    dS = P∘(dP − Σ dP∘P)    dq = scale·dS·k    dk = scale·dSᵀ·q
//
// Neither the composition here nor the CPU's kernel keeps P: both compute it again.
#include <cmath>
#include <limits>

#include "core/tensor/dispatch.h"
#include "core/tensor/token_ops.h"

namespace singa {
namespace {

/// Attention in batched products. The queries of the heads that share a key head stand one after
/// another, so no key or value is repeated.
class ComposedAttention {
 public:
  ComposedAttention(const AttentionOptions& options, const Attended& operands)
      : options_(options),
        operands_(operands),
        scale_(options.scale.value_or(1)),
        q_(Grouped(operands.q)),
        k_(SwapAxes(operands.k, 1, 2)),
        v_(SwapAxes(operands.v, 1, 2)) {
    const Tensor scores = MatMul(q_ * scale_, SwapAxes(k_, 2, 3));
    const Tensor by_head = Reshape(scores, {scores.shape(0), heads(), queries(), k_.shape(2)});
    weights_ = Reshape(Weights(by_head), scores.shape());
    const double kept = 1 - options.dropout;
    if (kept < 1) dropout_ = BernoulliLike(weights_, kept, options.key, 1 / kept);
  }

  Tensor Output() const { return ByToken(MatMul(Dropped(weights_), v_)); }

  Attended Gradients(const Tensor& dy) const {
    const Tensor grouped = Grouped(dy);
    const Tensor dweights = Dropped(MatMul(grouped, SwapAxes(v_, 2, 3)));
    const Tensor dscores = weights_ * (dweights - Sum(dweights * weights_, 3, kKeepAxes));
    return {ByToken(MatMul(dscores, k_)) * scale_,
            SwapAxes(MatMul(SwapAxes(dscores, 2, 3), q_), 1, 2) * scale_,
            SwapAxes(MatMul(SwapAxes(Dropped(weights_), 2, 3), grouped), 1, 2)};
  }

 private:
  size_t queries() const { return operands_.q.shape(1); }
  size_t heads() const { return operands_.q.shape(2); }
  /// From [N, queries, heads, size] to [N, key heads, their heads' queries, size], and back.
  Tensor Grouped(const Tensor& x) const {
    const size_t groups = operands_.k.shape(2);
    return Reshape(SwapAxes(x, 1, 2),
                   {x.shape(0), groups, heads() / groups * queries(), x.shape(3)});
  }
  Tensor ByToken(const Tensor& x) const {
    return SwapAxes(Reshape(x, {x.shape(0), heads(), queries(), x.shape(3)}), 1, 2);
  }
  Tensor Dropped(const Tensor& x) const { return dropout_.empty() ? x : x * dropout_; }

  Tensor Weights(const Tensor& scores) const {
    Tensor visible;
    const auto also = [&](const Tensor& seen) {
      visible = visible.empty() ? seen : LogicalAnd(visible, seen);
    };
    const size_t keys = scores.shape(3);
    if (options_.causal) {
      const auto count = [&](size_t size) { return Arange(size, scores.device(), kFloat64); };
      also(LessEqual(count(keys), Unsqueeze(count(queries()) + (keys - queries()), 1)));
    }
    if (!options_.key_mask.empty()) {
      const Tensor of_key = Unsqueeze(options_.key_mask, {1, 2});
      also(NotEqual(of_key, 0));
      if (!options_.query_mask.empty()) {
        const Tensor of_query = Unsqueeze(options_.query_mask, {1, 3});
        also(LogicalOr(Equal(of_query, of_key), Equal(of_query, 0)));
      }
    }
    if (visible.empty()) return SoftmaxAlong(scores, 3);
    // −∞ would make NaN of a row that sees nothing.
    const Tensor weights =
        SoftmaxAlong(Where(visible, scores, std::numeric_limits<float>::lowest()), 3);
    return options_.key_mask.empty() ? weights : Where(visible, weights, 0);
  }

  const AttentionOptions& options_;
  const Attended& operands_;
  double scale_;
  Tensor q_, k_, v_, weights_, dropout_;
};

AttentionOptions CheckedAttention(const Attended& operands, AttentionOptions options) {
  const auto& [q, k, v] = operands;
  RequireFloating("Attend", {{"q", q}, {"k", k}, {"v", v}});
  Require(q.nDim() == 4 && k.nDim() == 4 && v.nDim() == 4 && q.shape(0) == k.shape(0) &&
              q.shape(3) == k.shape(3) && q.shape(3) > 0 &&
              std::equal(k.shape().begin(), k.shape().end() - 1, v.shape().begin()),
          "Attend: expected q [N, queries, heads, size], k [N, keys, key heads, size] and v [N, "
          "keys, key heads, any size], got {}, {} and {}",
          q.shape(), k.shape(), v.shape());
  Require(k.shape(2) > 0 && q.shape(2) % k.shape(2) == 0,
          "Attend: {} key heads do not divide {} query heads", k.shape(2), q.shape(2));
  Require(k.shape(1) >= (options.causal ? q.shape(1) : std::min<size_t>(q.shape(1), 1)),
          "Attend: {} keys are too few for {} {}queries", k.shape(1), q.shape(1),
          options.causal ? "causal " : "");
  Require(0 <= options.dropout && options.dropout < 1, "Attend: dropout must be in [0, 1), got {}",
          options.dropout);
  options.query_mask = ValidMask(options.query_mask, q);
  options.key_mask = ValidMask(options.key_mask, k);
  options.scale = options.scale.value_or(1 / std::sqrt(q.shape(3)));
  // The derivative must draw the same values, whatever has become of the step by then.
  options.key.step = options.dropout > 0 ? options.key.step.Clone(q.device()) : Tensor();
  return options;
}

Attended WithUnbrokenRows(const Attended& operands) {
  const auto rows = [](const Tensor& x) { return x.stride()[3] == 1 ? x : Contiguous(x); };
  return {rows(operands.q), rows(operands.k), rows(operands.v)};
}

Attended AttentionGradients(const AttentionOptions& options, const Attended& operands,
                            const Tensor& y, const Tensor& notes, const Tensor& dy) {
  if (IsRecording() || y.Size() == 0) return ComposedAttention(options, operands).Gradients(dy);
  const auto& [q, k, v] = operands;
  Attended gradients = {NewResult(q, q.shape()), NewResult(k, k.shape()), NewResult(v, v.shape())};
  Run("attention gradient", y, [&](Backend& backend) {
    backend.AttendGradient(options, WithUnbrokenRows(operands), y, notes, Contiguous(dy),
                           gradients);
  });
  return gradients;
}

}  // namespace

void Backend::Attend(const AttentionOptions& options, const Attended& operands, Tensor& y,
                     Tensor& /*notes*/) {
  y.CopyData(ComposedAttention(options, operands).Output());
}

void Backend::AttendGradient(const AttentionOptions& options, const Attended& operands,
                             const Tensor& /*y*/, const Tensor& /*notes*/, const Tensor& dy,
                             Attended& gradients) {
  const Attended found = ComposedAttention(options, operands).Gradients(dy);
  gradients.q.CopyData(found.q);
  gradients.k.CopyData(found.k);
  gradients.v.CopyData(found.v);
}

Tensor Attend(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  Operation op("Attend", {q, k, v});
  const AttentionOptions checked = CheckedAttention({q, k, v}, options);
  if (IsTracing()) return ComposedAttention(checked, {q, k, v}).Output();
  Tensor y = NewResult(q, {q.shape(0), q.shape(1), q.shape(2), v.shape(3)});
  Tensor notes = NewResult(q, {q.shape(0), q.shape(2), q.shape(1)});
  Run("attention", y,
      [&](Backend& b) { b.Attend(checked, WithUnbrokenRows({q, k, v}), y, notes); });
  return op.Result(
      y, [checked, notes, q = op.Save(q), k = op.Save(k), v = op.Save(v), y = op.SaveOutput(y),
          masks = std::array{op.Save(checked.query_mask), op.Save(checked.key_mask)}](
             const std::vector<Tensor>& dy, const std::vector<bool>& /*wanted*/) {
        for (const SavedTensor& mask : masks) *mask;  // Which throws if it has been changed.
        const Attended found = AttentionGradients(checked, {*q, *k, *v}, *y, notes, dy[0]);
        return std::vector{found.q, found.k, found.v};
      });
}

}  // namespace singa
