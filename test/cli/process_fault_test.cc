// Signals, streams that cannot be written, and a loss that diverges.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "cli/faults.h"

namespace singa::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Waits until `condition` holds or the process has ended.
void Await(int process, const std::function<bool()>& condition) {
  siginfo_t ended = {};
  while (ended.si_pid == 0 && !condition())
    waitid(P_PID, process, &ended, WEXITED | WNOHANG | WNOWAIT);
}

class StreamFault : public Fault {
 protected:
  StreamFault() {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe(ends.data()), 0);
    close(ends[0]);
    closed_ = ends[1];
  }
  ~StreamFault() override {
    close(closed_);
    close(full_);
  }

  static std::vector<Arguments> EveryCommand() {
    std::vector<Arguments> calls = WritingCalls("file");
    calls.insert(calls.end(), {Training("--resume"),
                               {"eval", kModel, "test.npy", "--labels", "test_labels.npy"},
                               {"summary", kModel},
                               {"bench", "job.prototxt", "--seconds", "0.001"},
                               {"devices", "--json"},
                               {"--help"},
                               {"--version"}});
    return calls;
  }

  int closed_ = -1;
  int full_ = open("/dev/full", O_WRONLY);
};

TEST_F(StreamFault, FullOutputFailsAJobsSettings) {
  ExpectFailure(Run({"summary", "job.prototxt", "--settings"}, {full_, kCapture}), 1,
                {"standard output"});
}

TEST_F(StreamFault, ClosedOrFullOutputFailsEveryCommand) {
  for (const Arguments& call : EveryCommand()) {
    SCOPED_TRACE(call.front());
    ExpectFailure(Run(call, {closed_, kCapture}), 1, {"standard output", "closed the pipe"});
    ExpectFailure(Run(call, {full_, kCapture}), 1, {"standard output", "No space left"});
  }
  ExpectResumes();
}

TEST_F(StreamFault, ClosedErrorStreamChangesNoStatus) {
  for (const Arguments& call : EveryCommand()) {
    const Outcome outcome = Run(call, {kCapture, closed_});
    EXPECT_EQ(outcome.status, 0) << call.front();
    EXPECT_NE(outcome.out, "") << call.front();
  }
  EXPECT_EQ(Run({"summary", "none"}, {closed_, closed_}).status, 2);
  EXPECT_EQ(Run({"devices"}, {closed_, closed_}).status, 1);
  ExpectResumes();
}

class SignalFault : public Fault {
 protected:
  SignalFault() { EXPECT_EQ(mkfifo((dir_ / "pipe").c_str(), 0600), 0); }

  /// Kills --overwrite as training starts: it is held there by a full pipe for its messages.
  void KillBeforeTheFirstCheckpoint(const Arguments& settings) const {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    const std::string filling(fcntl(ends[1], F_GETPIPE_SZ), ' ');
    ASSERT_EQ(write(ends[1], filling.data(), filling.size()), filling.size());
    const Outcome outcome =
        Run(Training("--overwrite", settings), {kCapture, ends[1]}, [&](int child) {
          Await(child, [&] { return std::filesystem::exists(dir_ / "run/overwrite.pending"); });
          kill(child, SIGKILL);
        });
    for (const int end : ends) close(end);
    EXPECT_EQ(outcome.status, -SIGKILL);
  }

  /// Whether a file in run/ has been begun, and is not yet in its place.
  bool IsSaving() const {
    for (const auto& entry : std::filesystem::directory_iterator(dir_ / "run")) {
      std::error_code renamed;
      const uintmax_t size = entry.file_size(renamed);
      if (entry.path().extension() == ".tmp" && !renamed && size > 1) return true;
    }
    return false;
  }
};

TEST_F(SignalFault, KillDuringASave) {
  const Outcome outcome =
      Run(Training("--resume", {"epochs=300"}), {kCapture, kCapture}, [&](int child) {
        Await(child, [&] {
          if (!IsSaving()) return false;
          kill(child, SIGSTOP);
          siginfo_t stopped = {};
          waitid(P_PID, child, &stopped, WSTOPPED | WEXITED | WNOWAIT);
          const bool caught = IsSaving();
          kill(child, caught ? SIGKILL : SIGCONT);
          return caught;
        });
      });
  ASSERT_EQ(outcome.status, -SIGKILL);
  for (const char* file : {kModel, kCheckpoint}) Output({"predict", file, "test.npy"});
  EXPECT_THAT(dir_.Read("run/report.html"), testing::EndsWith("</html>\n"));
  const std::string metrics = dir_.Read("run/metrics.csv");
  ExpectResumes({fmt::format("epochs={}", std::ranges::count(metrics, '\n') + 1)});
}

TEST_F(SignalFault, KilledOverwriteResumesAsTheNewRun) {
  const std::string model = dir_.Read(kModel);
  KillBeforeTheFirstCheckpoint({"seed=1"});
  EXPECT_TRUE(dir_.Read(kModel) == model);
  ExpectResumes({"seed=1"});
}

TEST_F(SignalFault, KilledOverwriteLeavesTheOldRunToItsOwnJob) {
  KillBeforeTheFirstCheckpoint({"seed=1"});
  EXPECT_THAT(Run(Training("--resume")).err, HasSubstr("resuming after step 14"));
  ExpectResumes();
}

TEST_F(SignalFault, CtrlCSavesTheRunAndStopsItsReport) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const auto before = std::signal(signal, SIG_DFL);  // The tests may run under nohup.
    const std::string metrics = dir_.Read("run/metrics.csv");
    const Outcome outcome =
        Run(Training("--resume", {"epochs=100000"}), {kCapture, kCapture}, [&](int child) {
          Await(child, [&] { return dir_.Read("run/metrics.csv") != metrics; });
          kill(child, signal);
          if (signal == SIGINT) return;
          usleep(100);  // So that the two are not taken for one.
          kill(child, signal);
        });
    std::signal(signal, before);
    ExpectFailure(outcome, 1, {"stopped after step", "--resume goes on"});
    EXPECT_THAT(dir_.Read("run/report.html"),
                testing::AllOf(HasSubstr("the run has stopped"), Not(HasSubstr("refresh"))));
  }
  const std::string metrics = dir_.Read("run/metrics.csv");
  ExpectResumes({fmt::format("epochs={}", std::ranges::count(metrics, '\n'))});
}

TEST_F(SignalFault, CtrlCWhileReadingLeavesNothing) {
  const Files before = FilesIn("run");
  for (const Arguments& call :
       std::vector<Arguments>{Training("--overwrite", {"data.train.path=pipe"}),
                              {"predict", kModel, "pipe", "--output", "run/file"},
                              {"eval", "pipe", "test.npy"},
                              {"summary", "pipe"},
                              {"bench", "pipe"},
                              {"export", "pipe", "--out", "run/model.onnx"},
                              {"import", "pipe", "--out", "run/file"}}) {
    SCOPED_TRACE(call.front());
    int writer = -1;
    const Outcome outcome = Run(call, {kCapture, kCapture}, [&](int child) {
      Await(child, [&] {
        writer = open((dir_ / "pipe").c_str(), O_WRONLY | O_NONBLOCK);  // It needs a reader.
        return writer >= 0;
      });
      kill(child, SIGINT);
    });
    close(writer);
    ExpectFailure(outcome, 1, {"interrupted"});
    EXPECT_TRUE(FilesIn("run") == before);
  }
}

TEST_F(SignalFault, CtrlCWaitsForASave) {
  // The array is larger than a pipe holds, so the signal comes while it is being written.
  Output(Training("--overwrite", {"epochs=1", "layer[conv].convolution_conf.num_output=200"}));
  Arguments call = {"predict", kModel, "train.npy", "--layer", "conv", "--output", "whole.npy"};
  Output(call);
  call.back() = "pipe";
  std::string saved;
  const Outcome outcome = Run(call, {kCapture, kCapture}, [&](int child) {
    std::ifstream reader(dir_ / "pipe", std::ios::binary);
    kill(child, SIGINT);
    saved.assign(std::istreambuf_iterator<char>(reader), {});
  });
  ExpectFailure(outcome, 1, {"interrupted, after saving pipe"});
  EXPECT_TRUE(saved == dir_.Read("whole.npy"));
}

using Divergence = Fault;

TEST_F(Divergence, LeavesTheLastGoodEpoch) {
  // With one step an epoch the weights stay finite, and only evaluation overflows.
  for (const char* batch : {"batch_size=16", "batch_size=100"}) {
    SCOPED_TRACE(batch);
    Arguments settings = {batch, "schedule={type: 'step' step_epochs: 2 gamma: 1e30}", "epochs=2"};
    Output(Training("--overwrite", settings));
    const std::string model = dir_.Read(kModel);
    settings.pop_back();
    ExpectFailure(Run(Training("--overwrite", settings)), 1, {"epoch 3: ", "not finite", "lower"});
    EXPECT_TRUE(dir_.Read(kModel) == model);
    EXPECT_EQ(Output({"predict", kCheckpoint, "test.npy"}),
              Output({"predict", kModel, "test.npy"}));
    EXPECT_THAT(dir_.Read("run/report.html"),
                testing::AllOf(HasSubstr("2 of 4 epochs"), Not(HasSubstr("refresh"))));
  }
}

}  // namespace
}  // namespace singa::test
