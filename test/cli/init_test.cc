#include <fmt/format.h>
#include <png.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/program.h"
#include "singa-like/train/job.h"

namespace singa::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

class Init : public Program {
 protected:
  /// A table of 120 rows, whose cells `row` gives.
  void WriteTable(const std::string& name, const std::string& header,
                  const std::function<std::string(int)>& row) const {
    std::string text = header + "\n";
    for (int i = 0; i < 120; ++i) text += row(i) + "\n";
    dir_.Write(name, text);
  }
  /// Images of one colour, in a new folder.
  void WriteImages(const std::string& folder, int count, uint32_t width, uint32_t height,
                   const std::vector<uint8_t>& colour) const {
    std::filesystem::create_directories(dir_ / folder);
    std::vector<uint8_t> pixels(colour.size() * width * height);
    for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = colour[i % colour.size()];
    for (int i = 0; i < count; ++i) {
      png_image image{};
      image.version = PNG_IMAGE_VERSION;
      image.width = width;
      image.height = height;
      image.format = colour.size() == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;
      const std::string path = dir_ / fmt::format("{}/{}.png", folder, i);
      ASSERT_TRUE(png_image_write_to_file(&image, path.c_str(), 0, pixels.data(), 0, nullptr));
    }
  }
  json Start(Arguments arguments) const {
    arguments.insert(arguments.begin(), {"init", "--overwrite"});
    return JsonOf(arguments);
  }
  JobConf Written() const { return Job::Load(job_path()).conf(); }
  json Trained() const { return JsonOf({"train", "job.prototxt", "--overwrite"}); }
};

TEST_F(Init, WritesAJobThatLearnsATable) {
  WriteTable("t.csv", "id,Species,size,site", [](int i) {
    return fmt::format("row{},{:c},{},{}", i, 'a' + i % 3, i % 3 + i % 7 * 0.05, i % 2 ? "n" : "s");
  });
  const json made = Start({"t.csv"});
  EXPECT_EQ(made["target"], "Species");
  EXPECT_EQ(made["classes"], 3);
  EXPECT_EQ(made["samples"], 120);
  EXPECT_THAT(Written().data().ignore_column(), ElementsAre("id"));
  EXPECT_FALSE(Written().loss().balanced());
  EXPECT_THAT(dir_.Read("job.prototxt"), HasSubstr(R"(--target`: "size" "site")"));
  EXPECT_EQ(Trained()["validation"]["accuracy"], 1.0);

  EXPECT_EQ(Start({"t.csv", "--target", " SIZE"})["classes"], nullptr);
  EXPECT_EQ(Written().loss().type(), "mse");
  EXPECT_LT(Trained()["validation"]["loss"], 0.02);  // The mean alone gives 0.34.
}

TEST_F(Init, GuessesTheTargetByNameThenKindThenPlace) {
  const auto guess = [&](const std::string& header, bool text) {
    WriteTable("t.csv", header, [&](int i) {
      return fmt::format("{},{}{},{}", i % 10 == 0 ? 1 : 0, text ? "k" : "", i % 4, i % 9 * 0.5);
    });
    return Start({"t.csv"})["target"];
  };
  EXPECT_EQ(guess("a,b,c", true), "b");
  EXPECT_EQ(guess("x,y,z", false), "z");
  EXPECT_EQ(guess("fraud_label,b,c", true), "fraud_label");
  EXPECT_THAT(dir_.Read("job.prototxt"), HasSubstr("add `balanced: true`"));
}

TEST_F(Init, KeepsUsersTextAsTextAndFindsTheDataFromTheJob) {
  const std::string data = "a \"b\\\n#.csv";
  WriteTable(data, "\"x\nepochs: 0\",\"k\"\" } \\ {}\"",
             [](int i) { return fmt::format("{},k{}", i % 5, i % 2); });
  std::filesystem::create_directories(dir_ / "deep/er");
  std::filesystem::create_directory_symlink("deep/er", dir_ / "link");
  EXPECT_EQ(Start({data, "--out", "link/it's"})["next"], R"(singa-like train 'link/it'\''s')");
  const JobConf conf = Job::Load(dir_ / "link/it's").conf();
  EXPECT_TRUE(std::filesystem::equivalent(conf.data().train().path(), dir_ / data));
  EXPECT_EQ(conf.data().target(), "k\" } \\ {}");
  EXPECT_EQ(JsonOf({"train", "link/it's", "--set", "epochs=1"})["train"]["samples"], 96);
}

TEST_F(Init, RefusesAndLosesNothing) {
  WriteTable("t.csv", "name,size,label",
             [](int i) { return fmt::format("n{},{},{}", i, i % 7, i % 2); });
  const std::string before = dir_.Read("job.prototxt");
  ExpectRefusal({"init", "t.csv"}, {"job.prototxt exists", "--overwrite"});
  ExpectRefusal({"init", "t.csv", "--overwrite", "--out", "./t.csv"}, {"would replace t.csv"});
  ExpectRefusal({"init", "t.csv", "--overwrite", "--target", "lable"}, {"did you mean \"label\""});
  ExpectRefusal({"init", "t.csv", "--overwrite", "--target", "name"}, {"120 different values"});
  ExpectRefusal({"init", "test.npy", "--overwrite"}, {"test.npy", "an array"});
  ExpectRefusal({"init", "absent.csv", "--overwrite"}, {"absent.csv"});
  EXPECT_EQ(dir_.Read("job.prototxt"), before);
}

TEST_F(Init, WritesTheSettingsThatTheColumnsNeed) {
  WriteTable("t.csv", "gift,zip,volts,weight,cost", [](int i) {
    return fmt::format("{},0{},230,{} kg,\"${},{:03}.00\"", i % 2 ? "x" : "", 1000 + i % 4, i % 7,
                       1 + i % 2 * 3, i);
  });
  EXPECT_EQ(Start({"t.csv", "--target", "cost"})["classes"], nullptr);
  const DataConf data = Written().data();
  EXPECT_THAT(data.ignore_column(), ElementsAre("volts"));
  EXPECT_THAT(data.table().category_column(), ElementsAre("zip"));
  EXPECT_THAT(data.table().amount_column(), ElementsAre("weight"));
  const std::string model = Trained()["model"];
  dir_.Write("new.csv", "gift,zip,weight\n,01000,2 kg\nx,01001,2 kg\n");
  const json rows = JsonOf({"predict", model, "new.csv"})["predictions"];
  EXPECT_NEAR(rows[0]["values"][0].get<double>(), 1060, 150);
  EXPECT_NEAR(rows[1]["values"][0].get<double>(), 4060, 150);
}

TEST_F(Init, DropsNoSuffixThatOnlySomeCellsHave) {
  WriteTable("t.csv", "fans,stage,link,version,y", [](int i) {
    return fmt::format("{}{},{}{},{} M{},3.{},{}", i + 2, i % 2 ? "K" : "", i % 3 + 1,
                       i % 4 ? "" : "a", i, i % 2 ? 'B' : 'b', i % 30, i % 2);
  });
  const Outcome said = Run({"init", "t.csv", "--overwrite"});
  EXPECT_THAT(Written().data().table().amount_column(), testing::IsEmpty());
  EXPECT_THAT(said.err, HasSubstr(R"(in different units, such as "2" and "3K")"));
  EXPECT_THAT(said.err, HasSubstr(R"(in different units, such as "1 MB" and "0 Mb")"));
  EXPECT_THAT(said.out, HasSubstr("has both 3.1 and 3.10"));
  EXPECT_THAT(Run({"init", "t.csv", "--overwrite", "--target", "fans"}).err,
              HasSubstr("error: t.csv: the target \"fans\" has numbers in different units"));

  const Outcome listed =
      Run({"init", "t.csv", "--overwrite", "--set", "data.table.amount_column=fans", "--set",
           "data.ignore_column=stage", "--set", "data.ignore_column=link"});
  EXPECT_EQ(listed.err, "");
  EXPECT_THAT(Written().data().table().amount_column(), ElementsAre("fans"));
  EXPECT_THAT(Written().data().ignore_column(), ElementsAre("stage", "link"));
}

TEST_F(Init, TakesTheSettingThatItAdvises) {
  WriteTable("t.csv", "3,7,on", [](int i) {
    return fmt::format("{},{},{}", i == 9 ? "-" : std::to_string(i % 50), i % 11,
                       i % 2 ? "on" : "off");
  });
  Arguments call = {"init", "t.csv", "--overwrite", "--out", "run/job"};
  std::filesystem::create_directory(dir_ / "run");
  ExpectRefusal(call, {"--set data.table.header_line=VALUE"});
  call.insert(call.end(), {"--set", "data.table.header_line=0"});
  ExpectRefusal(call, {"--set data.table.missing=VALUE"});
  call.insert(call.end(), {"--set", "data.table.missing=-", "--set", "epochs=2", "--set",
                           "layer[out].ensemble_conf.members=5", "--set", "data.test.path=t.csv",
                           "--set", "seed=4"});
  EXPECT_EQ(JsonOf(call)["samples"], 121);
  const JobConf conf = Job::Load(dir_ / "run/job").conf();
  EXPECT_EQ(conf.layer(1).ensemble_conf().members(), 5);
  EXPECT_EQ(conf.seed(), 4);
  EXPECT_THAT(dir_.Read("run/job"), HasSubstr("# The column to predict"));
  const json trained = JsonOf({"train", "run/job"});
  EXPECT_EQ(trained["epochs"], 2);
  EXPECT_EQ(trained["test"]["samples"], 121);
  call.insert(call.end(), {"--set", "epoch=3"});
  ExpectRefusal(call, {"--set epoch=3", "did you mean \"epochs\""});
}

TEST_F(Init, TellsOfTheEpochsAndBatchesThatWereSet) {
  WriteTable("t.csv", "x,y", [](int i) { return fmt::format("{},{}", i % 7, i % 2); });
  const Arguments call = {"init", "t.csv", "--overwrite", "--set", "epochs=50"};
  EXPECT_THAT(Output(call), HasSubstr("\n50 epochs in batches of 32\n"));
  EXPECT_EQ(Written().epochs(), 50);
  EXPECT_THAT(Output({"init", "t.csv", "--overwrite", "--set", "batch_size=7", "--set",
                      "early_stopping=3"}),
              HasSubstr("\nat most 60 epochs in batches of 7\n"));
}

TEST_F(Init, AnInputThatNeverVariedIsLearntWhenItDoes) {
  const auto write = [&](int step) {
    WriteTable("t.csv", "x,dose,y",
               [&](int i) { return fmt::format("{},{},{}", i % 7, 5 + i % 2 * step, i % 2); });
  };
  write(1);
  Start({"t.csv", "--set", "epochs=20"});
  write(0);
  const std::string first = JsonOf({"train", "job.prototxt", "--out", "first"})["model"];
  write(1);
  EXPECT_EQ(
      JsonOf({"train", "job.prototxt", "--set", "init_from=" + first})["validation"]["accuracy"],
      1.0);
}

TEST_F(Init, TakesAnyNumberOfClassesThatRecur) {
  std::string text = "x,part\n";
  for (int i = 0; i < 3 * 1200; ++i) text += fmt::format("{},p{}\n", i * 7 % 100, i % 1200);
  dir_.Write("t.csv", text);
  EXPECT_EQ(Start({"t.csv", "--target", "part"})["classes"], 1200);
}

TEST_F(Init, WritesAJobThatLearnsLibsvmRows) {
  WriteTable("rows", "# From 0.",
             [](int i) { return fmt::format("{} {}:1", i % 2 * 2 - 1, i % 6); });
  EXPECT_EQ(Start({"rows"})["classes"], 2);
  EXPECT_EQ(Written().data().libsvm().index_base(), 0);
  EXPECT_THAT(Written().input_shape(), ElementsAre(6));
  EXPECT_EQ(Trained()["validation"]["accuracy"], 1.0);
  ExpectRefusal({"init", "rows", "--overwrite", "--target", "y"}, {"--target"});
}

TEST_F(Init, WritesAJobThatLearnsImagesInParts) {
  for (const std::string part : {"Train", "valid", "test"}) {
    WriteImages("set/" + part + "/dark", part == "Train" ? 8 : 2, 6, 4, {40});
    WriteImages("set/" + part + "/light", part == "Train" ? 8 : 2, 6, 4, {200});
  }
  EXPECT_EQ(Start({"set"})["samples"], 16);
  EXPECT_THAT(Written().input_shape(), ElementsAre(1, 4, 6));
  const json trained = Trained();
  EXPECT_EQ(trained["validation"]["samples"], 4);
  EXPECT_EQ(trained["test"]["accuracy"], 1.0);
}

TEST_F(Init, ReducesPhotographsAndKnowsAClassNamedTrain) {
  WriteImages("set/train", 6, 400, 300, {200, 0, 0});
  WriteImages("set/car", 6, 400, 300, {0, 0, 200});
  EXPECT_EQ(Start({"set"})["classes"], 2);
  EXPECT_THAT(Written().input_shape(), ElementsAre(3, 112, 144));
  EXPECT_TRUE(Written().data().augment().flip());
  EXPECT_EQ(JsonOf({"summary", "job.prototxt"})["output_shape"], json({2}));
}

}  // namespace
}  // namespace singa::test
