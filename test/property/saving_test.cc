#include "property/trial.h"
#include "singa-like/io/model_file.h"
#include "support/testing.h"

namespace singa::test {
namespace {

class SavedRandomNets : public DeviceTest {
 protected:
  // Trains, and then predicts and perhaps trains on: with the same net, or with what its file
  // gives.
  Results Continue(const RandomNet& drawn, bool checkpoint, bool through_file) const {
    // Only a checkpoint says whether its net was fused.
    const bool fuse = !checkpoint || drawn.seed % 3 != 0;
    Trial trial(drawn, {.device = device(), .data_type = type(), .fuse = fuse});
    Results results;
    trial.Train(&results);
    if (through_file) {
      const SaveOptions options = {.training_state = checkpoint};
      const std::string bytes = SaveNetToBytes(trial.net(), options);
      trial.net() = LoadNetFromBytes(bytes, {.device = device()}).net;
      EXPECT_TRUE(SaveNetToBytes(trial.net(), options) == bytes) << "saving again changes the file";
    }
    trial.Predict(&results);
    if (checkpoint) {
      trial.StepInParts(&results);
      trial.Train(&results);
    }
    return results;
  }
};
// Files do not depend on the instruction set.
INSTANTIATE_TEST_SUITE_P(On, SavedRandomNets,
                         testing::Values(Target{"native", kFloat32}, Target{"native", kFloat64},
                                         Target{"cuda", kFloat32}),
                         TargetName);

TEST_P(SavedRandomNets, PredictTheSameBits) {
  ForEachNet([&](const RandomNet& drawn) {
    EXPECT_TRUE(Continue(drawn, false, true).MatchBitForBit(Continue(drawn, false, false)));
  });
}

TEST_P(SavedRandomNets, TrainOnFromACheckpointAsIfTheyHadNeverStopped) {
  ForEachNet([&](const RandomNet& drawn) {
    EXPECT_TRUE(Continue(drawn, true, true).MatchBitForBit(Continue(drawn, true, false)));
  });
}

}  // namespace
}  // namespace singa::test
