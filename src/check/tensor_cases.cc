// The tensor library's operations with their first and second derivatives, and exact integers.
#include "check/op_case.h"
#include "singa-like/core/grid_ops.h"
#include "singa-like/core/tensor_compat.h"
#include "singa-like/core/tensor_index.h"

namespace singa::check {
namespace {

using Results = std::vector<Tensor>;
using OfOne = std::function<Results(const Tensor& x, Operands& make)>;

/// Adds cases of one variable, which is row-major in one and a transposed view in the other.
struct VariableCases {
  void operator()(const std::string& op, const Shape& shape, const OfOne& compute, double low = -1,
                  double high = 1) const {
    for (const bool turned : {false, true}) {
      cases.push_back({op, ToString(shape) + (turned ? ", transposed" : "") + ", with derivatives",
                       Rounding::kDerivatives, [=](Operands& make) {
                         const Tensor x = make.Variable(
                             turned ? Shape(shape.rbegin(), shape.rend()) : shape, low, high);
                         return compute(turned ? Transpose(x) : x, make);
                       }});
    }
  }

  std::vector<OpCase>& cases;
};

using X = const Tensor&;

void AddMapDerivatives(const VariableCases& add) {
  for (int number = 0; number < static_cast<int>(MapOp::kCount); ++number) {
    const auto op = static_cast<MapOp>(number);
    const bool positive =
        op == MapOp::kPow || op == MapOp::kSqrt || op == MapOp::kRsqrt || op == MapOp::kLog;
    const double low = op == MapOp::kAcosh ? 1.5 : positive ? 0.5 : -0.7;
    add(
        Name(op), {3, 2, 7},
        [=](X x, Operands& make) -> Results {
          return {Map(op, x, make.Variable({2, 1}, 0.7, 1.3), -0.25, 0.5),
                  Map(op, x, 1.5, -0.25, 0.5)};
        },
        low, low + 1.4);
  }
  add("a number's power", {9},
      [](X x, Operands& /*make*/) -> Results { return {Pow(2, x), Pow(x, 3), 1 / (x + 2)}; });
  add("where", {4, 9}, [](X x, Operands& make) -> Results {
    return {Where(Less(make.Coarse({4, 1}), 0), x, make.Variable({9})),
            Where(Less(make.Coarse({9}), 0), 2, x),
            Clip(x, make.Variable({9}, -0.6, -0.3), Operand(0.5))};
  });
  add("activations", {3, 11},
      [](X x, Operands& /*make*/) -> Results { return {Gelu(x), Gelu(x, true), SoftPlus(x)}; });
  add("write in place", {5, 4}, [](X x, Operands& make) -> Results {
    Tensor y = x + 1;
    y += make.Variable({4});
    IndexAssign(&y, {Range{1, {}, 2}}, make.Variable({4}));
    IndexAssign(&y, {make.Indices({3}, 5), 1}, make.Variable({3}));
    return {y};
  });
}

void AddReductionDerivatives(const VariableCases& add) {
  for (const auto& named :
       {std::pair<const char*, Axes>("all axes", {}), {"an axis", 1}, {"two axes", {0, -1}}}) {
    const Axes axes = named.second;
    const std::string over = std::string(" over ") + named.first;
    add("sum and mean" + over, {3, 5, 2}, [=](X x, Operands& /*make*/) -> Results {
      return {Sum(x, axes), Mean(x, axes, kKeepAxes), Prod(x, axes)};
    });
    add("extremes" + over, {3, 5, 2}, [=](X x, Operands& /*make*/) -> Results {
      return {Max(x, axes), Min(x, axes, kKeepAxes)};
    });
    add("spread" + over, {3, 5, 2}, [=](X x, Operands& /*make*/) -> Results {
      return {Var(x, axes), Std(x, axes, kKeepAxes, 0), LogSumExp(x, axes), Norm(x, 2, axes),
              Norm(x, 3, axes)};
    });
  }
  for (const int64_t axis : {0, 1, 2}) {
    const std::string along = fmt::format(" along axis {}", axis);
    add("running sums" + along, {3, 4, 5},
        [=](X x, Operands& /*make*/) -> Results { return {CumSum(x, axis) / 2}; });
    add("softmax" + along, {3, 4, 19}, [=](X x, Operands& /*make*/) -> Results {
      return {SoftmaxAlong(x, axis), LogSoftmax(x, axis)};
    });
    add("order" + along, {3, 4, 19}, [=](X x, Operands& /*make*/) -> Results {
      const auto [largest, places] = TopK(x, 2, axis);
      return {largest, places, TopK(x, 1, axis, false).first, Sort(x, axis).first, ArgMin(x, axis)};
    });
  }
}

void AddArrangementDerivatives(const VariableCases& add) {
  add("views", {2, 3, 4}, [](X x, Operands& /*make*/) -> Results {
    return {ReshapeTo(x, {4, -1}),
            Permute(x, {2, 0, 1}),
            Squeeze(Unsqueeze(x, {0, 2}), 0),
            Expand(Unsqueeze(x, 1), {-1, 2, -1, -1}),
            SplitOn(x, {1, 3}, -1)[1],
            Diagonal(SliceOn(x, 0, 3, 2), 1, 2),
            ChannelsLast(x),
            x.AsType(kFloat64).AsType(x.data_type())};
  });
  add("copies", {2, 3, 4}, [](X x, Operands& make) -> Results {
    return {Concatenate({x, make.Variable({2, 1, 4}), x}, 1),
            Stack({x, -x}, -1),
            Tile(x, {2, 1}),
            Flip(x, {0, 2}),
            Tril(x, 1),
            Triu(x)};
  });
  add("pad", {2, 4, 5}, [](X x, Operands& /*make*/) -> Results {
    using enum PadMode;
    return {Pad(x, {1, -2, 2, 0}, kConstant, 0.5), Pad(x, {2, 1, 1, 3}, kReflect),
            Pad(x, {3, 0}, kReplicate), Pad(x, {1, 2}, kCircular)};
  });
  add("indexing", {4, 5, 3}, [](X x, Operands& make) -> Results {
    return {Index(x, {-1, Range{{}, {}, -2}, NewAxis{}}), Index(x, {Ellipsis{}, Range{0, 3, 2}}),
            Index(x, {make.Indices({2, 3}, 4), Range{}, make.Indices({3}, 3)}),
            Index(x, {Range{}, Less(make.Coarse({5, 3}), 0)}),
            IndexSelect(x, 1, make.Indices({7}, 5))};
  });
  for (const int64_t axis : {0, 1}) {
    add(fmt::format("gather and scatter along axis {}", axis), {5, 5},
        [=](X x, Operands& make) -> Results {
          const Tensor places = make.Indices({4, 5}, 3);  // Most are taken twice.
          const Tensor values = make.Variable({4, 5});
          return {Gather(x, axis, places), Scatter(x, axis, places, values),
                  ScatterAdd(x, axis, places, values),
                  IndexAdd(x, axis, make.Indices({5}, 2), x / 2)};
        });
  }
}

void AddProductDerivatives(const VariableCases& add) {
  add(
      "batch of products", {2, 3, 4, 5},
      [](X x, Operands& make) -> Results {
        const auto factor = [&](const Shape& shape) { return make.Variable(shape, -0.4, 0.4); };
        return {MatMul(x, factor({2, 3, 5, 2})),
                MatMul(x, factor({3, 5, 7})),
                MatMul(x, factor({5, 3})),
                MatMul(x, factor({5})),
                MatMul(factor({4}), x),
                Affine(ReshapeTo(x, {-1, 5}), factor({5, 2}), factor({2}))};
      },
      -0.5, 0.5);
  add(
      "einsum", {2, 3, 3, 4},
      [](X x, Operands& make) -> Results {
        const auto factor = [&](const Shape& shape) { return make.Variable(shape, -0.4, 0.4); };
        return {Einsum("bhqd,bhkd->bhqk", {x, factor({2, 3, 5, 4})}), Einsum("biid->db", {x}),
                Einsum("...d,de,e", {x, factor({4, 2}), factor({2})})};
      },
      -0.5, 0.5);
  for (const ConvolutionSpec& spec :
       {ConvolutionSpec{{{3, 3}, {1, 1}, {1, 1}}}, {{{2, 3}, {2, 1}, {1, 0}, {1, 2}}, 2}}) {
    add(
        fmt::format("convolution in {} group(s)", spec.groups), {2, 4, 5, 6},
        [=](X x, Operands& make) -> Results {
          const auto [height, width] = spec.window.kernel;
          const Tensor weight = make.Variable({4, 4 / spec.groups, height, width}, -0.2, 0.2);
          const Tensor bias = make.Variable({4}, -0.2, 0.2);
          return {Convolve(spec, x, weight, bias) / 4,
                  ConvolveTransposed(spec, x, weight, bias) / 4};
        },
        -0.5, 0.5);
  }
  add("pooling", {2, 3, 5, 6}, [](X x, Operands& /*make*/) -> Results {
    const Window window = {{3, 2}, {2, 2}, {1, 0}};
    return {Pool({window, true, true}, x), Pool({window, false, true}, x)};
  });
  add(
      "normalisation", {4, 6, 2, 3},
      [](X x, Operands& make) -> Results {
        const Tensor scale = make.Variable({6}, 0.2, 0.5);
        const Tensor bias = make.Variable({6});
        const Tensor mean = make.Random({6});
        const Tensor variance = make.Random({6}, 1, 2);
        const Tensor last = make.Variable({2, 3}, 0.2, 0.5);
        return {BatchNormalize(x, scale, bias, mean.Clone(), variance.Clone()),
                BatchNormalize(x, scale, bias, mean, variance, {.training = false}),
                GroupNormalize(x, 2, scale, bias), LayerNormalize(x, {2, 3}, last, last),
                RmsNormalize(x, {2, 3}, last)};
      },
      -2, 2);
}

void AddGridDerivatives(const VariableCases& add) {
  const std::vector<std::pair<Shape, GridWindow>> grids = {
      {{2, 4, 9}, {{3, 2, 1, 2}}},
      {{2, 4, 5, 6}, {{2, 1, 0, 1}, {3, 2, 1, 1}}},
      {{2, 4, 4, 3, 5}, {{3, 1, 1, 1}, {2, 1, 1, 1}, {2, 2}}},
      {{1, 2, 5, 2, 3}, {{2, 2, 1, 0, 2}, {}, {2, 1, 0, 1}}}};
  for (const auto& [shape, window] : grids) {
    add(
        "convolution of a grid", shape,
        [window](X x, Operands& make) -> Results {
          Shape filters = {x.shape(1), x.shape(1) / 2};
          for (const WindowAxis& w : window) filters.push_back(w.kernel);
          const Tensor weight = make.Variable(filters, -0.2, 0.2);
          const Tensor bias = make.Variable({x.shape(1)}, -0.2, 0.2);
          return {ConvolveGrid(window, x, weight, bias, 2) / 4,
                  ConvolveGridTransposed(window, x, weight, bias, 2) / 4};
        },
        -0.5, 0.5);
    add("pooling of a grid", shape, [window](X x, Operands& /*make*/) -> Results {
      return {PoolGrid(window, x, PoolKind::kMaximum),
              PoolGrid(window, x, PoolKind::kAverage, true),
              PoolGrid(window, x, PoolKind::kAverageWithoutPadding)};
    });
    add("resize", shape, [](X x, Operands& /*make*/) -> Results {
      return {Interpolate(x, {.scale = {1.5}}), Interpolate(x, {.scale = {2}, .mode = "linear"}),
              Interpolate(x, {.size = {3}, .mode = "cubic", .align_corners = true})};
    });
  }
}

// Each result is cut into halves that float64 holds, so that the comparison sees every bit.
Results Integers(size_t size, Operands& make) {
  const auto some = [&] { return make.Indices({3, size}, 1U << 20U).AsType(kInt64) - (1 << 19); };
  const Tensor a = some() * (int64_t{1} << 34U) + some();
  const Tensor b = some() * 2 + 1;
  Results halves;
  for (const Tensor& y :
       {a + b, a - b, b * b * b, Map(MapOp::kFloorDivide, a, b), Map(MapOp::kRemainder, a, b),
        Maximum(a, a + b), Abs(a), Sum(a, 0), Max(a, 1), CumSum(a, 0), MatMul(b * 16, Transpose(b)),
        Sort(a).first, Less(a, a + 1).AsType(kInt64), Nonzero(Less(b, 0)),
        OneHot(make.Indices({size}, 3), 3)}) {
    halves.push_back(Map(MapOp::kFloorDivide, y, int64_t{1} << 32U));
    halves.push_back(Map(MapOp::kRemainder, y, int64_t{1} << 32U));
  }
  return halves;
}

}  // namespace

void AddTensorCases(std::vector<OpCase>& cases) {
  const VariableCases add = {cases};
  AddMapDerivatives(add);
  AddReductionDerivatives(add);
  AddArrangementDerivatives(add);
  AddProductDerivatives(add);
  AddGridDerivatives(add);
  for (const size_t size : {1, 33, 1031}) {
    cases.push_back({"integers", ToString({3, size}), Rounding::kNone,
                     [=](Operands& make) { return Integers(size, make); }});
    cases.push_back({"logic and 16-bit types", ToString({size}), Rounding::kNone,
                     [=](Operands& make) -> Results {
                       const Tensor x = make.Random({size}, -300, 300);
                       const Tensor a = Less(x, 0);
                       const Tensor b = Less(make.Random({size}), 0);
                       return {LogicalAnd(a, b), LogicalOr(a, b),    LogicalXor(a, b),   Any(a),
                               All(a),           x.AsType(kFloat16), x.AsType(kBfloat16)};
                     }});
    cases.push_back(
        {"long rows", ToString({size, 300}), Rounding::kProducts, [=](Operands& make) -> Results {
           const Tensor x = make.Coarse({size, 300});
           const Tensor places = make.Indices({size, 300}, 7);
           return {Sort(x).second,
                   TopK(x, 5).second,
                   CumSum(x, 1),
                   CumSum(x, 0),
                   ScatterAdd(x, 1, places, x),
                   IndexAdd(x, 0, make.Indices({size}, 1), x),
                   LogSoftmax(x, 1)};
         }});
  }
}

}  // namespace singa::check
