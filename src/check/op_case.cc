#include "check/op_case.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <utility>

namespace singa::check {

Operands::Operands(std::shared_ptr<Device> device, DataType type)
    : device_(std::move(device)), type_(type) {}

// Values are made and converted on the host, so that a device's faults stay in its own cases.

std::vector<double> Operands::Draw(size_t count, double low, double high) {
  std::mt19937 generator(++calls_);
  std::vector<double> values(count);
  for (double& value : values)
    value = static_cast<float>(low + ((high - low) * std::ldexp(generator() >> 8U, -24)));
  return values;
}

Tensor Operands::Of(const Shape& shape, const std::vector<double>& values) const {
  return Tensor::From(shape, values).AsType(type_).To(device_);
}

Tensor Operands::Random(const Shape& shape, double low, double high) {
  return Of(shape, Draw(Product(shape), low, high));
}

Tensor Operands::Coarse(const Shape& shape) {
  std::vector<double> values = Draw(Product(shape), -64, 64);
  for (double& value : values) value = std::floor(value) / 64;
  return Of(shape, values);
}

Tensor Operands::Indices(const Shape& shape, size_t count) {
  return Tensor::From(shape, Draw(Product(shape), 0, static_cast<double>(count) - 0.01))
      .AsType(kInt)
      .To(device_);
}

const std::vector<OpCase>& AllCases() {
  static const std::vector<OpCase> all = [] {
    std::vector<OpCase> cases;
    for (const auto add : {AddElementCases, AddProductCases, AddImageCases, AddLearningCases,
                           AddLargeCases, AddNetCases}) {
      add(cases);
    }
    std::map<std::string, size_t> first_use;
    for (const OpCase& each : cases) first_use.try_emplace(each.op, first_use.size());
    std::ranges::stable_sort(cases, {}, [&](const OpCase& each) { return first_use.at(each.op); });
    return cases;
  }();
  return all;
}

}  // namespace singa::check
