#include "property/dice.h"

#include "singa-like/core/random.h"

namespace singa::test {

std::string Dice::Expand(std::string_view text) {
  std::string expanded;
  std::vector<std::string> alternatives;
  int depth = 0;
  for (const char letter : text) {
    if (letter == '<' && depth++ == 0) {
      alternatives = {""};
    } else if (letter == '>' && --depth == 0) {
      expanded += Expand(Pick(alternatives));
    } else if (letter == '|' && depth == 1) {
      alternatives.emplace_back();
    } else {
      (depth == 0 ? expanded : alternatives.back()) += letter;
    }
  }
  return expanded;
}

Tensor Dice::Values(const Shape& shape, double low, double high) {
  Tensor values(shape);
  Uniform(low, high, &values, {.seed = generator_()});
  return values;
}

}  // namespace singa::test
