#include "model/net/training_clock.h"

#include <utility>

namespace singa {

void TrainingClock::SetGroup(std::shared_ptr<Group> group, bool local_batchnorm) {
  group_ = std::move(group);
  local_batchnorm_ = local_batchnorm;
  connected_.reset();
}

RandomKey TrainingClock::NextKey() {
  constexpr uint32_t kStreamsPerForward = 256;  // Which one layer can use.
  if (step_on_device_.device() != options_.device)
    step_on_device_ = Tensor({1}, options_.device, kFloat64);
  step_on_device_.SetValue(static_cast<double>(steps_ + 1));  // Fillers have step 0.
  return {options_.seed, forwards_ * kStreamsPerForward, step_on_device_};
}

Tape TrainingClock::NewTape(size_t samples) {
  if (!group_) return {.share = {0, samples, samples}, .steps = steps_};
  if (connected_.lock() != options_.device) group_->Connect(options_.device);
  connected_ = options_.device;
  const Share share = group_->Place(samples);
  return {.share = share,
          .first_sample = share.begin,
          .local_statistics = local_batchnorm_,
          .steps = steps_};
}

void TrainingClock::Advance(Updater& updater, const Progress& progress,
                            const std::function<void()>& work) {
  updater.Advance(progress, options_.device, work);
  forwards_ = 0;
  ++steps_;
}

}  // namespace singa
