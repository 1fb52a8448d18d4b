#include "serve/prediction.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "model/loss/not_finite.h"
#include "model/loss/reading.h"
#include "model/loss/targets.h"
#include "model/onnx/graph_layer.h"
#include "serve/input_files.h"
#include "serve/output_kind.h"
#include "serve/part_size.h"

namespace singa {
namespace {

/// Copies `part` into rows from `first` on of a host tensor that has `rows`.
void PlaceRows(const Tensor& part, size_t first, size_t rows, Tensor* all) {
  if (all->empty()) *all = Tensor(WithBatch(rows, SampleShape(part.shape())), part.data_type());
  SliceRows(*all, first, first + part.shape(0)).CopyData(part);
}

/// A set's metrics, unless it has a sample whose output or loss is not finite.
struct Evaluation {
  Metrics metrics;
  std::optional<size_t> not_finite = {};
};

Evaluation EvaluateAlone(const Model& model, const Dataset& set, Tensor* predictions) {
  const bool only_values = OutputKindOf(model.net(), model.info()) == OutputKind::kValues &&
                           !MayBeClassifier(model.net(), model.info());
  Metrics metrics;
  size_t done = 0;
  try {
    set.ForEachPart([&](const std::vector<Tensor>& inputs, size_t begin, size_t end) {
      done = begin;
      Tensor outputs;
      const Metrics part = model.Evaluate(inputs, set.ReadTargets(begin, end),
                                          predictions != nullptr ? &outputs : nullptr);
      metrics += part;
      if (predictions == nullptr) return;
      PlaceRows(only_values || !part.accuracy
                    ? Reshape(outputs, {end - begin, outputs.Size() / (end - begin)})
                    : ProbabilitiesOf(model.net(), model.info(), outputs),
                begin, set.size(), predictions);
    });
  } catch (const NotFiniteError& error) {
    return {{}, done + error.sample()};
  }
  return {metrics};
}

/// A process without samples has no overlaps of its own.
std::vector<Overlap> SumOverlaps(Group& group, std::vector<Overlap> overlaps, size_t classes) {
  overlaps.resize(classes);
  std::vector<double> counts;
  for (const Overlap& overlap : overlaps) {
    for (const size_t count : {overlap.labelled, overlap.predicted, overlap.both})
      counts.push_back(static_cast<double>(count));
  }
  Tensor sums = Tensor::From({counts.size()}, counts);
  group.Sum(&sums);
  const std::vector<int64_t> all = sums.ToVector<int64_t>();
  for (auto next = all.begin(); Overlap & overlap : overlaps) {
    for (size_t* count : {&overlap.labelled, &overlap.predicted, &overlap.both}) *count = *next++;
  }
  return overlaps;
}

Evaluation JoinEvaluations(Group& group, const Evaluation& own) {
  constexpr double kNone = -1;
  const auto figure = [&](std::optional<size_t> count) {
    return count ? static_cast<double>(*count) : kNone;
  };
  const std::vector<double> figures = {figure(own.metrics.samples),
                                       own.metrics.loss,
                                       own.metrics.accuracy.value_or(kNone),
                                       own.metrics.rmse.value_or(kNone),
                                       figure(own.not_finite),
                                       figure(own.metrics.pixels),
                                       figure(own.metrics.overlaps.size())};
  const auto all = group.Gather(Tensor::From({figures.size()}, figures)).ToVector<double>();
  const auto given = [](double value) {
    return value == kNone ? std::nullopt : std::optional(value);
  };
  Evaluation joined;
  size_t classes = 0;
  for (size_t i = 0; i < all.size(); i += figures.size()) {
    joined.metrics += {.samples = static_cast<size_t>(all[i]),
                       .loss = all[i + 1],
                       .accuracy = given(all[i + 2]),
                       .rmse = given(all[i + 3]),
                       .pixels = given(all[i + 5])};
    classes = std::max(classes, static_cast<size_t>(all[i + 6]));
    if (all[i + 4] == kNone) continue;
    joined.not_finite =
        std::min(joined.not_finite.value_or(SIZE_MAX), static_cast<size_t>(all[i + 4]));
  }
  if (classes > 0) joined.metrics.overlaps = SumOverlaps(group, own.metrics.overlaps, classes);
  return joined;
}

Evaluation EvaluateTogether(const Model& model, const Dataset& set, Tensor* predictions,
                            Group& group) {
  if (group.size() == 1) return EvaluateAlone(model, set, predictions);
  const std::vector<int32_t> own = set.OwnPositions(group);
  Tensor rows;
  // A process without a sample of its own still needs the predictions' form.
  Evaluation mine = EvaluateAlone(model, own.empty() ? set.First(1) : set.Subset(own),
                                  predictions != nullptr ? &rows : nullptr);
  if (own.empty()) {
    mine.metrics = {};
  } else if (mine.not_finite) {
    mine.not_finite = own[*mine.not_finite];
  }
  Evaluation all = JoinEvaluations(group, mine);
  all.metrics.of_tokens = PredictsTokens(model.net());
  if (predictions != nullptr && !all.not_finite) {
    *predictions = Tensor({set.size(), rows.shape(1)}, rows.data_type());
    for (size_t i = 0; i < own.size(); ++i)
      PlaceRows(SliceRows(rows, i, i + 1), own[i], set.size(), predictions);
    group.Sum(predictions);
  }
  return all;
}

bool FailsOnMostSamples(const Model& model, const Dataset& set) {
  const Dataset some = set.Spread(32);
  size_t failures = 0;
  for (int32_t i = 0; std::cmp_less(i, some.size()); ++i)
    failures += EvaluateAlone(model, some.Subset({&i, 1}), nullptr).not_finite.has_value();
  return 2 * failures > some.size();
}

}  // namespace

std::vector<Dataset> ReadInputs(const std::vector<SourceConf>& sources, const Model& model,
                                const DataConf& conf, size_t threads) {
  RequireTakesBatches(model.net());
  std::vector<Dataset> sets;
  for (SourceConf source : sources) {
    for (const std::string& file : InputFilesOf(source.path())) {
      source.set_path(file);
      Require(
          !model.info().text().whole_texts() || !Varies(model.net().output_shape()) ||
              FormatOf(source) == DataFormat::kArray,
          "{}: this model gives an output for each token, so it takes an array of ids here, or a "
          "list of texts in Python and C++; embed gives one vector for each text",
          file);
      sets.push_back(ReadData({source, model.info(), model.net(), false, conf, nullptr,
                               Group::Alone().get(), threads}));
    }
  }
  return sets;
}

std::vector<Tensor> ReadSpread(std::span<const Dataset> sets, size_t count) {
  size_t total = 0;
  for (const Dataset& set : sets) total += set.size();
  count = std::min(count, total);
  std::vector<std::vector<Tensor>> pieces;  // Of each input.
  for (size_t seen = 0; const Dataset& set : sets) {
    const size_t before = std::exchange(seen, seen + set.size());
    const size_t share = total == 0 ? 0 : (seen * count / total) - (before * count / total);
    if (share == 0) continue;
    const std::vector<Tensor> inputs = set.Spread(share).Read(0, share);
    pieces.resize(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) pieces[i].push_back(inputs[i]);
  }
  Require(!pieces.empty(), "there are no samples");
  std::vector<Tensor> inputs(pieces.size());
  std::ranges::transform(pieces, inputs.begin(), [](const auto& all) {
    return all.size() == 1 ? all[0] : Concatenate(all);
  });
  return inputs;
}

std::string SampleName(const Dataset& set, size_t position) {
  const int32_t row = set.rows()[position];
  const std::string file = set.source().FileOf(row);
  return file.empty() ? fmt::format("{}: row {}", set.name(), set.source().NumberOf(row)) : file;
}

void ForEachModelPart(const Model& model, const Dataset& set,
                      const std::function<void(const std::vector<Tensor>&, size_t, size_t)>& use) {
  const size_t most = PartSize(model.net());
  set.ForEachPart([&](const std::vector<Tensor>& inputs, size_t begin, size_t end) {
    for (size_t first = begin; first < end; first += most) {
      const size_t last = std::min(end, first + most);
      std::vector<Tensor> part = inputs;
      for (Tensor& x : part) x = SliceRows(x, first - begin, last - begin);
      use(part, first, last);
    }
  });
}

Tensor PredictAll(const Model& model, std::span<const Dataset> sets, const std::string& layer) {
  size_t rows = 0;
  for (const Dataset& set : sets) rows += set.size();
  Tensor all;
  for (size_t done = 0; const Dataset& set : sets) {
    set.ForEachPart([&](const std::vector<Tensor>& inputs, size_t begin, size_t /*end*/) {
      PlaceRows(model.Predict(inputs, layer), done + begin, rows, &all);
    });
    done += set.size();
  }
  return all;
}

Metrics Evaluate(const Model& model, const Dataset& set, Group& group, Tensor* predictions) {
  const auto [metrics, not_finite] = EvaluateTogether(model, set, predictions, group);
  if (not_finite) throw NotFiniteError(*not_finite, SampleName(set, *not_finite));
  return metrics;
}

Metrics Evaluate(const Model& model, const Dataset& set, Tensor* predictions, Group& group) {
  try {
    return Evaluate(model, set, group, predictions);
  } catch (const NotFiniteError&) {
    if (!FailsOnMostSamples(model, set)) throw;
    return {set.size(), NAN};
  }
}

bool NeedsExactMatch(const Model& model, const Tensor& targets) {
  if (PredictsTokens(model.net()) || PredictsPixels(model.net()) || targets.empty()) return false;
  const OutputKind kind = OutputKindOf(model.net(), model.info());
  return kind == OutputKind::kLabels || (targets.Size() > targets.shape(0) &&
                                         ReadingOf(model.net(), Classes::kWanted).is_binary());
}

double ExactMatch(const Model& model, const Tensor& predictions, const Tensor& targets) {
  const bool one_class = OutputKindOf(model.net(), model.info()) == OutputKind::kClasses;
  const auto ignored = model.net().loss() ? IgnoredLabel(model.net().loss()->conf()) : std::nullopt;
  double right = 0;
  double counted = 0;
  for (size_t i = 0; i < targets.shape(0); ++i) {
    const auto target = SliceRows(targets, i, i + 1).ToVector<double>();
    std::vector<size_t> truth;
    if (target.size() == 1) {
      if (target[0] == ignored) continue;
      truth = {static_cast<size_t>(target[0])};
    } else {
      for (size_t label = 0; label < target.size(); ++label) {
        if (target[label] > 0.5) truth.push_back(label);
      }
    }
    const auto row = SliceRows(predictions, i, i + 1).ToVector<double>();
    std::vector<size_t> answer = one_class ? TopClasses(row, 1) : LabelsOf(row);
    std::ranges::sort(answer);
    right += answer == truth;
    ++counted;
  }
  return right / std::max(counted, 1.0);
}

std::vector<size_t> LabelsOf(std::span<const double> probabilities) {
  return TopClasses(probabilities, std::ranges::count_if(probabilities, [](double probability) {
                      return probability >= kLabelThreshold;
                    }));
}

std::vector<size_t> TopClasses(std::span<const double> probabilities, size_t count) {
  std::vector<size_t> order(probabilities.size());
  std::iota(order.begin(), order.end(), 0);
  const auto rank = [&](size_t i) { return std::pair(-probabilities[i], i); };
  count = std::min(count, order.size());
  std::ranges::partial_sort(order, order.begin() + static_cast<ptrdiff_t>(count), {}, rank);
  order.resize(count);
  return order;
}

}  // namespace singa
