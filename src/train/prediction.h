// A model's predictions for files.
#pragma once

#include <string>
#include <vector>

#include "singa-like/io/model.h"

namespace singa {

struct InputFile {
  std::string path;
  Tensor samples;  ///< In stored units, and the shape of the model's input.
};

/// Reads and checks each of `paths`. A folder stands for the files under it that are not hidden, in
/// the order of their paths, and must have one.
std::vector<InputFile> ReadInputs(const std::vector<std::string>& paths, const Model& model);

/// Model::Predict for the samples of all `files`, of which there is at least one.
Tensor PredictAll(const Model& model, const std::vector<InputFile>& files,
                  const std::string& layer = "");

/// The positions of the `count` highest values, the highest first. Ties go to the first.
std::vector<size_t> TopClasses(const std::vector<double>& probabilities, size_t count);

}  // namespace singa
