#include "serve/scorecard.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "serve/output_kind.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

/// The mean of the values that it is given, if there are any.
class MacroAverage {
 public:
  void Add(std::optional<double> value) {
    sum_ += value.value_or(0);
    count_ += value.has_value();
  }
  std::optional<double> value() const {
    return count_ > 0 ? std::optional(sum_ / count_) : std::nullopt;
  }

 private:
  double sum_ = 0, count_ = 0;
};

template <class T>
Tensor AsColumn(const std::vector<T>& values) {
  return Tensor::From({values.size(), 1}, values);
}

double TotalOf(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace

Scorecard::Scorecard(Question question, const Tensor& targets, const Tensor& weights)
    : question_(std::move(question)) {
  if (question_.kind == Question::kOther) return;
  for (Tensor& sum : sums_) sum = Tensor({question_.width}, kFloat64);
  if (question_.kind != Question::kValues) return;
  origin_ = Tensor({question_.width}, kFloat64);
  const std::vector<double> each = question_.Weights(targets, weights);
  const size_t first = std::ranges::find_if(each, [](double w) { return w > 0; }) - each.begin();
  if (first < each.size())
    origin_.CopyData(Reshape(SliceRows(targets, first, first + 1), origin_.shape()));
}

void Scorecard::Add(const Tensor& predictions, const Tensor& targets, const Tensor& weights) {
  const std::vector<double> each = question_.Weights(targets, weights);
  const size_t count = each.size();
  weight_ += TotalOf(each);
  if (question_.kind == Question::kClasses) {
    const std::vector<int> truth = question_.TrueClasses(targets);
    AddClasses(predictions, truth, each);
    if (question_.ranks())
      ranked_.push_back({predictions.ToHost(), AsColumn(truth), AsColumn(each)});
    return;
  }
  const std::shared_ptr<Device>& device = predictions.device();
  const Tensor rows = Reshape(targets, {count, question_.width});
  const bool plain = std::ranges::all_of(each, [](double weight) { return weight == 1; });
  const Tensor column = plain ? Tensor() : AsColumn(each).To(device);
  // On the CPU the intermediate results then stay in the cache.
  const size_t step = (size_t{1} << (device->is_host() ? 14U : 22U)) / question_.width + 1;
  for (size_t begin = 0; begin < count; begin += step) {
    const auto some = [&](const Tensor& all) {
      return SliceRows(all, begin, std::min(count, begin + step)).To(device).AsType(kFloat64);
    };
    AddRows(some(predictions), some(rows), plain ? column : some(column));
  }
  if (question_.ranks()) {
    const Tensor marks = (rows.AsType(kFloat32) > 0.5).AsType(kUChar);
    ranked_.push_back({predictions.ToHost(), marks.ToHost(), AsColumn(each)});
  }
}

void Scorecard::AddClasses(const Tensor& scores, const std::vector<int>& truth,
                           const std::vector<double>& weights) {
  const std::vector<int> chosen = ArgMax(scores, 1).ToVector<int>();
  std::array<std::vector<double>, kRight + 1> counts;
  counts.fill(std::vector<double>(question_.width));
  for (size_t i = 0; i < truth.size(); ++i) {
    if (truth[i] == kNoClass) continue;
    counts[kActual].at(truth[i]) += weights[i];
    counts[kPredicted].at(chosen[i]) += weights[i];
    if (chosen[i] == truth[i]) counts[kRight][truth[i]] += weights[i];
  }
  for (size_t sum = 0; sum < counts.size(); ++sum)
    Accumulate(sum, Tensor::From({question_.width}, counts[sum]));
}

void Scorecard::AddRows(const Tensor& predictions, const Tensor& targets, const Tensor& weights) {
  const auto add = [&](size_t sum, const Tensor& rows) {
    Accumulate(sum, Sum(weights.empty() ? rows : rows * weights, 0));
  };
  if (question_.kind == Question::kLabels) {
    const Tensor actual = targets > 0.5;
    const Tensor predicted = predictions >= kLabelThreshold;
    add(kActual, actual);
    add(kPredicted, predicted);
    add(kRight, actual * predicted);
    return;
  }
  const Tensor error = predictions - targets;
  const Tensor spread = targets - origin_.ToDevice(targets.device());
  add(kAbsoluteError, Abs(error));
  add(kSquaredError, Square(error));
  add(kSpread, spread);
  add(kSquaredSpread, Square(spread));
}

void Scorecard::Accumulate(size_t sum, const Tensor& more) {
  sums_.at(sum).ToDevice(more.device()) += more;
}

void Scorecard::Join(Group& group) {
  if (question_.kind == Question::kOther) return;
  Tensor weight = Tensor::From<double>({1}, {weight_});
  group.Sum(&weight);
  weight_ = weight.Item();
  for (Tensor& sum : sums_) group.Sum(&sum.ToHost());
  if (!question_.ranks()) return;

  size_t own = 0;
  for (const Ranked& part : ranked_) own += part.scores.shape(0);
  const Share share = group.Place(own);
  const auto join = [&](Tensor Ranked::* member, size_t width) {
    Tensor all({share.total, width}, kFloat64);
    for (size_t row = share.begin; const Ranked& part : ranked_) {
      const size_t first = std::exchange(row, row + part.scores.shape(0));
      SliceRows(all, first, row).CopyData(part.*member);
    }
    group.Sum(&all);
    return all;
  };
  Ranked all = {join(&Ranked::scores, question_.width),
                join(&Ranked::truth, question_.kind == Question::kLabels ? question_.width : 1),
                join(&Ranked::weights, 1)};
  ranked_ = {std::move(all)};
}

Ranking Scorecard::RankingOf(size_t output) const {
  const bool labels = question_.kind == Question::kLabels;
  std::vector<double> scores;
  std::vector<double> marks;
  std::vector<double> weights;
  const auto append = [](const Tensor& rows, size_t column, std::vector<double>& all) {
    const std::vector<double> more = SliceOn(rows, column, column + 1, 1).ToVector<double>();
    all.insert(all.end(), more.begin(), more.end());
  };
  for (const Ranked& part : ranked_) {
    append(part.scores, output, scores);
    append(part.truth, labels ? output : 0, marks);
    append(part.weights, 0, weights);
  }
  if (!labels) {
    for (double& mark : marks) mark = mark == static_cast<double>(output);
  }
  return {scores, marks, weights};
}

void Scorecard::Fill(Metrics* metrics) const {
  if (weight_ == 0) return;
  if (question_.classifies()) FillClasses(metrics);
  if (question_.kind == Question::kValues) FillValues(metrics);
}

// Whether F1 and the AUC are defined depends on the targets alone, so no epoch differs.
void Scorecard::FillClasses(Metrics* metrics) const {
  const std::vector<double> actual = Read(kActual);
  const std::vector<double> predicted = Read(kPredicted);
  const std::vector<double> right = Read(kRight);
  MacroAverage f1;
  MacroAverage auc;
  bool occurs = false;
  for (size_t i = question_.first_judged(); i < question_.width; ++i) {
    if (actual[i] + predicted[i] > 0) f1.Add(2 * right[i] / (actual[i] + predicted[i]));
    occurs = occurs || actual[i] > 0;
    if (actual[i] == 0 || !question_.ranks()) continue;
    if (const Ranking ranking = RankingOf(i); ranking.defined()) auc.Add(ranking.Auc());
  }
  if (occurs) metrics->f1 = f1.value();
  metrics->auc = auc.value();
}

void Scorecard::FillValues(Metrics* metrics) const {
  const std::vector<double> absolute = Read(kAbsoluteError);
  const std::vector<double> squared = Read(kSquaredError);
  const std::vector<double> spread = Read(kSpread);
  const std::vector<double> squared_spread = Read(kSquaredSpread);
  MacroAverage r2;
  for (size_t i = 0; i < question_.width; ++i) {
    const double variation = squared_spread[i] - spread[i] * (spread[i] / weight_);
    const auto explained = variation > 0 ? std::optional(1 - squared[i] / variation) : std::nullopt;
    r2.Add(explained);
    if (question_.target_names.empty()) continue;
    metrics->targets.push_back({question_.target_names[i], std::sqrt(squared[i] / weight_),
                                absolute[i] / weight_, explained});
  }
  metrics->rmse = std::sqrt(TotalOf(squared) / weight_ / question_.width);
  metrics->mae = TotalOf(absolute) / weight_ / question_.width;
  metrics->r2 = r2.value();
}

double Scorecard::Accuracy() const {
  const double right = TotalOf(Read(kRight));
  if (question_.kind == Question::kClasses) return right / weight_;
  const double wrong = TotalOf(Read(kActual)) + TotalOf(Read(kPredicted)) - 2 * right;
  return 1 - wrong / weight_ / question_.width;
}

std::vector<double> Scorecard::MeanTargets() const {
  const Tensor mean =
      question_.classifies() ? sums_[kActual] / weight_ : origin_ + sums_[kSpread] / weight_;
  return mean.ToVector<double>();
}

}  // namespace singa
