// Attention, the norms of rows, embeddings, and the loss that is fused with a product.
#include <fmt/format.h>

#include "check/op_case.h"
#include "core/tensor/token_ops.h"
#include "core/tensor/training_ops.h"
#include "singa-like/core/autograd.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_index.h"

namespace singa::check {
namespace {

enum class Marks { kNone, kPadded, kPacked };

struct AttentionCase {
  size_t samples, queries, keys, heads, key_heads, size, value_size;
  bool causal = false;
  Marks marks = Marks::kNone;
  double dropout = 0;
};

// Row 0 is padded at its end, row 1 at its start, and row 2 throughout.
Tensor MaskOf(Marks marks, size_t samples, size_t tokens, const Operands& make) {
  if (marks == Marks::kNone) return {};
  std::vector<int32_t> mask(samples * tokens);
  for (size_t i = 0; i < std::min<size_t>(samples, 2) * tokens; ++i) {
    const size_t real = tokens - (tokens / 3);
    const size_t place = i < tokens ? i : i - tokens - (tokens - real);
    if (place < real)
      mask[i] = static_cast<int32_t>(marks == Marks::kPacked ? 1 + (3 * place / real) : 1);
  }
  return Tensor::From({samples, tokens}, mask, make.device());
}

std::vector<Tensor> AttentionOf(const AttentionCase& c, Operands& make) {
  const Tensor q = make.Variable({c.samples, c.queries, c.heads, c.size});
  const Tensor k = SwapAxes(make.Variable({c.samples, c.key_heads, c.keys, c.size}), 1, 2);
  const Tensor v = make.Variable({c.samples, c.keys, c.key_heads, c.value_size});
  return {Attend(q, k, v,
                 {.causal = c.causal,
                  .query_mask = MaskOf(c.marks, c.samples, c.queries, make),
                  .key_mask = MaskOf(c.marks, c.samples, c.keys, make),
                  .dropout = c.dropout,
                  .key = {.seed = 7, .stream = 1, .first_sample = 2}})};
}

/// The first derivatives by the kernels. A case with variables records them, and so composes them.
template <class Compute>
std::vector<Tensor> ByKernels(Operands& make, const Compute& compute) {
  Operands own(make.device(), make.type());
  std::vector<Tensor> results = compute(own);
  std::vector<Tensor> weights;
  weights.reserve(results.size());
  for (const Tensor& y : results) weights.push_back(make.Random(y.shape()));
  const auto gradients = Grad(results, own.variables(), {.output_gradients = weights});
  for (Tensor& y : results) y = y.Detach();
  results.insert(results.end(), gradients.begin(), gradients.end());
  return results;
}

std::vector<Tensor> RowNorms(size_t rows, size_t width, Operands& make) {
  const Tensor x = make.Variable({rows, width}, 2, 4);
  const Tensor scale = make.Variable({width});
  return {LayerNormalize(x, {width}, scale, make.Variable({width}), 0.01),
          LayerNormalize(x, {width}, {}, {}, 0.01), RmsNormalize(x, {width}, scale)};
}

std::vector<Tensor> FusedLoss(size_t rows, size_t width, size_t classes, Operands& make) {
  const Tensor x = make.Coarse({rows, width});
  const Tensor labels = make.Indices({rows}, classes);
  const LossSpec spec = {.ignore_label = 1, .gradient_scale = 0.5};
  const AffineLoss plain = ComputeAffineLoss(spec, x, make.Coarse({width, classes}),
                                             make.Coarse({classes}), labels, {}, true);
  const AffineLoss tied = ComputeAffineLoss(spec, x, Transpose(make.Coarse({classes, width})), {},
                                            labels, make.Of({}, {3}), true);
  return {plain.losses, plain.dx, plain.dweight, plain.dbias, tied.losses, tied.dx, tied.dweight};
}

}  // namespace

void AddTokenCases(std::vector<OpCase>& cases) {
  const auto add = [&](const char* op, const std::string& shape, bool small, const auto& compute) {
    cases.push_back({op, shape, Rounding::kDerivatives,
                     [=](Operands& make) { return ByKernels(make, compute); }});
    if (small) cases.push_back({op, shape + ", with derivatives", Rounding::kDerivatives, compute});
  };
  for (const AttentionCase& c :
       std::initializer_list<AttentionCase>{{1, 1, 1, 1, 1, 1, 1},
                                            {2, 5, 5, 2, 2, 3, 3, true},
                                            {3, 4, 7, 4, 2, 3, 2, false, Marks::kPadded},
                                            {3, 9, 9, 2, 1, 2, 2, true, Marks::kPacked, 0.25},
                                            {1, 1, 131, 6, 2, 8, 8, true},
                                            {1, 35, 101, 3, 3, 17, 33, true},
                                            {3, 131, 131, 2, 2, 7, 7, false, Marks::kPacked},
                                            {3, 99, 99, 2, 1, 40, 5, true, Marks::kPadded, 0.25},
                                            {2, 33, 197, 1, 1, 16, 16, false, Marks::kPacked}}) {
    constexpr std::array kMarks = {"", ", padded", ", packed"};
    add("attention",
        fmt::format("{} x {} queries, {} keys, {}/{} heads of {}{}{}{}", c.samples, c.queries,
                    c.keys, c.heads, c.key_heads, c.size, c.causal ? ", causal" : "",
                    kMarks.at(static_cast<size_t>(c.marks)), c.dropout > 0 ? ", dropout" : ""),
        c.keys < 10, [=](Operands& make) { return AttentionOf(c, make); });
  }
  for (const Shape& shape : {Shape{3, 1}, {4, 7}, {131, 33}, {2, 1031}}) {
    add("layer and RMS norm", ToString(shape), shape[0] == 4,
        [=](Operands& make) { return RowNorms(shape[0], shape[1], make); });
  }
  for (const Shape& shape : {Shape{2, 3, 2, 2}, {2, 67, 3, 34}}) {
    add("rotary positions", ToString(shape), shape[1] == 3, [=](Operands& make) {
      return std::vector{RotatePositions(make.Variable(shape), 1000, 500)};
    });
  }
  cases.push_back({"embedding", "[3, 67] of [11, 33]", Rounding::kFew, [](Operands& make) {
                     Tensor table = make.Random({11, 33});
                     const Tensor ids = ValidIds(make.Indices({3, 67}, 11), table);
                     const Tensor rows = Embed(ids, table);
                     AddToRows(ids, make.Random(rows.shape()), &table);
                     return std::vector{rows, table,
                                        PositionsIn(MaskOf(Marks::kPacked, 3, 67, make))};
                   }});
  for (const Shape& shape : {Shape{5, 3, 2}, {67, 9, 131}}) {
    cases.push_back(
        {"product with loss", ToString(shape), Rounding::kDerivatives,
         [=](Operands& make) { return FusedLoss(shape[0], shape[1], shape[2], make); }});
  }
}

}  // namespace singa::check
