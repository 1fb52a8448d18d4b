// From arrays as they are stored to what a net takes. Training and prediction share all of it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "io/target_scaling.h"
#include "singa-like/model/net.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// x as [N, sample...], a view if it can. Axes of size 1 come and go, any sample can be flattened,
/// a flat one can be folded, and [H, W, C] becomes [C, H, W]. All else is refused.
Tensor FitSamples(const Tensor& x, const Shape& sample);

/// `targets` as the net's loss takes them: kInt labels [N], [N, tokens] or [N, grid...], or rows
/// shaped like its output. Names the first row whose label is out of range.
Tensor FitTargets(const Tensor& targets, const Net& net);

/// Whether targets have a label for each token or pixel, so that no sample has one class.
bool AreMaps(const Tensor& targets);

/// Each sample's class: its label, or the place of its row's largest value.
std::vector<double> ClassesOf(const Tensor& targets);

/// Whether it changes any value.
inline bool Normalizes(const Preprocessing& preprocessing) {
  return !preprocessing.mean().empty() || !preprocessing.std().empty();
}

/// Rejects NaN and infinities in a row-major host tensor, by the first one's row, counted from 1.
void RequireFiniteValues(const Tensor& x);

/// Whether it has one value for each channel or column of such samples, or one for all.
bool Suits(const Preprocessing& preprocessing, const Shape& sample);

/// Rejects preprocessing or class names that do not suit the net.
void RequireSuits(const ModelInfo& info, const Net& net);

/// The net's input_shape, or one axis that varies if its inputs cannot be joined into rows.
Shape JoinedInputShape(const Net& net);

/// The axis of a sample along which Preprocessing's values lie.
inline size_t ChannelAxis(const Shape& sample) { return sample.size() < 3 ? sample.size() - 1 : 0; }

/// Applies a Preprocessing on a net's device, in its type. It does not wait for the device.
class Preprocessor {
 public:
  Preprocessor(const Preprocessing& preprocessing, const Net& net);

  /// `stored` has the net's input_shape, in any type and on any device, or is sparse rows.
  Tensor operator()(const Tensor& stored) const;

 private:
  struct Scaling {
    Tensor mean;
    Tensor deviation;
  };

  std::shared_ptr<Device> device_;
  std::optional<DataType> type_;  // None where the net converts integers itself.
  std::optional<Shape> sample_;   // None where an axis varies.
  // In the net's type and in float64; empty where there is nothing to do.
  Scaling narrow_;
  Scaling wide_;
};

}  // namespace singa
