#include "native/training.h"

#include <optional>

#include "core/group/transport.h"
#include "native/convert.h"
#include "train/stopwatch.h"

namespace singa::python {
namespace {

// Taking the GIL can take milliseconds while other threads run, so it is not done at every step.
constexpr double kSecondsBetweenSignalChecks = 0.05;

Object EpochDict(const EpochResult& epoch) {
  return Dict({{"epoch", epoch.epoch},
               {"learning_rate", epoch.learning_rate},
               {"train", epoch.train},
               {"validation", epoch.validation},
               {"seconds", epoch.seconds},
               {"samples_per_second", epoch.samples_per_second}});
}

void Tell(const Object& observer, TrainOptions* options) {
  options->on_start = [&](const TrainStart& start) {
    const Gil gil;
    CallMethod(observer, "on_start",
               Dict({{"description", start.description},
                     {"train_samples", start.train_samples},
                     {"steps_done", start.steps_done},
                     {"info", start.info},
                     {"processes", start.processes},
                     {"device", start.net.device()->description()},
                     {"init", start.init ? ToPython(*start.init) : None()}}));
  };
  options->on_progress = [&](const TrainStatus& status) {
    const Gil gil;
    CallMethod(observer, "on_progress",
               Dict({{"epoch", status.epoch},
                     {"epochs", status.epochs},
                     {"steps_done", status.steps_done},
                     {"steps", status.steps},
                     {"train", status.train},
                     {"samples_per_second", status.samples_per_second},
                     {"seconds_left", status.seconds_left}}));
  };
  options->on_epoch = [&](const EpochResult& epoch) {
    const Gil gil;
    CallMethod(observer, "on_epoch", EpochDict(epoch));
  };
}

}  // namespace

Object ToPython(const InitReport& report) {
  std::map<std::string, std::string> skipped;
  for (const auto& [name, reason] : report.skipped) skipped[name] = reason;
  return Dict({{"loaded", report.loaded}, {"skipped", skipped}, {"unchanged", report.unchanged}});
}

Run Observe(TrainOptions options, const Object& observer,
            const std::function<TrainResult(const TrainOptions&)>& train) {
  // A handler may also run within the observer. What it raises there is held back in the same way.
  std::optional<PythonError> signal;
  if (observer) {
    Tell(observer, &options);
    options.on_progress = [&, show = options.on_progress](const TrainStatus& status) {
      try {
        show(status);
      } catch (const PythonError& error) {
        const Gil gil;
        if (!error.Is(PyExc_KeyboardInterrupt)) throw;
        signal = error;
      }
    };
  }
  Stopwatch since_check;
  options.should_stop = [&] {
    if (signal || since_check.seconds() < kSecondsBetweenSignalChecks) return signal.has_value();
    since_check = {};
    const Gil gil;
    if (PyErr_CheckSignals() != 0) signal.emplace();
    return signal.has_value();
  };

  std::optional<TrainResult> result;
  try {
    result = train(options);
  } catch (const Interrupted& error) {
    if (!signal) throw PeerStopped(error.what());
  }
  if (signal || !result) throw PythonError(signal.value());
  const Gil gil;
  std::vector<Object> epochs;
  for (const EpochResult& epoch : result->epochs) epochs.push_back(EpochDict(epoch));
  return {std::make_shared<Model>(result->model), Dict({{"train", result->train},
                                                        {"validation", result->validation},
                                                        {"test", result->test},
                                                        {"epochs", epochs},
                                                        {"kept_epoch", result->kept_epoch},
                                                        {"seconds", result->seconds},
                                                        {"processes", result->processes}})};
}

}  // namespace singa::python
