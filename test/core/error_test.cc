#include "singa-like/core/error.h"

#include "singa-like/core/log.h"
#include "support/testing.h"

namespace singa::test {
namespace {

TEST(Errors, FormatShapes) {
  EXPECT_NO_THROW(Require(true, "unused"));
  EXPECT_EQ(Rejection([] { Require(false, "got {} for {}", Shape{2, 3}, 7); }), "got [2, 3] for 7");
}

TEST(Errors, GainPlacesAndKeepTheirType) {
  EXPECT_EQ(Rejection([] { At("job", [] { At("layer {0}", [] { Reject("bad"); }); }); }),
            "job: layer {0}: bad");
  EXPECT_EQ(At("unused", [] { return 3; }), 3);
}

TEST(Warn, ReachesTheLatestHandler) {
  const Warnings outer;
  {
    const Warnings inner;
    Warn("first");
    EXPECT_THAT(inner.messages(), testing::ElementsAre("first"));
  }
  Warn("second");
  EXPECT_THAT(outer.messages(), testing::ElementsAre("second"));
}

}  // namespace
}  // namespace singa::test
