#include "train/prediction.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <utility>

#include "io/file.h"
#include "io/image/sample.h"
#include "model/loss/loss_types.h"

namespace singa {
namespace {

std::vector<std::string> FilesUnder(const std::string& folder) {
  std::vector<std::string> files;
  try {
    for (std::filesystem::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (!entry->is_directory()) {
        files.push_back(entry->path());
      }
    }
  } catch (const std::filesystem::filesystem_error& error) {
    Reject("{}: cannot list the folder: {}", folder, error.code().message());
  }
  Require(!files.empty(), "{}: the folder holds no files", folder);
  std::ranges::sort(files);
  return files;
}

bool IsImageFile(const std::string& path) {
  return At(path, [&] {
    const ByteSource bytes = ByteSource::Open(path);
    return LooksLikeImage(bytes.Read(0, std::min<uint64_t>(bytes.size(), 64)));
  });
}

/// Copies `part` into rows from `first` on of a host tensor that has `rows`.
void PlaceRows(const Tensor& part, size_t first, size_t rows, Tensor* all) {
  if (all->empty()) *all = Tensor(WithBatch(rows, SampleShape(part.shape())), part.data_type());
  SliceRows(*all, first, first + part.shape(0)).CopyData(part);
}

Metrics EvaluateAlone(const Model& model, const Dataset& set, Tensor* predictions) {
  Metrics metrics;
  set.ForEachPart([&](const std::vector<Tensor>& inputs, size_t begin, size_t end) {
    Tensor outputs;
    const Metrics part = model.Evaluate(inputs, SliceRows(set.targets(), begin, end),
                                        predictions != nullptr ? &outputs : nullptr);
    metrics += part;
    if (predictions == nullptr) return;
    const bool values = !part.accuracy || !HasProbabilities(model.net());
    PlaceRows(values ? Reshape(outputs, {end - begin, outputs.Size() / (end - begin)})
                     : model.net().Probabilities(outputs),
              begin, set.size(), predictions);
  });
  return metrics;
}

Metrics JoinMetrics(Group& group, const Metrics& own) {
  constexpr double kNone = -1;
  const std::vector<double> figures = {static_cast<double>(own.samples), own.loss,
                                       own.accuracy.value_or(kNone), own.rmse.value_or(kNone)};
  const auto all = group.Gather(Tensor::From({figures.size()}, figures)).ToVector<double>();
  const auto given = [](double value) {
    return value == kNone ? std::nullopt : std::optional(value);
  };
  Metrics metrics;
  for (size_t i = 0; i < all.size(); i += figures.size())
    metrics += {static_cast<size_t>(all[i]), all[i + 1], given(all[i + 2]), given(all[i + 3])};
  return metrics;
}

}  // namespace

std::vector<Dataset> ReadInputs(const std::vector<SourceConf>& sources, const Model& model,
                                const DataConf& conf, size_t threads) {
  std::vector<Dataset> sets;
  for (SourceConf source : sources) {
    const std::string path = source.path();
    std::error_code left_to_the_reader;
    std::vector<std::string> files = {path};
    if (std::filesystem::is_directory(path, left_to_the_reader)) {
      std::vector<std::string> inside = FilesUnder(path);
      if (std::ranges::none_of(inside, IsImageFile)) files = std::move(inside);
    }
    for (const std::string& file : files) {
      source.set_path(file);
      sets.push_back(ReadData({source, model.info(), model.net(), false, conf, nullptr,
                               Group::Alone().get(), threads}));
    }
  }
  return sets;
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

Metrics Evaluate(const Model& model, const Dataset& set, Tensor* predictions, Group& group) {
  if (group.size() == 1) return EvaluateAlone(model, set, predictions);
  const std::vector<int32_t> own = set.OwnPositions(group);
  Tensor rows;
  // A process without a sample of its own still needs the predictions' form.
  const Metrics metrics = EvaluateAlone(model, own.empty() ? set.First(1) : set.Subset(own),
                                        predictions != nullptr ? &rows : nullptr);
  if (predictions != nullptr) {
    *predictions = Tensor({set.size(), rows.shape(1)}, rows.data_type());
    for (size_t i = 0; i < own.size(); ++i)
      PlaceRows(SliceRows(rows, i, i + 1), own[i], set.size(), predictions);
    group.Sum(predictions);
  }
  return JoinMetrics(group, own.empty() ? Metrics() : metrics);
}

bool HasProbabilities(const Net& net) {
  const LossType* loss = TypeOf(net.loss().get());
  return loss == nullptr || loss->reads != LossType::kValues;
}

std::vector<size_t> TopClasses(const std::vector<double>& probabilities, size_t count) {
  std::vector<size_t> order(probabilities.size());
  std::iota(order.begin(), order.end(), 0);
  // NaN comes first, where it is seen.
  const auto rank = [&](size_t i) {
    return std::pair(std::isnan(probabilities[i]) ? -HUGE_VAL : -probabilities[i], i);
  };
  count = std::min(count, order.size());
  std::ranges::partial_sort(order, order.begin() + static_cast<ptrdiff_t>(count), {}, rank);
  order.resize(count);
  return order;
}

}  // namespace singa
