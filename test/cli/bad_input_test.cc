#include <cmath>
#include <filesystem>

#include "cli/program.h"
#include "data/array/file.h"

namespace singa::test {
namespace {

/// Each case is tried over an earlier run, which must stay as it was.
class BadJob : public Program {
 protected:
  BadJob() { dir_.Write("run/model.safetensors", "earlier"); }

  void ExpectRefused(const std::vector<std::string>& words,
                     const std::string& assignment = "seed=0") const {
    ExpectRefusal({"train", "job.prototxt", "--out", "run", "--overwrite", "--set", assignment},
                  words);
    ExpectUntouched();
  }
  void ExpectUntouched() const {
    EXPECT_EQ(dir_.Read("run/model.safetensors"), "earlier");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir_ / "run"), {}), 1);
  }
};

TEST_F(BadJob, MistypedField) {
  EditJob("kernel_size", "kernel_sise");
  ExpectRefused({"job.prototxt:9: ", "did you mean \"kernel_size\"?"});
}

TEST_F(BadJob, MistypedLayerType) {
  EditJob("batchnorm", "batchnrom");
  ExpectRefused({"job.prototxt:10: ", "did you mean \"batchnorm\"?"});
}

TEST_F(BadJob, ShapesThatDoNotFit) {
  ExpectRefused({"--set input_shape=3,6,6: train.npy", "[100, 6, 6]"}, "input_shape=3,6,6");
  EditJob("kernel_size: 3", "kernel_size: 7");
  ExpectRefused({"job.prototxt:9: layer \"conv\" (convolution)"});
}

TEST_F(BadJob, SoftmaxOverOneOutput) {
  EditJob("num_output: 3", "num_output: 1");
  ExpectRefused({"job.prototxt:13: the net has one output"});
}

TEST_F(BadJob, TestSamplesOfAnotherShape) {
  WriteNpy(dir_ / "test.npy", Tensor({30, 5, 5}));
  ExpectRefused({"job.prototxt:6: test.npy", "[1, 6, 6]"});
}

TEST_F(BadJob, MissingFiles) {
  ExpectRefused({"--set init_from=none.safetensors: none.safetensors"},
                "init_from=none.safetensors");
  ExpectRefused({"test.npy is an array, which needs labels"}, "data.test.labels=");
  ExpectRefused({"no training data"}, "data=");
  std::filesystem::remove(dir_ / "train_labels.npy");
  ExpectRefused({"job.prototxt:4: train_labels.npy"});
  std::filesystem::remove(job_path());
  ExpectRefused({"job.prototxt"});
}

TEST_F(BadJob, CutFile) {
  dir_.Write("train.npy", dir_.Read("train.npy").substr(0, 1000));
  ExpectRefused({"job.prototxt:3: train.npy"});
}

TEST_F(BadJob, LabelOutOfRange) {
  std::vector<int32_t> labels(30);
  labels[16] = 3;
  WriteNpy(dir_ / "test_labels.npy", Tensor::From({30}, labels));
  ExpectRefused({"job.prototxt:6: test_labels.npy", "row 17"});
}

TEST_F(BadJob, SampleThatIsNotFinite) {
  std::vector<float> values(3600);
  values[80] = NAN;
  WriteNpy(dir_ / "train.npy", Tensor::From({100, 6, 6}, values));
  ExpectRefused({"job.prototxt:3: train.npy", "row 3"});
}

TEST_F(BadJob, CountsThatDiffer) {
  ExpectRefused({"train.npy", "test_labels.npy", "100", "30"}, "data.train.labels=test_labels.npy");
  ExpectRefused({"job.prototxt:7: ", "class"}, "layer[fc].dense_conf.num_output=4");
  ExpectRefused(
      {"mean"},
      "data={train {path: 'train.npy' labels: 'train_labels.npy'} mean: [1, 2] std: [1, 2]}");
}

TEST_F(BadJob, DeviceThatIsMissing) { ExpectRefused({"--set device=cuda:99: "}, "device=cuda:99"); }

TEST_F(BadJob, LeavesNoNewFolder) {
  ExpectRefusal({"train", "job.prototxt", "--out", "new", "--set", "data.test.path=none"},
                {"none"});
  EXPECT_FALSE(std::filesystem::exists(dir_ / "new"));
}

TEST_F(BadJob, OutputFolderThatIsTakenOrUnwritable) {
  ExpectRefusal({"train", "job.prototxt", "--out", "run"}, {"already holds a run", "--overwrite"});
  ExpectUntouched();
  ExpectRefusal({"train", "job.prototxt", "--out", "test.npy"}, {"test.npy: cannot create"});
  dir_.Write("odd/metrics.csv/file", "");
  ExpectRefusal({"train", "job.prototxt", "--out", "odd", "--overwrite"}, {"odd/metrics.csv"});

  Output({"train", "job.prototxt", "--out", "run", "--overwrite"});
  EXPECT_NE(dir_.Read("run/model.safetensors"), "earlier");
}

TEST_F(BadJob, DivergenceNamesItsStep) {
  const Outcome outcome = Run({"train", "job.prototxt", "--out", "run", "--overwrite", "--json",
                               "--set", "optimizer.learning_rate=1e30"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, testing::ContainsRegex("error: epoch 1: .*step 2[^0-9]"));
  ExpectUntouched();
}

TEST_F(Program, RefusesAWrongCall) {
  EXPECT_EQ(Run({}).status, 2);
  ExpectRefusal({"trian", "job.prototxt"}, {"did you mean \"train\"?"});
  ExpectRefusal({"train"}, {"JOB", "singa-like train --help"});
  ExpectRefusal({"train", "job.prototxt", "--overwirte"}, {"did you mean \"--overwrite\"?"});
  ExpectRefusal({"train", "job.prototxt", "--set", "seed=1", "epochs=1"}, {"epochs=1"});
  ExpectRefusal({"train", "job.prototxt", "--out", ""}, {"--out"});
  ExpectRefusal({"--json", "devices"}, {"the command comes first"});
  ExpectRefusal({"bench", "job.prototxt", "--seconds", "nan"}, {"--seconds"});
  ExpectRefusal({"bench", "job.prototxt", "--set", "data="}, {"input_shape"});
}

TEST_F(Program, RefusesBadInputForAModel) {
  const std::string model = TrainModel();
  const std::string bytes = dir_.Read(model);
  dir_.Write("cut.safetensors", bytes.substr(0, bytes.size() - 5));
  std::filesystem::create_directory(dir_ / "empty");

  ExpectRefusal({"eval", model, "test.npy"}, {"--labels"});
  ExpectRefusal({"eval", model, "test.npy", "--labels", "train_labels.npy"}, {"30", "100"});
  ExpectRefusal({"predict", "cut.safetensors", "test.npy"}, {"cut.safetensors"});
  ExpectRefusal({"predict", "job.prototxt", "test.npy"}, {"job.prototxt"});
  ExpectRefusal({"predict", model, "test.npy", "test_labels.npy"}, {"test_labels.npy"});
  ExpectRefusal({"predict", model, "empty"}, {"holds no files"});
  ExpectRefusal({"predict", model, "test.npy", "--top", "4"}, {"3 classes"});
  ExpectRefusal({"predict", model, "test.npy", "--top", "0"}, {"--top"});
  ExpectRefusal({"predict", model, "test.npy", "--top", "2", "--layer", "fc"}, {"--top"});
  ExpectRefusal({"predict", model, "test.npy", "--layer", "cnov"}, {"\"conv\""});
  ExpectRefusal({"predict", model, "test.npy", "--threads", "-1"}, {"--threads"});
  ExpectRefusal({"predict", model, "test.npy", "--device", "tpu"}, {"tpu"});
  ExpectRefusal({"predict", model, "test.npy", "--output", "none/y.npy"}, {"none/y.npy"});
  ExpectRefusal({"predict", model, "test.npy", "--output", "./test.npy"}, {"would replace"});
  ExpectRefusal({"predict", model, "test.npy", "--output", model}, {"would replace"});
  ExpectRefusal({"summary", model, "--set", "epochs=1"}, {"is a model"});
  EXPECT_EQ(dir_.Read(model), bytes);
}

}  // namespace
}  // namespace singa::test
