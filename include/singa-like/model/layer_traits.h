// What a layer says about itself, so that nets can do more with it than call Forward and Backward.
#pragma once

#include <functional>
#include <optional>
#include <typeinfo>
#include <vector>

#include "singa-like/core/tensor.h"

namespace singa {

class SampleSteps;

/// \internal A linear map of vectors that have one shape, and its transpose.
struct LinearMap {
  Shape input;
  std::function<Tensor(const Tensor&)> apply, transpose;
};

/// \internal The part of a layer that is linear in its input and in its first parameter. The
/// `max_gain` and `lipschitz` settings hold it in check by scaling that parameter.
struct LinearPart {
  /// The operator norm for p = 1 or p = ∞, and also for p = 2 if there is no `map`.
  std::function<Tensor(double p)> norm;
  /// Each sample's ‖Wx‖², from a batch and the layer's output for it.
  std::function<Tensor(const Tensor& x, const Tensor& y)> squared_image;
  LinearMap map = {};
};

/// The defaults promise nothing, so every layer works without stating any of these.
struct LayerTraits {
  /// \internal The class that makes these claims. If it is given, a subclass inherits only
  /// `linear_part`, because it may compute something else.
  const std::type_info* stated_by = nullptr;

  /// \internal It refuses more than one input.
  bool one_input = false;
  /// It can read values that hold integers or booleans.
  bool takes_integers = false;
  /// Its first input holds ids. A net's input that only such a layer has read so far becomes int64.
  bool takes_ids = false;
  /// The type of each output that holds integers or booleans. Empty if none does.
  std::vector<std::optional<DataType>> output_types = {};
  /// \internal Given images in bfloat16, it gives such images, and so do their gradients.
  bool takes_bfloat16 = false;
  /// Setup accepts kVaries in a shape, and marks the output's axes that vary with it.
  bool takes_varying_axes = false;

  /// In a sequence [tokens, ...] it treats each token by itself, so a model that generates text
  /// need give it only the new ones. Causal attention says so too, because it keeps the earlier
  /// tokens.
  bool by_token = false;

  /// All that Backward needs goes through Save. So a Backward may be skipped or repeated.
  bool self_contained = false;
  /// It only calls operations on tensors of its device, and draws from NextRandomKey. It neither
  /// reads values on the host, as Item, Nonzero and a mask's indexing do, nor brings any from
  /// there. So a GPU can record its training step as a graph.
  bool recordable = false;
  /// Forward is written in operations that have derivatives, on param(). So a call in a trace can
  /// be differentiated to any order.
  bool traceable = false;

  /// An upper bound of its Lipschitz constant in the p-norm, for the sum of its inputs.
  std::function<double(double p)> lipschitz = nullptr;
  /// \internal The bound is for its inputs put end to end instead.
  bool joins_inputs = false;
  /// \internal For the layers that take `max_gain` and `lipschitz`.
  std::function<LinearPart()> linear_part = nullptr;
  /// \internal Describes its evaluation of one sample to an Evaluator.
  std::function<void(SampleSteps&)> on_sample = nullptr;
};

}  // namespace singa
