#include "convert/bare_weights.h"

#include <algorithm>
#include <bit>
#include <map>

#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* kBareNet = R"(input { shape: 2 }
  layer { name: 'a' type: 'dense' dense_conf { num_output: 2 } } layer { type: 'relu' }
  layer { name: 'b' type: 'bias' })";

template <class T>
std::string BareBytes(const std::vector<T>& values, bool big_endian) {
  std::string bytes;
  for (const T value : values) {
    auto raw = std::bit_cast<std::array<char, sizeof(T)>>(value);
    if (big_endian) std::ranges::reverse(raw);
    bytes.append(raw.data(), raw.size());
  }
  return bytes;
}

class BareWeights : public testing::Test {
 protected:
  Net Read(const std::string& conf, BareFormat format, const std::string& bytes,
           DataType type = kFloat32) const {
    Net net(Parse<NetConf>(conf), {.data_type = type});
    ReadBareWeights(dir_.Write("weights", bytes), format, &net);
    return net;
  }
  std::string Written(const Net& net, BareFormat format) const {
    WriteBareWeights(net, format, dir_ / "out");
    return dir_.Read("out");
  }

  TempDir dir_;
};

TEST_F(BareWeights, TakeNncombinatorsTextWithItsMarkerAnywhere) {
  for (const char* text : {"#layer\n1 2 \n3 4 \n5 6 #layer\n0.1 0.00000001 ",
                           "\xEF\xBB\xBF#layer 1 2 # a note\r\n3 4 5 6#layer\r\n.1\t1e-8"}) {
    const Net net = Read(kBareNet, BareFormat::kNncombinatorText, text);
    EXPECT_TRUE(Near(net.Predict(Tensor::From<float>({1, 2}, {10, 100})), {531.1, 642}, 1e-7));
    EXPECT_EQ(Written(net, BareFormat::kNncombinatorText),
              "#layer\n1 2 \n3 4 \n5 6 \n#layer\n0.1 0.00000001 \n");
  }
}

TEST_F(BareWeights, TakeNncombinatorsBinaryInBothTypes) {
  const auto check = [&]<class T>(T) {
    const std::string bytes = BareBytes<T>({1, 2, 3, 4, 5, 6, static_cast<T>(0.1), 8}, true);
    const Net net = Read(kBareNet, BareFormat::kNncombinatorBinary, bytes, kDataTypeOf<T>);
    EXPECT_TRUE(Near(net.params()[0].value, {3, 4, 5, 6}));
    EXPECT_EQ(Written(net, BareFormat::kNncombinatorBinary), bytes);
    const Net again = Read(kBareNet, BareFormat::kNncombinatorText,
                           Written(net, BareFormat::kNncombinatorText), kDataTypeOf<T>);
    EXPECT_EQ(Written(again, BareFormat::kNncombinatorBinary), bytes);
  };
  check(float{});
  check(double{});
}

TEST_F(BareWeights, TakeDoptsMirroredFiltersAndTransposedMatrices) {
  const Net net = Read(
      R"(input { shape: [1, 2, 2] } layer { type: 'batchnorm' }
      layer { type: 'convolution' convolution_conf { num_output: 2 kernel_size: 2 bias_term: false } }
      layer { type: 'dense' dense_conf { num_output: 2 } })",
      BareFormat::kDopt,
      BareBytes<float>({1, 2, 3, 4, 11, 12, 13, 14, 21, 22, 23, 24, 5, 6, 7, 8, 9, 10}, false));
  const std::vector<NetParam> params = net.params();
  EXPECT_TRUE(Near(params[3].value, {4}));
  EXPECT_TRUE(Near(params[4].value, {14, 13, 12, 11, 24, 23, 22, 21}));
  EXPECT_TRUE(Near(params[5].value, {5, 7, 6, 8}));
  EXPECT_TRUE(Near(params[6].value, {9, 10}));
}

class DoptBranches : public BareWeights {
 protected:
  static std::string Conv(const char* name, const char* input, int kernel = 1) {
    return fmt::format(
        "layer {{ name: '{}' input: '{}' type: 'convolution' convolution_conf {{ num_output: 1 "
        "kernel_size: {} pad: {} bias_term: false }} }}",
        name, input, kernel, kernel / 2);
  }
  static std::string Join(const char* a, const char* b, const char* type = "add") {
    return fmt::format("layer {{ name: 'join' type: '{}' input: '{}' input: '{}' }}", type, a, b);
  }
  // Each layer's first value.
  std::map<std::string, double> Loaded(const std::string& layers,
                                       const std::vector<float>& file) const {
    const Net net =
        Read("input { shape: [1, 2, 2] }" + layers, BareFormat::kDopt, BareBytes(file, false));
    std::map<std::string, double> first;
    for (const auto& layer : net.layers()) {
      if (!layer->param_values().empty())
        first[layer->name()] = layer->param_values()[0].ToVector<float>()[0];
    }
    return first;
  }
  using Firsts = std::map<std::string, double>;
};

TEST_F(DoptBranches, TheMainBranchComesFirstHoweverTheJobIsWritten) {
  const std::string a = Conv("a", "stem");
  const std::string b = Conv("b", "a");
  const std::string skip = Conv("skip", "stem");
  const std::vector<std::string> listings = {a + b + skip, skip + a + b, a + skip + b};
  for (const std::string& block : listings) {
    for (const std::string& join : {Join("b", "skip"), Join("skip", "b")}) {
      const Warnings warnings;
      const std::string job =
          fmt::format("{}{}{}{}", Conv("stem", "data"), block, join, Conv("head", "join"));
      EXPECT_EQ(Loaded(job, {1, 2, 3, 4, 5}),
                (Firsts{{"stem", 1}, {"a", 2}, {"b", 3}, {"skip", 4}, {"head", 5}}));
      EXPECT_EQ(warnings.messages().size(), block == listings[0] ? 0 : 1);
    }
  }
  const Warnings reordered;
  EXPECT_EQ(Loaded(Conv("skip", "data") + Conv("wide", "data", 3) + Join("skip", "wide"),
                   {1, 1, 1, 1, 1, 1, 1, 1, 1, 2}),
            (Firsts{{"wide", 1}, {"skip", 2}}));
}

TEST_F(DoptBranches, OthersFollowTheJoinsInputsOrAreRefused) {
  const std::string twins = Conv("a", "data") + Conv("b", "data");
  const Warnings reordered;
  EXPECT_EQ(Loaded(twins + Join("a", "b"), {1, 2}), (Firsts{{"a", 1}, {"b", 2}}));
  EXPECT_EQ(Loaded(twins + Join("b", "a", "concat"), {1, 2}), (Firsts{{"b", 1}, {"a", 2}}));
  EXPECT_EQ(Loaded(twins + Conv("c", "b") + Join("a", "c", "concat"), {1, 2, 3}),
            (Firsts{{"a", 1}, {"b", 2}, {"c", 3}}));
  EXPECT_EQ(Loaded(Conv("a", "data") + Conv("b", "a") + Join("b", "a"), {1, 2}),
            (Firsts{{"a", 1}, {"b", 2}}));
  EXPECT_THAT(Rejection([&] { Loaded(twins + Join("b", "a"), {1, 2}); }),
              HasSubstr("cannot tell whether dopt saved \"b\" or \"a\" first"));
}

TEST_F(DoptBranches, VariancesShowAFileThatIsInTheJobsOrderOrInNone) {
  const std::string job = Conv("skip", "data") + Conv("a", "data") +
                          "layer { name: 'bn' type: 'batchnorm' }" + Conv("b", "bn") +
                          Join("skip", "b");
  EXPECT_EQ(Loaded(job, {1, 2, 3, 0, -1, 1, 4}),
            (Firsts{{"skip", 1}, {"a", 2}, {"bn", 3}, {"b", 4}}));
  EXPECT_THAT(Rejection([&] { Loaded(job, {1, 2, 3, 0, -1, -1, 4}); }),
              HasSubstr("negative variance"));
}

TEST_F(BareWeights, RefuseWhatDoesNotFit) {
  const auto text = [&](const std::string& bytes, const std::string& conf = kBareNet) {
    return Rejection([&] { Read(conf, BareFormat::kNncombinatorText, bytes); });
  };
  EXPECT_THAT(text("1 2 3"), HasSubstr("holds 3 values, but the net needs 8"));
  EXPECT_THAT(text("1 2 3 4 5 6 7 8 9"), HasSubstr("holds 9 values, but the net needs 8"));
  EXPECT_THAT(text("1 2\n3 4,5"),
              HasSubstr("line 2: expected a finite float32 number, got \"4,5\""));
  EXPECT_THAT(text("NaN"), HasSubstr("finite"));
  EXPECT_THAT(text("1 2 3 #layer 4 5 6 7 8"), HasSubstr("starts within the net's \"a\""));
  EXPECT_THAT(text("1 2",
                   "input { shape: 1 } layer { type: 'dense' dense_conf { num_output: 1 bias_term: "
                   "false } }"),
              HasSubstr("has a bias"));
  EXPECT_THAT(text("", "input { shape: 1 } layer { type: 'prelu' } layer { type: 'scale' }"),
              AllOf(HasSubstr("no prelu layer"), HasSubstr("no scale layer")));
  const std::string wide = BareBytes(std::vector<double>(8), true);
  EXPECT_THAT(Rejection([&] { Read(kBareNet, BareFormat::kNncombinatorBinary, wide); }),
              AllOf(HasSubstr("holds 16 values, but the net needs 8"),
                    HasSubstr("precision to \"float64\"")));
  EXPECT_THAT(
      Rejection([&] { Read(kBareNet, BareFormat::kNncombinatorBinary, wide.substr(0, 31)); }),
      HasSubstr("ends within a value"));
}

}  // namespace
}  // namespace singa::test
