// The validation split, which keeps the classes' proportions.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "data/formats.h"
#include "io/inputs.h"
#include "singa-like/core/random.h"

namespace singa {
namespace {

// The streams below it order the epochs.
constexpr uint32_t kSplitStream = std::numeric_limits<uint32_t>::max();

struct Stratum {
  size_t size = 0;
  size_t quota = 0;
};

// Shares out `total` by the largest remainders, but leaves each class a sample to train on.
// Returns whether all of it was shared out.
bool SetQuotas(double fraction, size_t total, std::map<double, Stratum>* strata) {
  std::vector<Stratum*> open;
  for (auto& [label, stratum] : *strata) {
    stratum.quota = std::min({total, stratum.size - 1,
                              static_cast<size_t>(fraction * static_cast<double>(stratum.size))});
    total -= stratum.quota;
    if (stratum.quota + 1 < stratum.size) open.push_back(&stratum);
  }
  std::ranges::stable_sort(open, {}, [&](const Stratum* stratum) {
    return static_cast<double>(stratum->quota) - fraction * static_cast<double>(stratum->size);
  });
  for (size_t i = 0; i < std::min(total, open.size()); ++i) ++open[i]->quota;
  return total <= open.size();
}

}  // namespace

RowSplit FitRequest::Split(const Tensor& targets) const {
  const size_t count = targets.shape(0);
  const double fraction = conf.validation_fraction();
  const auto share = static_cast<size_t>(std::llround(fraction * static_cast<double>(count)));
  Require(fraction == 0 || (share > 0 && share < count),
          "a validation_fraction of {} leaves none of the {} samples for {}", fraction, count,
          share == 0 ? "validation" : "training");

  std::vector<bool> set_aside(count);
  if (fraction > 0) {
    std::vector<double> classes = classifies ? ClassesOf(targets) : std::vector<double>(count);
    std::map<double, Stratum> strata;
    for (const double label : classes) ++strata[label].size;
    if (!SetQuotas(fraction, share, &strata) && AreMaps(targets)) {
      classes.assign(count, 0);  // The places of masks' largest values are no classes to keep.
      strata.clear();
      strata[0].quota = share;
    }
    for (const int32_t row : Permutation(count, seed, kSplitStream)) {
      size_t& quota = strata[classes[row]].quota;
      set_aside[row] = quota > 0;
      if (quota > 0) --quota;
    }
  }
  RowSplit split;
  for (size_t row = 0; row < count; ++row)
    (set_aside[row] ? split.validation : split.train).push_back(static_cast<int32_t>(row));
  Require(fraction == 0 || !split.validation.empty(),
          "validation_fraction leaves no sample for validation, since each class has only one");
  return split;
}

}  // namespace singa
