// What the program says to the calls that a newcomer tries.
#include "cli/program.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

TEST_F(Program, PointsFromAnOptionToItsField) {
  ExpectRefusal({"train", "job.prototxt", "--epochs", "3"}, {"use --set epochs=VALUE"});
  ExpectRefusal({"bench", "job.prototxt", "--batch-size=3"}, {"use --set batch_size=VALUE"});
  ExpectRefusal({"train", "job.prototxt", "--lr", "1"}, {"--set optimizer.learning_rate="});
  // Its --set takes no batch_size.
  EXPECT_THAT(Run({"embed", "m", "a.txt", "--output", "a.npy", "--batch-size=3"}).err,
              testing::Not(HasSubstr("--set batch_size")));
  ExpectRefusal({"train", "job.prototxt", "--out", "a", "--out", "b"}, {"--out is given 2 times"});
  ExpectRefusal({"bench", "job.prototxt", "--seconds", "1s"}, {"expected a number above 0"});
}

TEST_F(Program, KnowsAFileOfTheWrongKind) {
  const std::string model = TrainModel();
  ExpectRefusal({"train", "rows.csv"}, {"singa-like init DATA"});
  ExpectRefusal({"predict", "run", "test.npy"}, {"name its model, " + model});
  ExpectRefusal({"summary", "run"}, {"name its model, " + model});
  ExpectRefusal({"predict", "net.caffemodel", "test.npy"}, {"singa-like import"});
  ExpectRefusal({"export", "job.prototxt", "--out", "net.onnx"}, {"this is a job"});
  ExpectRefusal({"predict", model, "test.npy", "--output", "rows.csv"}, {"> rows.csv"});
  ExpectRefusal({"predict", model, "test.npy", "--output", "/dev/stdout"}, {"standard output"});
}

TEST_F(Program, IgnoresNoOptionInSilence) {
  const std::string model = TrainModel();
  ExpectRefusal({"predict", model, "test.npy", "--skip-bad-images"}, {"no effect"});
  ExpectRefusal({"eval", model, "test.npy", "--labels", "test_labels.npy", "--skip-bad-images"},
                {"no effect"});
  ExpectRefusal({"eval", model, "test.npy", "--labels", ""}, {"--labels", "empty"});
  for (Arguments call : std::vector<Arguments>{
           {"summary", "job.prototxt"},
           {"bench", "job.prototxt", "--seconds", "0.001"},
           {"import", "job.prototxt", "--weights", model, "--out", "other.safetensors"}}) {
    call.insert(call.end(), {"--set", "schedule.type=cosine", "--set", "input_shape=1,6,6"});
    EXPECT_EQ(Run(call).err,
              "warning: --set schedule.type=cosine has no effect on " + call[0] + "\n");
  }
}

TEST_F(Program, HelpIsACommandToo) {
  EXPECT_EQ(Output({"help"}), Output({"--help"}));
  EXPECT_EQ(Output({"help", "train"}), Output({"train", "--help"}));
  EXPECT_THAT(Output({"help", "predict"}), HasSubstr("standard input"));
}

TEST_F(Program, ADashIsStandardInput) {
  const std::string model = TrainModel();
  const Outcome outcome = Spawn(
      {"/bin/sh", "-c", R"(cat test.npy | "$0" predict "$1" -)", Beside("singa-like"), model});
  EXPECT_EQ(outcome.out, Output({"predict", model, "test.npy"})) << outcome.err;
}

}  // namespace
}  // namespace singa::test
