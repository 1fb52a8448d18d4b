// From a text file to a model that writes.
#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/program.h"
#include "singa-like/train/train.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

class TextProgram : public Program {
 protected:
  void SetUp() override {
    Program::SetUp();
    std::string text;
    for (int i = 0; i < 150; ++i) text += "one <b>, two é\nand three\n";
    notes_ = files_.Write("notes.txt", text);
    text_job_ = files_.Write("text.prototxt", R"(
        data { train { path: "notes.txt" } text { context: 16 } validation_fraction: 0.1 }
        layer { name: "tokens" type: "embedding" embedding_conf { num_output: 16 positions: 16 } }
        layer { type: "transformer"
                transformer_conf { num_layers: 1 num_heads: 2 causal: true dropout: 0.05 } }
        layer { type: "dense" dense_conf { axis: -1 tie: "tokens" } }
        optimizer { learning_rate: 0.01 } batch_size: 8 accumulate: 2 epochs: 6 device: "cpu")");
  }

  TempDir files_;
  std::string notes_, text_job_;
};

TEST_F(TextProgram, LearnsATextAndContinuesIt) {
  const auto trained = JsonOf({"train", text_job_, "--out", files_ / "run"});
  const double loss = trained["validation"]["loss"];
  EXPECT_LT(loss, 0.2);
  EXPECT_EQ(trained["validation"]["samples"], 23 * 16);
  EXPECT_DOUBLE_EQ(trained["validation"]["perplexity"], std::exp(loss));

  const std::string model = files_ / "run/model.safetensors";
  const Arguments greedy = {"generate", model, "--prompt",      "one <",
                            "--tokens", "24",  "--temperature", "0"};
  EXPECT_EQ(Output(greedy), "one <b>, two é\nand three\none \n");
  EXPECT_EQ(JsonOf(greedy)["text"], "b>, two é\nand three\none ");
  EXPECT_EQ(JsonOf(greedy)["tokens"].size(), 24);
  EXPECT_LT(JsonOf({"eval", model, notes_})["perplexity"], 1.25);

  const std::string report = files_.Read("run/report.html");
  EXPECT_THAT(report, HasSubstr("Validation perplexity"));
  EXPECT_THAT(report, HasSubstr("one &#60;b&#62;, two é\nand three"));
  EXPECT_THAT(files_.Read("run/metrics.csv"), HasSubstr("validation_perplexity"));

  ExpectRefusal({"generate", model, "--prompt", "one Z"}, {"character 5", "\"Z\" (U+005A)"});
  ExpectRefusal({"generate", model, "--prompt", ""}, {"the prompt is empty"});
  ExpectRefusal({"eval", model, files_.Write("other.txt", "one\nZ")}, {"other.txt", "line 2"});
  ExpectRefusal({"predict", model, notes_}, {"use generate"});
}

TEST_F(TextProgram, ResumesExactly) {
  const Job job = Job::Load(text_job_, {"epochs=2"});
  Train(job, {.out = files_ / "whole"});
  int checks = 0;
  TrainOptions options = {.out = files_ / "parts"};
  options.should_stop = [&] { return ++checks == 35; };
  EXPECT_THROW(Train(job, options), Interrupted);
  Train(job, {.out = files_ / "parts", .resume = true});
  EXPECT_TRUE(files_.Read("parts/model.safetensors") == files_.Read("whole/model.safetensors"));
  EXPECT_EQ(files_.Read("parts/metrics.csv"), files_.Read("whole/metrics.csv"));
  EXPECT_EQ(files_.Read("parts/report.html"), files_.Read("whole/report.html"));
}

TEST_F(TextProgram, KeepsTheVocabularyOfItsStartingWeights) {
  const Model first = Train(Job::Load(text_job_, {"epochs=1"}), {.out = files_ / "run"}).model;
  std::string fewer;
  for (int i = 0; i < 100; ++i) fewer += "two three\n";
  const Job job = Job::Load(text_job_, {"epochs=1", "init_from=" + files_ / "run/model.safetensors",
                                        "data.train.path=" + files_.Write("fewer.txt", fewer)});
  EXPECT_EQ(Train(job).model.Tokenize("two é"), first.Tokenize("two é"));
}

TEST_F(TextProgram, RefusesANetThatWouldSeeItsAnswers) {
  ExpectRefusal({"summary", text_job_, "--set", "layer[1].transformer_conf.causal=false"},
                {"transformer_conf.causal"});
  ExpectRefusal({"summary", text_job_, "--set", "data.text.context=17"}, {"16 positions"});
  const std::string more = files_.Read("text.prototxt") + " layer { type: 'softmax' }";
  ExpectRefusal({"summary", files_.Write("softmax.prototxt", more)}, {"across the tokens"});
}

TEST_F(TextProgram, ALineBreakEndsWhatIsWrittenWithEitherTokenizer) {
  const std::string subwords = files_.Write("tokenizer.json", R"({
      "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
      "model": {"vocab": {"Ċ": 0, "Ġ": 1, "a": 2, "b": 3, "Ġb": 4}, "merges": ["Ġ b"]}})");
  std::string text;
  for (int i = 0; i < 1000; ++i) text += "a b\r\n";
  const Arguments train = {"train",
                           text_job_,
                           "--out",
                           files_ / "run",
                           "--overwrite",
                           "--set",
                           "data.train.path=" + files_.Write("lines.txt", text),
                           "--set",
                           R"(data.text.end_token=\n)",
                           "--set",
                           "optimizer.learning_rate=0.003",
                           "--set"};
  for (const std::string& tokenizer : {std::string("characters"), subwords}) {
    Arguments call = train;
    call.push_back("data.text.tokenizer=" + tokenizer);
    Output(call);
    const auto written = JsonOf(
        {"generate", files_ / "run/model.safetensors", "--prompt", "a", "--temperature", "0"});
    EXPECT_EQ(written["text"], " b");
    EXPECT_EQ(written["tokens"].size(), tokenizer == subwords ? 1 : 2);
  }
  ExpectRefusal(
      {"train", text_job_, "--out", files_ / "next", "--set",
       "init_from=" + files_ / "run/model.safetensors", "--set", "data.text.tokenizer=characters"},
      {"that of init_from"});
}

TEST_F(TextProgram, InitTellsTextFromATable) {
  const std::string job = files_ / "first.prototxt";
  EXPECT_EQ(JsonOf({"init", notes_, "--out", job})["format"], "text");
  EXPECT_EQ(JsonOf({"summary", job})["output_shape"], nlohmann::json({64, 16}));
  EXPECT_LT(JsonOf({"train", job, "--out", files_ / "run", "--set", "epochs=10"})["train"]["loss"],
            1);

  std::string table = "size\tkind\n";
  for (int i = 0; i < 40; ++i) table += fmt::format("{}\t{}\n", i % 9, i % 2 == 0 ? "a" : "b");
  EXPECT_EQ(
      JsonOf({"init", files_.Write("rows.txt", table), "--out", job, "--overwrite"})["format"],
      "table");
}

}  // namespace
}  // namespace singa::test
