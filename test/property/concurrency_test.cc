#include <future>
#include <latch>

#include "property/trial.h"
#include "singa-like/io/model.h"
#include "support/testing.h"

namespace singa::test {
namespace {

struct PredictCall {
  std::vector<Tensor> inputs;
  std::string layer;
};

// Makes every call, starting with calls[first].
Results Answers(const Model& model, const std::vector<PredictCall>& calls, size_t first) {
  std::vector<Tensor> answers(calls.size());
  for (size_t i = 0; i < calls.size(); ++i) {
    const size_t k = (first + i) % calls.size();
    answers[k] = model.Predict(calls[k].inputs, calls[k].layer);
  }
  Results results;
  for (size_t k = 0; k < calls.size(); ++k) results.Add('"' + calls[k].layer + '"', answers[k]);
  return results;
}

using SharedRandomModels = DeviceTest;
INSTANTIATE_TEST_SUITE_P(On, SharedRandomModels,
                         testing::Values(Target{"native", kFloat32}, Target{"native", kFloat64},
                                         Target{"cuda", kFloat32}),
                         TargetName);

TEST_P(SharedRandomModels, GiveEachThreadTheBitsOfSerialCalls) {
  constexpr size_t kThreads = 4;
  ForEachNet([&](const RandomNet& drawn) {
    Trial trial(drawn, {.device = device(), .data_type = type()});
    Dice dice(drawn.seed);
    std::vector<PredictCall> calls;
    for (const size_t samples : {1, 2, 3, 9}) {
      calls.push_back({trial.Inputs(samples), ""});
      calls.push_back({trial.Inputs(samples), dice.Pick(trial.net().layers())->name()});
    }

    // The model is new, so the threads race to make its plans and pack its weights. Two by two they
    // start with the same call.
    const Model model = Model::Snapshot(trial.net());
    std::latch start(kThreads);
    std::vector<std::future<Results>> threads(kThreads);
    for (size_t i = 0; i < kThreads; ++i) {
      threads[i] = std::async(std::launch::async, [&, i] {
        start.arrive_and_wait();
        return Answers(model, calls, i / 2 * 3);
      });
    }
    for (const auto& thread : threads) thread.wait();
    const Results serial = Answers(Model::Snapshot(trial.net()), calls, 0);
    for (auto& thread : threads) EXPECT_TRUE(thread.get().MatchBitForBit(serial));
  });
}

}  // namespace
}  // namespace singa::test
