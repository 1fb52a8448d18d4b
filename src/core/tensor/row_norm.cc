// Layer and RMS normalisation. With x̂ = (x − μ)/σ for each row, where RMS normalisation takes
// μ = 0, and with g = dy·scale, the gradient is
//
//     dx = (g − mean(g) − x̂·mean(g·x̂))/σ
//
// from which RMS normalisation drops mean(g). Both passes find μ and σ from x.
#include <algorithm>

#include "core/tensor/dispatch.h"

namespace singa {
namespace {

struct StandardRows {
  StandardRows(const RowNorm& norm, const Tensor& x) {
    const Tensor centred = norm.centred ? x - Mean(x, 1, kKeepAxes) : x;
    inverse_deviation = Rsqrt(Mean(Square(centred), 1, kKeepAxes) + norm.epsilon);
    values = centred * inverse_deviation;
  }

  Tensor inverse_deviation, values;
};

// Those of x, the scale and the bias, in operations that can be differentiated again.
std::vector<Tensor> RowNormGradients(const RowNorm& norm, const Tensor& x, const Tensor& scale,
                                     const Tensor& dy) {
  const StandardRows rows(norm, x);
  const Tensor g = scale.empty() ? dy : dy * scale;
  const Tensor rest = g - rows.values * Mean(g * rows.values, 1, kKeepAxes);
  return {(norm.centred ? rest - Mean(g, 1, kKeepAxes) : rest) * rows.inverse_deviation,
          Sum(dy * rows.values, 0), Sum(dy, 0)};
}

std::vector<Tensor> FusedRowNormGradients(const RowNorm& norm, const Tensor& x, const Tensor& scale,
                                          const Tensor& dy) {
  Tensor dx = NewResult(x, x.shape());
  Tensor sums = NewResult(x, {2, x.shape(1)});
  Run(norm.centred ? "layer norm gradient" : "RMS norm gradient", dx, [&](Backend& backend) {
    backend.NormalizeRowsGradient(norm, x, Contiguous(scale), dy, dx, sums);
  });
  return {dx, Index(sums, {0}), Index(sums, {1})};
}

Tensor RowsOf(const Tensor& x) {
  return Contiguous(
      Reshape(x, {Product({x.shape().begin(), x.shape().end() - 1}), x.shape().back()}));
}

// Along the last axis.
Tensor NormalizedRows(const char* name, const RowNorm& norm, const Tensor& x, const Tensor& scale,
                      const Tensor& bias) {
  if (IsTracing()) {
    return Noted(
        {norm.centred ? "LayerNorm" : "RmsNorm", {x, scale, bias}, {.reals = {norm.epsilon}}},
        [&] { return NormalizedRows(name, norm, x, scale, bias); });
  }
  Operation op(name, {x, scale, bias});
  RequireFloating(name, {{"x", x}, {"the scale", scale, kOptional}, {"the bias", bias, kOptional}});
  const Tensor rows = RowsOf(x);
  Tensor y = NewResult(x, rows.shape());
  Run(name, y, [&](Backend& backend) {
    backend.NormalizeRows(norm, rows, Contiguous(scale), Contiguous(bias), y);
  });
  return op.Result(Reshape(y, x.shape()), [norm, x = op.Save(x), scale = op.Save(scale)](
                                              const std::vector<Tensor>& dy,
                                              const std::vector<bool>& /*wanted*/) {
    std::vector<Tensor> found =
        (IsRecording() || dy[0].Size() == 0 ? RowNormGradients : FusedRowNormGradients)(
            norm, RowsOf(*x), *scale, RowsOf(dy[0]));
    found[0] = Reshape(found[0], dy[0].shape());
    return found;
  });
}

Tensor NormalizedOver(const char* name, const RowNorm& norm, const Tensor& x, const Shape& over,
                      const Tensor& scale, const Tensor& bias) {
  Require(over.size() <= x.nDim() && std::equal(over.rbegin(), over.rend(), x.shape().rbegin()),
          "{}: the shape {} does not end in {}", name, x.shape(), over);
  RequireShape(name, {"the scale", scale, kOptional}, over);
  RequireShape(name, {"the bias", bias, kOptional}, over);
  const auto is_wide = [](const Tensor& t) { return !t.empty() && t.data_type() == kFloat64; };
  const DataType type = is_wide(x) || is_wide(scale) || is_wide(bias) ? kFloat64 : kFloat32;
  const auto joined = [&](const Tensor& t) {
    if (t.empty() || over.size() == 1) return t.AsType(type);
    Shape shape(t.shape().begin(), t.shape().end() - static_cast<ptrdiff_t>(over.size()));
    shape.push_back(Product(over));
    return Reshape(t.AsType(type), shape);
  };
  Tensor y = NormalizedRows(name, norm, joined(x), joined(scale), joined(bias));
  return over.size() == 1 ? y : Reshape(y, x.shape());
}

}  // namespace

void Backend::NormalizeRows(const RowNorm& norm, const Tensor& x, const Tensor& scale,
                            const Tensor& bias, Tensor& y) {
  y.CopyData(StandardRows(norm, x).values);
  if (!scale.empty()) y *= scale;
  if (!bias.empty()) y += bias;
}

void Backend::NormalizeRowsGradient(const RowNorm& norm, const Tensor& x, const Tensor& scale,
                                    const Tensor& dy, Tensor& dx, Tensor& sums) {
  const std::vector<Tensor> found = RowNormGradients(norm, x, scale, dy);
  dx.CopyData(found[0]);
  sums.CopyData(Stack({found[1], found[2]}));
}

Tensor LayerNormalize(const Tensor& x, const Shape& over, const Tensor& scale, const Tensor& bias,
                      double epsilon) {
  return NormalizedOver("layer norm", {true, epsilon}, x, over, scale, bias);
}

Tensor RmsNormalize(const Tensor& x, const Shape& over, const Tensor& scale, double epsilon) {
  return NormalizedOver("RMS norm", {false, epsilon}, x, over, scale, {});
}

}  // namespace singa
