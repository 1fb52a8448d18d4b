#include "train/prediction.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <utility>

#include "data/dataset.h"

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

}  // namespace

std::vector<InputFile> ReadInputs(const std::vector<std::string>& paths, const Model& model) {
  const Shape shape = model.net().input_shape();
  std::vector<InputFile> files;
  for (const std::string& path : paths) {
    std::error_code left_to_the_reader;
    const bool folder = std::filesystem::is_directory(path, left_to_the_reader);
    for (const std::string& file : folder ? FilesUnder(path) : std::vector{path}) {
      files.push_back({file, Dataset::Load(file, "", shape).samples()});
    }
  }
  return files;
}

Tensor PredictAll(const Model& model, const std::vector<InputFile>& files,
                  const std::string& layer) {
  if (files.size() == 1) return model.Predict(files.front().samples, layer);
  size_t rows = 0;
  for (const InputFile& file : files) rows += file.samples.shape(0);
  Tensor all;
  for (size_t done = 0; const InputFile& file : files) {
    const Tensor part = model.Predict(file.samples, layer);
    if (all.empty()) all = Tensor(WithBatch(rows, SampleShape(part.shape())), part.data_type());
    CopyDataToFrom(&all, part, part.Size(), done);
    done += part.Size();
  }
  return all;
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
