#include "model/optimizer/power_iteration.h"

#include <cmath>

#include "model/statistics.h"
#include "singa-like/core/random.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

// Where the map is 0, v stays as it is, for a later one that is not.
Tensor NextVector(const LinearMap& map, const Tensor& v) {
  const Tensor next = map.transpose(map.apply(v));
  const Tensor length = Length(next);
  const Tensor vanished = length == 0;
  return (next + v * vanished) / (length + vanished);
}

// A fixed random vector of about this length.
Tensor Noise(const LinearMap& map, const Tensor& like, double length) {
  Tensor noise = Tensor::Uninitialized(map.input, like.device(), like.data_type());
  Gaussian(0, length / std::sqrt(static_cast<double>(noise.Size())), &noise, {});
  return noise;
}

Tensor SettledVector(const LinearMap& map, const Tensor& like) {
  constexpr int kStepsBetweenChecks = 10;
  constexpr int kMaxChecks = 50;
  Tensor v = Noise(map, like, 1);
  v /= Length(v);
  double before = -1;
  for (int check = 0; check < kMaxChecks; ++check) {
    for (int i = 0; i < kStepsBetweenChecks; ++i) v = NextVector(map, v);
    const double value = Length(map.apply(v)).Item();
    if (!(std::abs(value - before) > 1e-6 * value)) break;
    before = value;
  }
  return v;
}

}  // namespace

LinearMap AsLinearMap(const Tensor& weight) {
  const size_t rows = weight.nDim() == 0 ? 1 : weight.shape(0);
  const Tensor matrix = Reshape(weight, {rows, weight.Size() / rows});
  // Row vectors, so that the long side of each product is the one that is vectorised.
  return {{1, matrix.shape(1)},
          [=](const Tensor& v) { return Mult(v, Transpose(matrix)); },
          [=](const Tensor& u) { return Mult(u, matrix); }};
}

Tensor Length(const Tensor& x) { return Sqrt(Reduce(ReduceOp::kSumSquares, x)); }

const Tensor& PowerIteration::Vector(const Shape& shape, const Tensor& like) {
  if (vector_.shape() != shape) {
    vector_ = Tensor(shape, like.device(), like.data_type());
    started_ = false;
  }
  return vector_ = vector_.To(like.device()).AsType(like.data_type());
}

PowerIteration::Estimate PowerIteration::Advance(const LinearMap& map, const Tensor& like,
                                                 const Tensor& halted) {
  constexpr int kSteps = 2;
  Tensor v = Vector(map.input, like);
  if (!started_ && Length(v).Item() == 0) v.CopyData(SettledVector(map, like));
  started_ = true;
  // Without some of every direction, v could not turn towards one that has outgrown it.
  v = v + Noise(map, like, 1e-5);
  for (int i = 0; i < kSteps; ++i) v = NextVector(map, v);
  ApplyStatisticUpdates({{vector_, v, 1}}, halted);

  return {v, map.apply(v)};
}

}  // namespace singa
