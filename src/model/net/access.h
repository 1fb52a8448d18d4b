// What the library does with a Net, and its users do not.
#pragma once

#include "model/net/footprint.h"

namespace singa {

class Graph;
struct Score;

struct NetAccess {
  /// A net whose parameters the caller will overwrite, so that drawing them would waste time. Its
  /// sketch checks the fillers. A user's layer may read its parameters in Setup, so a net with one
  /// is filled as usual.
  static Net Blank(const NetConf& conf, const NetOptions& options) {
    return {conf, options, CanSketch(conf.layer())};
  }

  /// A net of built-in layers whose parameters are what value_of gives for those of its sketch, as
  /// files hold them. Memory of the right type and layout is shared, and not copied. With
  /// `keep_16_bit`, a compactable matrix that is given in 16 bits stays so.
  static Net Around(const NetConf& conf, const NetOptions& options,
                    const std::function<Tensor(const NetParam&)>& value_of,
                    bool keep_16_bit = false);

  static const Graph& GraphOf(const Net& net);

  /// What Net::Evaluate makes its metrics of.
  static Score Rate(const Net& net, const std::vector<Tensor>& inputs, const Tensor& target,
                    Tensor* output);

  /// Predicts, and shows `watch` the first input of each layer.
  using Watcher = std::function<void(const Layer&, const Tensor&)>;
  static void Watch(const Net& net, const std::vector<Tensor>& inputs, const Watcher& watch);
};

}  // namespace singa
