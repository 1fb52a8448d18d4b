// Processes that are killed, fail, or were not given the same.
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "group/mpirun.h"
#include "support/images.h"

namespace singa::test {
namespace {

namespace fs = std::filesystem;

class FailingProcess : public Mpirun {
 protected:
  static constexpr const char* kEndless = "epochs=1000000";

  static Arguments Resuming(const std::string& out, const std::string& epochs) {
    Arguments command =
        Training(out, {epochs, "data.validation_fraction=0.2", "checkpoint_minutes=0"});
    command.emplace_back("--resume");
    return command;
  }

  /// Calls `disturb` once a run into broken/ has finished an epoch.
  Outcome Disturb(const std::vector<Arguments>& commands,
                  const std::function<void()>& disturb) const {
    const auto metrics = [&] { return dir_.Read("broken/metrics.csv"); };
    const std::string before = metrics();
    Outcome outcome = LaunchEach(commands, [&](int launcher) {
      siginfo_t ended = {};
      while (metrics().size() <= before.size() && ended.si_pid == 0) {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
        waitid(P_PID, launcher, &ended, WEXITED | WNOHANG | WNOWAIT);
      }
      if (ended.si_pid == 0) disturb();
    });
    for (size_t rank = 0; rank < commands.size(); ++rank) EXPECT_TRUE(Ends(rank)) << rank;
    return outcome;
  }

  Outcome Signal(const std::vector<Arguments>& commands, size_t rank, int signal) const {
    return Disturb(commands, [&] { kill(PidOf(rank), signal); });
  }

  /// Resumes broken/ for some more epochs, and compares it with a run of one process.
  void ExpectToResumeOn(size_t processes) const {
    const std::string epochs =
        fmt::format("epochs={}", std::ranges::count(dir_.Read("broken/metrics.csv"), '\n') + 2);
    EXPECT_THAT(RunOn(processes, Resuming("broken", epochs)).err,
                testing::HasSubstr("resuming after step"));
    RunOn(1, Resuming("whole", epochs));
    ExpectSameRun("broken", "whole");
  }

  void ExpectRefusalOf(const Arguments& first, const Arguments& second,
                       const std::string& words) const {
    ExpectOneError(LaunchEach({first, second}), 2, words);
    EXPECT_FALSE(fs::exists(dir_ / "run"));
  }

 private:
  int PidOf(size_t rank) const { return std::stoi(dir_.Read(fmt::format("pid{}", rank))); }

  // One that has ended has no command line, even if nobody has collected it yet.
  bool Ends(size_t rank) const {
    for (int tries = 0; tries < 3000; ++tries) {
      if (std::ifstream(fmt::format("/proc/{}/cmdline", PidOf(rank))).get() == EOF) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return false;
  }
};

TEST_F(FailingProcess, AKilledOneEndsAllAndTheRunResumesOnAnotherNumber) {
  const Arguments command = Resuming("broken", kEndless);
  EXPECT_EQ(Signal(std::vector(3, command), 2, SIGKILL).status, 128 + SIGKILL);
  EXPECT_EQ(Signal(std::vector(2, command), 0, SIGKILL).status, 128 + SIGKILL);
  ExpectToResumeOn(3);
}

TEST_F(FailingProcess, OneThatIsAskedToStopHasACheckpointSaved) {
  Arguments command = Resuming("broken", kEndless);
  command.insert(command.end(), {"--set", "checkpoint_minutes=60"});
  ExpectOneError(Signal(std::vector(3, command), 1, SIGTERM), 1,
                 "saved broken/checkpoint.safetensors");
  ExpectToResumeOn(1);
}

TEST_F(FailingProcess, OneThatCannotReadGivesOneError) {
  WriteImageJob();
  const Arguments command = Training("broken", {kEndless, "data.cache_mib=0"}, "images.prototxt");
  const Outcome outcome =
      Disturb(std::vector(3, command), [&] { fs::remove(dir_ / "photos/cat/04.png"); });
  ExpectOneError(outcome, 2, "photos/cat/04.png");
  EXPECT_THAT(outcome.err, testing::HasSubstr("error: process 1: "));
}

TEST_F(FailingProcess, OneThatHangsIsGivenUp) {
  Arguments command = Training("broken", {kEndless});
  command.insert(command.begin(), {"env", "SINGA_MPI_TIMEOUT=1.5"});
  ExpectOneError(Signal(std::vector(3, command), 1, SIGSTOP), 1,
                 "has not answered for 1.5 s; if it needs longer, raise SINGA_MPI_TIMEOUT");
}

TEST_F(FailingProcess, DifferentJobsAreRefused) {
  ExpectRefusalOf(Training("run"), Training("run", {"optimizer.learning_rate=0.5"}),
                  "process 1: its job's optimizer.learning_rate differs");
  ExpectRefusalOf(Training("run"), Training("run", {}, "absent.prototxt"),
                  "process 1: absent.prototxt");
  ExpectRefusalOf(
      Training("run"),
      Training("run", {"data.train.path=test.npy", "data.train.labels=test_labels.npy"}),
      "process 1: its training data differs");
  RunOn(1, Training("a", {"epochs=1"}));
  RunOn(1, Training("b", {"epochs=2"}));
  ExpectRefusalOf(Training("run", {"init_from=a/model.safetensors"}),
                  Training("run", {"init_from=b/model.safetensors"}),
                  "process 1: its init_from differs");
}

TEST_F(FailingProcess, DifferentImagesAreRefused) {
  WriteImageJob();
  const Arguments first = Training("run", {}, "images.prototxt");
  const Arguments second = Training("run", {"data.train.path=copy"}, "images.prototxt");
  fs::copy(dir_ / "photos", dir_ / "copy", fs::copy_options::recursive);
  fs::rename(dir_ / "copy/cat/03.png", dir_ / "copy/dog/03.png");
  ExpectRefusalOf(first, second, "copy: the files differ");

  fs::rename(dir_ / "copy/dog/03.png", dir_ / "copy/cat/03.png");
  for (const auto& entry : fs::recursive_directory_iterator(dir_ / "copy")) {
    if (entry.is_regular_file()) dir_.Write(entry.path(), PngOf(Speckles(3, {8, 8}, 99)));
  }
  ExpectRefusalOf(first, second, "the image differs from that of process");
}

TEST_F(FailingProcess, ABuildWithoutMpiRefusesALauncher) {
  Arguments command = Training("run", {"epochs=1"});
  for (const std::string file : {"bin/singa-like", "lib/libsinga-like.so"}) {
    fs::create_directory(fs::path(dir_ / file).parent_path());
    fs::copy_file(Beside("../" + file), dir_ / file);
  }
  command[0] = dir_ / "bin/singa-like";
  ExpectRefusalOf(command, command, "a launcher started 2 processes: this build has no MPI");
  RunOn(1, command);
  EXPECT_TRUE(fs::exists(dir_ / "run/model.safetensors"));
}

}  // namespace
}  // namespace singa::test
