#include "train/report/report.h"

#include <cmath>
#include <memory>

#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

size_t Occurrences(const std::string& page, const std::string& part) {
  size_t count = 0;
  for (size_t at = page.find(part); at != std::string::npos; at = page.find(part, at + 1)) ++count;
  return count;
}

/// The page's words, with one space for any run of tags and line ends.
std::string WordsOf(const std::string& page) {
  std::string words = " ";
  bool in_tag = false;
  for (const char c : page.substr(page.find("<body>"))) {
    in_tag = in_tag || c == '<';
    if (!in_tag && c != ' ' && c != '\n') {
      words += c;
    } else if (words.back() != ' ') {
      words += ' ';
    }
    in_tag = in_tag && c != '>';
  }
  return words;
}

/// Black pictures, each from a file.
class NamedPictures : public SampleSource {
 public:
  explicit NamedPictures(std::vector<std::string> files) : files_(std::move(files)) {}

  size_t size() const override { return files_.size(); }
  Shape sample_shape() const override { return {3, 4, 4}; }
  std::vector<Tensor> Read(Rows rows) const override {
    return {Tensor(WithBatch(rows.size(), sample_shape()), kUChar)};
  }
  std::string FileOf(size_t row) const override { return files_[row]; }
  uint32_t Checksum() const override { return 0; }

 private:
  std::vector<std::string> files_;
};

class ReportTest : public testing::Test {
 protected:
  ReportTest() {
    job_.set_epochs(3);
    for (const double loss : {0.9, 0.5, 0.7}) AddEpoch(loss);
  }

  void AddEpoch(double loss) {
    const Metrics metrics = {10, loss, 1 / (1 + std::abs(loss))};
    epochs_.push_back({static_cast<uint32_t>(epochs_.size() + 1), 0.1, metrics, metrics});
  }

  static Dataset RowsWith(const Tensor& targets) {
    return {Tensor({targets.shape(0), 1}), targets};
  }
  void Classify(const Dataset& data, const Tensor& probabilities) {
    findings_.push_back({"validation", data, {data.size(), 1, 0.5}, probabilities});
  }
  void Regress(const std::vector<double>& truth, const std::vector<double>& predicted,
               size_t outputs = 1) {
    job_.mutable_loss()->set_type("mse");
    const Shape shape = {truth.size() / outputs, outputs};
    findings_.push_back({"test",
                         RowsWith(Tensor::From(shape, truth)),
                         {shape[0], 1, std::nullopt, 2.5},
                         Tensor::From(shape, predicted)});
    findings_.back().metrics.r2 = 0.9;
  }

  std::string Render(bool finished = true) const {
    auto conf = Parse<NetConf>(R"(input { name: "data" shape: 1 } layer { type: "dense" })");
    conf.mutable_layer(0)->set_name(layer_name_);
    conf.mutable_layer(0)->mutable_dense_conf()->set_num_output(
        std::max(info_.class_name_size(), 1));
    const Model model = Model::Snapshot(Net(conf), info_);
    return RenderReport({job_, model, kept_, epochs_, finished, description_, findings_});
  }
  std::string Words() const { return WordsOf(Render()); }

  JobConf job_;
  ModelInfo info_;
  std::string layer_name_ = "fc";
  uint32_t kept_ = 2;
  std::vector<EpochResult> epochs_;
  std::vector<std::string> description_;
  std::vector<Findings> findings_;
};

TEST_F(ReportTest, HeadlineIsOfTheKeptEpoch) {
  EXPECT_THAT(Words(), AllOf(HasSubstr("Validation accuracy 66.67% loss 0.5 · 10 samples"),
                             HasSubstr("Kept epoch 2 the best of 3"), HasSubstr("fc dense [1] 2")));
  EXPECT_EQ(Occurrences(Render(), "<polyline"), 5);
  EXPECT_EQ(Occurrences(Render(), R"(class="kept")"), 5);
  kept_ = 4;
  EXPECT_THAT(Rejection([&] { Render(); }), HasSubstr("the kept epoch 4"));
}

TEST_F(ReportTest, OnlyAnUnfinishedRunRefreshes) {
  EXPECT_THAT(Render(), AllOf(HasSubstr("Finished"), Not(HasSubstr("refresh"))));
  job_.set_epochs(9);
  EXPECT_THAT(Render(), HasSubstr("Stopped early, after 3 of 9 epochs"));
  EXPECT_THAT(Render(false),
              AllOf(HasSubstr("Unfinished: 3 of 9 epochs"), HasSubstr(R"(http-equiv="refresh")")));
}

TEST_F(ReportTest, CountsClassesButForTheIgnoredLabel) {
  info_ = Parse<ModelInfo>(R"(class_name: ["ant", "bee", "cow"])");
  job_.mutable_loss()->set_ignore_label(9);
  const std::vector<int32_t> all_but_the_first = {1, 2, 3, 4, 5, 6};
  Classify(RowsWith(Tensor::From<int>({7}, {0, 0, 0, 0, 1, 2, 9})).Subset(all_but_the_first),
           Tensor::From<float>({6, 3}, {1, 0, 0, 1, 0, 0, .4, .6, 0, 0, 1, 0, .1, .9, 0, 1, 0, 0}));
  EXPECT_THAT(Words(), AllOf(HasSubstr("ant bee cow ant 2 1 bee 1 cow 1 "),
                             HasSubstr("ant 3 100.0% 66.7% 80.0% bee 1 33.3% 100.0% 50.0% "
                                       "cow 1 – 0.0% 0.0% Mean 44.4% 55.6% 43.3%"),
                             HasSubstr("2 of 2, the most confident first"),
                             HasSubstr("row 6 cow bee 90.0% row 4 ant bee 60.0%")));
}

TEST_F(ReportTest, TargetsOfEveryFormGiveTheSamePage) {
  const Tensor probabilities = Tensor::From<float>({3, 2}, {.8, .2, .7, .3, .1, .9});
  const auto page = [&](const Tensor& targets) {
    findings_.clear();
    Classify(RowsWith(targets), probabilities);
    return Render();
  };
  const std::string from_labels = page(Tensor::From<int>({3}, {0, 1, 1}));
  EXPECT_THAT(WordsOf(from_labels), HasSubstr("row 2 1 0 70.0%"));
  EXPECT_EQ(page(Tensor::From<float>({3, 1}, {0, 1, 1})), from_labels);
  EXPECT_EQ(page(Tensor::From<float>({3, 2}, {.9, .1, 0, 1, .4, .6})), from_labels);
}

TEST_F(ReportTest, SeveralLabelsASampleAreJudgedOneByOne) {
  info_ = Parse<ModelInfo>(R"(class_name: ["sea", "sky"])");
  job_.mutable_loss()->set_type("sigmoid_cross_entropy");
  Classify(RowsWith(Tensor::From<float>({2, 2}, {1, 1, 0, 1})),
           Tensor::From<float>({2, 2}, {.9, .2, .7, .6}));
  EXPECT_THAT(Words(),
              AllOf(Not(HasSubstr("Confusion")), HasSubstr("Validation accuracy per label"),
                    HasSubstr("all labels are right for 0.0% of the samples"),
                    HasSubstr("sea 1 50.0% 100.0% 66.7% sky 2 100.0% 50.0% 66.7%"),
                    HasSubstr("row 1 sky not sky 80.0% row 2 not sea sea 70.0%")));
}

TEST_F(ReportTest, ShowsPicturesAndNoTextOfTheUserIsMarkup) {
  const std::string text = "\"'><q>\xFF";
  job_.set_name(text);
  info_.add_class_name(text);
  info_.add_class_name(text + "2");
  layer_name_ = "\"'><q>";
  description_ = {text};
  const auto source = std::make_shared<NamedPictures>(std::vector{text, "all/cats/" + text});
  Classify(Dataset(source, Tensor::From<int>({2}, {0, 0}), text),
           Tensor::From<float>({2, 2}, {1, 0, 0, 1}));
  const std::string page = Render();
  EXPECT_THAT(
      page, AllOf(Not(HasSubstr("<q>")), Not(HasSubstr("\"'")), Not(HasSubstr("\xFF")),
                  Not(HasSubstr("<script")), Not(HasSubstr("://")), HasSubstr("default-src 'none'"),
                  HasSubstr(">cats/&#34;&#39;&#62;&#60;q&#62;\\xff<")));
  // A PNG's signature, and the length and name of its first chunk.
  EXPECT_EQ(Occurrences(page, "src=\"data:image/png;base64,iVBORw0KGgoAAAANSUhE"), 1);
}

TEST_F(ReportTest, Regression) {
  job_.mutable_loss()->set_ignore_label(-1);
  Regress({10, 20, 30, -1}, {12, 20, 26, 500});
  EXPECT_THAT(Words(), AllOf(HasSubstr("Test RMSE 2.5"), HasSubstr("R² 0.9."),
                             HasSubstr("Mean absolute error 2, mean error −0.6667."),
                             HasSubstr("Error row 3 30 26 −4 row 1 10 12 +2 The net")));
}

TEST_F(ReportTest, RegressionNamesTheOutput) {
  Regress({1, 2, 3, 4}, {1, 2, 3, 7}, 2);
  EXPECT_THAT(Words(), HasSubstr("row 2 4 (output 1) 7 +3"));
}

TEST_F(ReportTest, NamedTargetsAreJudgedInTheirOwnUnits) {
  Regress({1, 1000, 2, 3000, 3, 2000}, {1, 1100, 5, 3100, 3, 1900}, 2);
  findings_[0].metrics.targets = {{"<q>", 1.8, 1, -3.5}, {"price", 100, 100, std::nullopt}};
  EXPECT_THAT(Words(),
              AllOf(HasSubstr("RMSE MAE R² &#60;q&#62; 1.8 1 −3.5000 price 100 100 –"),
                    HasSubstr("price : errors Mean absolute error 100, mean error 33.33."),
                    HasSubstr("Error row 2 2 ( &#60;q&#62; ) 5 +3 row 1 1,000 ( price ) 1,100")));
}

TEST_F(ReportTest, CurvesAndABaselineForTwoClasses) {
  info_ = Parse<ModelInfo>(R"(class_name: ["no", "yes"])");
  Classify(RowsWith(Tensor::From<int>({4}, {0, 0, 1, 1})),
           Tensor::From<float>({4, 2}, {.9, .1, .6, .4, .65, .35, .2, .8}));
  findings_[0].metrics.auc = 0.75;
  findings_[0].baseline = {{0.3, 0.7}, {.accuracy = 0.25, .auc = 0.5}};
  EXPECT_THAT(Words(),
              AllOf(HasSubstr("Accuracy AUC This model 50.00% 0.7500 Always yes 25.00% 0.5000"),
                    HasSubstr("guessing gives. yes, AUC 0.7500"),
                    HasSubstr("yes, average precision 0.8333")));
}

TEST_F(ReportTest, CurvesOfManyClassesHaveAMeanAndAWeakest) {
  info_ = Parse<ModelInfo>(R"(class_name: ["ant", "bee", "cow"])");
  Classify(RowsWith(Tensor::From<int>({3}, {0, 1, 2})),
           Tensor::From<float>({3, 3}, {.6, .3, .1, .5, .2, .3, .1, .1, .8}));
  EXPECT_THAT(Words(), HasSubstr("guessing gives. mean, AUC 0.8333 weakest: bee, AUC 0.5000"));
}

TEST_F(ReportTest, ASpikeIsMarkedAndFlattensNothing) {
  for (const double loss : {0.4, 0.35, 0.3}) AddEpoch(loss);
  const auto loss_chart = [&] {
    const std::string page = Render();
    const size_t begin = page.find("<h3>Loss");
    return page.substr(begin, page.find("</svg>") - begin);
  };
  EXPECT_THAT(loss_chart(), AllOf(HasSubstr(">0.4<"), Not(HasSubstr("spike"))));
  for (const double spike : {20.0, 1e9}) {
    epochs_[3].validation->loss = spike;
    EXPECT_THAT(loss_chart(), AllOf(HasSubstr(">0.4<"), HasSubstr(" in epoch 4</title>"),
                                    HasSubstr("▲ up to "), Not(HasSubstr("log scale"))));
    EXPECT_EQ(Occurrences(loss_chart(), "spike"), 1);
  }
}

TEST_F(ReportTest, ExtremeValuesGiveFiniteCharts) {
  for (const double value : {0.0, 5.0, 1.7e308, -1.7e308, 1e-320, HUGE_VAL, std::nan("")}) {
    epochs_.clear();
    findings_.clear();
    AddEpoch(value);
    kept_ = 1;
    Regress({1, 1}, {value, -value});
    const std::string page = Render();
    ASSERT_EQ(Occurrences(page, "<svg"), 5);
    for (size_t at = page.find("<svg"); at != std::string::npos; at = page.find("<svg", at + 1)) {
      EXPECT_THAT(page.substr(at, page.find("</svg>", at) - at),
                  AllOf(Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
    }
  }
}

TEST_F(ReportTest, ALargeRunGivesASmallPage) {
  while (epochs_.size() < 100'000) AddEpoch(epochs_.size() == 54'321 ? 2 : 0.5);
  description_.assign(10'000, std::string(100, 'x'));
  std::vector<double> truth(200'000, 1);
  std::vector<double> predicted(truth.size(), 2);
  predicted[123'456] = 9;
  Regress(truth, predicted);

  constexpr size_t kClasses = 1000;
  Tensor probabilities({kClasses, kClasses});
  std::vector<int> labels;
  for (size_t i = 0; i < kClasses; ++i) {
    labels.push_back(static_cast<int>(i));
    probabilities.mutable_data<float>()[i * kClasses + (i < 900 ? i : 0)] = 1;
  }
  Classify(RowsWith(Tensor::From({kClasses}, labels)), probabilities);

  const std::string page = Render();
  EXPECT_LT(page.size(), 200'000);
  EXPECT_THAT(WordsOf(page),
              AllOf(HasSubstr("row 123,457 1 9 +8"), HasSubstr("9,800 more lines"),
                    HasSubstr("30 of 100 pairs"), HasSubstr("Of the class 900 0 1 100.0%"),
                    HasSubstr("F1 900 1 – 0.0% 0.0%")));
  // The one high loss is not lost.
  EXPECT_THAT(page, HasSubstr("<title>2 in epoch 54322</title>"));
}

}  // namespace
}  // namespace singa::test
