#include "core/tensor/training_ops.h"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <vector>

#include "core/device/scalar_formulas.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/formulas.h"
#include "core/tensor/layout.h"
#include "core/tensor/product_ops.h"

namespace singa {
namespace {

void RequireScores(const char* op, const Tensor& x, const Tensor& target) {
  RequireFloating(op, {{"the prediction", x}});
  Require(x.nDim() == 2 && x.shape(1) > 0, "{}: expected predictions [N, K], got {}", op,
          x.shape());
  RequireSameDevice(op, {{"the prediction", x}, {"the target", target}});
  if (target.data_type() == kInt) return RequireShape(op, {"the labels", target}, {x.shape(0)});
  RequireAlike(op, {{"the prediction", x}, {"the target", target}});
  RequireShape(op, {"the target", target}, x.shape());
}

void RequireFloat64s(const char* op, const Tensor& beside, const Argument& vector, size_t size) {
  RequireSameDevice(op, {{"a tensor", beside}, vector});
  const Tensor& x = vector.tensor;
  Require(x.empty() || (x.data_type() == kFloat64 && x.Size() == size && x.is_contiguous()),
          "{}: {} must be {} float64 in a row", op, vector.name, size);
}

void Conform(UpdateItem& item, int states) {
  RequireFloating("update", {{"the parameter", item.value}, {"its gradient", item.gradient}});
  RequireShape("update", {"the gradient", item.gradient}, item.value.shape());
  Require(IsDense(item.value), "update: the parameter is a view with gaps; Clone it first");
  item.gradient = WithStrides(item.gradient, item.value.stride());
  for (const Tensor& state : std::span(item.state).first(states)) {
    RequireAlike("update", {{"the parameter", item.value}, {"its state", state}});
    RequireShape("update", {"the state", state}, item.value.shape());
    Require(state.has_strides(item.value.stride()), "update: the state is laid out otherwise");
  }
}

// [N, K], with a 1 at each label. The row of a label that is no class has none.
Tensor MarksOf(const Tensor& labels, const Tensor& x) {
  return Equal(Unsqueeze(labels, 1), Arange(x.shape(1), x.device())).AsType(x.data_type());
}

}  // namespace

void Backend::ComputeLoss(const LossSpec& spec, const Tensor& x, const Tensor& target,
                          Tensor& losses, Tensor& gradient) {
  using composed::Value;
  const bool labelled = target.data_type() == kInt;
  const Tensor wanted = labelled ? MarksOf(target, x) : target;
  const Tensor largest = Max(x, 1, kKeepAxes);
  const Tensor total = Sum(wanted, 1, kKeepAxes);
  const composed::SoftmaxRow<Value> row = {largest, Log(Sum(Exp(x - largest), 1, kKeepAxes)),
                                           total};
  Value slopes;
  Tensor terms;
  VisitEnum<composed::kLastLossKind>(spec.kind, [&]<LossKind kKind>() {
    terms = composed::LossTerm<kKind, Value>(x, wanted, row, &slopes).tensor;
  });
  const auto usable = [&](const Tensor& values) {
    if (!labelled) return values;
    const Tensor known = Where(total, values, NAN);
    return spec.ignore_label ? Where(Unsqueeze(target, 1) == *spec.ignore_label, 0, known) : known;
  };
  losses.CopyData(usable(Sum(terms, 1, kKeepAxes)));
  if (!gradient.empty()) gradient.CopyData(usable(slopes.tensor * spec.gradient_scale));
}

void Backend::ComputeHits(const Tensor& x, const Tensor& labels, size_t top_k, Tensor& hits) {
  const Tensor marks = MarksOf(labels, x);
  const Tensor own = Sum(Where(marks, x, 0), 1, kKeepAxes);
  const Tensor earlier = singa::CumSum(marks, 1) == 0;
  // NOLINTNEXTLINE(misc-redundant-expression): true of NaN.
  const Tensor rank = Sum(Where(x != x, HUGE_VAL, (x > own) + (x == own) * earlier), 1);
  hits.CopyData((rank < top_k) * Sum(marks, 1));
}

void Backend::Tally(const Tensor& losses, const Tensor& hits, const Tensor& counted,
                    Tensor& totals) {
  std::vector<double> entries = totals.ToVector<double>();
  TallyStep(Sum(losses), hits.empty() ? 0 : Sum(hits),
            counted.empty() ? losses.Size() : counted.Item(), entries.data());
  totals.CopyDataFromHostPtr(entries.data(), entries.size());
}

void Backend::Update(const UpdateSettings& settings, std::span<UpdateItem> items,
                     const Tensor& clock, const Tensor& halted) {
  if (!halted.empty() && halted.Item() != 0) return;
  const std::vector<double> now =
      clock.empty() ? std::vector<double>(kClockEntries, 1) : clock.ToVector<double>();
  VisitEnum<composed::kLastUpdateRule>(settings.rule, [&]<UpdateRule kRule>() {
    for (UpdateItem& item : items) {
      const composed::Updater<kRule, composed::Value> update(
          settings, now[kClockStep], now[kClockRate] * item.rate, item.decay, item.gradient_scale);
      std::array<composed::Value, kMaxStates> state;
      std::ranges::copy(item.state, state.begin());
      item.value.CopyData(update(item.value, item.gradient, state.data()).tensor);
      for (int k = 0; k < StateCount(kRule); ++k) item.state[k].CopyData(state[k].tensor);
    }
  });
}

Tensor ComputeLoss(const LossSpec& spec, const Tensor& x, const Tensor& target, Tensor* gradient) {
  RequireScores("loss", x, target);
  Tensor losses = NewResult(x, {x.shape(0)});
  Tensor dx = gradient != nullptr ? NewResult(x, x.shape()) : Tensor();
  Run("loss", losses, [&](Backend& backend) {
    backend.ComputeLoss(spec, Contiguous(x), Contiguous(target), losses, dx);
  });
  if (gradient != nullptr) *gradient = dx;
  return losses;
}

AffineLoss ComputeAffineLoss(const LossSpec& spec, const Tensor& x, const Tensor& weight,
                             const Tensor& bias, const Tensor& labels, const Tensor& divisor,
                             bool param_gradients) {
  // Each block reads the weight twice and adds to its gradient, which this many rows pay for.
  constexpr size_t kLeastRows = 256;
  const size_t scores_at_once = size_t{1} << (x.device()->is_host() ? 21U : 27U);
  const size_t rows = x.shape(0);
  const size_t blocks =
      std::max<size_t>(1, rows / std::max(kLeastRows, scores_at_once / weight.shape(1)));
  const auto divided = [&](const Tensor& t) { return divisor.empty() ? t : t / divisor; };

  AffineLoss result = {NewResult(x, {rows}), NewResult(x, {rows}), NewResult(x, x.shape())};
  if (param_gradients) result.dweight = Tensor::UninitializedLike(weight);
  for (size_t block = 0; block < blocks; ++block) {
    const auto part = [&](const Tensor& t) {
      return SliceRows(t, rows * block / blocks, rows * (block + 1) / blocks);
    };
    Tensor scores = Affine(part(x), weight, bias);
    part(result.hits).CopyData(ComputeHits(scores, part(labels), 1));
    Tensor losses = part(result.losses);
    Run("loss", losses, [&](Backend& backend) {
      backend.ComputeLoss(spec, scores, Contiguous(part(labels)), losses, scores);
    });
    const Tensor& dscores = scores;
    part(result.dx).CopyData(divided(Mult(dscores, Transpose(weight))));
    if (!param_gradients) continue;

    const double earlier = block == 0 ? 0 : 1;
    if (IsColumnMajor(weight)) {
      Tensor turned = Transpose(result.dweight);
      Mult(1, Transpose(dscores), divided(part(x)), earlier, &turned);
    } else {
      Mult(1, Transpose(divided(part(x))), dscores, earlier, &result.dweight);
    }
    if (bias.empty()) continue;
    const Tensor dbias = divided(Sum(dscores, 0));
    result.dbias = block == 0 ? dbias : result.dbias + dbias;
  }
  return result;
}

Tensor ComputeHits(const Tensor& x, const Tensor& labels, size_t top_k) {
  RequireScores("accuracy", x, labels);
  Require(labels.data_type() == kInt, "accuracy: labels must be int32");
  Tensor hits = NewResult(x, {x.shape(0)});
  Run("accuracy", hits, [&](Backend& backend) {
    backend.ComputeHits(Contiguous(x), Contiguous(labels), top_k, hits);
  });
  return hits;
}

void Tally(const Tensor& losses, const Tensor& hits, const Tensor& counted, Tensor* totals) {
  RequireFloating("tally", {{"the losses", losses}, {"the hits", hits, kOptional}});
  RequireShape("tally", {"the hits", hits, kOptional}, losses.shape());
  RequireFloat64s("tally", losses, {"the count", counted, kOptional}, 1);
  RequireFloat64s("tally", losses, {"the totals", *totals}, kTotalsEntries);
  Run("tally", *totals, [&](Backend& backend) {
    backend.Tally(Contiguous(losses), Contiguous(hits), counted, *totals);
  });
}

void Update(const UpdateSettings& settings, std::span<UpdateItem> items, const Tensor& clock,
            const Tensor& halted) {
  for (UpdateItem& item : items) {
    Conform(item, StateCount(settings.rule));
    RequireFloat64s("update", item.value, {"the clock", clock, kOptional}, kClockEntries);
    RequireFloat64s("update", item.value, {"the halt flag", halted, kOptional}, 1);
  }
  // One pass takes items of one type and device. A tensor that comes again waits for the next.
  for (auto next = items.begin(); next != items.end();) {
    std::vector<UpdateItem> pass;
    std::unordered_set<const void*> written;
    const Tensor& first = next->value;
    for (; next != items.end(); ++next) {
      const Tensor& value = next->value;
      if (value.Size() == 0) continue;
      if (value.data_type() != first.data_type() || value.device() != first.device()) break;
      if (!written.insert(value.address()).second) break;
      pass.push_back(*next);
    }
    if (pass.empty()) continue;
    Run(settings.rule == UpdateRule::kBlend ? "running statistics" : "optimizer", pass[0].value,
        [&](Backend& backend) { backend.Update(settings, pass, clock, halted); });
  }
}

}  // namespace singa
