#include <cmath>

#include "serve/sampling.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/io/model_file.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Generating : public DeviceTest {
 protected:
  Model Writer(const std::string& settings, const std::string& text = "", size_t length = kVaries) {
    auto conf = Parse<NetConf>(fmt::format(
        R"(input {{ }}
           layer {{ type: "embedding" embedding_conf {{ vocabulary: 7 num_output: 8 positions: 70
                                                        weight_filler {{ type: "gaussian" }} }} }}
           layer {{ type: "transformer" transformer_conf {{ num_layers: 2 num_heads: 2 causal: true
                                                            weight_std: 0.5 {} }} }}
           layer {{ type: "dense" dense_conf {{ axis: -1 num_output: 7 }} }})",
        settings));
    conf.mutable_input(0)->add_shape(length);
    return Model::Snapshot(Net(conf, {.device = device(), .data_type = type()}),
                           Parse<ModelInfo>(text));
  }
  static std::vector<int32_t> All(TokenStream stream) {
    std::vector<int32_t> ids;
    while (const auto id = stream.Next()) ids.push_back(*id);
    return ids;
  }

  static constexpr const char* kText =
      R"(text { token: ["a", "b", "é", "\n", "<end>"] context: 6 end_token: "<end>" })";
};
SINGA_DEVICE_SUITE(Generating);

TEST_P(Generating, AgreesWithAndWithoutTheCache) {
  for (const char* settings : {"", "rotary: true num_kv_heads: 1"}) {
    const Model model = Writer(settings);
    const std::vector<int32_t> prompt(60, 2);
    GenerateOptions options = {.tokens = 13, .seed = 3, .slide = 20};
    const std::vector<int32_t> cached = All({model, prompt, options});
    options.cache = false;
    EXPECT_EQ(cached, All({model, prompt, options}));
    EXPECT_EQ(cached.size(), 13);
  }
}

TEST_P(Generating, SeesTheLatestTokensPastItsContext) {
  const Model model = Writer("", kText);
  std::vector<int32_t> ids = {0, 1, 2, 3};
  const GenerateOptions greedy = {.tokens = 8, .temperature = 0, .end_token = -1};
  const std::vector<int32_t> made = All({model, ids, greedy});
  EXPECT_EQ(made, All({Writer("", kText, 6), ids, greedy}));
  for (const int32_t id : made) {
    const std::vector<int32_t> window(ids.end() - std::min<ptrdiff_t>(std::ssize(ids), 6),
                                      ids.end());
    const Tensor logits = model.Predict(Tensor::From({1, window.size()}, window));
    EXPECT_EQ(id, ArgMax(Index(logits, {0, -1, Range{0, 5}})).Item());
    ids.push_back(id);
  }
}

TEST_P(Generating, StreamsTextAndStopsAtTheEndToken) {
  const Model model = Writer("", kText);
  const GenerateOptions options = {.tokens = 200, .temperature = 100, .seed = 1};
  std::string streamed;
  const Generation made =
      model.Generate("aé", options, [&](const auto& piece) { streamed += piece; });
  EXPECT_EQ(streamed, made.text);
  EXPECT_EQ(model.Tokenize(made.text), made.tokens);
  ASSERT_LT(made.tokens.size(), 200);

  std::vector<int32_t> with_end = made.tokens;
  with_end.push_back(4);
  EXPECT_EQ(All({model, {0, 2}, {with_end.size(), 100, 0, 1, 1, -1}}), with_end);
}

TEST_P(Generating, NamesWhatIsWrongWithAPrompt) {
  const Model model = Writer("", kText);
  EXPECT_THAT(Rejection([&] { model.Generate("ab€"); }), HasSubstr("character 3, \"€\" (U+20AC)"));
  EXPECT_THAT(Rejection([&] { model.Generate("a\xff"); }), HasSubstr("not UTF-8"));
  EXPECT_THAT(Rejection([&] { model.Generate(""); }), HasSubstr("the prompt is empty"));
  EXPECT_THAT(Rejection([&] { All({model, {0, 5}}); }), HasSubstr("id 5 is out of range"));
  EXPECT_THAT(Rejection([&] { model.Generate("a", {.top_p = 0}); }), HasSubstr("top_p"));
  EXPECT_THAT(Rejection([&] { Writer("").Generate("a"); }), HasSubstr("no vocabulary"));
}

TEST(Sampling, GivesEachTokenItsShare) {
  const std::vector<double> logits = {std::log(0.1), std::log(0.4), std::log(0.2), std::log(0.3)};
  const auto counts = [&](const GenerateOptions& options) {
    std::vector<int> found(4);
    for (int i = 0; i < 630; ++i) ++found.at(ChooseToken(logits, options, (i + 0.5) / 630));
    return found;
  };
  EXPECT_THAT(counts({}), ElementsAre(63, 252, 126, 189));
  EXPECT_THAT(counts({.temperature = 0}), ElementsAre(0, 630, 0, 0));
  EXPECT_THAT(counts({.temperature = 0.5}), ElementsAre(21, 336, 84, 189));
  EXPECT_THAT(counts({.top_k = 2}), ElementsAre(0, 360, 0, 270));
  EXPECT_THAT(counts({.top_p = 0.75}), ElementsAre(0, 280, 140, 210));
  EXPECT_THAT(counts({.top_k = 2, .top_p = 0.5}), ElementsAre(0, 630, 0, 0));
}

}  // namespace
}  // namespace singa::test
