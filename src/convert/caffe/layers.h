// What each of Caffe's layers is in our terms.
#pragma once

#include <string>
#include <vector>

#include "convert/caffe/prototxt.h"
#include "singa-like/core/shape.h"

namespace singa::caffe {

struct Translation {
  /// A chain, each of which reads the one before. With none, the tops are the bottom.
  std::vector<LayerConf> layers = {};
  /// What each bottom is multiplied by first, if any is.
  std::vector<double> coefficients = {};
  Problems problems = {};
};

/// `input` is the shape of the first bottom's samples. Where it is unknown it is empty, and only
/// the problems count. `scale` is a Scale layer to take into this BatchNorm, or null.
Translation Translate(const Entry& entry, const Entry* scale, const Shape& input,
                      bool with_weights);

}  // namespace singa::caffe
