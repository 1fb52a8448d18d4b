#include <google/protobuf/text_format.h>

#include <string>
#include <vector>

#include "core/tensor/access.h"
#include "core/tensor/sparse_ops.h"
#include "data/formats.h"
#include "data/libsvm/rows.h"
#include "singa-like/core/sparse_rows.h"
#include "singa-like/train/train.h"
#include "support/gzip.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class Libsvm : public testing::Test {
 protected:
  /// `job` is a job's text, in which the training file is filled in.
  JobConf JobFor(const std::string& rows, const std::string& job) const {
    JobConf conf;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(job, &conf));
    conf.mutable_data()->mutable_train()->set_path(dir_.Write("rows.svm", rows));
    return conf;
  }
  FittedData Fit(const std::string& rows, const std::string& job = "", bool classes = true) const {
    const JobConf conf = JobFor(rows, job);
    return FitLibsvm({conf.data(), {conf.input().begin(), conf.input().end()}, classes, 0});
  }
  std::string Fault(const std::string& rows, const std::string& job = "") const {
    return Rejection([&] { Fit(rows, job); });
  }
  Dataset Read(const std::string& rows, const ModelInfo& info, const Net& net, bool targets) const {
    SourceConf source;
    source.set_path(dir_.Write("other.svm", rows));
    return ReadLibsvm({source, info, net, targets});
  }
  static Net NetOf(const std::string& text) {
    NetConf conf;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &conf));
    return Net(conf);
  }
  static Tensor All(const Dataset& set) { return set.Read(0, set.size()).at(0); }

  TempDir dir_;
};

TEST_F(Libsvm, ReadsUtf16) {
  std::string wide = "\xFF\xFE";
  for (const char letter : std::string("1 2:5\r\n-1 1:3\r\n")) (wide += letter) += '\0';
  EXPECT_EQ(FormatOf(JobFor(wide, "").data().train()), DataFormat::kLibsvm);
  EXPECT_TRUE(Near(All(Fit(wide).samples), {0, 5, 3, 0}));
}

TEST_F(Libsvm, RefusesAValueThatTheNetWouldMakeInfinite) {
  const FittedData data = Fit("1 1:1\n-1 1:1e39\n");
  EXPECT_THAT(Rejection([&] { data.samples.For(Net(Shape{1})); }),
              HasSubstr("line 2: the value 1e+39 is too large for float32"));
}

TEST_F(Libsvm, ReadsEachWayOfSavingAlike) {
  const std::string clean = "+1 1:1 3:0.5\n-1\n1 2:-2e1\n";
  const uint32_t checksum = Fit(clean).samples.Checksum();
  for (const std::string& text : std::vector<std::string>{
           clean, Gzip(clean), "\xEF\xBB\xBF+1 1:1 3:0.5\r\n-1\r\n1 2:-2e1",
           "1 1:1 3:.5\r-1\r1 2:-20",
           "# rows\n\n 1.0 qid:4\t3:+0.5  1:1 # 4:4\n-1 qid:4 \n1 2:-20#\n\n"}) {
    EXPECT_TRUE(LooksLikeLibsvm(text) || text.starts_with("\x1f"));
    const FittedData data = Fit(text);
    EXPECT_TRUE(Near(All(data.samples), {1, 0, 0.5, 0, 0, 0, 0, -20, 0}));
    EXPECT_TRUE(Near(data.samples.targets(), {1, 0, 1}));
    EXPECT_THAT(data.info.class_name(), ElementsAre("-1", "1"));
    EXPECT_TRUE(data.info.has_libsvm() && data.info.has_preprocessing());
    EXPECT_TRUE(data.info.preprocessing().mean().empty());
    EXPECT_EQ(data.samples.Checksum(), checksum);
  }
  EXPECT_NE(Fit("+1 1:1 3:0.25\n-1\n1 2:-2e1\n").samples.Checksum(), checksum);
  EXPECT_NE(Fit("1 1:1\n2 2:1").samples.Checksum(), Fit("1 2:1\n2 1:1").samples.Checksum());
}

TEST_F(Libsvm, TellsRowsFromTables) {
  for (const char* rows : {"1\n2\n3 4:1", "3:1 4:1", "3:1\n", "1,2 3:1", "1 2:1 3"}) {
    EXPECT_TRUE(LooksLikeLibsvm(rows)) << rows;
  }
  for (const char* other : {"", "1\n2\n", "a,b\n1 2:3", "1 2 3", "Made at 10:30\n",
                            "Export 12:30\na,b\n1,2\n", "12:30,4", "1\t12:30:00"}) {
    EXPECT_FALSE(LooksLikeLibsvm(other)) << other;
  }
}

TEST_F(Libsvm, NamesTheLineOfEachFault) {
  for (const auto& [row, words] : std::vector<std::pair<std::string, std::string>>{
           {"cat 1:1", "as the label, got \"cat\""},
           {"1,2 1:1", "one label"},
           {"1:1", "expected a label"},
           {"2.5 1:1", "mse"},
           {"1 7", "expected index:value"},
           {"1 2:", "after the colon"},
           {"1 2:nan", "finite"},
           {"1 2:1e999", "finite"},
           {"1 2:0,5", "decimal point"},
           {"1 -2:1", "an index from 0"},
           {"1 4294967297:1", "an index from 0"},
           {"1 2000000000:1", "input_shape: 2000000000"},
           {"1 qid:x", "after qid:"},
           {"1 2:1 1:1 2:3", "the index 2 comes twice"},
           {"1 0:1", "index_base: 0"}}) {
    const std::string fault = Fault("# c\r\n0 1:1\r\n\r\n0\r\n" + row + "\r\n0 1:1\r\n");
    EXPECT_THAT(fault, HasSubstr("rows.svm: line 5: ")) << row;
    EXPECT_THAT(fault, HasSubstr(words));
  }
  EXPECT_THAT(Fault("# nothing\n"), HasSubstr("no rows"));
  EXPECT_THAT(Fault("1 1:1\n1 2:1"), HasSubstr("two classes"));
  EXPECT_THAT(Fault(std::string("\xFF\xFE\x31\0", 4)), HasSubstr("no row has a feature"));
  const std::string packed = Gzip("1 1:1\n2 2:1\n");
  EXPECT_THAT(Fault(packed.substr(0, packed.size() - 12)), HasSubstr("cut short"));
}

TEST_F(Libsvm, CountsLinesAcrossThePiecesThatItReads) {
  std::string rows;  // Lines of 7 bytes put each byte of a line at the end of some piece.
  for (int i = 0; i < 70000; ++i) rows += i % 2 == 0 ? "1 1:1\r\n" : "2 2:1\r\n";
  EXPECT_THAT(Fault(rows + "x"), HasSubstr("line 70001: "));
  EXPECT_EQ(Fit(rows + "x", "data { train { limit: 5 } }").samples.size(), 5);
}

TEST_F(Libsvm, RefusesSettingsThatItWouldIgnore) {
  for (const auto& [data, words] : std::vector<std::pair<std::string, std::string>>{
           {"normalize: 'Standard'", "remove normalize"},
           {"mean: 0 std: 1", "remove mean and std"},
           {"class_name: ['a', 'b']", "remove class_name"},
           {"libsvm { index_base: 2 }", "0 or 1"},
           {"libsvm { range { first: 1 } }", "first and last"},
           {"libsvm { range { first: 0 last: 1 } }", "1 <= first"},
           {"libsvm { range { input: 'dta' first: 1 last: 2 } }", "did you mean \"data\""}}) {
    EXPECT_THAT(Fault("1 1:1\n2 2:1", "data {" + data + "}"), HasSubstr(words));
  }
  EXPECT_EQ(Fit("1 1:1\n2 2:1", "data { normalize: 'none' }").samples.size(), 2);
}

TEST_F(Libsvm, OrdersClassesByNumberAndReadsOtherFilesByThem) {
  const ModelInfo info = Fit("10 0:1\n9 1:1\n-3 2:1", "data { libsvm { index_base: 0 } }").info;
  EXPECT_THAT(info.class_name(), ElementsAre("-3", "9", "10"));
  const Net net(Shape{3});
  const Dataset other = Read("\n10.0 0:2\n9 2:3", info, net, true);
  EXPECT_TRUE(Near(other.targets(), {2, 1}));
  EXPECT_TRUE(Near(All(other), {2, 0, 0, 0, 0, 3}));
  EXPECT_EQ(other.source().NumberOf(0), 2);
  EXPECT_TRUE(Near(All(Read("1:4\n77 0:1", info, net, false)), {0, 4, 0, 1, 0, 0}));
  EXPECT_THAT(Rejection([&] { Read("9\n4", info, net, true); }), HasSubstr("line 2: the label 4"));
  EXPECT_THAT(Rejection([&] { Read("9\n9 3:1\n9 7:1", info, net, true); }),
              HasSubstr("line 2: the index 3 is beyond the net's input, which takes 0 to 2; train "
                        "with an input_shape of 8"));
}

TEST_F(Libsvm, KeepsValuesInTheUsersUnits) {
  const FittedData data = Fit("10 1:1\n30 1:2", "", false);
  EXPECT_TRUE(Near(data.samples.targets(), {10, 30}));
  EXPECT_EQ(data.info.target_mean(), 20);
  EXPECT_EQ(data.info.target_std(), 10);
  const FittedData chances = Fit("0.25 1:1\n1 1:2");
  EXPECT_TRUE(Near(chances.samples.targets(), {0.25, 1}));
  EXPECT_TRUE(chances.info.class_name().empty());
  EXPECT_FALSE(chances.info.has_target_mean());
}

TEST_F(Libsvm, FeedsEachInputSparseOrDense) {
  const std::string inputs = "input { name: 'a' shape: 3 } input { name: 'b' shape: [1, 2] }";
  const Net net = NetOf(inputs + R"(
      layer { name: 'x' type: 'diff_dense' input: 'a' dense_conf { num_output: 2 } }
      layer { name: 'y' type: 'dense' input: 'b' dense_conf { num_output: 2 } }
      layer { type: 'concat' input: ['x', 'y'] })");
  const auto expect = [&](const FittedData& data, const SparseRows& a,
                          const std::vector<double>& b) {
    const auto batch = data.samples.source().For(net)->Read(std::vector<int32_t>{1, 0});
    ASSERT_EQ(batch.size(), 2);
    EXPECT_TRUE(IsSparse(batch[0]));
    EXPECT_TRUE(
        Near(TensorAccess::Reinterpret(batch[0], kInt), TensorAccess::Reinterpret(a, kInt)));
    EXPECT_TRUE(Near(batch[1], Tensor::From({2, 1, 2}, b)));
  };
  const std::string rows = "0 1:1 3:3 4:4\n1 2:2 5:5";
  expect(Fit(rows, inputs), {{{1, 2}}, {{0, 1}, {2, 3}}}, {0, 5, 4, 0});

  const std::string a = "data { libsvm { range { input: 'a' first: 3 last: 5 }";
  const FittedData ranged =
      Fit(rows + " 99:1", inputs + a + "range { input: 'b' first: 2 last: 3 } } }");
  expect(ranged, {{{2, 5}}, {{0, 3}, {1, 4}}}, {2, 0, 0, 3});
  EXPECT_THAT(ranged.description, Contains("2 of 6 values are in no range, and left out"));
  EXPECT_THAT(Fault(rows, inputs + a + "} }"), HasSubstr("\"b\" has 0 libsvm ranges"));
  EXPECT_THAT(Fault(rows, inputs + a + "range { input: 'b' first: 1 last: 3 } } }"),
              HasSubstr("has 3 columns, but the input \"b\" has 2"));
}

TEST_F(Libsvm, TrainsSparseAndDenseNetsAlike) {
  std::string rows;
  for (int i = 0; i < 40; ++i) rows += fmt::format("{} {}:1 9:0.5\n", i % 2 * 2 - 1, i % 8 + 1);
  const auto train = [&](const std::string& layer) {
    return Train(JobFor(rows, "layer { " + layer + R"( dense_conf { num_output: 1 } }
        data { validation_fraction: 0.2 } loss { type: 'sigmoid_cross_entropy' } device: 'cpu'
        optimizer { learning_rate: 0.1 } batch_size: 8 precision: 'float64')"));
  };
  const TrainResult sparse = train("type: 'diff_dense'");
  EXPECT_EQ(sparse.validation->accuracy, 1.0);
  EXPECT_NEAR(sparse.validation->loss, train("type: 'dense'").validation->loss, 1e-12);
  EXPECT_EQ(train("type: 'diff_dense' max_gain: 100").validation->accuracy, 1.0);
}

}  // namespace
}  // namespace singa::test
