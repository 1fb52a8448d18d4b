#include "singa-like/train/train.h"

#include <chrono>
#include <filesystem>
#include <stdexcept>
#include <thread>

#include "data/array/file.h"
#include "support/confs.h"
#include "train/small_job.h"

namespace singa::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Training : public SmallJobTest {
 protected:
  TrainResult Run(const std::vector<std::string>& assignments,
                  const TrainOptions& options = {}) const {
    return Train(Job::Load(job_path(), assignments), options);
  }
};

TEST_F(Training, LearnsAndSavesTheModelThatItMeasured) {
  const TrainResult result = Train(job_path(), {.out = dir_ / "a/b"});
  EXPECT_EQ(result.train.samples, 100);
  ASSERT_EQ(result.epochs.size(), 4);
  EXPECT_LT(result.train.loss, result.epochs.front().train.loss / 2);
  EXPECT_EQ(result.test.value().accuracy, 1.0);
  EXPECT_FALSE(result.validation);

  const Model model = Model::Load(dir_ / "a/b/model.safetensors", {.device = "cpu"});
  const Tensor x = ReadArray(dir_ / "test.npy");
  EXPECT_EQ(model.Evaluate(x, ReadArray(dir_ / "test_labels.npy")).loss, result.test.value().loss);
  EXPECT_TRUE(Near(model.Predict(x), result.model.Predict(x)));
  EXPECT_THAT(model.class_names(), ElementsAre("top", "middle", "bottom"));
}

TEST_F(Training, EqualsAHandWrittenLoop) {
  const JobConf conf =
      Job::Load(job_path(), {"data.shuffle=false", "data.mean=100", "data.std=64",
                             "schedule.type=linear", "epochs=2", "seed=5", "precision=float64"})
          .conf();
  const TrainResult result = Train(conf);

  Net net(Shape{1, 6, 6}, {.data_type = kFloat64, .seed = 5});
  for (const LayerConf& layer : conf.layer()) net.Add(layer);
  net.Compile(CreateOptimizer(conf.optimizer()), CreateLoss());
  const Tensor stored = Reshape(ReadArray(dir_ / "train.npy"), {100, 1, 6, 6});
  const Tensor x = (stored.AsType(kFloat64) - 100) / 64;
  const Tensor labels = ReadArray(dir_ / "train_labels.npy");
  double last_epoch_loss = 0;
  for (size_t step = 0; step < 14; ++step) {
    const size_t begin = step % 7 * 16;
    const size_t end = std::min<size_t>(begin + 16, 100);
    const Metrics metrics =
        net.TrainOnBatch(SliceRows(x, begin, end), SliceRows(labels, begin, end),
                         {.rate_multiplier = 1 - static_cast<double>(step) / 14});
    if (step >= 7) last_epoch_loss += metrics.loss * static_cast<double>(end - begin) / 100;
  }
  EXPECT_NEAR(result.train.loss, last_epoch_loss, 1e-12);
  EXPECT_NEAR(result.epochs.back().learning_rate, 0.02 / 14, 1e-15);
  EXPECT_TRUE(Near(result.model.Predict(stored), net.Predict(x), 1e-12));
}

TEST_F(Training, RepeatsBitForBitWhateverTheObserversDo) {
  Run({"data.validation_fraction=0.2"}, {.out = dir_ / "a"});
  const auto delay = [](const TrainStatus& status) {
    if (status.steps_done < 3) std::this_thread::sleep_for(std::chrono::milliseconds(110));
  };
  Run({"data.validation_fraction=0.2"}, {.out = dir_ / "b", .on_progress = delay});
  Run({"data.validation_fraction=0.2", "seed=1"}, {.out = dir_ / "c"});
  for (const std::string file : {"/model.safetensors", "/metrics.csv"}) {
    EXPECT_EQ(dir_.Read("a" + file), dir_.Read("b" + file));
    EXPECT_NE(dir_.Read("a" + file), dir_.Read("c" + file));
  }
}

TEST_F(Training, WritesEachEpochsMetrics) {
  const TrainResult result =
      Run({"epochs=2", "data.validation_fraction=0.25", "keep=last"}, {.out = dir_ / "a"});
  EXPECT_EQ(result.train.samples, 75);
  EXPECT_EQ(result.validation.value().samples, 25);
  const auto cells = [](const Metrics& m) {
    return fmt::format("{},{}", m.loss, m.accuracy.value());
  };
  const auto last_cells = [](const std::optional<Metrics>& m) {
    return fmt::format("{},{}", m.value().auc.value(), m.value().f1.value());
  };
  EXPECT_EQ(dir_.Read("a/metrics.csv"),
            fmt::format("epoch,learning_rate,train_loss,train_accuracy,validation_loss,"
                        "validation_accuracy,test_loss,test_accuracy,validation_auc,validation_f1,"
                        "test_auc,test_f1\n1,0.02,{},{},,,{},,\n2,0.02,{},{},{},{},{}\n",
                        cells(result.epochs[0].train), cells(result.epochs[0].validation.value()),
                        last_cells(result.epochs[0].validation), cells(result.train),
                        cells(result.validation.value()), cells(result.test.value()),
                        last_cells(result.validation), last_cells(result.test)));
}

TEST_F(Training, NormalizesOnlyWhenAsked) {
  const Tensor x = ReadArray(dir_ / "train.npy").AsType(kFloat64);
  const Preprocessing fitted = Run({"epochs=1"}).model.info().preprocessing();
  EXPECT_THAT(fitted.mean(), ElementsAre(testing::DoubleNear(Sum(x) / 3600, 1e-9)));
  EXPECT_EQ(Run({"epochs=1", "data.normalize=NONE"}).model.info().preprocessing().mean_size(), 0);
}

TEST_F(Training, FitsANetInMemoryAsItsJobDoes) {
  const std::vector<std::string> settings = {"data.validation_fraction=0.2",
                                             "schedule.type=cosine"};
  const TrainResult expected = Run(settings);
  Net net(Shape{1, 6, 6});
  const JobConf conf = Job::Load(job_path()).conf();
  for (const LayerConf& layer : conf.layer()) net.Add(layer);
  net.Compile(CreateOptimizer(conf.optimizer()), CreateLoss());
  const Samples samples = {ReadArray(dir_ / "train.npy"), ReadArray(dir_ / "train_labels.npy")};
  const auto how = Parse<JobConf>(
      "data { validation_fraction: 0.2 } schedule { type: 'cosine' } epochs: 4 batch_size: 16");
  const TrainResult result = Fit(&net, samples, how);
  EXPECT_EQ(&result.model.net(), &net);
  EXPECT_EQ(result.kept_epoch, expected.kept_epoch);
  EXPECT_TRUE(Near(result.model.Predict(samples.x), expected.model.Predict(samples.x)));
  EXPECT_THAT(Rejection([&] { Fit(&net, samples, conf); }),
              HasSubstr("no effect on fitting a net"));
}

TEST_F(Training, BalancesTheClasses) {
  const TrainResult result = Run({"epochs=1", "data.train.limit=4", "loss.balanced=true"});
  EXPECT_THAT(result.model.net().loss()->conf().class_weight(),
              ElementsAre(4.0 / 6, 4.0 / 3, 4.0 / 3));
}

TEST_F(Training, RefusesSettingsThatWouldDoNothing) {
  for (const std::string setting : {"data.target=y", "data.cache_mib=1", "early_stopping=2",
                                    "monitor=loss", "keep=worst", "data.resize=zoom"}) {
    EXPECT_THAT(Rejection([&] { Run({setting}); }), testing::StartsWith("--set " + setting));
  }
  EXPECT_THAT(
      Rejection([&] { Run({"data.validation_fraction=0.2", "keep=last", "monitor=loss"}); }),
      testing::StartsWith("--set monitor=loss: monitor has no effect"));
}

TEST_F(Training, StartsFromGivenWeightsAndReportsTheRest) {
  const TrainResult first = Run({}, {.out = dir_ / "a"});
  const Warnings warnings;
  const auto check = [&](const TrainStart& start) {
    EXPECT_THAT(start.init.value().loaded, testing::Contains("conv.weight"));
    EXPECT_TRUE(Near(start.net.params()[0].value, first.model.net().params()[0].value));
  };
  Run({"init_from=" + dir_ / "a/model.safetensors", "layer[fc].name=head", "epochs=1"},
      {.on_start = check});
  EXPECT_THAT(warnings.messages(), testing::Contains(HasSubstr("skipped fc.weight")));
  EXPECT_THAT(warnings.messages(), testing::Contains(HasSubstr("head.weight")));
}

TEST_F(Training, AnObserverCanEndTheRun) {
  const auto stop = [](const EpochResult&) { throw std::range_error("enough"); };
  EXPECT_THROW(Run({}, {.out = dir_ / "a", .on_epoch = stop}), std::range_error);
  EXPECT_EQ(LoadNet(dir_ / "a/checkpoint.safetensors").net.steps(), 7);
}

TEST_F(Training, TwoRunsCannotShareAFolder) {
  std::string message;
  const auto intrude = [&](const TrainStart&) {
    message = Rejection([&] { Run({}, {.out = dir_ / "a", .overwrite = true}); });
  };
  Run({"epochs=1"}, {.out = dir_ / "a", .on_start = intrude});
  EXPECT_THAT(message, HasSubstr("another run is writing"));
}

TEST_F(Training, SavesNoWeightsThatTheLastStepBroke) {
  EXPECT_THROW(Run({"epochs=1", "batch_size=100", "optimizer.learning_rate=1e300", "data.test="},
                   {.out = dir_ / "a"}),
               DivergenceError);
  EXPECT_TRUE(std::filesystem::is_empty(dir_ / "a"));
}

}  // namespace
}  // namespace singa::test
