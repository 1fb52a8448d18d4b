// What the library's layers need to state their traits.
#pragma once

#include <vector>

#include "singa-like/core/tensor_math.h"
#include "singa-like/model/layer_traits.h"

namespace singa {

/// What holds for most layers of ours. `bound` is their Lipschitz constant, if that is fixed.
template <class T>
LayerTraits UsualTraits(const T* /*layer*/, double bound = 0) {
  LayerTraits traits = {.stated_by = &typeid(T),
                        .one_input = true,
                        .takes_varying_axes = true,
                        .self_contained = true,
                        .recordable = true,
                        .traceable = true};
  if (bound > 0) traits.lipschitz = [bound](double /*p*/) { return bound; };
  return traits;
}

/// What holds for a Module of ours that takes a mask.
template <class T>
LayerTraits TraitsWithMask(const T* layer) {
  LayerTraits traits = UsualTraits(layer);
  traits.one_input = false;
  traits.takes_integers = true;
  return traits;
}

/// Builds the kernel calls with which an Evaluator runs a layer on one sample. A sample is a plain
/// vector there, whose channels are its values. Each function adds calls, and returns where they
/// will leave their result.
class SampleSteps {
 public:
  struct Vector {
    void* data;
    size_t size;
  };

  virtual ~SampleSteps() = default;

  /// The layer's.
  std::vector<Vector> inputs, outputs;

  virtual Vector Map(MapOp op, Vector x, Vector y, double a, double b) = 0;
  Vector Map(MapOp op, Vector x, Vector y) { return Map(op, x, y, 0, 0); }
  Vector Map(MapOp op, Vector x) { return Map(op, x, x); }
  /// These two have the size of the first input. A parameter has that many values, or one for all.
  virtual Vector Constant(double value) = 0;
  virtual Vector Channels(const Tensor& param) = 0;
  virtual Vector Affine(Vector x, const Tensor& weight, const Tensor& bias) = 0;
  /// The same for an int8 weight [outputs, inputs].
  virtual Vector Int8Affine(Vector x, const Tensor& weight, const Tensor& scale,
                            const Tensor& bias) = 0;
  virtual Vector Join(const std::vector<Vector>& pieces) = 0;
  virtual Vector Part(Vector x, size_t begin, size_t end) = 0;
  virtual Vector Softmax(Vector x) = 0;
};

/// The on_sample of a layer that changes no value in evaluation.
inline void PassSample(SampleSteps& steps) { steps.outputs = steps.inputs; }

}  // namespace singa
