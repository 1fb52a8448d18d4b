// What can be shown of groups in one process.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/group/launch.h"
#include "core/group/transport.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::ElementsAre;

Launch LaunchFrom(std::vector<std::string> variables) {
  std::vector<char*> environment(variables.size() + 1);
  for (size_t i = 0; i < variables.size(); ++i) environment[i] = variables[i].data();
  char** const before = std::exchange(environ, environment.data());
  const Launch launch = ReadLaunch();
  environ = before;
  return launch;
}

/// The rank and the size, then the local ones.
std::array<size_t, 4> PlaceFrom(const std::vector<std::string>& variables) {
  const Launch launch = LaunchFrom(variables);
  return {launch.rank, launch.size, launch.local_rank, launch.local_size};
}

TEST(Launches, AreReadFromMpirunEvenWithinSlurm) {
  EXPECT_THAT(PlaceFrom({"OMPI_COMM_WORLD_SIZE=8", "OMPI_COMM_WORLD_RANK=5",
                         "OMPI_COMM_WORLD_LOCAL_RANK=1", "OMPI_COMM_WORLD_LOCAL_SIZE=4",
                         "SLURM_STEP_NUM_TASKS=2", "SLURM_PROCID=1", "SLURM_LOCALID=0"}),
              ElementsAre(5, 8, 1, 4));
  EXPECT_THAT(PlaceFrom({"OMPI_COMM_WORLD_SIZE=1", "SLURM_STEP_NUM_TASKS=2", "SLURM_PROCID=1"}),
              ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(PlaceFrom({"PMI_SIZE=4", "PMI_RANK=3", "MPI_LOCALRANKID=1", "MPI_LOCALNRANKS=2"}),
              ElementsAre(3, 4, 1, 2));
}

TEST(Launches, CountTheTasksOfSlurmsNode) {
  for (const auto& [node, tasks] : {std::pair<size_t, size_t>{0, 4}, {1, 4}, {2, 3}}) {
    EXPECT_THAT(PlaceFrom({"SLURM_STEP_NUM_TASKS=11", "SLURM_STEP_TASKS_PER_NODE=4(x2),3",
                           fmt::format("SLURM_NODEID={}", node),
                           fmt::format("SLURM_PROCID={}", 4 * node + 2), "SLURM_LOCALID=2"}),
                ElementsAre(4 * node + 2, 11, 2, tasks));
  }
}

TEST(Launches, AreNotSeenInABatchScriptOrInNonsense) {
  EXPECT_THAT(PlaceFrom({}), ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(PlaceFrom({"SLURM_NTASKS=8", "SLURM_PROCID=0", "SLURM_TASKS_PER_NODE=4(x2)"}),
              ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(PlaceFrom({"OMPI_COMM_WORLD_SIZE=many", "PMI_SIZE=-2"}), ElementsAre(0, 1, 0, 1));
}

TEST(Launches, TellADefaultBindingFromAChosenOne) {
  std::vector<std::string> variables = {"OMPI_COMM_WORLD_SIZE=2",
                                        "OMPI_MCA_orte_bound_at_launch=1"};
  EXPECT_TRUE(LaunchFrom(variables).bound_by_default);
  variables.emplace_back("OMPI_MCA_hwloc_base_binding_policy=core");
  EXPECT_FALSE(LaunchFrom(variables).bound_by_default);
}

TEST(JoinedMetrics, HaveTheSameAccuracyHoweverTheSamplesWereParted) {
  constexpr size_t kSamples = 49;
  const auto part = [](size_t hits, size_t samples) {
    return Metrics{samples, 0, static_cast<double>(hits) / static_cast<double>(samples)};
  };
  for (size_t hits = 0; hits <= kSamples; ++hits) {
    for (size_t first = 1; first < kSamples; ++first) {
      const size_t early = hits * first / kSamples;
      Metrics metrics = part(early, first);
      metrics += part(hits - early, kSamples - first);
      ASSERT_EQ(metrics.accuracy, part(hits, kSamples).accuracy) << hits << ' ' << first;
    }
  }
  Metrics scores = {2, 0, 0.125};  // A sample with several outputs may be partly right.
  scores += {2, 0, 0.25};
  EXPECT_EQ(scores.accuracy, 0.1875);
}

/// The first of two processes, whose partner adds only zeros.
class WatchedTransport : public Transport {
 public:
  explicit WatchedTransport(std::function<void(size_t)> on_start)
      : on_start_(std::move(on_start)) {}

  size_t rank() const override { return 0; }
  size_t size() const override { return 2; }
  bool broken() const override { return false; }
  void Sum(Tensor /*x*/) override {}
  void StartSum(Tensor x) override { on_start_(x.Size()); }
  void Poll() override {}
  void FinishSums() override {}
  void Broadcast(Tensor /*x*/, size_t /*from*/) override {}
  void Exchange(const Tensor& /*sent*/, std::span<const size_t> /*to*/, Tensor /*received*/,
                std::span<const size_t> /*from*/) override {}
  Verdict Settle(const Outcome& mine) override { return {mine}; }

 private:
  std::function<void(size_t)> on_start_;
};

TEST(GradientBuckets, SetOffWhileEarlierLayersAwaitTheirBackward) {
  Net net(Shape{4});
  for (const int width : {300, 300, 300, 2})
    net.Add(Parse<LayerConf>(fmt::format("type: 'dense' dense_conf {{ num_output: {} }}", width)));
  std::vector<size_t> sizes;
  std::vector<size_t> layers_to_go;
  net.SetGroup(Transport::GroupOver(std::make_unique<WatchedTransport>([&](size_t size) {
    sizes.push_back(size);
    layers_to_go.push_back(std::ranges::count_if(
        net.layers(), [](const auto& layer) { return layer->saved_count() > 0; }));
  })));
  net.Backward(net.Forward(kTrain, Tensor({2, 4})));
  EXPECT_THAT(sizes, ElementsAre(301 * 2 + 301 * 300, 301 * 300, 5 * 300));
  EXPECT_THAT(layers_to_go, ElementsAre(2, 1, 0));
}

}  // namespace
}  // namespace singa::test
