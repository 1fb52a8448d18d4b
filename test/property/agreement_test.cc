// On every target, fused and unfused, a random net gives what it gives unfused in float64 on one
// thread of the CPU.
#include "property/trial.h"
#include "support/testing.h"

namespace singa::test {
namespace {

Results WholeTrial(const RandomNet& drawn, const NetOptions& options, Nudge nudge = {}) {
  Trial trial(drawn, options, nudge);
  Results results;
  trial.Predict(&results);
  trial.StepInParts(&results);
  trial.Train(&results);
  trial.Predict(&results);
  return results;
}

class RandomNets : public DeviceTest {
 protected:
  /// Errors add up over some twenty layers and six steps.
  static double bound() { return type() == kFloat32 ? 1e-4 : 1e-11; }

  Results Reference(const RandomNet& drawn, Nudge nudge = {}) const {
    return WholeTrial(drawn, {.device = one_thread_, .data_type = kFloat64, .fuse = false}, nudge);
  }

  /// Whether changes as small as a few roundings move the reference itself past the bound, as when
  /// a value lies on a ReLU's kink. Then there is no one right answer.
  bool OnKnifeEdge(const RandomNet& drawn, const Results& expected) const {
    const double size = type() == kFloat32 ? 1e-6 : 1e-14;
    for (uint64_t seed = 0; seed < 16; ++seed) {
      if (!Reference(drawn, {size, seed}).Match(expected, bound())) return true;
    }
    return false;
  }

 private:
  std::shared_ptr<Device> one_thread_ = std::make_shared<CppCPU>(DeviceOptions{.threads = 1});
};
SINGA_DEVICE_SUITE(RandomNets);

TEST_P(RandomNets, AgreeWithTheReferenceFusedAndUnfused) {
  size_t nets = 0;
  std::vector<uint64_t> undecided;
  ForEachNet([&](const RandomNet& drawn) {
    ++nets;
    const Results expected = Reference(drawn);
    for (const bool fuse : {true, false}) {
      const testing::AssertionResult agrees =
          WholeTrial(drawn, {.device = device(), .data_type = type(), .fuse = fuse})
              .Match(expected, bound());
      if (!agrees && OnKnifeEdge(drawn, expected)) return undecided.push_back(drawn.seed);
      EXPECT_TRUE(agrees) << (fuse ? "fused" : "unfused");
    }
  });
  RecordProperty("undecided", testing::PrintToString(undecided));
  EXPECT_LE(undecided.size(), 1 + nets / 50) << "seeds " << testing::PrintToString(undecided);
}

}  // namespace
}  // namespace singa::test
