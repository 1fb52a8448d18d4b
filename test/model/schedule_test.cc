#include "singa-like/model/schedule.h"

#include "support/confs.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

// The multipliers of a run of three epochs with two steps each.
Tensor SixSteps(const std::string& settings) {
  const Schedule schedule(Parse<ScheduleConf>(settings), 3, 2);
  Values values(6);
  for (size_t step = 0; step < values.size(); ++step) values[step] = schedule(step);
  return Tensor::From({6}, values);
}

TEST(Schedules, FollowTheirFormulas) {
  EXPECT_TRUE(Near(SixSteps(""), Values(6, 1)));
  EXPECT_TRUE(Near(SixSteps("type: 'linear'") * 6, {6, 5, 4, 3, 2, 1}, 1e-12));
  EXPECT_TRUE(Near(SixSteps("type: 'Cosine'"), {1, 0.933013, 0.75, 0.5, 0.25, 0.066987}, 1e-6));
  EXPECT_TRUE(
      Near(SixSteps("type: 'step' step_epochs: 1 gamma: 0.5"), {1, 1, 0.5, 0.5, 0.25, 0.25}));
  EXPECT_TRUE(Near(SixSteps("type: 'step' step_epochs: 2"), {1, 1, 1, 1, 0.1, 0.1}, 1e-12));
}

TEST(Schedules, WarmUpFirst) {
  EXPECT_TRUE(Near(SixSteps("warmup: 0.5") * 3, {1, 2, 3, 3, 3, 3}, 1e-12));
  EXPECT_TRUE(Near(SixSteps("type: 'linear' warmup: 0.5") * 3, {1, 2, 3, 3, 2, 1}, 1e-12));
  EXPECT_TRUE(Near(SixSteps("type: 'linear' warmup: 0.25") * 9, {6, 9, 8, 6, 4, 2}, 1e-12));
  EXPECT_TRUE(Near(SixSteps("type: 'cosine' warmup: 1") * 6, {1, 2, 3, 4, 5, 6}, 1e-12));
}

TEST(Schedules, RefuseBadAndUnusedSettingsByName) {
  for (const auto& mistake : {std::pair{"type: 'cosin'", "cosine"},
                              {"warmup: 5", "warmup"},
                              {"warmup: -0.1", "warmup"},
                              {"type: 'step'", "step_epochs"},
                              {"type: 'step' step_epochs: 1 gamma: -1", "gamma"},
                              {"type: 'linear' gamma: 0.5", "gamma"}}) {
    EXPECT_THAT(Rejection([&] { SixSteps(mistake.first); }), testing::HasSubstr(mistake.second));
  }
}

}  // namespace
}  // namespace singa::test
