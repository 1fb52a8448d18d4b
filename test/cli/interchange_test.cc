#include <nlohmann/json.hpp>

#include "cli/program.h"
#include "convert/foreign_net.h"
#include "data/array/file.h"
#include "singa-like/train/train.h"
#include "support/confs.h"

namespace singa::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Interchange : public Program {
 protected:
  Model Load(const std::string& name) const { return Model::Load(dir_ / name, {.device = "cpu"}); }
  Tensor Predicted(const std::string& model) const {
    return Load(model).Predict(ReadArray(dir_ / "test.npy"));
  }
  // The model's tensors alone, as PyTorch would save them.
  void WriteBareTensors(const std::string& model, const std::string& name) const {
    const Net net = LoadNet(dir_ / model).net;
    NamedTensors tensors;
    for (const NetParam& param : net.params()) tensors[param.name] = param.info.OnDisk(param.value);
    std::string bytes;
    WriteSafetensors(tensors, {}, [&](std::string_view more) { bytes += more; });
    dir_.Write(name, bytes);
  }
  std::string WarningsOf(Arguments arguments) const {
    const Outcome outcome = Run(std::move(arguments));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.err;
  }
};

TEST_F(Interchange, TakesAJobAndItsTensors) {
  const std::string model = TrainModel();
  WriteBareTensors(model, "torch.safetensors");
  const Preprocessing scaling = Load(model).info().preprocessing();
  const Arguments call = {"import", "job.prototxt",   "--weights", "torch.safetensors",
                          "--out",  "new.safetensors"};
  EXPECT_THAT(WarningsOf(call), HasSubstr("no normalisation is stated"));
  Arguments stated = call;
  stated.insert(stated.end(), {"--set", fmt::format("data.mean={}", scaling.mean(0)), "--set",
                               fmt::format("data.std={}", scaling.std(0))});
  EXPECT_EQ(JsonOf(stated)["parameters"], 243);
  EXPECT_TRUE(Near(Predicted("new.safetensors"), Predicted(model)));
  EXPECT_EQ(Load("new.safetensors").class_names()[1], "middle");

  ExpectRefusal({"import", "job.prototxt", "--out", "x"}, {"--weights"});
  ExpectRefusal(
      {"import", "job.prototxt", "--weights", "torch.safetensors", "--out", "torch.safetensors"},
      {"would replace"});
  ExpectRefusal({"import", "job.prototxt", "--weights", "train.npy", "--out", "x"}, {"--format"});
  ExpectRefusal({"export", model, "--format", "onx", "--out", "x"}, {"did you mean \"onnx\""});
}

TEST_F(Interchange, WritesAJobThatTrainsOnFromTheModel) {
  const std::string model = TrainModel();
  Output({"export", model, "--format", "job", "--out", "run/again.prototxt"});
  EXPECT_THAT(dir_.Read("run/again.prototxt"), HasSubstr("init_from: \"model.safetensors\""));
  Output({"train", "run/again.prototxt", "--out", "again", "--set",
          "data.train={path: 'test.npy' labels: 'test_labels.npy'}", "--set",
          "optimizer.learning_rate=0", "--set", "freeze=bn", "--set", "epochs=1", "--set",
          "device=cpu"});
  EXPECT_TRUE(Near(Predicted("again/model.safetensors"), Predicted(model)));
  EXPECT_EQ(Load("again/model.safetensors").class_names()[2], "bottom");
}

TEST_F(Interchange, ReadsATableAsTheModelThatItStartsFromDid) {
  dir_.Write("a.csv", "u,v,skip,y\n1.5,1,3,10\n2.5,2,1,30\nnil,2,4,20\n0.5,1,1,70\n");
  dir_.Write("b.csv", "y,v,u\n10,1,1.5\n30,2,2.5\n20,2,nil\n70,1,0.5\n");
  dir_.Write("t.prototxt", R"(data { train { path: "a.csv" } target: "y" ignore_column: "skip"
      table { category_column: "v" missing: "nil" } } loss { type: "mse" } device: "cpu"
      layer { type: "dense" dense_conf { num_output: 1 } })");
  Output({"train", "t.prototxt", "--out", "t"});
  Output({"export", "t/model.safetensors", "--out", "again.prototxt"});
  const double rmse = JsonOf({"eval", "t/model.safetensors", "a.csv"})["rmse"];
  const Arguments again = {"train", "again.prototxt",           "--set", "data.train.path=b.csv",
                           "--set", "optimizer.learning_rate=0"};
  EXPECT_NEAR(JsonOf(again)["train"]["rmse"], rmse, 1e-4);
}

TEST_F(Interchange, ARegressionWithoutScalingKeepsItsUnits) {
  Net net(
      Parse<NetConf>("input { shape: 1 } layer { type: 'dense' dense_conf { num_output: 1 "
                     "weight_filler { value: 10 } bias_filler { value: 100 } } }"));
  net.Compile(nullptr, std::make_shared<MSE>());
  SaveNet(net, dir_ / "line.safetensors", {.info = Parse<ModelInfo>("preprocessing {}")});
  dir_.Write("line.csv", "x,y\n0.5,105\n2.5,125\n1.5,115\n");
  Output({"export", "line.safetensors", "--out", "line.prototxt"});
  const Arguments call = {"train", "line.prototxt", "--set", "data.train.path=line.csv",
                          "--set", "data.target=y", "--set", "epochs=1"};
  EXPECT_EQ(JsonOf(call)["train"]["rmse"], 0);
}

TEST_F(Interchange, AJobWithoutALossClaimsNoClassesAndIsExportedWithOne) {
  const auto import = [&](const std::string& last) {
    const std::string dense = "layer { name: 'd' type: 'dense' dense_conf { num_output: 3 } } ";
    SaveNet(Net(Parse<NetConf>("input { shape: 36 } " + dense)), dir_ / "w.safetensors");
    dir_.Write("bare.prototxt", "input_shape: 36 " + dense + last);
    Output({"import", "bare.prototxt", "--weights", "w.safetensors", "--out", "m.safetensors"});
    return Output({"predict", "m.safetensors", "test.npy"});
  };
  EXPECT_THAT(import("loss { type: 'softmax_cross_entropy' }"), HasSubstr("class"));
  EXPECT_THAT(import(""), HasSubstr("value_0"));
  EXPECT_THAT(import("layer { type: 'sigmoid' }"), HasSubstr("value_0"));
  Output({"export", "m.safetensors", "--out", "again.prototxt"});
  EXPECT_THAT(dir_.Read("again.prototxt"), HasSubstr("binary_cross_entropy"));
}

TEST(ImportedNets, GetTheLossThatTheirLastActivationNeeds) {
  const auto loss = [](const std::string& layers) {
    return Realize({Parse<NetConf>("input { shape: 2 } " + layers)}).net.loss()->conf().type();
  };
  EXPECT_EQ(loss("layer { type: 'softmax' } layer { type: 'flatten' }"), "cross_entropy");
  EXPECT_EQ(loss("layer { type: 'sigmoid' name: 's' } layer { type: 'relu' } layer { type: "
                 "'identity' input: 's' }"),
            "binary_cross_entropy");
  EXPECT_EQ(loss("layer { type: 'softmax' } layer { type: 'identity' input: 'data' }"),
            "softmax_cross_entropy");
}

TEST_F(Interchange, KeepsPredictionsThroughNncombinatorsEpsilon) {
  dir_.Write("flat.prototxt", R"(input_shape: 36 device: "cpu" precision: "float64" epochs: 2
      data { train { path: "train.npy" labels: "train_labels.npy" } normalize: "none" }
      layer { type: "dense" dense_conf { num_output: 3 bias_term: false } } layer { name: "bn" type: "batchnorm" })");
  Output({"train", "flat.prototxt", "--out", "flat"});
  for (const char* format : {"nncombinator-text", "nncombinator-binary"}) {
    Output({"export", "flat/model.safetensors", "--format", format, "--out", "weights"});
    Output({"import", "flat.prototxt", "--weights", "weights", "--format", format, "--out",
            "back.safetensors"});
    EXPECT_EQ(Load("back.safetensors").net().conf().layer(1).batchnorm_conf().epsilon(), 1e-6);
    EXPECT_TRUE(Near(Predicted("back.safetensors"), Predicted("flat/model.safetensors"), 1e-14));
  }
}

TEST_F(Interchange, StartingWeightsBringTheirNormalisationOrAWarning) {
  Output({"train", "job.prototxt", "--out", "run", "--set", "data.mean=7", "--set", "data.std=90"});
  const auto train = [&](const Arguments& settings) {
    Arguments call = {"train",       "job.prototxt", "--out",   "tuned",
                      "--overwrite", "--set",        "epochs=1"};
    for (const std::string& setting : settings) call.insert(call.end(), {"--set", setting});
    return WarningsOf(call);
  };
  const auto mean = [&] { return Load("tuned/model.safetensors").info().preprocessing().mean(0); };
  EXPECT_THAT(train({"init_from=run/model.safetensors"}), Not(HasSubstr("warning")));
  EXPECT_EQ(mean(), 7);
  Output({"train", "job.prototxt", "--out", "tuned", "--resume", "--set", "epochs=2"});
  EXPECT_EQ(mean(), 7);
  train({"init_from=run/model.safetensors", "data.normalize=standard"});
  EXPECT_GT(mean(), 80);

  WriteBareTensors("run/model.safetensors", "torch.safetensors");
  EXPECT_THAT(train({"init_from=torch.safetensors"}), HasSubstr("states no normalisation"));
  EXPECT_THAT(train({"data.mean=0.5", "data.std=0.25"}), HasSubstr("multiply both by 255"));
  ExpectRefusal({"train", "job.prototxt", "--set", "data.normalize=imagenet"}, {"colour images"});
}

TEST_F(Interchange, ImagenetIsForRawValues) {
  WriteNpy(dir_ / "colour.npy", Tensor({100, 3, 6, 6}, kUChar));
  Output({"train", "job.prototxt", "--out", "run", "--set", "data.train.path=colour.npy", "--set",
          "data.test=", "--set", "data.normalize=imagenet"});
  const Preprocessing scaling = Load("run/model.safetensors").info().preprocessing();
  EXPECT_DOUBLE_EQ(scaling.mean(0), 123.675);
  EXPECT_DOUBLE_EQ(scaling.std(2), 57.375);
}

TEST_F(Interchange, FrozenFirstLayersCostNoBackwardWork) {
  const auto profile = JsonOf({"bench", "job.prototxt", "--seconds", "0.001", "--profile", "--set",
                               "freeze=[conv,bn]"})["profile"];
  ASSERT_FALSE(profile.empty());
  for (const auto& row : profile)
    EXPECT_THAT(row["op"].get<std::string>(), Not(HasSubstr("gradient")));
}

}  // namespace
}  // namespace singa::test
