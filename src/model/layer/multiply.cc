#include "singa-like/model/layer/multiply.h"

#include "model/layer/built_in_traits.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

std::optional<Shape> Multiply::OutputShape(const std::vector<Shape>& in) const {
  Require(in.size() > 1, "needs at least two inputs; name them with `input`");
  Shape product = in[0];
  for (const Shape& shape : in) {
    bool fits = shape.size() == product.size();
    for (size_t i = 0; fits && i < shape.size(); ++i) {
      if (product[i] == 1) product[i] = shape[i];
      fits = shape[i] == product[i] || shape[i] == 1;
    }
    Require(fits, "needs inputs of one shape, but for axes of size 1, got {} and {}", in[0], shape);
  }
  return product;
}

std::vector<Tensor> Multiply::Compute(const std::vector<Tensor>& inputs) {
  Tensor product = inputs.at(0);
  for (size_t i = 1; i < inputs.size(); ++i) product = product * inputs[i];
  return {product};
}

LayerTraits Multiply::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.one_input = false;
  traits.by_token = true;
  return traits;
}

}  // namespace singa
