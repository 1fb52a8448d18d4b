#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/program.h"

namespace singa::test {
namespace {

class KilledProgram : public Program {
 protected:
  static Arguments Training(const std::string& out) {
    return {"train",
            "job.prototxt",
            "--resume",
            "--out",
            out,
            "--set",
            "epochs=40",
            "--set",
            "data.validation_fraction=0.2",
            "--set",
            "checkpoint_minutes=0",
            "--set",
            "threads=1"};
  }

  // Sends the signal a little after the run has written a new checkpoint.
  Outcome Interrupt(int signal, std::chrono::microseconds delay) const {
    const auto checkpoint = [&] { return dir_.Read("broken/checkpoint.safetensors"); };
    const std::string before = checkpoint();
    return Run(Training("broken"), {kCapture, kCapture}, [&](int child) {
      siginfo_t ended = {};
      while (checkpoint() == before && ended.si_pid == 0)
        waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT);
      std::this_thread::sleep_for(delay);
      kill(child, signal);
    });
  }
};

TEST_F(KilledProgram, ResumesToTheSameBits) {
  const nlohmann::json whole = JsonOf(Training("whole"));
  EXPECT_EQ(Interrupt(SIGKILL, {}).status, -SIGKILL);
  for (const int signal : {SIGINT, SIGTERM}) {
    const Outcome stopped = Interrupt(signal, {});
    EXPECT_EQ(stopped.status, 1);
    EXPECT_THAT(stopped.err, testing::HasSubstr("saved broken/checkpoint.safetensors"));
  }
  for (int i = 0; i < 12; ++i) Interrupt(SIGKILL, std::chrono::microseconds(900 * i));
  const nlohmann::json resumed = JsonOf(Training("broken"));

  for (const char* set : {"train", "validation", "test"}) EXPECT_EQ(resumed[set], whole[set]);
  size_t files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(dir_ / "broken")) {
    const std::string name = entry.path().filename();
    EXPECT_TRUE(dir_.Read("broken/" + name) == dir_.Read("whole/" + name)) << name;
    ++files;
  }
  EXPECT_EQ(files, 4);
}

}  // namespace
}  // namespace singa::test
