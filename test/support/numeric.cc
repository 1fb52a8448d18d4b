#include "support/numeric.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "singa-like/core/random.h"

namespace singa::test {

Values ValuesOf(const Tensor& x) { return x.ToVector<double>(); }

Values Counting(size_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 0.0);
  return values;
}

std::vector<Tensor> Layouts(const Tensor& x) {
  std::vector<Tensor> layouts = {Contiguous(x).Clone()};
  if (x.nDim() > 2) layouts.push_back(ChannelsLast(x).Clone());
  if (x.nDim() > 1) layouts.push_back(Transpose(Contiguous(Transpose(x)).Clone()));
  Strides spread = RowMajorStrides(x.shape());
  for (size_t& stride : spread) stride *= 2;
  Tensor block({2 * x.Size() + 1}, x.device(), x.data_type());
  block.SetValue(kNaN);
  layouts.push_back(block.View(x.shape(), spread, 1));
  layouts.back().CopyData(x);
  return layouts;
}

void LeaveNaNs(const Shape& shape, const std::shared_ptr<Device>& device, DataType type) {
  Tensor::Uninitialized(shape, device, type).SetValue(kNaN);
}

testing::AssertionResult NearInNorm(const Tensor& actual, const Values& expected) {
  if (actual.Size() != expected.size()) {
    return testing::AssertionFailure() << actual.Size() << " values, not " << expected.size();
  }
  const Values values = ValuesOf(actual);
  double error = 0;
  double norm = 0;
  for (size_t i = 0; i < actual.Size(); ++i) {
    const double wanted = expected[i];
    const double difference = values[i] - wanted;
    error += difference * difference;
    norm += wanted * wanted;
  }
  const double limit = actual.data_type() == kFloat32 ? 5e-6 : 1e-13;
  if (std::sqrt(error) <= limit * std::sqrt(norm)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the relative L2 error is " << std::sqrt(error / norm)
                                     << "; " << Near(actual, expected, limit).message();
}

testing::AssertionResult SameBits(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape() || actual.data_type() != expected.data_type()) {
    return testing::AssertionFailure() << "the shapes or types differ";
  }
  const Tensor a = Contiguous(actual.ToHost());
  const Tensor b = Contiguous(expected.ToHost());
  if (a.Size() == 0 || std::memcmp(a.address(), b.address(), a.MemSize()) == 0) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the bits differ; " << Near(a, b).message();
}

Tensor UniformImages(const Shape& shape, uint64_t seed) {
  Tensor x(shape);
  Uniform(-1, 1, &x, {.seed = seed});
  return ChannelsLast(x);
}

double RelativeError(const Tensor& actual, const Tensor& exact) {
  return std::sqrt(Sum(Square(actual.To(exact.device()).AsType(kFloat64) - exact)) /
                   Sum(Square(exact)));
}

}  // namespace singa::test
