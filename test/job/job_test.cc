#include "singa-like/train/job.h"

#include <string>
#include <utility>
#include <vector>

#include "io/proto_text.h"
#include "job/net.h"
#include "support/source.h"
#include "support/testing.h"
#include "train/report/summary.h"

namespace singa::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class JobFile : public testing::Test {
 protected:
  Job Load(const std::string& text, const std::vector<std::string>& assignments = {}) const {
    return Job::Load(dir_.Write("job.prototxt", text), assignments);
  }
  /// The message from loading the job and building its net, without the folder.
  std::string Complaint(const std::string& text,
                        const std::vector<std::string>& assignments = {}) const {
    const std::string message = Rejection([&] { BuildNet(Load(text, assignments)); });
    return message.starts_with(dir_ / "") ? message.substr((dir_ / "").size()) : message;
  }

  TempDir dir_;
};

constexpr const char* kTwoLayers = R"(input_shape: [4]
layer {
  name: "block.0"
  type: "dense"
  dense_conf {
    num_output: 2
  }
}
layer { type: "relu" }
optimizer {
  type: "sgd"
  momentum: 0.9
}
)";

TEST_F(JobFile, ResolvesItsOwnPathsButNotThoseOfSet) {
  const JobConf conf = Load(R"(data { train { path: "x.npy" labels: "/abs/y.npy" }
                                      test { path: "t.npy" } } init_from: "../w.safetensors")",
                            {"data.test.path=here.npy"})
                           .conf();
  EXPECT_EQ(conf.data().train().path(), dir_ / "x.npy");
  EXPECT_EQ(conf.data().train().labels(), "/abs/y.npy");
  EXPECT_EQ(conf.init_from(), dir_ / "../w.safetensors");
  EXPECT_EQ(conf.data().test().path(), "here.npy");
  EXPECT_FALSE(conf.data().test().has_labels());
  EXPECT_FALSE(conf.data().has_validation());
  EXPECT_EQ(conf.name(), "job");
}

TEST_F(JobFile, TakesAByteOrderMarkAndAnyLineEnds) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    const std::string text = fmt::format("\xEF\xBB\xBF# caf\xC3\xA9{0}epochs: 7{0}", end);
    EXPECT_EQ(Load(text).conf().epochs(), 7);
    EXPECT_THAT(Complaint(text + "sed: 1"), StartsWith("job.prototxt:3: "));
  }
}

TEST_F(JobFile, ExplainsSyntaxErrorsAtTheirLine) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\nepocs: 3", R"(2: unknown field "epocs"; did you mean "epochs"?)"},
      {"layer {\n dense_conf { num_outputs: 3 } }", R"(2: unknown field "num_outputs"; did you)"},
      {"learning_rate: 0.1",
       R"(1: unknown field "learning_rate" here; it belongs inside optimizer)"},
      {"layer { type: 'relu'\nlayer { }",
       R"(2: "layer" does not belong in the layer block of line 1)"},
      {"\nlayer { type: 'relu'\n\n", "2: the layer block has no closing }"},
      {"epochs: 1\nepochs: 2", "2: epochs is set twice"},
      {"epochs: 1.5", "1: epochs takes a whole number from 0 to 4294967295, got 1.5"},
      {"epochs: -1", "1: epochs takes a whole number"},
      {"epochs: 99999999999", "1: epochs takes a whole number"},
      {"batch_size: 064", "1: 064 would be read as octal"},
      {std::string("\x93NUMPY\1\0", 8), " this is not text"},
      {"epochs = 3", "1: write epochs: VALUE"},
      {"device: cpu", "1: device takes text in quotes, got cpu"},
      {"data { shuffle: no\n\n}", "1: shuffle takes true or false, got no"},
      {"layer { pooling_conf { pool: AVG\n} }",
       "1: pool takes MAX or AVE, without quotes, got AVG"},
      {"optimizer { learning_rate: 0,5 }", "1: expected a field's name, got 5"},
      {"device: \xE2\x80\x9C"
       "cpu\xE2\x80\x9D",
       "1: found a character that is not ASCII"},
      {"device: \"cpu\nepochs: 1", "1: a closing quote is missing"},
      {R"(init_from: "C:\models")", "1: a backslash in quotes"},
      {"\x01\x02", "1: this is not text"},
      {"\xFF\xFE#", " the file is in UTF-16"},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_THAT(Complaint(text), StartsWith("job.prototxt:" + expected));
  }
}

TEST_F(JobFile, SetReplacesValuesListsAndBlocks) {
  const JobConf conf =
      Load(kTwoLayers,
           {"epochs=1", "epochs=2", "input_shape=[1, 2,3]", "name=a b=\"c\"", "device='cpu'",
            "data.shuffle=false", "data.mean=-0.5,1e-3", R"(data.class_name=[cat, "a, b", it's])",
            "layer[block.0].dense_conf.num_output=5", "layer[relu1].relu_conf.negative_slope=0.5",
            "layer[1].pooling_conf.pool=AVE", "optimizer={type: 'adam'}", "data.test.path=t",
            "data.test="})
          .conf();
  EXPECT_EQ(conf.epochs(), 2);
  EXPECT_THAT(conf.input_shape(), ElementsAre(1, 2, 3));
  EXPECT_EQ(conf.name(), "a b=\"c\"");
  EXPECT_EQ(conf.device(), "cpu");
  EXPECT_FALSE(conf.data().shuffle());
  EXPECT_THAT(conf.data().mean(), ElementsAre(-0.5, 1e-3));
  EXPECT_THAT(conf.data().class_name(), ElementsAre("cat", "a, b", "it's"));
  EXPECT_EQ(conf.layer(0).dense_conf().num_output(), 5);
  EXPECT_EQ(conf.layer(1).relu_conf().negative_slope(), 0.5);
  EXPECT_EQ(conf.layer(1).pooling_conf().pool(), PoolingConf::AVE);
  EXPECT_EQ(ToProtoText(conf.optimizer()), "type: \"adam\"\n");
  EXPECT_FALSE(conf.data().has_test());
}

TEST_F(JobFile, SetsOfATablesListAddUpAndSayWhatTheyDrop) {
  const Warnings warnings;
  const auto ignored = [&](const std::vector<std::string>& assignments) {
    return Load("data { ignore_column: 'id' }", assignments).conf().data().ignore_column();
  };
  EXPECT_THAT(ignored({"data.ignore_column='a, b'", "epochs=1", "data.ignore_column=[c,ID]"}),
              ElementsAre("a, b", "c", "ID"));
  EXPECT_THAT(ignored({"data.ignore_column=", "data.ignore_column=a", "data.ignore_column=b"}),
              ElementsAre("a", "b"));
  EXPECT_THAT(warnings.messages(), testing::IsEmpty());
  EXPECT_THAT(ignored({"data.ignore_column=a"}), ElementsAre("a"));
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("drops \"id\"")));
}

TEST_F(JobFile, ABadSetIsNamedAndChangesNothing) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"epochs", "expected FIELD=VALUE"},
      {"=3", "expected FIELD=VALUE"},
      {"epochs=", "takes a whole number"},
      {"epochs=many", "takes a whole number"},
      {"epochs=1 seed:2", "takes a whole number"},
      {"epochs.x=1", "has no parts"},
      {"input_shape[0]=1", "has no parts"},
      {"input_shape=1,x", "takes a whole number"},
      {"optimizer=adam", "optimizer.type="},
      {"optimizer={typo: 'adam'}", R"(did you mean "type"?)"},
      {"optimizer.learning_rat=1", R"(did you mean "learning_rate"?)"},
      {"layer.name=x", "say which layer"},
      {"layer[block0].name=x", R"(did you mean "block.0"?)"},
      {"layer[2].name=x", "there are 2"},
  };
  Job job = Load(kTwoLayers);
  const std::string before = job.conf().DebugString();
  for (const auto& [assignment, expected] : cases) {
    const std::string message = Rejection([&, text = assignment] { job.Set(text); });
    EXPECT_THAT(message, StartsWith("--set " + assignment + ": "));
    EXPECT_THAT(message, HasSubstr(expected));
  }
  EXPECT_EQ(job.conf().DebugString(), before);
}

TEST_F(JobFile, LaterErrorsPointAtTheFieldsLine) {
  std::string text = kTwoLayers;
  EXPECT_THAT(Complaint(text + "batch_size: 0"), StartsWith("job.prototxt:14: batch_size"));
  EXPECT_THAT(Complaint(text + "\nschedule { type: 'cos' }"), StartsWith("job.prototxt:15: "));
  EXPECT_THAT(Complaint(text + "loss { type: 'hinge' }"), StartsWith("job.prototxt:14: "));
  EXPECT_THAT(Complaint(text + "layer { type: 'rleu' }"), StartsWith("job.prototxt:14: "));
  EXPECT_THAT(Complaint(text.replace(text.find("num_output: 2"), 13, "num_output: 0")),
              StartsWith(R"(job.prototxt:6: layer "block.0" (dense))"));
  EXPECT_THAT(Complaint(""), StartsWith("job.prototxt: the job has no layers"));
}

TEST_F(JobFile, LaterErrorsNameTheSetThatCausedThem) {
  for (const std::string assignment :
       {"epochs=0", "threads=0", "threads=100000", "device=tpu", "precision=half",
        "input_shape=[4,0]", "optimizer.learning_rate=nan",
        "layer[block.0].dense_conf.num_output=0", "data.validation_fraction=1",
        "data.normalize=minmax", "data.mean=3", "schedule.warmup=2"}) {
    EXPECT_THAT(Complaint(kTwoLayers, {"seed=1", assignment}),
                StartsWith("--set " + assignment + ": "));
  }
  EXPECT_THAT(Complaint(kTwoLayers, {"optimizer.type=adam"}),
              StartsWith("job.prototxt:12: with --set optimizer.type=adam: "));
}

TEST_F(JobFile, ASketchCountsANetThatNoMachineHolds) {
  const Net net = SketchNet(Load(R"(input_shape: 1000000 device: "cuda:99"
    layer { name: "a" type: "dense" dense_conf { num_output: 1000000 } }
    layer { type: "dense" dense_conf { num_output: 1000000 } share: "a" }
    layer { type: "dense" dense_conf { num_output: 1 } })"));
  EXPECT_EQ(Summarize(net).parameters, 1'000'001'000'000 + 1'000'001);
}

TEST_F(JobFile, WarnsOfALayerThatNothingReads) {
  const Warnings warnings;
  BuildNet(Load(R"(input_shape: 4
    layer { name: "cut" type: "slice" slice_conf { slice_point: 2 } }
    layer { name: "alias" type: "identity" }
    layer { name: "lost" type: "tanh" input: "cut:1" }
    layer { type: "relu" input: "cut:1" } layer { type: "sigmoid" })"));
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr(R"(no layer reads "lost")")));
}

TEST(Examples, TheFashionNetHasItsKnownSize) {
  const Net net =
      BuildNet(Job::Load(SourcePath("examples/fashion_cnn/job.prototxt"), {"input_shape=1,28,28"}));
  const size_t convolutions = size_t{9} * (32 + 32 * 32 + 32 * 64 + 64 * 64);
  const size_t norms = size_t{2} * (32 + 32 + 64 + 64 + 128);
  EXPECT_EQ(Summarize(net).parameters, convolutions + norms + size_t{3136} * 128 + 1290);
}

}  // namespace
}  // namespace singa::test
