#pragma once

#include <functional>
#include <memory>

#include "native/object.h"
#include "singa-like/train/train.h"

namespace singa::python {

/// A finished run. `summary` is a dict of the rest of its TrainResult.
struct Run {
  std::shared_ptr<Model> model;
  Object summary;
  /// A job's threads, precision and winograd, as a dict.
  Object device_options = nullptr;
};

/// Calls train(options) without the GIL. `observer` gets on_start, on_progress and on_epoch, each
/// with a dict. A signal whose handler raises, as Ctrl-C's does, stops the run after a checkpoint,
/// and its exception is raised then. The other processes throw PeerStopped, so call it within
/// Together.
Run Observe(TrainOptions options, const Object& observer,
            const std::function<TrainResult(const TrainOptions&)>& train);

Object ToPython(const InitReport& report);

}  // namespace singa::python
