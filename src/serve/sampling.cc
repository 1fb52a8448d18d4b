#include "serve/sampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "serve/prediction.h"

namespace singa {

void RequireValid(const GenerateOptions& options) {
  Require(std::isfinite(options.temperature) && options.temperature >= 0,
          "the temperature must be 0 or more, got {}", options.temperature);
  Require(options.top_p > 0 && options.top_p <= 1, "top_p must be above 0 and at most 1, got {}",
          options.top_p);
}

int32_t ChooseToken(std::span<const double> logits, const GenerateOptions& options, double chance) {
  const auto best = std::ranges::max_element(logits);
  Require(
      std::isfinite(*best) && std::ranges::none_of(logits, [](double x) { return std::isnan(x); }),
      "the model's output is not finite; its training may have diverged");
  if (options.temperature == 0) return static_cast<int32_t>(best - logits.begin());

  std::vector<size_t> ids(logits.size());
  std::iota(ids.begin(), ids.end(), 0);
  if (options.top_k > 0 || options.top_p < 1)
    ids = TopClasses(logits, options.top_k > 0 ? options.top_k : logits.size());
  std::vector<double> sums;  // Of the weights so far.
  sums.reserve(ids.size());
  for (double sum = 0; const size_t id : ids)
    sums.push_back(sum += std::exp((logits[id] - *best) / options.temperature));
  const auto last = std::ranges::lower_bound(sums, options.top_p * sums.back());
  return static_cast<int32_t>(
      ids[std::upper_bound(sums.begin(), last, chance * *last) - sums.begin()]);
}

}  // namespace singa
