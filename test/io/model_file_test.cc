#include "singa-like/io/model_file.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "io/checksum.h"
#include "io/fixtures.h"
#include "io/safetensors.h"

namespace singa::test {
namespace {

std::string WeightsFile(const NamedTensors& tensors, const Metadata& metadata = {}) {
  std::string file;
  WriteSafetensors(tensors, metadata, [&](std::string_view bytes) { file += bytes; });
  return file;
}

/// A model file after edit(tensors, metadata), with a checksum that is right again.
template <class Edit>
std::string Edited(const std::string& model, const Edit& edit) {
  const Safetensors file(ByteSource::Of(model));
  NamedTensors tensors;
  for (const auto& [name, entry] : file.entries()) tensors[name] = file.Read(entry);
  Metadata metadata = file.metadata();
  edit(tensors, metadata);
  metadata[kChecksumKey] = Checksum(tensors, metadata);
  return WeightsFile(tensors, metadata);
}

void ExpectSameParams(const Net& a, const Net& b) {
  ASSERT_EQ(a.params().size(), b.params().size());
  for (size_t i = 0; i < a.params().size(); ++i) {
    EXPECT_TRUE(Near(a.params()[i].value, b.params()[i].value)) << a.params()[i].name;
  }
}

using ModelFileOn = DeviceTest;

TEST_P(ModelFileOn, ACheckpointTrainsOnWithTheSameBits) {
  for (const char* optimizer : {"learning_rate: 0.01", "type: 'nesterov' weight_decay: 0.1"}) {
    Net net = ImageNet({.device = device(), .data_type = type(), .seed = 7}, optimizer);
    const Tensor x = Random({5, 2, 4, 4});
    const Tensor labels = Labels({0, 1, 2, 1, 0});
    for (int step = 0; step < 3; ++step) net.TrainOnBatch(x, labels);

    const std::string file = SaveNetToBytes(net, {.training_state = true});
    Net resumed = LoadNetFromBytes(file, {.device = device()}).net;
    EXPECT_EQ(resumed.data_type(), type());
    EXPECT_EQ(SaveNetToBytes(resumed, {.training_state = true}), file);
    for (int step = 0; step < 3; ++step) {
      EXPECT_EQ(resumed.TrainOnBatch(x, labels).loss, net.TrainOnBatch(x, labels).loss);
    }
    ExpectSameParams(resumed, net);
  }
}

TEST_P(ModelFileOn, LoadingAndCloningDrawNoWeightsToOverwrite) {
  const NetOptions options = {.device = device(), .data_type = type()};
  const auto draws = [&](const auto& work) {
    device()->StartProfile();
    work();
    const std::vector<OpTime> times = device()->StopProfile();
    return std::ranges::count(times, "random", &OpTime::op) > 0;
  };
  const Net net = ImageNet(options);
  const std::string file = SaveNetToBytes(net);
  std::optional<Net> copy;
  EXPECT_FALSE(draws([&] { copy = LoadNetFromBytes(file, {.device = device()}).net; }));
  ExpectSameParams(*copy, net);
  EXPECT_FALSE(draws([&] { copy = net.Clone(); }));
  ExpectSameParams(*copy, net);
  EXPECT_TRUE(
      draws([&] { copy->Add(Parse<LayerConf>("type: 'dense' dense_conf { num_output: 2 }")); }));
}

SINGA_DEVICE_SUITE(ModelFileOn);

TEST(ModelFile, KeepsTheNetItsInfoAndNotes) {
  const TempDir dir;
  const Net net = ImageNet({.seed = 3});
  SaveOptions options{.notes = {{"epoch", "3"}, {"bytes", std::string("\0\xff\"", 3)}}};
  options.info = Parse<ModelInfo>(
      R"(preprocessing { mean: [0.1, 1e-300] std: 3 } class_name: ["caf\351", "\"\n", "猫"])");
  SaveNet(net, dir / "m", options);

  const LoadedNet loaded = LoadNet(dir / "m");
  ExpectSameParams(loaded.net, net);
  EXPECT_EQ(loaded.net.conf().SerializeAsString(), net.conf().SerializeAsString());
  EXPECT_EQ(loaded.info.preprocessing().SerializeAsString(),
            options.info.preprocessing().SerializeAsString());
  EXPECT_THAT(loaded.info.class_name(), ElementsAre("caf\351", "\"\n", "猫"));
  EXPECT_EQ(loaded.notes, options.notes);
  EXPECT_NE(loaded.net.loss(), nullptr);
  EXPECT_EQ(loaded.net.optimizer(), nullptr);
  EXPECT_EQ(dir.Read("m"), SaveNetToBytes(net, options));
}

TEST(ModelFile, HoldsASquareWeightAndItsStateAsOutputsByInputs) {
  Net net = LinearNet({2}, 2);
  net.params()[0].value.CopyData(Counting({2, 2}));
  net.Compile(CreateOptimizer(Parse<OptimizerConf>("type: 'nesterov'")), CreateLoss());
  const auto state = net.optimizer()->State("fc.weight", net.params()[0].value);
  Tensor(state.begin()->second).CopyData(Counting({2, 2}) * 10);

  const std::string bytes = SaveNetToBytes(net, {.training_state = true});
  const Safetensors file(ByteSource::Of(bytes));
  EXPECT_TRUE(Near(file.Read(file.entries().at("fc.weight")), {0, 2, 1, 3}));
  EXPECT_TRUE(Near(file.Read(file.entries().at("optimizer/fc.weight/" + state.begin()->first)),
                   {0, 20, 10, 30}));
  EXPECT_EQ(LoadNetFromBytes(bytes, {.training_state = false}).net.optimizer(), nullptr);
}

TEST(ModelFile, OddLayerNamesSurvive) {
  for (const std::string name :
       {"caf\351", R"(a "b": {c}\)", "层", "__metadata__", "optimizer/x"}) {
    Net net(Shape{2}, {.seed = 5});
    auto conf = Parse<LayerConf>("type: 'dense' dense_conf { num_output: 2 }");
    conf.set_name(name);
    net.Add(conf);
    const LoadedNet loaded = LoadNetFromBytes(SaveNetToBytes(net));
    EXPECT_EQ(loaded.net.layers()[0]->name(), name);
    ExpectSameParams(loaded.net, net);
  }
}

TEST(ModelFile, AnOptimizerOfTheUsersMustBeGivenAgain) {
  struct Descent : Optimizer {
    void Apply(int /*epoch*/, float lr, const std::string& /*name*/, Tensor& grad, Tensor& value,
               int /*step*/) override {
      value -= grad * lr;
    }
  };
  Net net = LinearNet({2}, 2);
  net.Compile(std::make_shared<Descent>(), CreateLoss());
  net.TrainOnBatch(Counting({2, 2}), Counting({2}, kInt));
  const std::string file = SaveNetToBytes(net, {.training_state = true});
  EXPECT_THAT(Rejection([&] { LoadNetFromBytes(file); }), HasSubstr("not built in"));
  const auto optimizer = std::make_shared<Descent>();
  EXPECT_EQ(LoadNetFromBytes(file, {.optimizer = optimizer}).net.optimizer(), optimizer);
  EXPECT_EQ(optimizer->steps(), 1U);
}

TEST(ModelFile, AnyFlippedBitOrCutIsRefused) {
  const std::string file = SaveNetToBytes(LinearNet({2}, 2));
  for (size_t i = 0; i < file.size(); ++i) {
    std::string flipped = file;
    flipped[i] = static_cast<char>(flipped[i] ^ (1 << (i % 8)));
    EXPECT_THROW(LoadNetFromBytes(flipped), InputError) << i;
    EXPECT_THROW(LoadNetFromBytes(file.substr(0, i)), InputError) << i;
  }
}

TEST(ModelFile, AChangeToAnyByteOfACheckpointIsRefusedOrChangesNothing) {
  Net net = LinearNet({1}, 2);
  net.Compile(CreateOptimizer(Parse<OptimizerConf>("type: 'nesterov'")), CreateLoss());
  const auto saved = [](const LoadedNet& loaded) {
    return SaveNetToBytes(loaded.net, {true, loaded.info, loaded.notes});
  };
  const std::string file =
      saved({std::move(net), Parse<ModelInfo>("class_name: ['a', 'b']"), {{"epoch", "1"}}});
  for (size_t i = 0; i < file.size(); ++i) {
    // Each bit, all of them, and the change that turns a space into a tab.
    for (const int mask : {1, 2, 4, 8, 16, 32, 64, 128, 255, ' ' ^ '\t'}) {
      std::string changed = file;
      changed[i] = static_cast<char>(changed[i] ^ mask);
      try {
        EXPECT_EQ(saved(LoadNetFromBytes(changed)), file) << "byte " << i << " ^ " << mask;
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), testing::StartsWith("the model: "));
      }
    }
  }
}

TEST(ModelFile, ALargeTensorIsWrittenAndReadInRunsOfRows) {
  Net net(Shape{2100});
  net.Add(Parse<LayerConf>("type: 'dense' dense_conf { num_output: 4000 weight_filler {} }"));
  Tensor weight = net.params()[0].value;
  weight.CopyData(Counting({2100, 1}) * 4000 + Counting({1, 4000}));
  size_t runs = 0;
  ForRowRuns(Transpose(weight), [&](const Tensor& /*run*/) { ++runs; });
  EXPECT_EQ(runs, 2);
  EXPECT_EQ(Sum(Abs(LoadNetFromBytes(SaveNetToBytes(net)).net.params()[0].value - weight)), 0);
}

TEST(ModelFile, SaysWhatIsWrongWithIt) {
  const std::string model = SaveNetToBytes(LinearNet({2}, 3));
  const auto refusal = [&](const std::function<void(NamedTensors&, Metadata&)>& edit) {
    return Rejection([&] { LoadNetFromBytes(Edited(model, edit)); });
  };
  EXPECT_THAT(refusal([](auto&, auto& m) { m["singa_like_format"] = "3"; }),
              AllOf(HasSubstr("format version 3"), HasSubstr("up to version 2")));
  EXPECT_THAT(refusal([](auto&, auto& m) { m["net"] += "wings: 2"; }), HasSubstr("\"wings\""));
  EXPECT_THAT(refusal([](auto&, auto& m) { m.erase("net"); }), HasSubstr("lacks the net"));
  EXPECT_THAT(refusal([](auto&, auto& m) { m.clear(); }), HasSubstr("init_from"));
  EXPECT_THAT(refusal([](auto&, auto& m) { m["info"] = "class_name: 'a'"; }),
              HasSubstr("1 class names"));
  EXPECT_THAT(refusal([](auto& t, auto&) { t.erase("fc.bias"); }),
              HasSubstr("lacks the tensor \"fc.bias\""));
  EXPECT_THAT(refusal([](auto& t, auto&) { t["more"] = t["fc.bias"]; }), HasSubstr("\"more\""));
  EXPECT_THAT(refusal([](auto& t, auto&) { t["fc.weight"] = Counting({2, 3}); }),
              HasSubstr("is [2, 3], but its layer needs [3, 2]"));
}

TEST(InitFrom, LoadsWhatMatchesAndReportsTheRest) {
  const TempDir dir;
  Net net = ImageNet();
  const Tensor kernel = Counting({3, 2, 3, 3}, kFloat64);
  const std::string weights = WeightsFile({{"conv.weight", kernel},
                                           {"square.weight", Counting({12, 12})},
                                           {"out.bias", Counting({10})},
                                           {"bn.num_batches_tracked", Counting({}, kInt)},
                                           {"other.weight", Counting({1})}});
  const InitReport report = InitFrom(dir.Write("w", weights), &net);

  EXPECT_THAT(report.loaded, ElementsAre("conv.weight", "square.weight"));
  EXPECT_EQ(report.unchanged.size(), net.params().size() - 2);
  ASSERT_EQ(report.skipped.size(), 2U);
  EXPECT_EQ(report.skipped[0].name, "other.weight");
  EXPECT_EQ(report.skipped[1].reason, "it is [10], but the net's is [3]");
  EXPECT_FALSE(report.info);
  EXPECT_TRUE(Near(net.layer("conv").param_values()[0], kernel));
  EXPECT_TRUE(Near(net.layer("square").param_values()[0], Transpose(Counting({12, 12}))));
}

TEST(InitFrom, RefusesWeightsThatAreLaidOutAsInMemory) {
  const TempDir dir;
  const Net before = ImageNet();
  Net net = ImageNet();
  const Tensor square = Counting({12, 12});
  // The net's own head, one with other classes, and one with another name.
  for (const NamedTensors& tensors :
       std::vector<NamedTensors>{{{"square.weight", square}, {"out.weight", Counting({12, 3})}},
                                 {{"square.weight", square},
                                  {"out.weight", Counting({12, 5})},
                                  {"out.bias", Counting({5})}},
                                 {{"square.weight", square},
                                  {"fc.weight", Counting({12, 5})},
                                  {"fc.bias", Counting({5})}}}) {
    EXPECT_THAT(Rejection([&] { InitFrom(dir.Write("w", WeightsFile(tensors)), &net); }),
                HasSubstr("state_dict()"));
  }
  ExpectSameParams(net, before);
}

TEST(InitFrom, TakesOnlyTheWeightsOfACheckpoint) {
  const TempDir dir;
  const Net source = ImageNet({.seed = 1});
  SaveNet(source, dir / "c", {.training_state = true});
  Net net = ImageNet({.seed = 2});
  const InitReport report = InitFrom(dir / "c", &net);
  ExpectSameParams(net, source);
  EXPECT_THAT(report.skipped, IsEmpty());
  EXPECT_THAT(report.unchanged, IsEmpty());
  EXPECT_TRUE(report.info);
}

TEST(InitFrom, ChangesNothingOnError) {
  const TempDir dir;
  Net net = LinearNet({2}, 2);
  const auto refusal = [&](const std::string& file) {
    return Rejection([&] { InitFrom(dir.Write("w", file), &net); });
  };
  EXPECT_THAT(refusal(WeightsFile({{"head.weight", Counting({2, 2})}})),
              AllOf(HasSubstr("\"head.weight\""), HasSubstr("\"fc.weight\"")));
  EXPECT_THAT(refusal(WeightsFile(
                  {{"fc.bias", Counting({2})}, {"fc.weight", Counting({2, 2}) * std::nan("")}})),
              HasSubstr("tensor \"fc.weight\": row 1"));
  std::string damaged = SaveNetToBytes(LinearNet({2}, 2, {.seed = 9}));
  damaged.back() ^= 1;
  EXPECT_THAT(refusal(damaged), HasSubstr("checksum"));
  ExpectSameParams(net, LinearNet({2}, 2));
}

}  // namespace
}  // namespace singa::test
