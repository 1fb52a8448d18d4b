#include <fcntl.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/program.h"
#include "data/array/file.h"
#include "singa-like/io/model.h"

namespace singa::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::StartsWith;

TEST_F(Program, EvalAgreesWithTrain) {
  const json trained = JsonOf({"train", "--set", "data.validation_fraction=0.2", "job.prototxt"});
  EXPECT_EQ(trained["train"]["samples"], 80);
  EXPECT_EQ(trained["validation"]["samples"], 20);
  EXPECT_EQ(trained["test"]["accuracy"], 1.0);
  EXPECT_EQ(trained["model"], "runs/job/model.safetensors");
  EXPECT_GT(trained["seconds"], 0);

  const Arguments eval = {
      "eval", "runs/job/model.safetensors", "test.npy", "--labels", "test_labels.npy", "--device",
      "cpu"};
  EXPECT_EQ(JsonOf(eval), trained["test"]);
  EXPECT_THAT(Output(eval),
              ContainsRegex("^30 samples  loss .*  accuracy 100.00%  auc 1.000  f1 1.000\n$"));
}

TEST_F(Program, SettingsAreShownAsAJobHasThem) {
  dir_.Write("varies.prototxt", "input_shape: [-1, 3] seed: 18446744073709551615");
  EXPECT_THAT(Output({"summary", "varies.prototxt", "--settings"}),
              HasSubstr("input_shape: -1\ninput_shape: 3\nseed: 18446744073709551615\n"));
}

TEST_F(Program, TrainPrintsPlainLinesIntoAFile) {
  const Outcome outcome = Run({"train", "job.prototxt", "--set", "name=../x"});
  EXPECT_THAT(outcome.err, ContainsRegex("epoch 4/4  loss .* samples/s\n"));
  EXPECT_EQ(outcome.err.find_first_of("\r\x1b"), std::string::npos);
  EXPECT_THAT(outcome.out, HasSubstr("saved runs/_._x/model.safetensors"));
}

TEST_F(Program, TrainDrawsABarOnATerminal) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  if (terminal < 0 || grantpt(terminal) != 0 || unlockpt(terminal) != 0) GTEST_SKIP();
  const int screen = open(ptsname(terminal), O_WRONLY | O_NOCTTY);
  setenv("TERM", "xterm", 1);
  EXPECT_EQ(Run({"train", "job.prototxt", "--set", "epochs=1"}, {kCapture, screen}).status, 0);
  close(screen);
  std::string shown;
  for (char c = 0; read(terminal, &c, 1) == 1;) shown += c;
  close(terminal);
  EXPECT_THAT(shown, ContainsRegex("\repoch 1/1 \\[=*> *\\] *14%  loss .* samples/s  .* left"));
}

TEST_F(Program, PredictNamesEachSamplesClass) {
  const std::string model = TrainModel();
  const std::string csv = Output({"predict", model, "test.npy", "--threads", "1"});
  EXPECT_THAT(csv, ContainsRegex("^sample,class,probability\n1,\"top\",[.0-9]+\n2,\"middle\","));
  EXPECT_THAT(csv, ContainsRegex("\n30,\"bottom\",[.0-9]+\n$"));
  EXPECT_THAT(Output({"predict", model, "test.npy", "--top", "2"}),
              StartsWith("sample,class,probability,class_2,probability_2\n1,\"top\","));

  const json ranked =
      JsonOf({"predict", model, "test.npy", "--top", "3"})["predictions"][1]["classes"];
  const auto probability = [&](int rank) { return ranked[rank]["probability"].get<double>(); };
  EXPECT_EQ(ranked[0]["class"], "middle");
  EXPECT_GT(probability(1), probability(2));
  EXPECT_NEAR(probability(0) + probability(1) + probability(2), 1, 1e-6);
}

TEST_F(Program, PredictWritesNoFormula) {
  EditJob(R"("top", "middle", "bottom")", R"("=1+1", "a, \"b\"", "-1")");
  const std::string csv = Output({"predict", TrainModel(), "test.npy"});
  EXPECT_THAT(csv, HasSubstr("\n1,\"'=1+1\","));
  EXPECT_THAT(csv, HasSubstr("\n2,\"a, \"\"b\"\"\","));
  EXPECT_THAT(csv, HasSubstr("\n3,\"-1\","));
}

TEST_F(Program, PredictReadsFoldersAndSavesALayersOutput) {
  const std::string path = TrainModel();
  const Tensor x = ReadArray(dir_ / "test.npy");
  dir_.Write("@in/.hidden", "not an array");
  WriteNpy(dir_ / "@in/b.npy", SliceRows(x, 10, 30));
  WriteNpy(dir_ / "@in/a.npy", SliceRows(x, 0, 10));
  const Model model = Model::Load(dir_ / path);

  EXPECT_THAT(Output({"predict", path, "@in", "--output", "y.npy"}),
              HasSubstr("\n\"'@in/b.npy:1\",\"middle\","));
  EXPECT_TRUE(Near(ReadArray(dir_ / "y.npy"), model.Predict(x), 1e-5));
  Output({"predict", path, "@in", "--output", "y.npy", "--layer", "bn"});
  EXPECT_TRUE(Near(ReadArray(dir_ / "y.npy"), model.Predict(x, "bn"), 1e-5));

  const std::vector<float> scores = model.Predict(x).ToVector<float>();
  EXPECT_THAT(Output({"predict", path, "test.npy", "--layer", "fc"}),
              StartsWith(fmt::format("sample,value_0,value_1,value_2\n1,{},{},{}\n", scores[0],
                                     scores[1], scores[2])));
}

TEST_F(Program, SummaryOfAJobAndOfItsModelAgree) {
  const json summary = JsonOf({"summary", "job.prototxt"});
  EXPECT_EQ(summary["parameters"], 40 + 8 + 195);
  EXPECT_EQ(summary["output_shape"], json::array({3}));
  EXPECT_EQ(summary["layers"][0], json::parse(R"({"name": "conv", "type": "convolution",
      "output_shape": [4, 4, 4], "parameters": 40, "flops": 1152})"));
  std::filesystem::rename(dir_ / TrainModel(), dir_ / "renamed");
  json of_model = JsonOf({"summary", "renamed"});
  // Only a model has norms.
  EXPECT_EQ(of_model.erase("norm") + of_model.erase("lipschitz_bound"), 2);
  for (json& layer : of_model["layers"]) EXPECT_EQ(layer.erase("operator_norm"), 1);
  EXPECT_EQ(of_model, summary);
  EXPECT_THAT(Output({"summary", "job.prototxt", "--set", "input_shape=[3,8,8]"}),
              ContainsRegex("\nfc +dense +\\[3\\] +435 +864\n"));
}

TEST_F(Program, SummaryComputesNormsOnlyWhereTheyAreWanted) {
  const std::string model = TrainModel();
  EXPECT_THAT(Output({"summary", model}), Not(HasSubstr("(p=2)")));
  EXPECT_THAT(Output({"summary", model, "--norms"}), HasSubstr("Lipschitz bound (p=2)"));
  EXPECT_EQ(JsonOf({"summary", model, "--no-norms"}), JsonOf({"summary", "job.prototxt"}));
  ExpectRefusal({"summary", "job.prototxt", "--norms"}, {"is a job"});
  ExpectRefusal({"summary", model, "--norms", "--no-norms"}, {"--no-norms"});

  Output({"train", "job.prototxt", "--out", "run", "--overwrite", "--set", "layer[fc].max_gain=2"});
  EXPECT_THAT(Output({"summary", model}), HasSubstr("norm (p=2)"));
  EXPECT_THAT(Output({"summary", model, "--no-norms"}), Not(HasSubstr("(p=2)")));
}

TEST_F(Program, BenchNeedsNoDataAndCannotDiverge) {
  std::filesystem::remove(dir_ / "train.npy");
  Arguments bench = {"bench",
                     "job.prototxt",
                     "--seconds",
                     "0.01",
                     "--profile",
                     "--set",
                     "input_shape=1,6,6",
                     "--set",
                     "optimizer.learning_rate=1e30"};
  const json training = JsonOf(bench);
  EXPECT_GT(training["ms_per_step"], 0);
  double share = 0;
  for (const json& row : training["profile"]) share += row["share"].get<double>();
  EXPECT_NEAR(share, 1, 1e-6);

  bench.emplace_back("--inference");
  const json inference = JsonOf(bench);
  EXPECT_LT(inference["profile"].size(), training["profile"].size());
  EXPECT_GT(inference["peak_bytes"], 16 * 36 * 4);
  EXPECT_THAT(Output(bench), ContainsRegex("ms a step.*\n\nop +calls a step"));
}

TEST_F(Program, DevicesListsTheCpu) {
  const json cpu = JsonOf({"devices"})["devices"][0];
  EXPECT_EQ(cpu["name"], "cpu");
  EXPECT_EQ(cpu["available"], true);
  EXPECT_THAT(Output({"devices"}), StartsWith("cpu "));
}

TEST_F(Program, EveryHelpPageHasExamples) {
  const std::string overview = Output({"--help"});
  for (const std::string command :
       {"init", "train", "eval", "predict", "import", "export", "summary", "bench", "devices"}) {
    EXPECT_THAT(overview, HasSubstr("  " + command + " "));
    EXPECT_THAT(Output({command, "--help"}), HasSubstr("Examples"));
  }
  EXPECT_THAT(Output({"--version"}), ContainsRegex("^singa-like [0-9]+\\.[0-9]+\\.[0-9]+\n$"));
}

TEST_F(Program, TheJobInTheHelpTrains) {
  const std::string help = Output({"train", "--help"});
  const size_t start = help.find("  data {");
  dir_.Write("help.prototxt", help.substr(start, help.find("Examples") - start));
  std::string table = "length,species\n";
  for (int i = 0; i < 100; ++i) table += fmt::format("{}.5,kind {}\n", i % 30, i % 3);
  dir_.Write("flowers.csv", table);
  EXPECT_EQ(JsonOf({"train", "help.prototxt"})["validation"]["samples"], 10);
}

}  // namespace
}  // namespace singa::test
