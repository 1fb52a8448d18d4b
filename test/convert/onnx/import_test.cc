#include <cmath>

#include "convert/onnx/import_limits.h"
#include "io/file.h"
#include "io/fixtures.h"
#include "singa-like/io/model.h"
#include "singa-like/proto/onnx.pb.h"
#include "singa-like/train/interchange.h"
#include "support/source.h"

namespace singa::test {
namespace {

class OnnxImport : public testing::Test {
 protected:
  OnnxImport() { dir_.Write("zeros.bin", std::string(64, '\0')); }

  LoadedNet Load(const onnx::ModelProto& model, ImportOptions options = {}) const {
    if (options.format.empty()) options.format = "onnx-layers";
    return Import(dir_.Write("net.onnx", model.SerializeAsString()), options);
  }
  LoadedNet Sample(const std::string& name) const {
    return Load(Parse<onnx::ModelProto>(ReadFile(SourcePath("test/fuzz/samples/onnx/" + name))));
  }
  /// A graph from x, [N, 2], to y.
  static onnx::ModelProto Graph(const std::string& body) {
    return Parse<onnx::ModelProto>(R"(
        opset_import { version: 17 }
        graph { output { name: "y" }
                input { name: "x" type { tensor_type { elem_type: 1
                                                       shape { dim {} dim { dim_value: 2 } } } } })" +
                                   body + "}");
  }
  static std::string Op(const std::string& op, const std::string& inputs, const std::string& output,
                        const std::string& rest = "") {
    return fmt::format("node {{ op_type: '{}' input: [{}] output: '{}' {} }}", op, inputs, output,
                       rest);
  }
  static std::string Sizes(const std::string& name, const Shape& sizes) {
    return fmt::format("initializer {{ name: '{}' data_type: 7 dims: {} int64_data: {} }}", name,
                       sizes.size(), ToString(sizes));
  }
  /// Makes the constant "c".
  static std::string Zeros(const Shape& shape) {
    return Sizes("size", shape) + Op("ConstantOfShape", "'size'", "c");
  }
  static std::string External(const std::string& name, const std::string& location) {
    return fmt::format(
        "initializer {{ name: '{}' data_type: 1 dims: 16 data_location: EXTERNAL "
        "external_data {{ key: 'location' value: '{}' }} }}",
        name, location);
  }
  std::string Refusal(const std::string& body) const {
    return Rejection([&] { Load(Graph(body)); });
  }

  TempDir dir_;
};

TEST_F(OnnxImport, FoldsConstants) {
  // The rows of 2·[3, 5] are picked backwards, and a clip at 0 ends it.
  EXPECT_TRUE(Near(Sample("constants.txt").net.Predict(Tensor::From<float>({1, 4}, {1, 2, -3, 4})),
                   {10, 12, 0, 24}));
}

TEST_F(OnnxImport, SeesThroughShapesAndJoinsAMatMulWithItsBias) {
  const Net net = Sample("shapes.txt").net;
  const auto swish = [](double x) { return x / (1 + std::exp(-x)); };
  // The weight's rows are [1, 2], [3, 1], [2, 3] and those again, and the bias is [1, 2].
  EXPECT_TRUE(Near(net.Predict(Tensor::From<float>({1, 2, 3}, {1, 0, 0, 0, -1, 0})),
                   {swish(-1), swish(3)}, 1e-6));
  EXPECT_EQ(net.layers().size(), 2);
}

TEST_F(OnnxImport, CutsAndJoinsAndKeepsASecondOutput) {
  const Net net = Sample("pieces.txt").net;
  const Tensor x = Tensor::From<float>({1, 4, 2}, {-15, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_TRUE(Near(net.Predict(x), {-1, 6}, 1e-6));
  EXPECT_TRUE(Near(net.Predict(x, "z"), {-10, 8, 3, 4, 5, 6, 7, 8}));
}

TEST_F(OnnxImport, StacksRecurrentNodes) {
  const Net net = Sample("sequences.txt").net;
  EXPECT_EQ(net.conf().layer(0).rnn_conf().num_stacks(), 2);
  EXPECT_EQ(net.output_shape(), Shape{2});
}

TEST_F(OnnxImport, TakesClassNamesOnlyFromAnArrayOfStrings) {
  EXPECT_THAT(Sample("images.txt").info.class_name(), ElementsAre("a", "b", "c"));
  for (const std::string& value : {Copies("[", 100'000), std::string(R"(["a", 1])"),
                                   std::string(R"({"a": "b"})"), std::string(R"(["a", "b")")}) {
    const Warnings warnings;
    onnx::ModelProto model = Graph(Op("Relu", "'x'", "y"));
    model.add_metadata_props()->set_key("class_names");
    model.mutable_metadata_props(0)->set_value(value);
    EXPECT_THAT(Load(model).info.class_name(), IsEmpty());
    EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("not a JSON array of strings")));
  }
}

TEST_F(OnnxImport, RefusesANormalisationThatNeedsSamples) {
  const ImportOptions options = {.assignments = {"data.normalize=standard"}};
  EXPECT_THAT(Rejection([&] { Load(Graph(Op("Relu", "'x'", "y")), options); }),
              HasSubstr("no samples to fit"));
}

TEST_F(OnnxImport, RunsAnyOtherGraphAsOneLayer) {
  LoadedNet loaded =
      Load(Graph(Op("Neg", "'x'", "n") + Op("Max", "'x', 'n'", "y")), {.format = "onnx"});
  const Model model = Model::Of(std::move(loaded.net));
  const Tensor x = Tensor::From({1, 2}, std::vector{-3.0F, 2.0F});
  EXPECT_THAT(model.Run({{"x", x}}).at("y").ToVector<float>(), testing::ElementsAre(3, 2));
  EXPECT_THAT(model.Predict(x).ToVector<float>(), testing::ElementsAre(3, 2));
  EXPECT_THAT(Rejection([&] { model.Run({{"z", x}}); }),
              HasSubstr(R"(no input "z"; it takes "x")"));
}

TEST_F(OnnxImport, ComputesNoHugeConstantOfSuchAGraph) {
  const std::string sum = Op("ReduceSum", "'c'", "s") + Op("Add", "'x', 's'", "y");
  EXPECT_EQ(Load(Graph(Zeros({1 << 24, 1 << 24}) + sum), {.format = "onnx"}).net.output_shape(),
            Shape{2});
}

TEST_F(OnnxImport, ComputesNothingAlongTheAxesOfAnEmptyConstant) {
  const std::string empty =
      Zeros({0, uint64_t{1} << 40U}) + Op("Trilu", "'c'", "t") + Op("ReduceSum", "'t'", "s");
  EXPECT_EQ(Load(Graph(empty + Op("Add", "'x', 's'", "y")), {.format = "onnx"}).net.output_shape(),
            Shape{2});
}

TEST_F(OnnxImport, LimitsFunctionsThatCallThemselves) {
  onnx::ModelProto model = Graph(Op("F", "'x'", "y"));
  *model.add_functions() =
      Parse<onnx::FunctionProto>("name: 'F' input: 'a' output: 'b' " + Op("F", "'a'", "b"));
  EXPECT_THAT(Rejection([&] { Load(model); }), HasSubstr("deeper than the limit of 32"));
}

TEST_F(OnnxImport, LimitsNodes) {
  onnx::ModelProto model = Graph("");
  for (int i = 0; i <= onnx_import::kMaxNodes; ++i) model.mutable_graph()->add_node();
  EXPECT_THAT(Rejection([&] { Load(model); }), HasSubstr("100001 nodes, but the limit is 100000"));
}

TEST_F(OnnxImport, LimitsNames) {
  const std::string name(onnx_import::kMaxNameBytes + 1, 'a');
  const auto too_long = HasSubstr("16385 bytes, but the limit is 16384");
  EXPECT_THAT(Refusal(Op("Relu", "'x'", name)), too_long);
  EXPECT_THAT(Refusal(External("y", name)), too_long);
}

TEST_F(OnnxImport, LimitsListsAndAxes) {
  const auto too_many = HasSubstr("but the limit is 65536");
  EXPECT_THAT(Refusal(Op("Sum", Copies("'x',", onnx_import::kMaxListLength) + "'x'", "y")),
              too_many);
  const std::string integers = Op("Cast", "'c'", "i", "attribute { name: 'to' type: INT i: 7 }");
  EXPECT_THAT(Refusal(Zeros({65'537}) + integers + Op("Gather", "'c', 'i'", "y")), too_many);
  EXPECT_THAT(Refusal(Zeros({9}) + integers + Op("Reshape", "'x', 'i'", "y")),
              HasSubstr("9 axes, but the limit is 8"));
}

TEST_F(OnnxImport, LimitsSamples) {
  onnx::ModelProto model = Graph(Op("Concat", "'x', 'x'", "y"));
  auto& shape = *model.mutable_graph()->mutable_input(0)->mutable_type()->mutable_tensor_type();
  shape.mutable_shape()->add_dim()->set_dim_value(1 << 29);
  EXPECT_THAT(Rejection([&] { Load(model); }), HasSubstr("2147483647 values"));
}

TEST_F(OnnxImport, LimitsTheConstantsThatItMakes) {
  const auto too_large = HasSubstr("far more than the file holds; the limit is 4194");
  EXPECT_THAT(Refusal(Zeros({5'000'000}) + Op("Add", "'x', 'c'", "y")), too_large);
  EXPECT_THAT(Refusal(Zeros({0, 1 << 30, 1 << 30}) + Op("Add", "'x', 'c'", "y")), too_large);
}

TEST_F(OnnxImport, LimitsHowOftenConstantsAreRead) {
  EXPECT_THAT(Refusal(Zeros({1'000'000}) + Op("Sum", Copies("'c',", 70) + "'x'", "y")),
              HasSubstr("over and over; the limit is 67109888"));
}

TEST_F(OnnxImport, LimitsExternalData) {
  for (const std::string location : {"../zeros.bin", "a/../zeros.bin", ""})
    EXPECT_THAT(Refusal(External("y", location)), HasSubstr("in the model's own folder"));
  EXPECT_THAT(Refusal(External("y", dir_ / "zeros.bin")), HasSubstr("a leading /"));
  EXPECT_THAT(Refusal(Copies(External("y", "zeros.bin"), onnx_import::kMaxExternalReads + 1)),
              HasSubstr("more often than the limit of 8"));
}

}  // namespace
}  // namespace singa::test
