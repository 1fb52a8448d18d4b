#include "io/safetensors.h"

#include <cmath>
#include <limits>

#include "io/fixtures.h"

namespace singa::test {
namespace {

template <class T>
Tensor ReadVector(const std::string& dtype, const std::vector<T>& values) {
  const std::string file =
      SafetensorsFile(fmt::format(R"({{"t":{{"dtype":"{}","shape":[{}],"data_offsets":[0,{}]}}}})",
                                  dtype, values.size(), values.size() * sizeof(T)),
                      BytesOf(values));
  const Safetensors parsed(ByteSource::Of(file));
  return parsed.Read(parsed.entries().at("t"));
}

TEST(Safetensors, WritesTheFormat) {
  std::string file;
  WriteSafetensors({{"b", Transpose(Counting({2, 2}))}, {"a", Tensor(Shape{0}, kFloat64)}},
                   {{"k", "v"}}, [&](std::string_view bytes) { file += bytes; });
  EXPECT_EQ(file, SafetensorsFile(R"({"__metadata__":{"k":"v"},)"
                                  R"("a":{"data_offsets":[0,0],"dtype":"F64","shape":[0]},)"
                                  R"("b":{"data_offsets":[0,16],"dtype":"F32","shape":[2,2]}} )",
                                  BytesOf<float>({0, 2, 1, 3})));
  const Safetensors parsed(ByteSource::Of(file));
  EXPECT_EQ(parsed.metadata(), (Metadata{{"k", "v"}}));
  EXPECT_EQ(parsed.Read(parsed.entries().at("a")).shape(), Shape{0});
}

TEST(Safetensors, ReadsHalfPrecisionAndIntegers) {
  const double inf = std::numeric_limits<double>::infinity();
  EXPECT_TRUE(Near(ReadVector<uint16_t>("F16", {0x3C00, 0xC100, 0x7BFF, 1, 0x400, 0xFC00, 0x7E00}),
                   {1, -2.5, 65504, 0x1p-24, 0x1p-14, -inf, std::nan("")}));
  EXPECT_TRUE(Near(ReadVector<uint16_t>("BF16", {0x3F80, 0xC049}), {1, -3.140625}));
  EXPECT_TRUE(Near(ReadVector<int64_t>("I64", {-5, 1LL << 40}), {-5, 0x1p40}));
  EXPECT_TRUE(Near(ReadVector<int8_t>("I8", {-128, 7}), {-128, 7}));
  EXPECT_TRUE(Near(ReadVector<double>("F64", {0.1, -3}), {0.1, -3}));
}

TEST(Safetensors, RefusesEveryLie) {
  const auto entry = [](const char* shape, const char* offsets, const char* dtype = "F32") {
    return fmt::format(R"({{"dtype":"{}","shape":{},"data_offsets":{}}})", dtype, shape, offsets);
  };
  const auto one = [](const std::string& value) { return R"({"a":)" + value + "}"; };
  const std::string good = entry("[2]", "[0,8]");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {one(entry("[3]", "[0,8]")), "takes 12 bytes"},
      {one(entry("[3]", "[0,12]")), "at least 12 bytes of data, but there are 8"},
      {one(entry("[1]", "[0,4]")), "too long"},
      {one(entry("[1]", "[4,8]")), "starts at byte"},
      {one(entry("[2]", "[8,0]")), "data_offsets are [8, 0]"},
      {one(entry("[2]", "[0,8,8]")), "data_offsets are"},
      {one(entry("[-2]", "[0,8]")), "whole numbers"},
      {one(entry("[2.0]", "[0,8]")), "whole numbers"},
      {one(entry("2", "[0,8]")), "whole numbers"},
      {one(entry("[4611686018427387906]", "[0,8]")), "too large"},
      {one(entry("[0,4294967296,4294967296]", "[0,0]")), "too large"},
      {one(entry("[1,1,1,1,1,1,1,1,2]", "[0,8]")), "9 axes"},
      {one(entry("[8]", "[0,8]", "F8_E4M3")), "\"F8_E4M3\" is not supported"},
      {one(entry("[[2]]", "[0,8]")), "nested"},
      {one("7"), "\"dtype\" is missing"},
      {one(good + R"(,"b":)" + good), "starts at byte"},
      {one(good + R"(,"a":)" + good), "twice"},
      {one(good + R"(,"__metadata__":{"k":1})"), "must be text"},
      {one(good + R"(,"__metadata__":[])"), "must be a JSON object"},
      {one(good + ",\"\xff\":1"), "not valid JSON"},
      {one(good) + "x", "not valid JSON"},
      {one(good) + '\0', "zero byte"},
      {"[]", "not a safetensors file"},
  };
  for (const auto& [header, message] : cases) {
    const std::string file = SafetensorsFile(header, std::string(8, '\0'));
    EXPECT_THAT(Rejection([&] { Safetensors{ByteSource::Of(file)}; }), HasSubstr(message))
        << header;
  }
  const auto refusal = [](const std::string& file) {
    return Rejection([&] { Safetensors{ByteSource::Of(file)}; });
  };
  EXPECT_THAT(refusal(BytesOf<uint64_t>({~0ULL}) + "{}"), HasSubstr("above the limit"));
  EXPECT_THAT(refusal(BytesOf<uint64_t>({99}) + "{}"), HasSubstr("107 bytes, but there are 10"));
  EXPECT_THAT(refusal("PK\3\4 and so on"), HasSubstr("torch.save"));
  EXPECT_THAT(refusal(""), HasSubstr("only 0 bytes"));
}

}  // namespace
}  // namespace singa::test
