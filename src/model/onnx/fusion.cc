// Patterns of steps that one kernel does in one pass. Each is found at its last step.
#include <algorithm>
#include <numbers>
#include <ranges>

#include "model/onnx/program.h"

namespace singa::onnx {
namespace {

class Fuser {
 public:
  Fuser(Block& block, const std::map<size_t, Tensor>& constants,
        const std::function<bool(size_t)>& is_weight)
      : constants_(constants), is_weight_(is_weight) {
    for (const size_t value : block.outputs) ++readers_[value];
    for (const Step& step : block.steps) ForReads(step, [&](size_t value) { ++readers_[value]; });
  }

  // The steps that it takes over stay, unread.
  void Visit(Step& step) {
    if (step.outputs.size() != 1) return;
    for (size_t i = 0; i < 2; ++i) {
      if (step.Is("Mul")) JoinActivation(step, step.inputs[i], step.inputs[1 - i]);
      if (step.Is("Add")) JoinAddend(step, step.inputs[i], step.inputs[1 - i]);
    }
    if (step.Is("MatMul")) JoinAttention(step);
    if (step.Is("Conv")) JoinGate(step);
    if (step.Is("Relu") || step.Is("Clip")) JoinBounds(step);
    JoinFunction(step);
    makers_[step.outputs[0]] = &step;
  }

 private:
  // The step of this op that makes a value, which nothing else reads.
  const Step* Maker(size_t value, std::string_view op) const {
    const auto found = makers_.find(value);
    return found != makers_.end() && found->second->Is(op) && readers_.at(value) == 1
               ? found->second
               : nullptr;
  }

  std::optional<double> NumberIn(size_t value) const {
    const auto found = constants_.find(value);
    return found != constants_.end() && found->second.nDim() == 0
               ? std::optional(found->second.Item())
               : std::nullopt;
  }
  bool Holds(size_t value, double number) const {
    return std::abs(NumberIn(value).value_or(0) - number) < 1e-7;
  }

  // x, if `value` is x op `number`, and otherwise kAbsent.
  size_t Before(size_t value, std::string_view op, double number) const {
    const Step* step = Maker(value, op);
    if (step == nullptr) return kAbsent;
    if (Holds(step->inputs[1], number)) return step->inputs[0];
    return op != "Div" && Holds(step->inputs[0], number) ? step->inputs[1] : kAbsent;
  }

  // x, if `value` is 1 + erf(x/√2).
  size_t BeforeErf(size_t value) const {
    const Step* erf = Maker(Before(value, "Add", 1), "Erf");
    return erf != nullptr ? Before(erf->inputs[0], "Div", std::numbers::sqrt2) : kAbsent;
  }

  // Swish, and GELU with its factor of a half in any of three places.
  void JoinActivation(Step& step, size_t a, size_t b) {
    const auto become = [&](std::string_view op, size_t x) {
      if (x == kAbsent) return;
      step = {step.node, FindOp(op), {x}, step.outputs};
      --readers_[x];  // The pattern read it twice.
    };
    if (const Step* gate = Maker(b, "Sigmoid"); gate != nullptr && gate->inputs[0] == a)
      return become("Swish", a);
    if (BeforeErf(Before(b, "Mul", 0.5)) == a) return become("Gelu", a);
    if (BeforeErf(b) != kAbsent && BeforeErf(b) == Before(a, "Mul", 0.5))
      return become("Gelu", BeforeErf(b));
    const Step* product = Holds(b, 0.5) ? Maker(a, "Mul") : nullptr;
    if (product != nullptr && BeforeErf(product->inputs[1]) == product->inputs[0])
      become("Gelu", product->inputs[0]);
  }

  // As PyTorch writes it where there is no mask.
  void JoinAttention(Step& step) const {
    const Step* softmax = Maker(step.inputs[0], "Softmax");
    if (softmax == nullptr || softmax->node->attribute_size() != 1 ||
        softmax->node->attribute(0).i() != -1)
      return;
    const Step* scores = Maker(softmax->inputs[0], "MatMul");
    if (scores == nullptr || is_weight_(step.inputs[1])) return;
    const Step* q = Maker(scores->inputs[0], "Mul");
    const Step* k = Maker(scores->inputs[1], "Mul");
    if (q == nullptr || k == nullptr) return;
    step = {step.node,
            ProductOfSoftmax(),
            {q->inputs[0], q->inputs[1], k->inputs[0], k->inputs[1], step.inputs[1]},
            step.outputs};
  }

  // A product by a weight that has no ending yet.
  const Step* OpenProduct(size_t value) const {
    for (const char* op : {"Conv", "MatMul", "Gemm"}) {
      const Step* step = Maker(value, op);
      if (step != nullptr && is_weight_(step->inputs[1]) && !step->ending.is_bounded() &&
          !step->ending.function)
        return step;
    }
    return nullptr;
  }

  static void TakeOver(Step& step, Step product) {
    product.outputs = step.outputs;
    step = std::move(product);
  }

  void JoinAddend(Step& step, size_t sums, size_t addend) const {
    const Step* product = OpenProduct(sums);
    if (product == nullptr || product->addends.size() == 2) return;
    TakeOver(step, *product);
    step.addends.push_back(addend);
  }

  void JoinBounds(Step& step) const {
    const Step* product = OpenProduct(step.inputs[0]);
    const bool clips = step.Is("Clip");
    if (product == nullptr || (clips && step.inputs.size() != 3)) return;
    const std::optional<double> low = clips ? NumberIn(step.inputs[1]) : 0;
    const std::optional<double> high = clips ? NumberIn(step.inputs[2]) : HUGE_VAL;
    if (!low || !high || !(*low <= *high)) return;
    TakeOver(step, *product);
    step.ending.low = *low;
    step.ending.high = *high;
  }

  static std::optional<Pointwise> FunctionOf(const Step& step) {
    if (step.op == nullptr) return std::nullopt;
    const Call c = {.node = *step.node};
    return At(PlaceOf(*step.node), [&] { return ActivationOf(step.op->name, c); });
  }

  void JoinFunction(Step& step) const {
    const std::optional<Pointwise> function = FunctionOf(step);
    const Step* product = function ? OpenProduct(step.inputs[0]) : nullptr;
    if (product == nullptr) return;
    TakeOver(step, *product);
    step.ending.function = function;
  }

  // The product with which squeeze-and-excite ends. Its second factor becomes a fourth input.
  void JoinGate(Step& step) const {
    const Step* product = Maker(step.inputs[0], "Mul");
    if (product == nullptr || step.inputs.size() > 3 ||
        std::ranges::any_of(product->inputs, is_weight_))
      return;
    step.inputs.resize(3, kAbsent);
    step.inputs[0] = product->inputs[0];
    step.inputs.push_back(product->inputs[1]);
  }

  const std::map<size_t, Tensor>& constants_;
  const std::function<bool(size_t)>& is_weight_;
  std::map<size_t, size_t> readers_;
  std::map<size_t, const Step*> makers_;
};

}  // namespace

void Fuse(Block& block, const std::map<size_t, Tensor>& constants,
          const std::function<bool(size_t)>& is_weight) {
  Fuser fuser(block, constants, is_weight);
  for (Step& step : block.steps) fuser.Visit(step);

  std::set<size_t> needed(block.outputs.begin(), block.outputs.end());
  std::vector<Step> kept;
  for (Step& step : std::views::reverse(block.steps)) {
    if (std::ranges::none_of(step.outputs, [&](size_t value) { return needed.contains(value); }))
      continue;
    ForReads(step, [&](size_t value) { needed.insert(value); });
    kept.push_back(std::move(step));
  }
  block.steps.assign(kept.rbegin(), kept.rend());
}

}  // namespace singa::onnx
