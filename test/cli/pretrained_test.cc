// The route from a checkpoint's folder to a fine-tuned model, with no Python. The families' numbers
// are tested against recorded ones in python/tests/test_pretrained.py.
#include <nlohmann/json.hpp>

#include "cli/program.h"
#include "data/array/file.h"
#include "hub/blueprint.h"
#include "io/safetensors.h"
#include "singa-like/io/model.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

class PretrainedProgram : public Program {
 protected:
  void SetUp() override {
    Program::SetUp();
    const std::string config = R"({"model_type": "bert", "hidden_size": 16, "num_hidden_layers": 1,
        "num_attention_heads": 2, "intermediate_size": 8, "vocab_size": 8, "max_position_embeddings": 8})";
    model_.Write("config.json", config);
    model_.Write("vocab.txt", "[UNK]\n[CLS]\n[SEP]\ngood\nbad\nvery\n##ly\n,\n");
    hub::Blueprint plan = {"Model"};
    hub::BuildBert(JsonValue::Parse(config), plan);
    NamedTensors tensors;
    const Net net(plan.net);
    for (const NetParam& param : net.params())
      tensors[plan.RuleFor(param.name).theirs] = param.info.OnDisk(param.value);
    std::string bytes;
    WriteSafetensors(tensors, {}, [&](std::string_view piece) { bytes += piece; });
    model_.Write("model.safetensors", bytes);
  }

  TempDir model_, files_;
};

TEST_F(PretrainedProgram, TokenizesAndEmbedsLinesHoweverTheyAreSaved) {
  const std::string lines = files_.Write("lines.txt", "\xEF\xBB\xBFVery GÖOD\r\n\r\nbadly, what");
  EXPECT_EQ(JsonOf({"tokenize", model_.path(), lines})["tokens"],
            nlohmann::json::parse("[[1, 5, 3, 2], [1, 2], [1, 4, 6, 7, 0, 2]]"));
  EXPECT_EQ(JsonOf({"embed", model_.path(), lines, "--output", files_ / "x.npy"}),
            nlohmann::json({{"samples", 3}, {"size", 16}}));
  const Tensor expected = Model::Load(model_.path()).Embed({"very good", "", "badly, what"});
  EXPECT_TRUE(Near(ReadArray(files_ / "x.npy"), expected, 1e-6));

  const std::string table =
      files_.Write("rows.csv", "id,body\n1,very good\n2,\n3,\"badly, what\"\n");
  const Arguments call = {"embed", model_.path(), table, "--output", files_ / "y.npy"};
  ExpectRefusal(call, {"no column \"text\""});
  Output({"embed", model_.path(), table, "--output", files_ / "y.npy", "--set",
          "data.table.text_column=body"});
  EXPECT_TRUE(Near(ReadArray(files_ / "y.npy"), expected, 1e-6));
  ExpectRefusal({"predict", model_.path(), lines}, {"each token"});
}

TEST_F(PretrainedProgram, InitTrainPredictAndExport) {
  std::string rows = "ticket,label\n";
  for (int i = 0; i < 200; ++i)
    rows += fmt::format("very very {} x{},{}\n", i % 2 == 0 ? "good" : "bad", i,
                        i % 2 == 0 ? "up" : "down");
  const std::string table = files_.Write("tickets.csv", rows);
  const std::string job = files_ / "job.prototxt";
  EXPECT_THAT(Output({"init", table, "--out", job}), HasSubstr("add --pretrained"));
  Output({"init", table, "--out", job, "--overwrite", "--pretrained", model_.path()});
  EXPECT_THAT(files_.Read("job.prototxt"), HasSubstr("monitor: \"loss\""));
  EXPECT_EQ(JsonOf({"summary", job})["output_shape"], nlohmann::json({2}));
  const auto trained =
      JsonOf({"train", job, "--out", files_ / "run", "--set", "optimizer.learning_rate=0.005"});
  EXPECT_EQ(trained["validation"]["accuracy"], 1);

  const std::string model = files_ / "run/model.safetensors";
  const std::string fresh =
      files_.Write("new.csv", "id,Ticket\n7,very very bad it\n8,very very good it\n");
  const std::string answers = Output({"predict", model, fresh});
  EXPECT_THAT(answers, testing::ContainsRegex("1,\"?down.*2,\"?up"));
  EXPECT_EQ(
      Output({"predict", model, files_.Write("new.txt", "very very bad it\nvery very good it\n")}),
      answers);
  Output({"export", model, "--out", files_ / "folder"});
  EXPECT_TRUE(Near(Model::Load(files_ / "folder").Predict(Tensor::From<int32_t>({1, 3}, {1, 3, 2})),
                   Model::Load(model).Predict(Tensor::From<int32_t>({1, 4}, {1, 3, 2, -1})), 1e-5));

  EXPECT_EQ(JsonOf({"eval", files_ / "folder", table, "--set", "data.target=label", "--set",
                    "data.table.text_column=ticket"})["accuracy"],
            1);

  ExpectRefusal({"summary", job, "--set", "lora.layers=q_proj"}, {"q_proj", "query"});
  ExpectRefusal({"summary", job, "--set", "pretrained.path=" + files_ / "none"}, {"no such file"});
}

}  // namespace
}  // namespace singa::test
