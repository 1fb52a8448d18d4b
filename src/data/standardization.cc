#include <algorithm>
#include <cmath>
#include <vector>

#include "data/dataset.h"
#include "data/host_memory.h"
#include "data/standardizer.h"
#include "io/inputs.h"
#include "io/text.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// Each channel's mean of term(x − centre of the channel).
template <class Term>
std::vector<double> ChannelMeans(const Dataset& data, const std::vector<double>& centres,
                                 const Term& term) {
  const Shape sample = data.sample_shape();
  const size_t width = Product(sample);
  const size_t run = RowMajorStrides(sample)[ChannelAxis(sample)];
  const auto channel = [&](size_t i) { return i / run % centres.size(); };
  // A sum for each place in the sample, so that the loop over it vectorises.
  std::vector<double> centre(width);
  std::vector<double> sums(width);
  for (size_t i = 0; i < width; ++i) centre[i] = centres[channel(i)];
  Group& group = data.source().holders() != nullptr ? *data.source().holders() : *Group::Alone();
  const auto add = [&](const std::vector<Tensor>& inputs, size_t begin, size_t end) {
    const Tensor samples = Contiguous(inputs.at(0));
    Visit(samples.data_type(), [&]<class T>(T) {
      const T* row = samples.data<T>();
      for (size_t r = begin; r < end; ++r, row += width) {
#pragma omp simd
        for (size_t i = 0; i < width; ++i) sums[i] += term(static_cast<double>(row[i]) - centre[i]);
      }
    });
  };
  if (const auto own = data.OwnPositions(group); !own.empty()) data.Subset(own).ForEachPart(add);
  Tensor totals({centres.size()}, kFloat64);
  auto* total = totals.mutable_data<double>();
  for (size_t i = 0; i < width; ++i) total[channel(i)] += sums[i];
  group.Sum(&totals);
  std::vector<double> means = totals.ToVector<double>();
  const size_t count = data.size() * width / centres.size();
  for (double& mean : means) mean /= static_cast<double>(count);
  return means;
}

}  // namespace

Preprocessing Dataset::FitStandardization() const {
  const Dataset data = source_->FileOf(0).empty() ? *this : Spread(10'000);
  const Shape sample = sample_shape();
  const size_t axis = ChannelAxis(sample);
  constexpr size_t kDoublesForEachValue = 3;  // The first sample, the centres and the sums.
  RequireHostMemory(static_cast<double>(Product(sample)) * kDoublesForEachValue * sizeof(double),
                    "fitting the normalisation", "set data.mean and data.std");
  // Sums start from a value of the channel, so a constant one gets exactly that, and variance 0.
  const std::vector<double> first = data.Read(0, 1).at(0).ToVector<double>();
  std::vector<double> means(sample[axis]);
  const size_t run = RowMajorStrides(sample)[axis];
  for (size_t c = 0; c < means.size(); ++c) means[c] = first[c * run];
  const auto offsets = ChannelMeans(data, means, [](double x) { return x; });
  for (size_t c = 0; c < means.size(); ++c) means[c] += offsets[c];
  const auto variances = ChannelMeans(data, means, [](double x) { return x * x; });

  Preprocessing fitted;
  for (size_t c = 0; c < means.size(); ++c) {
    Require(std::isfinite(variances[c]),
            "{}: the values of channel or column {} are too large to normalise", name_, c + 1);
    fitted.add_mean(means[c]);
    fitted.add_std(variances[c] > 0 ? std::sqrt(variances[c]) : kDeviationOfConstant);
  }
  if (const size_t constants = std::ranges::count(variances, 0); constants > 0) {
    const char* const kind = sample.size() < 3 ? "column" : "channel";
    Warn(fmt::format(
        "{}: the training samples never vary in {} of {}, first in {} {}, so the model ignores "
        "what it is given there",
        name_, constants, Counted(means.size(), kind), kind,
        std::ranges::find(variances, 0) - variances.begin() + 1));
  }
  return fitted;
}

}  // namespace singa
