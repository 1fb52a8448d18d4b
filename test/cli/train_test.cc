#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/program.h"

namespace singa::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

TEST_F(Program, TrainAndBenchTakeADeviceAndThreadsInPlaceOfTheJobs) {
  EditJob("device: \"cpu\"", "device: \"abacus\" threads: 2 input_shape: [1, 6, 6]");
  for (Arguments call : {Arguments{"train", "job.prototxt"},
                         Arguments{"bench", "job.prototxt", "--seconds", "0.01"}}) {
    ExpectRefusal(call, {"abacus"});
    call.insert(call.end(), {"--device", "cpu", "--threads", "1", "--set", "threads=3"});
    const Outcome outcome = Run(call);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.out + outcome.err, ContainsRegex("\ncpu: [^\n]*1 thread"));
  }
  ExpectRefusal({"train", "job.prototxt", "--threads", "0"}, {"--threads", "from 1 to"});
}

TEST_F(Program, ARegressionsEpochLineNamesTheValidationRmse) {
  std::string rows = "x,y\n";
  for (int i = 0; i < 20; ++i) rows += fmt::format("{}.5,{}.25\n", i, i * i);
  dir_.Write("rows.csv", rows);
  dir_.Write("job.prototxt", R"(
    data { train { path: "rows.csv" } target: "y" validation_fraction: 0.25 }
    layer { type: "dense" dense_conf { num_output: 1 } } loss { type: "mse" } epochs: 1)");
  const Outcome outcome = Run({"train", "job.prototxt", "--json"});
  const double rmse = nlohmann::json::parse(outcome.out)["validation"]["rmse"];
  EXPECT_THAT(outcome.err, HasSubstr(fmt::format("  val rmse {:#.4g}  ", rmse)));
}

TEST_F(Program, RefusingMoreEpochsGivesACommandThatTrainsFurther) {
  Arguments call = {"train",   "job.prototxt", "--out",
                    "my run/", "--resume",     "--threads",
                    "1",       "--set",        "schedule={type: 'cosine'}"};
  Output(call);
  dir_.Write("my run-2/taken", "");
  call.insert(call.end(), {"--set", "epochs=7"});
  const Outcome refusal = Run(call);
  EXPECT_EQ(refusal.status, 2);
  EXPECT_THAT(refusal.err, HasSubstr("its cosine schedule depends on the number of epochs"));

  const std::string command = refusal.err.substr(refusal.err.rfind("singa-like train"));
  const Outcome further = Spawn({"/bin/sh", "-c", "PATH=$0; " + command, Beside("")});
  EXPECT_EQ(further.status, 0) << further.err;
  EXPECT_THAT(further.err, HasSubstr("tensors from my run/checkpoint.safetensors"));
  EXPECT_THAT(further.err, HasSubstr("epoch 3/3"));
  EXPECT_TRUE(std::filesystem::exists(dir_ / "my run-3/model.safetensors"));
}

}  // namespace
}  // namespace singa::test
