// predict and eval give no answer that the model has not given.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <numeric>

#include "cli/program.h"
#include "data/array/file.h"
#include "singa-like/io/model.h"
#include "singa-like/io/model_file.h"
#include "support/confs.h"
#include "support/images.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class Predictions : public Program {
 protected:
  /// Saves a net as "m", whose outputs are its inputs times `weight`.
  void SaveScaling(size_t width, const std::string& loss, const std::string& info = "",
                   float weight = 1) const {
    Net net(Parse<NetConf>(fmt::format(
        "input {{ shape: {0} }} layer {{ type: 'dense' dense_conf {{ num_output: {0} }} }}",
        width)));
    std::vector<float> weights(width * width);
    for (size_t i = 0; i < width; ++i) weights[i * (width + 1)] = weight;
    net.params()[0].value.CopyData(Tensor::From({width, width}, weights));
    if (!loss.empty()) net.Compile(nullptr, std::make_shared<BuiltInLoss>(loss));
    SaveNet(net, dir_ / "m", {.info = Parse<ModelInfo>(info)});
  }
  void WriteRows(const std::string& name, size_t width, const std::vector<float>& values) const {
    WriteNpy(dir_ / name, Tensor::From({values.size() / width, width}, values));
  }
  /// Imports "m" by way of ONNX, as `out`.
  void ThroughOnnx(const std::string& out, const Arguments& more = {}) const {
    Output({"export", "m", "--out", "m.onnx"});
    Arguments call = {"import", "m.onnx", "--out", out};
    call.insert(call.end(), more.begin(), more.end());
    Output(call);
  }
  /// A job whose class is the sign of x, with a deviation so small that large values overflow.
  void WriteSignJob() const {
    std::string table = "x,y\n";
    for (int i = -20; i <= 20; ++i) table += fmt::format("{},{}\n", i / 1e3, i < 0 ? "lo" : "hi");
    dir_.Write("signs.csv", table);
    dir_.Write("signs.prototxt", R"(data { train { path: "signs.csv" } target: "y" } threads: 1
        layer { type: "dense" dense_conf { num_output: 2 } } device: "cpu" epochs: 10
        optimizer { learning_rate: 0.3 })");
  }
};

TEST_F(Predictions, OfOneOutputAreValuesOnEveryRoute) {
  WriteRows("x.npy", 1, {-0.5, 2});
  const std::string values = "sample,value_0\n1,-0.5\n2,2\n";
  dir_.Write("j.prototxt", "input_shape: 1 layer { type: 'dense' dense_conf { num_output: 1 } }");
  for (const char* loss : {"", "softmax_cross_entropy"}) {
    SaveScaling(1, loss);
    ThroughOnnx("onnx");
    Output({"import", "j.prototxt", "--weights", "m", "--format", "safetensors", "--out", "job"});
    for (const char* model : {"m", "onnx", "job"}) {
      EXPECT_EQ(Output({"predict", model, "x.npy"}), values) << model;
      EXPECT_EQ(JsonOf({"eval", model, "x.npy", "--labels", "x.npy"}),
                json::parse(R"({"samples": 2, "loss": 0, "rmse": 0, "mae": 0, "r2": 1})"));
      ExpectRefusal({"predict", model, "x.npy", "--top", "1"}, {"predicts values"});
    }
  }
  dir_.Write("caffe.prototxt", R"(input: "x" input_shape { dim: 1 dim: 1 }
      layer { name: "fc" type: "InnerProduct" bottom: "x" top: "fc"
              inner_product_param { num_output: 1 weight_filler { value: 1 } } })");
  Output({"import", "caffe.prototxt", "--out", "caffe"});
  EXPECT_EQ(Output({"predict", "caffe", "x.npy"}), values);

  EditJob("num_output: 3 } }", "num_output: 1 } } layer { type: 'softmax' } loss { type: 'mse' }");
  ExpectRefusal({"train", "job.prototxt"}, {"softmax over one output"});
}

TEST_F(Predictions, OfAnUnknownNetAreClassesOnlyOnRequest) {
  SaveScaling(2, "");
  WriteRows("x.npy", 2, {0, 1});
  ThroughOnnx("unknown");
  const Outcome plain = Run({"predict", "unknown", "x.npy"});
  EXPECT_EQ(plain.out, "sample,value_0,value_1\n1,0,1\n");
  EXPECT_THAT(plain.err, AllOf(HasSubstr("--top 1"), HasSubstr("data.class_name")));
  const Outcome ranked = Run({"predict", "unknown", "x.npy", "--top", "1"});
  EXPECT_EQ(ranked.out + ranked.err, "sample,class,probability\n1,1,0.731059\n");
  WriteNpy(dir_ / "y.npy", Tensor::From<int>({1}, {1}));
  EXPECT_EQ(JsonOf({"eval", "unknown", "x.npy", "--labels", "y.npy"})["accuracy"], 1);

  ThroughOnnx("named", {"--set", "data.class_name=no,yes"});
  EXPECT_THAT(Output({"predict", "named", "x.npy"}), HasSubstr("\n1,\"yes\",0.731059\n"));
  ThroughOnnx("stated", {"--set", "loss.type=softmax_cross_entropy"});
  EXPECT_EQ(Output({"predict", "stated", "x.npy"}), ranked.out);
}

TEST_F(Predictions, OfAMultiLabelModelAreAnyNumberOfLabels) {
  SaveScaling(2, "sigmoid_cross_entropy", "class_name: ['sea', 'sky']");
  WriteRows("x.npy", 2, {-1, -1, 0, -1, 0, 1, -1, -1});
  EXPECT_EQ(Output({"predict", "m", "x.npy"}), R"(sample,labels,"probability_sea","probability_sky"
1,"",0.268941,0.268941
2,"sea",0.5,0.268941
3,"sky;sea",0.5,0.731059
4,"",0.268941,0.268941
)");
  const json result = JsonOf({"predict", "m", "x.npy"});
  EXPECT_EQ(result["labels"], json::array({"sea", "sky"}));
  EXPECT_EQ(result["predictions"][0]["classes"], json::array());
  EXPECT_EQ(result["predictions"][2]["classes"][1]["class"], "sea");
  EXPECT_EQ(result["predictions"][2]["probabilities"][0], 0.5);

  WriteRows("y.npy", 2, {0, 0, 1, 0, 1, 1, 1, 0});
  EXPECT_THAT(Output({"eval", "m", "x.npy", "--labels", "y.npy"}),
              HasSubstr("accuracy 87.50% per label  exact match 75.00%  auc "));
  EXPECT_EQ(JsonOf({"eval", "m", "x.npy", "--labels", "y.npy"})["exact_match"], 0.75);
}

TEST_F(Predictions, HaveSeveralLabelsOnlyIfTheTrainingTargetsHad) {
  const auto header = [&] {
    Output({"train", "job.prototxt", "--out", "run", "--overwrite", "--set", "threads=1", "--set",
            "loss.type=sigmoid_cross_entropy"});
    return Output({"predict", "run/model.safetensors", "test.npy"});
  };
  EXPECT_THAT(header(), StartsWith("sample,class,probability\n"));
  std::vector<float> rows(300);
  for (size_t i = 0; i < 100; ++i) rows[3 * i + i % 3] = 1;
  WriteRows("train_labels.npy", 3, rows);
  EXPECT_THAT(header(), StartsWith("sample,class,probability\n"));
  rows[1] = 1;
  WriteRows("train_labels.npy", 3, rows);
  EXPECT_THAT(header(), StartsWith("sample,labels,"));
}

TEST_F(Predictions, ThatAreNotFiniteAreLeftEmpty) {
  WriteRows("x.npy", 2, {0, 0, 1e30, 0, 0, 0});
  struct Case {
    const char *loss, *row, *key;
    json nothing;
  };
  for (const auto& [loss, row, key, nothing] : std::vector<Case>{
           {"mse", "\n2,,\n3,0,0\n", "values", nullptr},
           {"softmax_cross_entropy", "\n2,,\n3,0,0.5\n", "classes", json::array()},
           {"sigmoid_cross_entropy", "\n2,,,\n3,\"0;1\",", "probabilities", nullptr}}) {
    SaveScaling(2, loss, "", 1e30);
    const Outcome csv = Run({"predict", "m", "x.npy"});
    EXPECT_EQ(csv.status, 2);
    EXPECT_THAT(csv.out, HasSubstr(row));
    EXPECT_THAT(csv.err, AllOf(HasSubstr("x.npy: row 2: "), HasSubstr("1 of 3 samples")));
    const Outcome object = Run({"predict", "m", "x.npy", "--json"});
    EXPECT_EQ(object.status, 2);
    EXPECT_EQ(json::parse(object.out)["predictions"][1].at(key), nothing);
  }
}

TEST_F(Predictions, ThatAreNotFiniteGiveNoMetric) {
  WriteSignJob();
  dir_.Write("odd.csv", "x,y\n0.01,hi\n-0.01,lo\n-3.4e38,lo\n0.02,hi\n");
  Output({"train", "signs.prototxt", "--out", "run"});
  const auto train = [](const std::string& set) -> Arguments {
    return {"train", "signs.prototxt", "--out", set, "--set", "data." + set + ".path=odd.csv"};
  };
  for (const Arguments& call : {Arguments{"eval", "run/model.safetensors", "odd.csv"},
                                train("validation"), train("test")}) {
    const Outcome outcome = Run(call);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err,
                testing::ContainsRegex("error: [^\n]*odd.csv: row 3: [^\n]*not finite"));
  }
}

TEST_F(Predictions, InManyPartsMakeOneResult) {
  SaveScaling(2, "mse");
  std::vector<float> values(18000);
  std::iota(values.begin(), values.end(), 0.F);
  const Tensor x = Tensor::From({9000, 2}, values);
  WriteNpy(dir_ / "x.npy", x);
  const std::string text =
      Output({"predict", "m", "x.npy", "x.npy", "--json", "--output", "y.npy"});
  const auto result = nlohmann::ordered_json::parse(text);
  EXPECT_TRUE(text == result.dump(2) + "\n");
  EXPECT_EQ(result["samples"], 18000);
  EXPECT_EQ(result["predictions"].at(17999)["row"], 9000);
  EXPECT_EQ(result["predictions"][17999]["values"][1], x.ToVector<float>().back());
  EXPECT_TRUE(SameBits(SliceRows(ReadArray(dir_ / "y.npy"), 9000, 18000), x));
  ExpectRefusal({"predict", "m", "x.npy", "test.npy"}, {"test.npy"});

  const int full = open("/dev/full", O_WRONLY);
  EXPECT_EQ(Run({"predict", "m", "x.npy", "--output", "z.npy"}, {full, kCapture}).status, 1);
  close(full);
  EXPECT_TRUE(SameBits(ReadArray(dir_ / "z.npy"), x));
}

TEST_F(Predictions, FollowLinksAndSkipPipes) {
  const std::string model = TrainModel();
  dir_.Write("pictures/a.png", PngOf(Speckles(1, {6, 6})));
  std::filesystem::create_directories(dir_ / "arrays");
  std::filesystem::copy(dir_ / "test.npy", dir_ / "arrays");
  for (const std::string kind : {"pictures", "arrays"}) {
    const std::string in = kind + "_in";
    std::filesystem::create_directories(dir_ / in);
    std::filesystem::create_directory_symlink("../" + kind, dir_ / (in + "/cats"));
    std::filesystem::create_directory_symlink(".", dir_ / (in + "/loop"));
    ASSERT_EQ(mkfifo((dir_ / (in + "/a_pipe")).c_str(), 0600), 0);
    const Outcome outcome = Run({"predict", model, in, "--json"});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(json::parse(outcome.out)["samples"], kind == "arrays" ? 30 : 1);
    EXPECT_THAT(outcome.out, HasSubstr(in + "/cats/"));
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("skipped " + in + "/a_pipe"),
                                   HasSubstr("skipped " + in + "/loop")));
  }
}

TEST_F(Predictions, TakeAnyNameAfterTwoDashes) {
  SaveScaling(1, "mse");
  WriteRows("x.npy", 1, {1});
  WriteRows("--json", 1, {2});
  std::filesystem::copy(dir_ / "m", dir_ / "-m");
  const std::string rows = "sample,value_0\n\"x.npy:1\",1\n\"'--json:1\",2\n";
  EXPECT_EQ(Output({"predict", "m", "x.npy", "--", "--json"}), rows);
  EXPECT_EQ(Output({"predict", "m", "--", "x.npy", "--json"}), rows);
  EXPECT_EQ(Output({"predict", "--threads", "1", "--", "-m", "x.npy", "--json"}), rows);
  EXPECT_THAT(Output({"eval", "--labels", "x.npy", "--", "-m", "--json"}), HasSubstr("rmse 1.000"));
  EXPECT_THAT(Output({"summary", "--", "-m"}), HasSubstr("dense"));
}

TEST_F(Predictions, TakeOnlySettingsForHowATableIsWritten) {
  WriteSignJob();
  Output({"train", "signs.prototxt", "--out", "run"});
  for (const char* command : {"predict", "eval"}) {
    const auto with = [&](const std::string& assignment) {
      return Arguments{command, "run/model.safetensors", "signs.csv", "--set", assignment};
    };
    for (const char* fine : {"decimal_mark=.", "missing=-999", "header_line=1"})
      Output(with(std::string("data.table.") + fine));
    ExpectRefusal(with("epochs=3"), {"epochs has no effect", "data.table.missing"});
    ExpectRefusal(with("data.target=x"), {"target has no effect"});
    ExpectRefusal(with("data.table.category_column=x"), {"category_column has no effect"});
    ExpectRefusal({command, "run/model.safetensors", "signs.csv", "--decimal-mark=,"},
                  {"use --set data.table.decimal_mark="});
  }
  ExpectRefusal({"predict", "run/model.safetensors", "test.npy", "--set", "data.table.missing=x"},
                {"no input is a table"});
}

}  // namespace
}  // namespace singa::test
