#include <algorithm>
#include <cmath>

#include "core/tensor/training_ops.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

// One weight under PyTorch's formulas.
struct ReferenceWeight {
  double w = 0;
  double first = 0;
  double second = 0;
  double largest = 0;

  void Step(const UpdateSettings& s, double g, double rate, double decay, int step) {
    using enum UpdateRule;
    if (s.rule == kAdamW) {
      w *= 1 - rate * decay;
    } else {
      g += decay * w;
    }
    w -= rate * Direction(s, g, step);
  }

  double Direction(const UpdateSettings& s, double g, int step) {
    switch (s.rule) {
      using enum UpdateRule;
      case kSgd:
        return g;
      case kBlend:
        return w - g;
      case kMomentum:
        return first = s.momentum * first + g;
      case kNesterov:
        first = s.momentum * first + g;
        return g + s.momentum * first;
      case kAdagrad:
        second += g * g;
        return g / (std::sqrt(second) + s.delta);
      case kRmsProp:
        second = s.beta_2 * second + (1 - s.beta_2) * g * g;
        return first = s.momentum * first + g / (std::sqrt(second) + s.delta);
      case kAdam:
      case kAdamW:
      case kAmsGrad:
        first = s.beta_1 * first + (1 - s.beta_1) * g;
        second = s.beta_2 * second + (1 - s.beta_2) * g * g;
        largest = s.rule == kAmsGrad ? std::max(largest, second) : second;
        return first / (1 - std::pow(s.beta_1, step)) /
               (std::sqrt(largest / (1 - std::pow(s.beta_2, step))) + s.delta);
    }
    return kNaN;
  }
};

std::vector<UpdateSettings> EveryUpdateRule() {
  std::vector<UpdateSettings> all;
  for (int rule = 0; rule <= static_cast<int>(UpdateRule::kBlend); ++rule) {
    all.push_back({static_cast<UpdateRule>(rule), 0.7, 0.8, 0.6, 0.01});
  }
  return all;
}

class Updates : public DeviceTest {
 protected:
  Tensor Float64s(const Values& values) const {
    return Tensor::From({values.size()}, values, device());
  }
  Tensor Clock(int step, double rate) const {
    Values clock(kClockEntries);
    clock[kClockStep] = step;
    clock[kClockRate] = rate;
    return Float64s(clock);
  }

  UpdateItem Item(UpdateRule rule, const Shape& shape) {
    UpdateItem item = {ChannelsLast(Random(shape)), Random(shape)};
    for (int i = 0; i < StateCount(rule); ++i) {
      item.state[i] = Tensor::UninitializedLike(item.value);
      item.state[i].SetValue(0);
    }
    return item;
  }

  void Check(const UpdateSettings& settings, const std::vector<Shape>& shapes, int steps) {
    std::vector<UpdateItem> items;
    std::vector<std::vector<ReferenceWeight>> references;
    for (const Shape& shape : shapes) {
      UpdateItem& item = items.emplace_back(Item(settings.rule, shape));
      if (items.size() % 2 == 0) {
        item.rate = 0.5;
        item.decay = settings.rule == UpdateRule::kBlend ? 0 : 0.1;
        item.gradient_scale = 1.5;
      }
      references.emplace_back();
      for (const double w : ValuesOf(item.value)) references.back().push_back({w});
    }
    for (int step = 1; step <= steps; ++step) {
      const double rate = 0.1 / step;
      for (UpdateItem& item : items) item.gradient = Random(item.value.shape());
      Update(settings, items, Clock(step, rate), Float64s({0}));
      for (size_t i = 0; i < items.size(); ++i) {
        const UpdateItem& item = items[i];
        Values values = ValuesOf(item.gradient);
        for (size_t j = 0; j < values.size(); ++j) {
          references[i][j].Step(settings, item.gradient_scale * values[j], rate * item.rate,
                                item.decay, step);
          values[j] = references[i][j].w;
        }
        EXPECT_TRUE(Near(item.value, values, tolerance()))
            << "UpdateRule " << static_cast<int>(settings.rule) << ", step " << step;
      }
    }
  }
};
SINGA_DEVICE_SUITE(Updates);

TEST_P(Updates, FollowTheirFormulasOverSeveralSteps) {
  std::vector<Shape> shapes = {{0}, {2, 3, 2, 2}};
  for (const size_t size : kAwkwardSizes) shapes.push_back({size});
  for (const UpdateSettings& settings : EveryUpdateRule()) Check(settings, shapes, 4);
  Check({.rule = UpdateRule::kAdam}, shapes, 4);
}

TEST_P(Updates, SplitLargeWorkAndManyItems) {
  std::vector<Shape> shapes(300, {3});
  shapes[40] = {70001};
  shapes[91] = {33333};
  Check({.rule = UpdateRule::kNesterov, .momentum = 0.9}, shapes, 2);
}

TEST_P(Updates, WithoutAClockTakeTheFirstStepAtRateOne) {
  std::array items = {Item(UpdateRule::kAdam, {7})};
  items[0].rate = 0.25;
  const Tensor expected = items[0].value - 0.25 * Sign(items[0].gradient);
  const uint64_t version = items[0].value.version();
  Update({.rule = UpdateRule::kAdam, .delta = 0}, items, {}, {});
  EXPECT_TRUE(Near(items[0].value, expected, tolerance()));
  EXPECT_GT(items[0].value.version(), version);
}

TEST_P(Updates, ChangeNothingWhenHalted) {
  for (const UpdateSettings& settings : EveryUpdateRule()) {
    std::array items = {Item(settings.rule, {33})};
    const Tensor before = items[0].value.Clone();
    items[0].gradient.SetValue(kNaN);
    Update(settings, items, Clock(1, 0.1), Float64s({1}));
    EXPECT_TRUE(SameBits(items[0].value, before));
    for (int i = 0; i < StateCount(settings.rule); ++i) {
      EXPECT_TRUE(Near(items[0].state[i], Values(33, 0)));
    }
  }
}

TEST_P(Updates, RefuseItemsThatDoNotFit) {
  std::array items = {Item(UpdateRule::kSgd, {3})};
  EXPECT_THROW(Update({.rule = UpdateRule::kAdam}, items, {}, {}), InputError);
  items[0].gradient = Random({4});
  EXPECT_THROW(Update({}, items, {}, {}), InputError);
}

}  // namespace
}  // namespace singa::test
