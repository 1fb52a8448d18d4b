#include "singa-like/model/filler.h"

#include <cmath>

#include "support/models.h"

namespace singa::test {
namespace {

class Fillers : public DeviceTest {
 protected:
  // 7,200 values, with 180 inputs and 360 outputs.
  Tensor Filled(const std::string& settings) const {
    Tensor x = ChannelsLast(Tensor({40, 20, 3, 3}, device(), type()));
    Fill(Parse<FillerConf>(settings), {.seed = 1}, &x);
    return x;
  }

  // Within five standard errors.
  static void ExpectMoments(const Tensor& x, double mean, double variance) {
    const auto count = static_cast<double>(x.Size());
    EXPECT_NEAR(Sum(x) / count, mean, 5 * std::sqrt(variance / count));
    EXPECT_NEAR(Sum(Square(x - mean)) / count / variance, 1, 5 * std::sqrt(2 / count));
  }
};
SINGA_DEVICE_SUITE(Fillers);

TEST_P(Fillers, FollowTheirSettings) {
  EXPECT_TRUE(Near(Filled("value: 1.5"), Values(7200, 1.5)));
  ExpectMoments(Filled("type: 'Gaussian' mean: 1 std: 3"), 1, 9);
  const Tensor uniform = Filled("type: 'uniform' min: -1 max: 5");
  ExpectMoments(uniform, 2, 3);
  EXPECT_EQ(Sum(Abs(uniform - 2) > 3), 0);
}

TEST_P(Fillers, ScaleByTheFan) {
  for (const auto& [norm, fan] :
       {std::pair{"FAN_IN", 180.0}, {"FAN_OUT", 360.0}, {"AVERAGE", 270.0}}) {
    const Tensor xavier = Filled(fmt::format("type: 'xavier' variance_norm: {}", norm));
    ExpectMoments(xavier, 0, 1 / fan);
    EXPECT_EQ(Sum(Abs(xavier) > std::sqrt(3 / fan)), 0);
    const Tensor msra = Filled(fmt::format("type: 'msra' variance_norm: {}", norm));
    ExpectMoments(msra, 0, 2 / fan);
    EXPECT_GT(Sum(Abs(msra) > std::sqrt(6 / fan)), 0);
  }
}

TEST_P(Fillers, CountInNchwOrder) {
  Tensor row_major({40, 20, 3, 3}, device(), type());
  Fill(MsraFiller(), {.seed = 1}, &row_major);
  EXPECT_TRUE(SameBits(Filled("type: 'msra'"), row_major));
}

TEST_P(Fillers, RefuseBadAndUnusedSettings) {
  for (const auto& mistake : {std::pair{"type: 'gausian'", "gaussian"},
                              {"type: 'gaussian' std: -1", "deviation"},
                              {"type: 'uniform' min: 2 max: 1", "min"},
                              {"value: inf", "value"},
                              {"std: 0.01", "std"},
                              {"type: 'xavier' value: 1", "value"}}) {
    EXPECT_THAT(Rejection([&] { Filled(mistake.first); }), testing::HasSubstr(mistake.second));
  }
}

}  // namespace
}  // namespace singa::test
