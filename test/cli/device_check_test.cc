#include <chrono>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "check/op_case.h"
#include "cli/program.h"

namespace singa::test {
namespace {

using DeviceCheckCommand = Program;

TEST_F(DeviceCheckCommand, PassesOnTheCpuAndSkipsWhatItLacks) {
  const nlohmann::json result = JsonOf({"devices", "--check", "cpu"});
  EXPECT_EQ(result["failed"], 0) << result["failures"];
  EXPECT_EQ(result["passed"], (4 - result["skipped"].size()) * check::AllCases().size());
  EXPECT_EQ(result["skipped"][0]["precision"], "tf32");
}

TEST_F(DeviceCheckCommand, RefusesAnUnknownDevice) {
  ExpectRefusal({"devices", "--check", "tpu"}, {"tpu"});
}

TEST_F(DeviceCheckCommand, GoesOnAfterACrash) {
  const auto crash_the_worker = [](int id) {
    int worker = 0;
    for (int tries = 0; worker == 0 && tries < 10000; ++tries) {
      std::ifstream(fmt::format("/proc/{0}/task/{0}/children", id)) >> worker;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    ASSERT_GT(worker, 0);
    kill(worker, SIGKILL);
  };
  const Outcome outcome =
      Run({"devices", "--check", "cpu", "--json"}, {kCapture, kCapture}, crash_the_worker);
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  const nlohmann::json result = nlohmann::json::parse(outcome.out);
  ASSERT_EQ(result["failures"].size(), 1);
  EXPECT_THAT(result["failures"][0]["error"], testing::HasSubstr("the process crashed"));
  EXPECT_GE(result["passed"], check::AllCases().size());
}

}  // namespace
}  // namespace singa::test
