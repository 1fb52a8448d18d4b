#include "data/array/file.h"

#include <algorithm>
#include <limits>

#include "io/fixtures.h"
#include "support/gzip.h"

namespace singa::test {
namespace {

template <class T>
std::string BigEndian(std::vector<T> values) {
  std::reverse(values.begin(), values.end());
  const std::string bytes = BytesOf(values);
  return {bytes.rbegin(), bytes.rend()};
}

std::string Idx(char type, const std::vector<uint32_t>& shape, const std::string& data) {
  return std::string{0, 0, type, static_cast<char>(shape.size())} + BigEndian(shape) + data;
}

std::string NpyWith(const std::string& header, const std::string& data, char version = 1) {
  return "\x93NUMPY" + std::string{version, 0} +
         BytesOf<uint64_t>({header.size()}).substr(0, version == 1 ? 2 : 4) + header + data;
}

std::string Npy(const std::string& descr, const std::string& shape, const std::string& data) {
  return NpyWith(
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}\n", descr, shape),
      data);
}

class ArrayFile : public testing::Test {
 protected:
  Tensor Read(const std::string& bytes) const { return ReadArray(dir_.Write("array", bytes)); }
  std::string Refusal(const std::string& bytes) const {
    return Rejection([&] { Read(bytes); });
  }
  void ExpectValues(const std::string& bytes, DataType type,
                    const std::vector<double>& values) const {
    const Tensor array = Read(bytes);
    EXPECT_EQ(array.data_type(), type);
    EXPECT_TRUE(Near(array, values));
  }
  template <class T>
  void ExpectNpy(const std::string& code, DataType type, const std::vector<T>& values) const {
    SCOPED_TRACE(code);
    const std::string shape = fmt::format("({},)", values.size());
    const std::vector<double> expected(values.begin(), values.end());
    ExpectValues(Npy("<" + code, shape, BytesOf(values)), type, expected);
    ExpectValues(Npy(">" + code, shape, BigEndian(values)), type, expected);
  }

  TempDir dir_;
};

TEST_F(ArrayFile, ReadsEveryIdxType) {
  ExpectValues(Idx(0x08, {2}, "\x01\xff"), kUChar, {1, 255});
  ExpectValues(Idx(0x09, {2}, "\x01\xff"), kInt, {1, -1});
  ExpectValues(Idx(0x0B, {2}, BigEndian<int16_t>({258, -3})), kInt, {258, -3});
  ExpectValues(Idx(0x0C, {2}, BigEndian<int32_t>({70000, -3})), kInt, {70000, -3});
  ExpectValues(Idx(0x0D, {2}, BigEndian<float>({1.5, -3})), kFloat32, {1.5, -3});
  ExpectValues(Idx(0x0E, {2}, BigEndian<double>({0.1, -3})), kFloat64, {0.1, -3});
  EXPECT_EQ(Read(Idx(0x08, {1, 2, 3}, "abcdef")).shape(), (Shape{1, 2, 3}));
}

TEST_F(ArrayFile, ReadsEveryNpyTypeExactlyInBothByteOrders) {
  ExpectNpy<uint8_t>("u1", kUChar, {0, 255});
  ExpectNpy<int8_t>("i1", kInt, {-128, 127});
  ExpectNpy<uint16_t>("u2", kInt, {1, 65535});
  ExpectNpy<int16_t>("i2", kInt, {-32768, 258});
  ExpectNpy<int32_t>("i4", kInt, {-2147483647, 258});
  ExpectNpy<uint32_t>("u4", kInt, {1, 2147483647});
  ExpectNpy<uint32_t>("u4", kFloat64, {1, 4294967295});
  ExpectNpy<int64_t>("i8", kInt, {-2147483648, 9});
  ExpectNpy<int64_t>("i8", kFloat64, {-2147483649, std::numeric_limits<int64_t>::min()});
  ExpectNpy<uint64_t>("u8", kFloat64, {3, 1ULL << 63});
  ExpectNpy<float>("f4", kFloat32, {0.1F, -3});
  ExpectNpy<double>("f8", kFloat64, {0.1, -1e300});
  ExpectValues(Npy("|b1", "(3,)", {0, 1, 2}), kUChar, {0, 1, 1});
  ExpectValues(Npy(">f2", "(2,)", BigEndian<uint16_t>({0x3C00, 0xC100})), kFloat32, {1, -2.5});

  std::vector<int64_t> late(70'000, 5);  // Turns to float64 after the first piece.
  late.back() = 1LL << 40;
  ExpectNpy("i8", kFloat64, late);
  for (const uint64_t value : {(1ULL << 53) + 1, ~0ULL}) {
    EXPECT_THAT(Refusal(Npy("<u8", "(1,)", BytesOf<uint64_t>({value}))),
                HasSubstr(std::to_string(value)));
  }
}

TEST_F(ArrayFile, ReadsEveryFormOfNpyHeader) {
  const std::string header = R"({"shape":(2L, 1,3 ) ,'fortran_order' : True,'descr':'u1'}  )";
  for (const char version : {'\1', '\2', '\3'}) {
    const Tensor array = Read(NpyWith(header, {0, 3, 1, 4, 2, 5}, version));
    EXPECT_TRUE(Near(array, Counting({2, 1, 3})));
    EXPECT_TRUE(array.is_contiguous());
  }
  EXPECT_EQ(Read(Npy("|u1", "()", "a")).Item(), 'a');
  EXPECT_EQ(Read(Npy("<i8", "(0, 3)", "")).shape(), (Shape{0, 3}));
}

TEST_F(ArrayFile, ReadsGzipInOneOrSeveralMembers) {
  std::vector<int32_t> values(100'000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int32_t>(i * i % 1'000'003);
  const std::vector<double> expected(values.begin(), values.end());
  const std::string file = Npy("<i4", "(100000,)", BytesOf(values));
  ExpectValues(Gzip(file), kInt, expected);
  ExpectValues(Gzip(file.substr(0, 20)) + Gzip(file.substr(20)), kInt, expected);
  ExpectValues(Gzip(Idx(0x08, {2}, "ab")), kUChar, {'a', 'b'});
}

TEST_F(ArrayFile, AWrongSizeIsRefusedWithBothSizes) {
  for (const bool packed : {false, true}) {
    const auto refusal = [&](const std::string& file) {
      return Refusal(packed ? Gzip(file) : file);
    };
    EXPECT_THAT(refusal(Idx(0x08, {4}, "abc")),
                AllOf(HasSubstr(dir_ / "array" + ": is cut short"),
                      HasSubstr("needs 12 bytes, but there are 11")));
    EXPECT_THAT(refusal(Idx(0x08, {4}, "abcde")),
                AllOf(HasSubstr("too long"), HasSubstr("needs 12 bytes, but there are 13")));
    // The size that this claims has the same low 32 bits as the true one.
    EXPECT_THAT(refusal(Idx(0x08, {1U << 25, 1U << 25}, "")),
                HasSubstr(packed ? "cannot hold that many" : "but there are 12"));
    EXPECT_THAT(refusal(Idx(0x0E, {~0U, ~0U, ~0U}, "")), HasSubstr("too large"));
  }
}

TEST_F(ArrayFile, EveryCutIsRefused) {
  const std::string npy = Npy("<i2", "(2, 2)", "abcdefgh");
  for (const std::string& file : {npy, Gzip(npy), Idx(0x08, {2, 2}, "abcd")}) {
    for (size_t size = 0; size < file.size(); ++size) {
      EXPECT_THROW(Read(file.substr(0, size)), InputError) << size;
    }
  }
}

TEST_F(ArrayFile, SaysWhatItCannotRead) {
  std::string damaged = Gzip(Idx(0x08, {4}, "abcd"));
  damaged[damaged.size() - 6] ^= 1;
  EXPECT_THAT(Refusal(damaged), HasSubstr("gzip data is damaged"));
  EXPECT_THAT(Refusal("a,b\n1,2\n"), HasSubstr("neither an IDX nor a .npy"));
  EXPECT_THAT(Refusal("PK\3\4...."), HasSubstr(".npz"));
  EXPECT_THAT(Refusal(NpyWith("{}", "", 4)), HasSubstr("version 4.0"));
  EXPECT_THAT(Refusal(Npy("<c8", "(1,)", "12345678")), HasSubstr("'<c8'"));
  EXPECT_THAT(Refusal(Npy("|O", "(1,)", "")), HasSubstr("'|O'"));
  EXPECT_THAT(Refusal(NpyWith("{'descr': [('a', '<f4')]}", "")), HasSubstr("named fields"));
  EXPECT_THAT(Refusal(NpyWith("{'descr': '<f4'}", "1234")), HasSubstr("fortran_order and shape"));
  for (const char* shape : {"(-1,)", "(1 1)", "(99999999999999999999,)", "(1,), 'shape': (1,)"}) {
    EXPECT_THAT(Refusal(Npy("|u1", shape, "a")), HasSubstr("header is damaged")) << shape;
  }
}

TEST_F(ArrayFile, WritesNpy) {
  WriteNpy(dir_ / "out", Tensor::From<float>({2}, {1, 2}));
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(dir_.Read("out"), NpyWith(header + "\n", BytesOf<float>({1, 2})));

  for (const DataType type : {kUChar, kInt, kFloat32, kFloat64}) {
    for (const Tensor& x :
         {Transpose(Counting({2, 3, 4}, type)), Counting({}, type), Counting({0, 2}, type)}) {
      WriteNpy(dir_ / "out", x);
      const Tensor read = ReadArray(dir_ / "out");
      EXPECT_TRUE(Near(read, x));
      EXPECT_EQ(read.data_type(), type);
    }
  }
}

}  // namespace
}  // namespace singa::test
