// Copies, random values, element-wise functions and reductions.
#include <fmt/format.h>

#include <cmath>

#include "check/op_case.h"
#include "check/sizes.h"
#include "singa-like/core/random.h"
#include "singa-like/core/tensor_math.h"

namespace singa::check {
namespace {

void AddCopies(const Shape& shape, std::vector<OpCase>& cases) {
  const auto add = [&](const char* op, const auto& run) {
    cases.push_back({op, ToString(shape), Rounding::kNone, run});
  };
  add("copy", [=](Operands& make) {
    const Tensor x = make.Random(shape);
    return std::vector{Tensor::From(shape, x.ToVector<double>()), x.Clone(),
                       Contiguous(Transpose(x)), ChannelsLast(x),
                       SliceOn(x, 1, shape.back(), shape.size() - 1).Clone()};
  });
  add("convert", [=](Operands& make) {
    const Tensor x = make.Random(shape, -300, 300);
    return std::vector{x.AsType(kFloat32), x.AsType(kFloat64), x.AsType(kInt), x.AsType(kUChar),
                       x.AsType(kUChar).AsType(make.type())};
  });
  add("fill", [=](Operands& make) {
    const Tensor x = make.Random(shape);
    SliceOn(x, 1, shape.back(), shape.size() - 1).SetValue(2.5);
    return std::vector{x, Tensor(shape, make.device(), kUChar)};
  });
  add("gather rows", [=](Operands& make) {
    const Tensor x = make.Random(shape, 0, 255);
    const Tensor rows = make.Indices({9}, shape[0]);
    return std::vector{GatherRows(x, rows), GatherRows(x.AsType(kUChar), rows)};
  });
  cases.push_back({"random", ToString(shape), Rounding::kFew, [=](Operands& make) {
                     const RandomKey key = {5, 2, make.Of({1}, {3}).AsType(kFloat64), 1};
                     Tensor uniform = make.Random(shape);
                     Tensor normal = make.Random(shape);
                     Uniform(-1, 2, &uniform, key);
                     Gaussian(1, 0.5, &normal, key);
                     return std::vector{uniform, normal,
                                        BernoulliLike(ChannelsLast(normal), 0.25, key)};
                   }});
}

void AddMaps(MapOp op, std::vector<OpCase>& cases) {
  const auto add = [&](const std::string& shape, auto operands) {
    cases.push_back({Name(op), shape, Rounding::kFew, [=](Operands& make) {
                       const auto [x, y] = operands(make);
                       return std::vector{Map(op, x, y, -0.5, 0.75)};
                     }});
  };
  using Pair = std::pair<Operand, Operand>;
  for (const size_t size : {7, 260}) {
    add(ToString({size}), [=](Operands& make) {
      return Pair{make.Random({size}, -3, 3), make.Random({size}, -2, 2)};
    });
  }
  add("[33] and a number", [](Operands& make) { return Pair{make.Random({33}, -3, 3), 1.5}; });
  add("[2, 5, 3, 7], transposed and broadcast", [](Operands& make) {
    return Pair{Transpose(make.Random({7, 3, 5, 2})), make.Random({5, 1, 7})};
  });
  add("zeros, infinities and NaN", [](Operands& make) {
    return Pair{make.Of({5, 1}, {0, HUGE_VAL, -HUGE_VAL, NAN, 0.5}), make.Of({4}, {0, 2, -1, NAN})};
  });
}

}  // namespace

void AddElementCases(std::vector<OpCase>& cases) {
  for (const Shape& shape : {Shape{2}, {5, 257}, {3, 8, 4}, {5, 3, 2, 7}, {3, 33, 25, 24}})
    AddCopies(shape, cases);
  for (int op = 0; op < static_cast<int>(MapOp::kCount); ++op)
    AddMaps(static_cast<MapOp>(op), cases);
  cases.push_back({"element-wise function in place", "[331, 308] and [308]", Rounding::kFew,
                   [](Operands& make) {
                     Tensor x = make.Random({331, 308});
                     return std::vector{x += make.Random({308})};
                   }});

  for (const ReductionSize& size : ReductionSizes()) {
    const std::string shape = fmt::format("{} over {}", ToString(size.x), ToString(size.axes));
    cases.push_back({"sum", shape, Rounding::kFew, [=](Operands& make) {
                       const Tensor x = make.Random(size.x);
                       return std::vector{Reduce(ReduceOp::kSum, x, size.axes),
                                          Reduce(ReduceOp::kSumAbs, x, size.axes),
                                          Reduce(ReduceOp::kSumSquares, x, size.axes)};
                     }});
    cases.push_back({"extreme", shape, Rounding::kNone, [=](Operands& make) {
                       const Tensor x = make.Random(size.x, -2, -1);
                       return std::vector{Reduce(ReduceOp::kMax, x, size.axes),
                                          Reduce(ReduceOp::kMin, x, size.axes),
                                          ArgMax(make.Coarse(size.x), size.axes[0])};
                     }});
  }
}

}  // namespace singa::check
