#include "train/report/class_counts.h"

#include <algorithm>

#include "model/loss/loss_types.h"
#include "model/loss/targets.h"
#include "serve/output_kind.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/loss.h"

namespace singa::html {
bool JudgesEachLabel(const Tensor& targets, const LossConf& loss) {
  return targets.Size() > targets.shape(0) && FindLoss(loss.type()).is_binary();
}

ClassCounts::ClassCounts(const Findings& findings, const LossConf& loss)
    : multi_label(JudgesEachLabel(findings.data.targets(), loss)),
      question{multi_label ? Question::kLabels : Question::kClasses, findings.predictions.shape(1),
               IgnoredLabel(loss)},
      classes(question.width) {
  const Tensor& targets = findings.data.targets();
  const size_t samples = findings.data.size();
  const size_t width = classes.size();
  if (!multi_label) truth = question.TrueClasses(targets);
  // In parts, since a copy of all the probabilities can be large.
  const size_t part = (size_t{1} << 16U) / width + 1;
  for (size_t begin = 0; begin < samples; begin += part) {
    const size_t end = std::min(samples, begin + part);
    const auto probabilities = SliceRows(findings.predictions, begin, end).ToVector<double>();
    const auto wanted =
        multi_label ? SliceRows(targets, begin, end).ToVector<double>() : std::vector<double>();
    for (size_t sample = begin; sample < end; ++sample) {
      const auto row = [&](std::span<const double> values) {
        return values.subspan((sample - begin) * width, width);
      };
      if (multi_label) {
        AddLabels(sample, row(probabilities), row(wanted));
      } else if (truth[sample] != kNoClass) {
        AddChoice(sample, row(probabilities));
      }
    }
  }
}

void ClassCounts::AddChoice(size_t sample, std::span<const double> probabilities) {
  const size_t actual = truth[sample];
  const size_t chosen = std::ranges::max_element(probabilities) - probabilities.begin();
  ++classes.at(actual).actual;
  ++classes[chosen].predicted;
  if (chosen == actual) {
    ++classes[actual].right;
    return;
  }
  ++confused[actual * classes.size() + chosen];
  ++mistakes;
  worst.Add({probabilities[chosen], sample, chosen});
}

void ClassCounts::AddLabels(size_t sample, std::span<const double> probabilities,
                            std::span<const double> targets) {
  const size_t earlier = mistakes;
  for (size_t i = 0; i < classes.size(); ++i) {
    const bool actual = targets[i] > 0.5;
    const bool predicted = probabilities[i] >= kLabelThreshold;
    classes[i].actual += actual;
    classes[i].predicted += predicted;
    classes[i].right += actual && predicted;
    if (actual == predicted) continue;
    ++mistakes;
    worst.Add({predicted ? probabilities[i] : 1 - probabilities[i], sample, i});
  }
  exact_matches += mistakes == earlier;
}

}  // namespace singa::html
