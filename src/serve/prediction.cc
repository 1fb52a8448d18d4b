#include "serve/prediction.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "model/loss/not_finite.h"
#include "model/loss/reading.h"
#include "model/onnx/graph_layer.h"
#include "serve/examiner.h"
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

/// Gives all of `set` to the examiner, unless it returns the position of a sample whose output or
/// loss is not finite.
std::optional<size_t> Examine(const Model& model, const Dataset& set, Examiner& examiner,
                              Tensor* predictions) {
  size_t done = 0;
  try {
    set.ForEachPart([&](const std::vector<Tensor>& inputs, size_t begin, size_t end) {
      done = begin;
      Tensor outputs;
      examiner.Add(inputs, set.ReadTargets(begin, end), set.ReadWeights(begin, end),
                   predictions != nullptr ? &outputs : nullptr);
      if (predictions == nullptr) return;
      PlaceRows(examiner.has_accuracy()
                    ? ClassScoresOf(model.net(), model.info(), outputs)
                    : Reshape(outputs, {end - begin, outputs.Size() / (end - begin)}),
                begin, set.size(), predictions);
    });
  } catch (const NotFiniteError& error) {
    return done + error.sample();
  }
  return std::nullopt;
}

/// Examine, without the metrics.
std::optional<size_t> Probe(const Model& model, const Dataset& set, Tensor* predictions) {
  Examiner examiner(model, set.targets(), set.weights());
  return Examine(model, set, examiner, predictions);
}

std::optional<size_t> ExamineTogether(const Model& model, const Dataset& set, Examiner& examiner,
                                      Tensor* predictions, Group& group) {
  if (group.size() == 1) return Examine(model, set, examiner, predictions);
  const std::vector<int32_t> own = set.OwnPositions(group);
  Tensor rows;
  Tensor* const wanted = predictions != nullptr ? &rows : nullptr;
  size_t not_finite = set.size();
  if (own.empty()) {
    Probe(model, set.First(1), wanted);  // It still needs the predictions' form.
  } else if (const auto found = Examine(model, set.Subset(own), examiner, wanted)) {
    not_finite = own[*found];
  }
  const Tensor mine = Tensor::From<double>({1}, {static_cast<double>(not_finite)});
  not_finite = static_cast<size_t>(std::ranges::min(group.Gather(mine).ToVector<double>()));
  if (not_finite < set.size()) return not_finite;
  examiner.Join(group);
  if (predictions != nullptr) {
    *predictions = Tensor({set.size(), rows.shape(1)}, rows.data_type());
    for (size_t i = 0; i < own.size(); ++i)
      PlaceRows(SliceRows(rows, i, i + 1), own[i], set.size(), predictions);
    group.Sum(predictions);
  }
  return std::nullopt;
}

bool FailsOnMostSamples(const Model& model, const Dataset& set) {
  const Dataset some = set.Spread(32);
  size_t failures = 0;
  for (int32_t i = 0; std::cmp_less(i, some.size()); ++i)
    failures += Probe(model, some.Subset({&i, 1}), nullptr).has_value();
  return 2 * failures > some.size();
}

}  // namespace

std::vector<Dataset> ReadInputs(const std::vector<SourceConf>& sources, const Model& model,
                                const DataConf& conf, size_t threads, KeptColumns* kept) {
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
                               Group::Alone().get(), threads, kept}));
      Require(kept == nullptr || kept->tables.size() == sets.size(),
              "{} is no table, so it has no column to keep", file);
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
                      const std::function<void(const std::vector<Tensor>&, size_t, size_t)>& use,
                      size_t limit) {
  const size_t most = std::min(PartSize(model.net()), limit);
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
  Examiner examiner(model, set.targets(), set.weights());
  if (const auto not_finite = ExamineTogether(model, set, examiner, predictions, group))
    throw NotFiniteError(*not_finite, SampleName(set, *not_finite));
  return examiner.Result();
}

Metrics EvaluateInTraining(const Model& model, const Dataset& set, Group& group,
                           Tensor* predictions) {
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

double ExactMatch(const Model& model, const Tensor& predictions, const Dataset& set) {
  const Tensor& targets = set.targets();
  const std::vector<double> weights = Question().Weights(targets, set.weights());
  const bool one_class = OutputKindOf(model.net(), model.info()) == OutputKind::kClasses;
  const auto ignored = IgnoredLabelOf(model.net());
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
    right += answer == truth ? weights[i] : 0;
    counted += weights[i];
  }
  return counted > 0 ? right / counted : 0;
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
