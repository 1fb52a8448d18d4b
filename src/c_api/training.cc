#include <limits>

#include "c_api/calls.h"
#include "singa-like/train/train.h"

using namespace singa::c_api;

namespace {

singa_epoch EpochOf(const singa::EpochResult& result) {
  constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
  const singa::Metrics validation = result.validation.value_or(singa::Metrics{.loss = kNone});
  return {result.epoch,      result.learning_rate,
          result.train.loss, result.train.accuracy.value_or(kNone),
          validation.loss,   validation.accuracy.value_or(kNone)};
}

}  // namespace

singa_status singa_train(const char* job_path, const singa_train_options* options,
                         singa_model** model) {
  return Give(model, [&] {
    const singa_train_options given = OptionsOf(options, SINGA_TRAIN_DEFAULTS);
    singa::TrainOptions own = {.out = given.out != nullptr ? given.out : "",
                               .overwrite = given.overwrite != 0,
                               .resume = given.resume != 0};
    if (given.should_stop != nullptr)
      own.should_stop = [&] { return given.should_stop(given.user) != 0; };
    if (given.on_epoch != nullptr) {
      own.on_epoch = [&](const singa::EpochResult& result) {
        const singa_epoch epoch = EpochOf(result);
        given.on_epoch(&epoch, given.user);
      };
    }
    const std::vector<std::string> settings =
        TextsOf(given.settings, given.setting_count, "settings");
    return singa::Train(singa::Job::Load(NotNull(job_path, "job_path"), settings), own).model;
  });
}
