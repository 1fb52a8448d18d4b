#include "check/op_case.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <utility>

#include "singa-like/core/autograd.h"
#include "singa-like/core/tensor_index.h"

namespace singa::check {
namespace {

// The squares give even a linear operation a second derivative.
Tensor WeightedSum(const std::vector<Tensor>& tensors, Operands& make) {
  Tensor sum({}, make.device(), make.type());
  for (const Tensor& y : tensors) {
    if (y.requires_grad()) sum = sum + Sum(make.Random(y.shape()) * (y + Square(y) / 4), {});
  }
  return sum;
}

std::vector<Tensor> GradientsOf(const Tensor& sum, const Operands& make, bool create_graph) {
  std::vector<Tensor> gradients(make.variables().size());
  if (sum.requires_grad())
    gradients = Grad(sum, make.variables(), {.create_graph = create_graph, .allow_unused = true});
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].empty()) gradients[i] = FullLike(make.variables()[i], 0);
  }
  return gradients;
}

}  // namespace

std::vector<Tensor> Outcome::All() const {
  std::vector<Tensor> all;
  for (const auto* part : {&results, &first, &second}) {
    for (const Tensor& x : *part) all.push_back(x.Detach());
  }
  return all;
}

Outcome RunCase(const OpCase& op_case, Operands& make) {
  Outcome outcome = {op_case.run(make)};
  if (make.variables().empty()) return outcome;
  outcome.first_sum = WeightedSum(outcome.results, make);
  outcome.first = GradientsOf(outcome.first_sum, make, true);
  outcome.second_sum = WeightedSum(outcome.first, make);
  outcome.second = GradientsOf(outcome.second_sum, make, false);
  return outcome;
}

Operands::Operands(std::shared_ptr<Device> device, DataType type, DataType drawn_as)
    : device_(std::move(device)), type_(type), drawn_as_(drawn_as) {}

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
  const Tensor drawn = Tensor::From(shape, Draw(Product(shape), low, high));
  return drawn.AsType(drawn_as_).AsType(type_).To(device_);
}

Tensor Operands::Variable(const Shape& shape, double low, double high) {
  Tensor x = Random(shape, low, high);
  const Tensor& direction = directions_.emplace_back(Random(shape));
  if (step_ != 0) x += step_ * direction;
  return variables_.emplace_back(x.set_requires_grad());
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
    for (const auto add : {AddElementCases, AddTensorCases, AddProductCases, AddImageCases,
                           AddLearningCases, AddTokenCases, AddLargeCases, AddNetCases}) {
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
