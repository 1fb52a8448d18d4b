#include "singa-like/io/snapshot.h"

#include <stdexcept>

#include "io/elements.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::HasSubstr;

// The files are spelt out in bytes, so that a reader and a writer cannot be wrong together.
class Snapshots : public testing::Test {
 protected:
  static std::string Record(const std::string& name, const std::string& array) {
    return "sg\1\0"s + EncodeLittleEndian(name.size(), 8) + name +
           EncodeLittleEndian(array.size(), 8) + array;
  }
  // The int32 values 1 to 6 in the shape [2, 3], with these fields for the layout.
  static std::string SixInts(const std::string& layout) {
    return "\x08\2\x08\3\x10\2" + layout + "\x32\6\1\2\3\4\5\6";
  }
  Tensor Read(const std::string& bytes) const {
    dir_.Write("in.bin", bytes);
    return Snapshot(dir_ / "in", Snapshot::kRead).Read("w");
  }

  TempDir dir_;
};

TEST_F(Snapshots, AreWrittenInSingasLayout) {
  {
    Snapshot out(dir_ / "out", Snapshot::kWrite);
    out.Write("w", Transpose(Tensor::From<int32_t>({3, 2}, {1, 4, 2, 5, 3, 6})));
    out.Write("b", Tensor::From<float>({1}, {2}));
    out.Write("d", Tensor::From<double>({}, {2}));
    EXPECT_THAT(Rejection([&] { out.Write("b", Tensor({1})); }), HasSubstr("already"));
    EXPECT_THAT(Rejection([&] { out.Write("u", Tensor({1}, kUChar)); }), HasSubstr("uint8"));
    EXPECT_THROW(out.Read(), InputError);
  }
  EXPECT_EQ(dir_.Read("out.bin"), Record("w", SixInts("\x18\3\x18\1")) +
                                      Record("b", "\x08\1\x10\0\x18\1\x22\4\0\0\0\x40"s) +
                                      Record("d", "\x08\1\x10\4\x18\1\x2a\x08\0\0\0\0\0\0\0\x40"s));
  EXPECT_THAT(dir_.Read("out.desc"),
              HasSubstr("\nparameter name: w\tdata type: 2\tdim: 2\tshape: 2 3\n"));

  Snapshot in(dir_ / "out", Snapshot::kRead);
  EXPECT_EQ(in.ReadShape(),
            (std::vector<std::pair<std::string, Shape>>{{"b", {1}}, {"d", {1}}, {"w", {2, 3}}}));
  EXPECT_EQ(*in.Read("b").data<float>(), 2);
  EXPECT_EQ(*in.Read("d").data<double>(), 2);
  EXPECT_THAT(Rejection([&] { in.Read("x"); }), HasSubstr("no tensor \"x\""));
  EXPECT_THROW(in.Write("x", Tensor({1})), InputError);
}

TEST_F(Snapshots, StayAsTheyWereIfWritingIsCutShort) {
  dir_.Write("out.bin", "earlier");
  const auto fail = [&] {
    Snapshot out(dir_ / "out", Snapshot::kWrite);
    out.Write("w", Tensor({1}));
    throw std::runtime_error("stopped");
  };
  EXPECT_THROW(fail(), std::runtime_error);
  EXPECT_EQ(dir_.Read("out.bin"), "earlier");
}

TEST_F(Snapshots, AreReadWithStridesOrTheOlderFlag) {
  for (const std::string& layout : {""s, "\x18\0"s, "\x18\3\x18\1"s})
    EXPECT_TRUE(Near(Read(Record("w", SixInts(layout))), {1, 2, 3, 4, 5, 6}));
  for (const std::string& layout : {"\x18\1"s, "\x18\1\x18\2"s})
    EXPECT_TRUE(Near(Read(Record("w", SixInts(layout))), {1, 3, 5, 2, 4, 6}));
  dir_.Write("old.model", Record("w", SixInts("")));
  EXPECT_EQ(Snapshot(dir_ / "old", Snapshot::kRead).ReadShape("w"), (Shape{2, 3}));
}

TEST_F(Snapshots, NameWhatIsWrongWithAFile) {
  const std::string good = Record("w", SixInts(""));
  const std::string billions = "\x08\xff\xff\xff\xff\x0f";
  for (const auto& [bytes, problem] : std::vector<std::pair<std::string, std::string>>{
           {"PK\3\4", "not one of SINGA's"},
           {good + "junk", "at byte 35"},
           {good + good, "twice"},
           {"sg\1\0"s + std::string(8, '\xff'), "a name claims"},
           {Record("w", "\x22\x7f"), "damaged"},
           {Record("w", billions + billions), "0 values for the shape"},
           {Record("w", "\x08\1\x10\1"), "data type is 1"},
           {Record("w", SixInts("\x18\x09\x18\1")), "strides [9, 1]"}}) {
    EXPECT_THAT(Rejection([&] { Read(bytes); }), AllOf(HasSubstr("in.bin"), HasSubstr(problem)));
  }
  for (size_t size = 1; size < good.size(); ++size)
    EXPECT_THAT(Rejection([&] { Read(good.substr(0, size)); }), HasSubstr("cut short"));
}

}  // namespace
}  // namespace singa::test
