#include <filesystem>

#include "data/array/file.h"
#include "singa-like/train/train.h"
#include "train/small_job.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

class Resuming : public SmallJobTest {
 protected:
  TrainResult Run(const std::string& out, TrainOptions options = {},
                  std::vector<std::string> assignments = {}) const {
    assignments.insert(assignments.begin(),
                       {"data.validation_fraction=0.2", "optimizer={type: 'adam'}",
                        "data.augment={pad: 1 flip: true}"});
    options.out = dir_ / out;
    return Train(Job::Load(job_path(), assignments), options);
  }
  // Stops at the `count`th chance.
  static TrainOptions StopAt(int count) {
    return {.resume = true, .should_stop = [count]() mutable { return --count == 0; }};
  }
  void ExpectSameFiles(const std::string& a, const std::string& b) const {
    for (const char* file :
         {"/model.safetensors", "/checkpoint.safetensors", "/metrics.csv", "/report.html"}) {
      EXPECT_TRUE(dir_.Read(a + file) == dir_.Read(b + file)) << file;
    }
  }
};

TEST_F(Resuming, EndsWithTheSameBitsAfterAStopAtEveryStep) {
  const std::vector<std::string> settings = {"schedule.type=cosine", "loss.balanced=true"};
  const TrainResult whole = Run("whole", {}, settings);
  for (int step = 1; step < 20; ++step)
    EXPECT_THROW(Run("broken", StopAt(1), settings), Interrupted);
  const TrainResult resumed = Run("broken", {.resume = true}, settings);
  ExpectSameFiles("whole", "broken");
  EXPECT_EQ(resumed.train.loss, whole.train.loss);
  EXPECT_EQ(resumed.test.value().loss, whole.test.value().loss);
}

TEST_F(Resuming, EndsWithTheSameBitsWithAnAverageMixingAndPlateaus) {
  std::vector<int32_t> wrong(30);
  for (size_t i = 0; i < wrong.size(); ++i) wrong[i] = static_cast<int32_t>((i + 1) % 3);
  WriteNpy(dir_ / "wrong.npy", Tensor::From({30}, wrong));
  const std::vector<std::string> worsening = {
      "monitor=loss", "schedule={type: 'plateau' patience: 0 gamma: 0.5}",
      fmt::format("data.validation={{path: '{}' labels: '{}'}}", dir_ / "test.npy",
                  dir_ / "wrong.npy")};
  for (std::vector<std::string> settings : {worsening, {}}) {
    const bool validates = !settings.empty();
    const std::string whole = validates ? "whole" : "plain";
    settings.insert(settings.end(),
                    {"data.validation_fraction=0", "average_weights=0.97", "accumulate=2",
                     "data.augment={pad: 1 contrast: 0.3 mixup: 0.4 cutmix: 1}"});
    const TrainResult result = Run(whole, {}, settings);
    EXPECT_EQ(result.epochs.back().learning_rate, validates ? 0.00025 : 0.001);
    for (int step = 1; step < 28; ++step)
      EXPECT_THROW(Run(whole + "-broken", StopAt(1), settings), Interrupted);
    for (int time = 0; time < 2; ++time) {  // The second finds it finished.
      EXPECT_EQ(Run(whole + "-broken", {.resume = true}, settings).test.value().loss,
                result.test.value().loss);
      ExpectSameFiles(whole, whole + "-broken");
    }
    const auto loss_of = [&](const char* file) {
      return Model::Load(dir_ / (whole + file), {.device = "cpu"})
          .Evaluate(ReadArray(dir_ / "test.npy"), ReadArray(dir_ / "test_labels.npy"))
          .loss;
    };
    EXPECT_EQ(loss_of("/model.safetensors"), result.test.value().loss);
    EXPECT_NE(loss_of("/checkpoint.safetensors"), result.test.value().loss);
  }
}

TEST_F(Resuming, WritesAgainWhatFollowsFromTheCheckpoint) {
  Run("whole", {}, {"keep=last"});
  std::filesystem::create_directory(dir_ / "cut");
  std::filesystem::copy(dir_ / "whole/checkpoint.safetensors", dir_ / "cut");
  dir_.Write("cut/.singa-like-1-0.tmp", "half a model");
  const auto no_more = [](const EpochResult&) { FAIL() << "a finished run trained on"; };
  EXPECT_EQ(Run("cut", {.resume = true, .on_epoch = no_more}, {"keep=last"}).epochs.size(), 4);
  ExpectSameFiles("whole", "cut");
  EXPECT_FALSE(std::filesystem::exists(dir_ / "cut/.singa-like-1-0.tmp"));
}

TEST_F(Resuming, TakesMoreEpochsUnlessTheScheduleCountsThem) {
  Run("whole");
  Run("longer", {}, {"epochs=2"});
  Run("longer", {.resume = true});
  ExpectSameFiles("whole", "longer");
  EXPECT_THAT(Rejection([&] { Run("longer", {.resume = true}, {"epochs=3"}); }),
              HasSubstr("reached epoch 4"));
  Run("cosine", {}, {"epochs=2", "schedule.type=cosine"});
  EXPECT_THAT(Rejection([&] { Run("cosine", {.resume = true}, {"schedule.type=cosine"}); }),
              HasSubstr("epochs has changed from 2 to 4 since this checkpoint, but its cosine"));
  Run("warm", {}, {"schedule.warmup=0.5"});
  EXPECT_THAT(
      Rejection([&] { Run("warm", {.resume = true}, {"schedule.warmup=0.5", "epochs=3"}); }),
      testing::AllOf(HasSubstr("warmup"), HasSubstr("Resume with epochs=4")));
}

TEST_F(Resuming, RefusesAChangedNetOrDataButNotAMovedFile) {
  EXPECT_THROW(Run("run", StopAt(7)), Interrupted);
  const std::string checkpoint = dir_.Read("run/checkpoint.safetensors");
  const auto refusal = [&](const std::string& assignment) {
    return Rejection([&] { Run("run", {.resume = true}, {assignment}); });
  };
  EXPECT_THAT(refusal("layer[conv].convolution_conf.num_output=5"),
              HasSubstr("layer[0].convolution_conf.num_output has changed"));
  EXPECT_THAT(refusal("seed=1"), HasSubstr("seed has changed"));
  EXPECT_THAT(refusal("data.train.limit=99"), HasSubstr("the training data has changed"));
  std::string samples = dir_.Read("train.npy");
  dir_.Write("moved.npy", samples);
  ++samples.back();
  EXPECT_THAT(refusal("data.train.path=" + dir_.Write("other.npy", samples)),
              HasSubstr("data has changed"));
  EXPECT_THAT(Rejection([&] { Run("run"); }), HasSubstr("--resume"));
  EXPECT_TRUE(dir_.Read("run/checkpoint.safetensors") == checkpoint);

  std::filesystem::rename(dir_ / "run/model.safetensors", dir_ / "kept");
  EXPECT_THAT(refusal("seed=0"), HasSubstr("should hold the model of epoch 1"));
  std::filesystem::rename(dir_ / "kept", dir_ / "run/model.safetensors");
  EXPECT_EQ(Run("run", {.resume = true}, {"data.train.path=" + dir_ / "moved.npy", "threads=1"})
                .epochs.size(),
            4);
}

TEST_F(Resuming, RefusesRenamedColumnsAndClasses) {
  const auto run = [&](const std::string& header, const std::string& last_class) {
    dir_.Write("t.csv", header + "\n1.5,2,a\n2.5,7,a\n0.5,1," + last_class);
    const std::string job = dir_.Write("t.prototxt",
                                       "data { train { path: 't.csv' } target: 'y' } layer { type: "
                                       "'dense' dense_conf { num_output: 2 } } epochs: 1");
    Train(job, {.out = dir_ / "table", .resume = true});
  };
  run("u,v,y", "b");
  EXPECT_THAT(Rejection([&] { run("v,u,y", "b"); }), HasSubstr("data has changed"));
  EXPECT_THAT(Rejection([&] { run("u,v,y", "c"); }), HasSubstr("data has changed"));
}

TEST_F(Resuming, NeverReplacesAModelThatHasNoCheckpoint) {
  Run("run");
  std::filesystem::remove(dir_ / "run/checkpoint.safetensors");
  EXPECT_THAT(Rejection([&] { Run("run", {.resume = true}); }), HasSubstr("has no checkpoint"));
}

TEST_F(Resuming, MixesNoFilesOfTheRunThatItOverwrites) {
  Run("run");
  TrainOptions options = StopAt(1);
  options.resume = false;
  options.overwrite = true;
  EXPECT_THROW(Run("run", options, {"seed=1"}), Interrupted);
  EXPECT_FALSE(std::filesystem::exists(dir_ / "run/model.safetensors"));
}

TEST_F(Resuming, KeepsTheBestModelAndStopsEarly) {
  std::vector<int32_t> wrong(30);
  for (size_t i = 0; i < wrong.size(); ++i) wrong[i] = static_cast<int32_t>((i + 1) % 3);
  WriteNpy(dir_ / "wrong.npy", Tensor::From({30}, wrong));
  // With its classes turned round, the validation set gets worse as the net learns.
  const std::vector<std::string> settings = {
      "data.validation_fraction=0", "monitor=loss", "early_stopping=2", "epochs=30",
      fmt::format("data.validation={{path: '{}' labels: '{}'}}", dir_ / "test.npy",
                  dir_ / "wrong.npy")};
  const TrainResult result = Run("whole", {}, settings);
  ASSERT_EQ(result.epochs.size(), result.kept_epoch + 2);
  for (const EpochResult& epoch : result.epochs)
    EXPECT_GE(epoch.validation.value().loss, result.validation.value().loss);
  const Model saved = Model::Load(dir_ / "whole/model.safetensors", {.device = "cpu"});
  EXPECT_EQ(saved.Evaluate(ReadArray(dir_ / "test.npy"), ReadArray(dir_ / "wrong.npy")).loss,
            result.validation.value().loss);

  EXPECT_THROW(Run("broken", StopAt(static_cast<int>(7 * result.kept_epoch + 9)), settings),
               Interrupted);
  Run("broken", {.resume = true}, settings);
  ExpectSameFiles("whole", "broken");
}

}  // namespace
}  // namespace singa::test
