// Training under a real mpirun, with the stand-ins for each process's GPU and for NCCL.
#include <filesystem>
#include <vector>

#include "cuda/gpu.h"
#include "group/mpirun.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class CudaProcesses : public Mpirun {
 protected:
  void SetUp() override {
    if (StandIns() == nullptr || !NcclIsNamed()) GTEST_SKIP();
    Mpirun::SetUp();
    EditJob("name: \"fc\"", "name: \"fc\" max_gain: 0.3");
  }

  /// The batches are of 33, 33, 33 and 1, so shares are uneven, and at last empty.
  static Arguments OnGpus(const std::string& out, const std::string& variable) {
    Arguments command = Training(out, {"device=cuda", "epochs=1", "batch_size=33"});
    command.insert(command.begin(), {"/usr/bin/env", "NCCL_DEBUG=INFO", variable});
    command.emplace_back("--overwrite");
    return command;
  }

  /// Returns what the processes wrote to standard error.
  std::string ExpectRunOfOneProcess(size_t processes, const std::string& variable) const {
    if (!std::filesystem::exists(dir_ / "alone")) RunOn(1, OnGpus("alone", variable));
    const Outcome outcome = RunOn(processes, OnGpus("together", variable));
    ExpectSameRun("together", "alone");
    return outcome.err;
  }

  /// The first process prints the error only if every process has left its waits. Otherwise the one
  /// that failed prints it, and the launcher kills the others.
  void ExpectAllToStop(size_t processes, const std::string& variable) const {
    SCOPED_TRACE(variable);
    Arguments command = OnGpus("run", variable);
    command.insert(command.begin() + 1, {"SINGA_STANDIN_GPUS=3", "SINGA_STANDIN_ABORT_WAITS=1"});
    std::vector commands(processes, command);
    commands[0].insert(commands[0].begin(), {"sh", "-c", R"(exec "$0" "$@" 2>first.log)"});
    Outcome outcome = LaunchEach(commands);
    EXPECT_THAT(outcome.err, Not(HasSubstr("error: ")));
    outcome.err = dir_.Read("first.log");
    ExpectOneError(outcome, 1, "the network is down");
    EXPECT_THAT(outcome.err, HasSubstr(fmt::format("error: process {}: ", processes - 1)));
    EXPECT_FALSE(std::filesystem::exists(dir_ / "run/model.safetensors"));
  }
};

TEST_F(CudaProcesses, TrainAsOneOnTheGpusOfTheirLocalRanks) {
  for (const size_t size : {2, 3}) {
    const std::string log = ExpectRunOfOneProcess(size, "SINGA_STANDIN_GPUS=3");
    EXPECT_THAT(log, Not(HasSubstr("hosts' memory")));
    for (size_t rank = 0; rank < size; ++rank)
      EXPECT_THAT(log, HasSubstr(fmt::format("process {0} of {1} summed on GPU {0}", rank, size)));
  }
}

TEST_F(CudaProcesses, SumThroughTheHostsWhenTheyShareAGpu) {
  EXPECT_THAT(ExpectRunOfOneProcess(2, "SINGA_STANDIN_GPUS=1"),
              AllOf(HasSubstr("several processes share a GPU"), Not(HasSubstr("summed on"))));
}

TEST_F(CudaProcesses, SumThroughTheHostsWithoutAUsableNccl) {
  for (const auto& [variable, cause] :
       {std::pair{"SINGA_NCCL_LIBRARY=./absent.so", "NCCL cannot be used: ./absent.so"},
        {"SINGA_STANDIN_NCCL_VERSION=2708", "is of version 2.7, but"}}) {
    EXPECT_THAT(ExpectRunOfOneProcess(2, variable),
                AllOf(HasSubstr(cause), HasSubstr("not every process has a GPU and NCCL"),
                      Not(HasSubstr("summed on"))));
  }
}

TEST_F(CudaProcesses, AllStopWhenOneFailsBeforeTheFirstSum) {
  ExpectAllToStop(3, "SINGA_STANDIN_REFUSED_SUM=1");
}

TEST_F(CudaProcesses, AllStopWhenOneFailsToStartALaterSum) {
  ExpectAllToStop(3, "SINGA_STANDIN_REFUSED_SUM=9");
}

TEST_F(CudaProcesses, AllStopWhenOneLosesItsConnection) {
  ExpectAllToStop(2, "SINGA_STANDIN_FAILING_SUM=9");
}

}  // namespace
}  // namespace singa::test
