// A transformer that trains over TCP, between two hosts that the test makes.
#include <algorithm>
#include <csignal>
#include <sstream>

#include "group/mpirun.h"
#include "singa-like/io/model_file.h"

namespace singa::test {
namespace {

class TwoHosts : public Mpirun {
 protected:
  static constexpr int kNoNamespaces = 77;

  TwoHosts() {
    std::string text;
    for (int i = 0; i < 40; ++i) text += fmt::format("{} times two is {}\n", i, 2 * i);
    dir_.Write("notes.txt", text);
    dir_.Write("text.prototxt", R"(
        data { train { path: "notes.txt" } text { context: 16 } validation_fraction: 0.2 }
        layer { name: "tokens" type: "embedding" embedding_conf { num_output: 16 positions: 16 } }
        layer { type: "transformer"
                transformer_conf { num_layers: 2 num_heads: 2 causal: true dropout: 0.1 } }
        layer { type: "dense" dense_conf { axis: -1 tie: "tokens" } }
        optimizer { type: "sgd" learning_rate: 0.01 momentum: 0.9 }
        batch_size: 7 checkpoint_minutes: 0 device: "cpu")");
  }

  static Arguments Learning(const std::string& out, size_t epochs) {
    Arguments command = Training(out, {fmt::format("epochs={}", epochs)}, "text.prototxt");
    command.emplace_back("--resume");
    return command;
  }

  /// `variables` are for two-host-mpirun, and `options` for mpirun.
  Outcome OnBoth(const Arguments& command, const Arguments& variables = {},
                 const Arguments& options = {}) const {
    Arguments line = {"/usr/bin/env"};
    for (const Arguments& part : {variables, {Beside("two-host-mpirun")}, options, command})
      line.insert(line.end(), part.begin(), part.end());
    return Spawn(line);
  }

  /// An endless run into cut/, whose link goes down after its first epoch.
  Outcome Cut(Arguments variables, const Arguments& options) const {
    variables.emplace_back("CUT_WHEN=cut/metrics.csv");
    return OnBoth(Learning("cut", 1'000'000), variables, options);
  }

  void ExpectToResumeAsOneProcessTrains() const {
    const size_t epochs = std::ranges::count(dir_.Read("cut/metrics.csv"), '\n') + 2;
    const Outcome resumed = OnBoth(Learning("cut", epochs));
    EXPECT_EQ(resumed.status, 0) << resumed.err;
    EXPECT_THAT(resumed.err, testing::HasSubstr("resuming after step"));
    RunOn(1, Learning("whole", epochs));
    ExpectSameRun("cut", "whole");
  }
};

TEST_F(TwoHosts, SendEachStepsGradientsAndEndWithOneProcessesWeights) {
  const Outcome outcome = OnBoth(Learning("two", 3));
  if (outcome.status == kNoNamespaces) GTEST_SKIP() << "no network namespaces: " << outcome.err;
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  RunOn(1, Learning("one", 3));
  ExpectSameRun("two", "one");

  const Net net = LoadNet(dir_ / "two/checkpoint.safetensors").net;
  size_t gradient_bytes = 0;
  for (const NetParam& param : net.params()) gradient_bytes += param.value.MemSize();
  size_t received = 0;
  size_t sent = 0;
  std::istringstream(dir_.Read("traffic")) >> received >> sent;
  EXPECT_GT(net.steps(), 0);
  EXPECT_GT(std::min(received, sent), net.steps() * gradient_bytes);
}

// mpirun then waits until TCP gives up on its last message to the other host.
TEST_F(TwoHosts, ACutLinkEndsTheRunAtTheTimeout) {
  const Outcome outcome = Cut({"TCP_RETRIES=3"}, {"-x", "SINGA_MPI_TIMEOUT=1.5"});
  if (outcome.status == kNoNamespaces) GTEST_SKIP() << "no network namespaces: " << outcome.err;
  ExpectOneError(outcome, 1, "or else check its machine and the network");
  ExpectToResumeAsOneProcessTrains();
}

// This comes first by default, after eight minutes. Open MPI 5 then has the status 0.
TEST_F(TwoHosts, ACutLinkEndsTheRunWhenTheLaunchersKeepAlivesFail) {
  const Outcome outcome = Cut({}, {"--mca", "oob_tcp_keepalive_time", "1",   //
                                   "--mca", "oob_tcp_keepalive_intvl", "1",  //
                                   "--mca", "oob_tcp_keepalive_probes", "1"});
  if (outcome.status == kNoNamespaces) GTEST_SKIP() << "no network namespaces: " << outcome.err;
  EXPECT_NE(outcome.status, 128 + SIGKILL) << "it hung";
  EXPECT_THAT(outcome.err, testing::HasSubstr("has lost communication with a remote daemon"));
  ExpectToResumeAsOneProcessTrains();
}

}  // namespace
}  // namespace singa::test
