// Each limit on jobs and on files of weights. ONNX's are beside its importer's tests.
#include <filesystem>

#include "convert/bare_weights.h"
#include "convert/foreign_net.h"
#include "io/fixtures.h"
#include "io/proto_binary.h"
#include "io/proto_text.h"
#include "io/safetensors.h"
#include "model/net/footprint.h"
#include "singa-like/train/interchange.h"
#include "singa-like/train/job.h"

namespace singa::test {
namespace {

class ModelLimits : public testing::Test {
 protected:
  /// A file of zeros that takes no room on the disk.
  std::string Hollow(const std::string& name, uint64_t size) const {
    std::string path = dir_.Write(name, "");
    std::filesystem::resize_file(path, size);
    return path;
  }
  std::string JobRefusal(const std::string& text) const {
    return Rejection([&] { Job::Load(dir_.Write("job", text)); });
  }
  std::string CaffeRefusal(const std::string& text, const std::string& weights = "") const {
    return Rejection([&] { ReadCaffe(dir_.Write("net", text), weights, {}); });
  }
  static std::string HeaderRefusal(const std::string& header) {
    const std::string file = SafetensorsFile(header, "");
    return Rejection([&] { Safetensors{ByteSource::Of(file)}; });
  }

  TempDir dir_;
};

constexpr const char* kCaffeRelu =
    "input: 'x' input_shape { dim: [1, 2] } layer { type: 'ReLU' bottom: 'x' top: 'x' }";

TEST_F(ModelLimits, TextSize) {
  const std::string path = Hollow("text", kMaxTextBytes + 1);
  EXPECT_THAT(Rejection([&] { Job::Load(path); }),
              HasSubstr("has 67108865 bytes, but the limit for a job file is 67108864"));
  EXPECT_THAT(Rejection([&] { ReadCaffe(path, "", {}); }), HasSubstr("prototxt is 67108864"));
  EXPECT_THAT(Rejection([&] { Import(path); }), HasSubstr("is 67108864"));
}

TEST_F(ModelLimits, TextItems) {
  EXPECT_THAT(JobRefusal(Copies("{}", kMaxTextItems + 1)), HasSubstr("the limit of 1000000"));
}

TEST_F(ModelLimits, TextDepth) {
  const auto nested = [](size_t depth) { return Copies("a {", depth) + Copies("}", depth); };
  const auto too_deep = HasSubstr("nested deeper than the limit of 32");
  EXPECT_THAT(CaffeRefusal(kCaffeRelu + nested(kMaxTextDepth)), HasSubstr("a is not supported"));
  EXPECT_THAT(CaffeRefusal(kCaffeRelu + nested(kMaxTextDepth + 1)), too_deep);
  EXPECT_THAT(CaffeRefusal("a: " + Copies("[", 100'000)), too_deep);
  EXPECT_THAT(JobRefusal(nested(100'000)), too_deep);
  EXPECT_THAT(Rejection([&] { Job(JobConf()).Set("data={" + nested(40) + "}"); }), too_deep);
}

TEST_F(ModelLimits, SetPath) {
  EXPECT_THAT(Rejection([] { Job(JobConf()).Set(Copies("data.", 1000) + "std=1"); }),
              HasSubstr("4096 bytes for the field"));
}

TEST_F(ModelLimits, LayersBeforeTheyAreNamedOrConverted) {
  const std::string text = Copies("layer {}", kMaxLayers + 1);
  EXPECT_THAT(Rejection([&] { Job::Load(dir_.Write("job", text), {"layer[0].name=a"}); }),
              HasSubstr("10000 layers"));
  EXPECT_THAT(CaffeRefusal(text), HasSubstr("10000 layers"));
}

TEST_F(ModelLimits, SlicePieces) {
  const auto conf = Parse<LayerConf>(
      fmt::format("type: 'slice' slice_conf {{ slice_point: [{}1] }}", Copies("1,", 4095)));
  EXPECT_THAT(Rejection([&] { Net(Shape{5000}).Add(conf); }),
              HasSubstr("4097 pieces, but the limit is 4096"));
}

TEST_F(ModelLimits, SafetensorsHeader) {
  const std::string file = BytesOf<uint64_t>({kMaxHeaderBytes + 1}) + "{}";
  EXPECT_THAT(Rejection([&] { LoadNetFromBytes(file); }), HasSubstr("the limit of 100000000"));
  EXPECT_THAT(HeaderRefusal(R"({"a":{"b":[[]]}})"), HasSubstr("deeper than the limit of 3"));
  EXPECT_THAT(HeaderRefusal("{" + Copies(R"("":0,)", kMaxTensorsInFile + 2)),
              HasSubstr("more tensors than the limit of 500000"));
  EXPECT_THAT(HeaderRefusal("{" + std::string(kMaxHeaderValues + 1, ',')),
              HasSubstr("more values than the limit of 8000000"));
}

TEST_F(ModelLimits, BinaryProtobufSize) {
  const std::string path = Hollow("model", kMaxProtoBytes + 1);
  EXPECT_THAT(Rejection([&] { ImportOnnx(path, {}, {}, false); }),
              HasSubstr("an ONNX file is 2147483647"));
  EXPECT_THAT(CaffeRefusal(kCaffeRelu, path), HasSubstr("a caffemodel is 2147483647"));
}

TEST_F(ModelLimits, BinaryProtobufItems) {
  const std::string empty_block("\x72\0", 2);
  const std::string path = dir_.Write("model", Copies(empty_block, kMaxProtoItems + 1));
  EXPECT_THAT(Rejection([&] { ImportOnnx(path, {}, {}, false); }),
              HasSubstr("the limit of 4000000"));
  EXPECT_THAT(CaffeRefusal(kCaffeRelu, path), HasSubstr("the limit of 4000000"));
}

TEST_F(ModelLimits, BinaryProtobufDepth) {
  // A graph has a node, whose attribute is a graph, and so on. Each takes a tag and a length.
  constexpr size_t kDepth = 1'000'000;
  constexpr std::string_view kTags = "\x32\x0a\x2a";
  std::string bytes;
  for (size_t level = 0; level < kDepth; ++level) {
    bytes += level == 0 ? '\x3a' : kTags[level % 3];
    const size_t length = 5 * (kDepth - 1 - level);
    for (const unsigned shift : {0U, 7U, 14U}) bytes += static_cast<char>((length >> shift) | 128U);
    bytes += static_cast<char>(length >> 21U);
  }
  EXPECT_THAT(Rejection([&] { ImportOnnx(dir_.Write("model", bytes), {}, {}, false); }),
              HasSubstr("not a whole ONNX model"));
}

TEST_F(ModelLimits, OnnxExportSize) {
  const auto conf = Parse<NetConf>(
      "input { shape: 65536 } layer { type: 'dense' dense_conf { num_output: 65536 } }");
  EXPECT_THAT(Rejection([&] { Export(Sketch(conf, {}).value(), {}, dir_ / "net.onnx"); }),
              HasSubstr("at least 17180131328 bytes, but ONNX's limit is 2147483647"));
  EXPECT_TRUE(std::filesystem::is_empty(dir_.path()));
}

TEST_F(ModelLimits, BareWeightsSize) {
  Net net = LinearNet({1}, 1);
  const std::string path = Hollow("weights", uint64_t{1} << 33U);
  for (const BareFormat format : {BareFormat::kNncombinatorText, BareFormat::kDopt}) {
    EXPECT_THAT(Rejection([&] { ReadBareWeights(path, format, &net); }),
                HasSubstr("the limit for the weights of this net is 1049600"));
  }
}

TEST_F(ModelLimits, ProblemsInOneMessage) {
  std::string text = kCaffeRelu;
  for (size_t i = 0; i < Obstacles::kProblemsShown + 7; ++i) text += fmt::format(" a{}: 1", i);
  EXPECT_THAT(CaffeRefusal(text), testing::EndsWith("a99 is not supported (line 1)\n  and 7 more"));
}

TEST_F(ModelLimits, ANameWithAZeroByteIsNoOtherFiles) {
  const std::string path = dir_.Write("file", "text") + '\0' + ".bak";
  EXPECT_THROW(ReadFile(path), InputError);
  EXPECT_THROW(WriteFile(path, "other"), InputError);
  EXPECT_EQ(dir_.Read("file"), "text");
}

}  // namespace
}  // namespace singa::test
