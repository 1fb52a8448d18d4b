// Attention and rotary positions.
#include <array>

#include "model/onnx/op.h"
#include "singa-like/core/nn_ops.h"

namespace singa::onnx {
namespace {

// [N, heads, tokens, size], also from [N, tokens, heads·size].
Tensor ByHead(const Call& c, size_t input, const char* heads) {
  Tensor x = c[input];
  if (x.nDim() == 4) return x;
  const auto count = static_cast<size_t>(c.Int(heads));
  Require(x.nDim() == 3 && c.Int(heads) > 0, "input {} needs 4 axes, or 3 and {}", input + 1,
          heads);
  return SwapAxes(Reshape(x, {x.shape(0), x.shape(1), count, x.shape(2) / count}), 1, 2);
}

Tensor LikeFirstInput(const Call& c, const Tensor& by_head) {
  return c[0].nDim() == 4 ? by_head : FlattenAxes(SwapAxes(by_head, 1, 2), 2);
}

// Each head of keys or values serves a run of the queries' heads.
Tensor ForHeads(const Tensor& x, size_t heads) {
  Require(x.shape(1) > 0 && heads % x.shape(1) == 0, "{} heads cannot serve {}", x.shape(1), heads);
  return FlattenAxes(Broadcast(Unsqueeze(x, 2), {x.shape(0), x.shape(1), heads / x.shape(1),
                                                 x.shape(2), x.shape(3)}),
                     1, 2);
}

Tensor Masked(const Call& c, Tensor scores) {
  const size_t keys = scores.shape(3);
  const Tensor key = Arange(keys, c.device);
  if (c.Has(3)) {
    const Tensor mask = c[3].data_type() == kBool ? Where(c[3], 0.0, -HUGE_VAL) : c[3];
    const auto missing = static_cast<int64_t>(keys - mask.shape(AxisOf(-1, mask.nDim())));
    scores =
        scores + Pad(mask.AsType(scores.data_type()), {0, missing}, PadMode::kConstant, -HUGE_VAL);
  }
  if (c.Int("is_causal") != 0) {
    const Tensor query =
        Unsqueeze(Arange(scores.shape(2), c.device), 1) + (c.Has(4) ? c[4].shape(2) : 0);
    scores = Where(LessEqual(key, query), scores, -HUGE_VAL);
  }
  return c.Has(6) ? Where(Less(key, Along(c[6], 0, 4)), scores, -HUGE_VAL) : scores;
}

Tensors Attended(const Call& c) {
  Require(!c.Has(6) || c.Int("is_causal") == 0, "is_causal with nonpad_kv_seqlen is not supported");
  const Tensor q = ByHead(c, 0, "q_num_heads");
  Tensor k = ByHead(c, 1, "kv_num_heads");
  Tensor v = ByHead(c, 2, "kv_num_heads");
  if (c.Has(4)) k = Concatenate({c[4], k}, 2);
  if (c.Has(5)) v = Concatenate({c[5], v}, 2);
  const double scale = c.Real("scale", 1 / std::sqrt(static_cast<double>(q.shape(3))));
  const double cap = c.Real("softcap", 0);
  // The scores after each step, one of which may be an output.
  Tensors scores = {MatMul(q * scale, SwapAxes(ForHeads(k, q.shape(1)), 2, 3))};
  scores.push_back(cap > 0 ? Tanh(scores[0] / cap) * cap : scores[0]);
  scores.push_back(Masked(c, scores[1]));
  scores.push_back(SoftmaxAlong(scores[2], -1));
  const Tensor y = MatMul(scores[3], ForHeads(v, q.shape(1)));
  return {LikeFirstInput(c, y), k, v,
          scores[AxisOf(c.Int("qk_matmul_output_mode"), scores.size())]};
}

Tensor Rotated(const Call& c) {
  const Tensor x = ByHead(c, 0, "num_heads");
  const auto size = static_cast<int64_t>(x.shape(3));
  const int64_t turned = c.Int("rotary_embedding_dim") > 0 ? c.Int("rotary_embedding_dim") : size;
  Require(turned <= size && turned % 2 == 0, "it cannot turn {} of {} values in pairs", turned,
          size);
  const auto angles = [&](size_t input) {
    return Unsqueeze(c.Has(3) ? IndexSelect(c[input], 0, c[3]) : c[input], 1);
  };
  const bool neighbours = c.Int("interleaved") != 0;
  const Tensor a = Stepped(x, 3, 0, turned / 2, neighbours ? 2 : 1);
  const Tensor b = Stepped(x, 3, neighbours ? 1 : turned / 2, turned / 2, neighbours ? 2 : 1);
  const Tensor cosines = angles(1);
  const Tensor sines = angles(2);
  const Tensor pairs =
      Stack({(cosines * a) - (sines * b), (sines * a) + (cosines * b)}, neighbours ? 4 : 3);
  return LikeFirstInput(c, Concatenate({FlattenAxes(pairs, 3), SliceOn(x, turned, size, 3)}, 3));
}

// Where the shapes are those of attention, the scores are never written out.
Tensor SoftmaxTimesValues(const Call& c) {
  const Tensor& q = c[0];
  const Tensor& v = c[4];
  const auto is_factor = [&](size_t i) {
    const Tensor& x = c.inputs[i].tensor;
    return x.Size() == 1 && x.nDim() <= 4 && x.device()->is_host() && !x.requires_grad();
  };
  if (q.nDim() != 4 || c[2].nDim() != 4 || SwapAxes(c[2], 2, 3).shape() != v.shape() ||
      !is_factor(1) || !is_factor(3) ||
      q.shape() != Shape{v.shape(0), v.shape(1), q.shape(2), v.shape(3)} || v.Size() == 0) {
    return MatMul(SoftmaxAlong(MatMul(q * c[1], c[2] * c[3]), -1), v);
  }
  return SwapAxes(Attend(SwapAxes(q, 1, 2), Permute(c[2], {0, 3, 1, 2}), SwapAxes(v, 1, 2),
                         {.scale = c.Number(1, 1) * c.Number(3, 1)}),
                  1, 2);
}

// clang-format off
constexpr auto kAttentionOps = std::to_array<Op>({
    {"Attention", Attended, "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision", "xxxSXXS", 4},
    {"RotaryEmbedding", SINGA_ONNX(Rotated(c)), "interleaved num_heads rotary_embedding_dim", "xssS"},
});
// clang-format on

}  // namespace

const Op* ProductOfSoftmax() {
  static constexpr Op kOp = {"attention", SINGA_ONNX(SoftmaxTimesValues(c))};
  return &kOp;
}

std::span<const Op> AttentionOps() { return kAttentionOps; }

}  // namespace singa::onnx
