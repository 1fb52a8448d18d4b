#include "singa-like/model/initializer.h"

#include <cmath>

#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

class Initializers : public DeviceTest {};
SINGA_DEVICE_SUITE(Initializers);

TEST_P(Initializers, HaveSingasMeansAndVariances) {
  struct Case {
    const char* conf;
    double mean;
    double variance;
  };
  SetRandSeed(1);
  for (const Case& c : {Case{"value: 2.5", 2.5, 0},
                        {"type: 'Uniform' min: 1 max: 7", 4, 3},
                        {"type: 'gaussian' mean: -1 std: 3 value: 9", -1, 9},
                        {"type: 'xavier'", 0, 2.0 / 500},
                        {"type: 'msra'", 0, 2.0 / 100}}) {
    Tensor matrix({100, 400}, device(), type());
    CreateInitializer(Parse<InitializerConf>(c.conf))->Fill(matrix);
    // Four standard errors of 40,000 normal values.
    EXPECT_NEAR(Mean(matrix).Item(), c.mean, 0.02 * std::sqrt(c.variance)) << c.conf;
    EXPECT_NEAR(Var(matrix).Item(), c.variance, 0.03 * c.variance) << c.conf;
  }
}

TEST_P(Initializers, RejectWhatTheyCannotFill) {
  Tensor row({3}, device(), type());
  EXPECT_THAT(Rejection([&] { init::Xavier().Fill(row); }), testing::HasSubstr("matrix"));
  EXPECT_THAT(Rejection([] { CreateInitializer(Parse<InitializerConf>("type: 'gausian'")); }),
              testing::HasSubstr("gaussian"));
}

}  // namespace
}  // namespace singa::test
