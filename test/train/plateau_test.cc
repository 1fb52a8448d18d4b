#include "singa-like/model/schedule.h"
#include "support/confs.h"
#include "train/run_state.h"
#include "train/small_job.h"

namespace singa::test {
namespace {

using testing::HasSubstr;
using Plateaus = SmallJobTest;

// The rates are those of PyTorch's ReduceLROnPlateau with the threshold 0.
TEST_F(Plateaus, LowerTheRateWhenPatienceRunsOut) {
  const auto job =
      Parse<JobConf>("monitor: 'loss' schedule { type: 'plateau' patience: 1 gamma: 0.5 }");
  const Schedule schedule(job.schedule(), 20, 1);
  RunState state;
  std::vector<double> rates;
  for (const double loss : {5.0, 4.0, 4.0, 4.5, 4.2, 3.0, 3.5, 3.5, 3.5, 3.5, 3.5}) {
    state.EndEpoch({.validation = Metrics{1, loss}}, job);
    rates.push_back(schedule(rates.size(), state.plateaus));
  }
  EXPECT_THAT(rates, testing::ElementsAre(1, 1, 1, 0.5, 0.5, 0.5, 0.5, 0.25, 0.25, 0.125, 0.125));
}

TEST_F(Plateaus, RefuseSettingsUnderWhichTheRateCannotFall) {
  const auto refusal = [&](std::vector<std::string> assignments) {
    assignments.insert(assignments.begin(),
                       {"schedule={type: 'plateau' patience: 2}", "data.validation_fraction=0.2"});
    return Rejection([&] { Train(Job::Load(job_path(), assignments)); });
  };
  EXPECT_THAT(refusal({"data.validation_fraction=0"}), HasSubstr("needs validation data"));
  EXPECT_THAT(refusal({"early_stopping=3"}), HasSubstr("at least 2 more than the patience"));
  EXPECT_THAT(refusal({"schedule.gamma=1"}), HasSubstr("between 0 and 1"));
  EXPECT_THAT(refusal({"schedule.type=cosine"}), HasSubstr("patience has no effect"));
}

}  // namespace
}  // namespace singa::test
