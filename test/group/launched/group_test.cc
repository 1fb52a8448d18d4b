#include <chrono>
#include <thread>

#include "group/launched/launched.h"

namespace singa::test {
namespace {

class Collectives : public Launched {
 protected:
  /// Too large for MPI to send before the receiver asks.
  static constexpr size_t kLarge = 1U << 17U;

  static Tensor Filled(size_t size, size_t value) {
    return Tensor::From({size}, std::vector(size, static_cast<double>(value)));
  }
  static size_t SumOfRanks() { return processes() * last() / 2; }

  /// The message of the Error that all get.
  static std::string FailureOf(const std::function<void()>& work) {
    try {
      world().Together(work);
    } catch (const Error& error) {
      return error.what();
    }
    return "no failure";
  }
  static void ExpectUsable() {
    Tensor x = Filled(kLarge, rank());
    world().Together([&] { world().Sum(&x); });
    EXPECT_TRUE(Near(x, Filled(kLarge, SumOfRanks())));
    EXPECT_EQ(world().reports_failure(), rank() == 0);
  }
};

TEST_F(Collectives, SharesCoverABatchInOrder) {
  for (const size_t total : {0, 1, 2, 7, 12}) {
    const Share share = world().ShareOf(total);
    const Share placed = world().Place(share.size());
    EXPECT_EQ(std::tuple(placed.begin, placed.end, placed.total),
              std::tuple(share.begin, share.end, total));
    EXPECT_THAT(share.size(), testing::AnyOf(total / processes(), total / processes() + 1));
    Tensor fraction = Tensor::From({1}, std::vector{share.fraction()});
    world().Sum(&fraction);
    EXPECT_DOUBLE_EQ(fraction.Item(), 1);
  }
  EXPECT_THAT(Rejection([] { world().ShareOf(1, processes()); }), testing::HasSubstr("no process"));
}

TEST_F(Collectives, SumTakesAnyLayoutAndFloatingType) {
  for (const DataType type : {kFloat32, kFloat64}) {
    const Tensor base = Tensor::From({2, 3}, std::vector<double>{1, 2, 3, 4, 5, 6}).AsType(type);
    const Tensor own = base * static_cast<double>(rank());
    Tensor view = Transpose(own, {1, 0});
    world().Sum(&view);
    EXPECT_TRUE(Near(own, base * static_cast<double>(SumOfRanks())));
  }
  Tensor none({0, 3});
  world().Sum(&none);
  Tensor labels = Labels(3);
  Rejection([&] { world().Sum(&labels); });
}

TEST_F(Collectives, SumsGiveAllTheSameBits) {
  for (const size_t size : {size_t{1}, size_t{1000}, kLarge + 1}) {
    Tensor x = Random({size}) / (3.0 + static_cast<double>(rank()));
    world().Sum(&x);
    EXPECT_TRUE(SameInAll({x}));
  }
}

TEST_F(Collectives, StartedSumsRunBesideOthers) {
  const Tensor large = Filled(kLarge, rank());
  const Tensor small = Filled(2, 1);
  world().StartSum(large);
  if (rank() == 0) world().Poll();
  EXPECT_TRUE(world().Any(rank() == last()));
  world().StartSum(small);
  EXPECT_FALSE(world().Any(false));
  world().FinishSums();
  EXPECT_TRUE(Near(large, Filled(kLarge, SumOfRanks())));
  EXPECT_TRUE(Near(small, Filled(2, processes())));
}

TEST_F(Collectives, GatherAndBroadcastKeepTheOrderOfTheProcesses) {
  const Tensor all = world().Gather(Filled(2, rank()));
  for (size_t from = 0; from < processes(); ++from) {
    EXPECT_TRUE(Near(SliceRows(all, from, from + 1), Reshape(Filled(2, from), {1, 2})));
    Tensor x = Filled(kLarge, rank());
    world().Broadcast(&x, from);
    EXPECT_TRUE(Near(x, Filled(kLarge, from)));
    EXPECT_EQ(world().Broadcast(std::string(rank(), '\0'), from), std::string(from, '\0'));
  }
}

TEST_F(Collectives, ExchangeDealsRowsOut) {
  // Process i sends j rows of 10·i + j to process j, so the first one gets none.
  std::vector<size_t> to;
  std::vector<double> sent;
  std::vector<double> expected;
  for (size_t other = 0; other < processes(); ++other) {
    to.push_back(other);
    sent.insert(sent.end(), 2 * other, static_cast<double>(10 * rank() + other));
    expected.insert(expected.end(), 2 * rank(), static_cast<double>(10 * other + rank()));
  }
  const Tensor received = world().Exchange(Tensor::From({sent.size() / 2, 2}, sent), to,
                                           std::vector(processes(), rank()));
  EXPECT_TRUE(Near(received, Tensor::From({expected.size() / 2, 2}, expected)));
}

TEST_F(Collectives, OneFailureReachesAllAgainAndAgain) {
  for (size_t failing = 0; failing < processes(); ++failing) {
    for (const bool others_wait : {true, false}) {
      EXPECT_EQ(FailureOf([&] {
                  if (rank() == failing) throw Error("the disk is full");
                  if (others_wait) world().Any(true);
                }),
                fmt::format("process {}: the disk is full", failing));
    }
  }
  ExpectUsable();
}

TEST_F(Collectives, BadInputStaysBadInput) {
  EXPECT_EQ(Rejection([] { world().Together([] { Require(rank() != 1, "no such file"); }); }),
            "process 1: no such file");
  EXPECT_EQ(Rejection([] { world().Together([] { Reject("no such file"); }); }), "no such file");
  ExpectUsable();
}

TEST_F(Collectives, RecoverFromAFailureAmongStartedSums) {
  for (const size_t failing : {last(), size_t{0}}) {
    EXPECT_EQ(FailureOf([&] {
                for (size_t i = 0; i < 4; ++i) {
                  if (i == 2 && rank() == failing) throw Error("half way");
                  world().StartSum(Filled(kLarge, 1));
                  world().Poll();
                }
                world().FinishSums();
              }),
              fmt::format("process {}: half way", failing));
  }
  ExpectUsable();
}

// Among three, the last completes a broadcast in which the first still waits for the second.
TEST_F(Collectives, RecoverFromAFailureThatOnlySomeWaitFor) {
  for (const bool last_fails_too : {false, true}) {
    const std::string failure = FailureOf([&] {
      if (rank() == 1) {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        throw Error("late");
      }
      Tensor x = Filled(kLarge, 1);
      world().Broadcast(&x);
      if (last_fails_too && rank() == last()) throw Error("late");
      world().Any(true);
    });
    EXPECT_THAT(failure, testing::EndsWith(": late"));
    ExpectUsable();
  }
}

TEST_F(Collectives, NestedWorkFailsOnce) {
  EXPECT_EQ(FailureOf([] {
              world().Together([] { Require(rank() > 0, "inside"); });
              world().Any(true);
            }),
            "process 0: inside");
  ExpectUsable();
}

}  // namespace
}  // namespace singa::test
