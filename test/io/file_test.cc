#include "io/file.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "io/fixtures.h"

namespace singa::test {
namespace {

namespace fs = std::filesystem;

auto FileCount(const TempDir& dir) { return std::distance(fs::directory_iterator(dir.path()), {}); }

TEST(File, ReadsAnyBytes) {
  const TempDir dir;
  const std::string bytes("a\0\r\n\xff", 5);
  EXPECT_EQ(ReadFile(dir.Write("a", bytes)), bytes);
  EXPECT_EQ(ReadFile(dir.Write("empty", "")), "");
}

TEST(File, SaysWhyItCannotRead) {
  const TempDir dir;
  EXPECT_EQ(Rejection([&] { ReadFile(dir / "none"); }), dir / "none" + ": no such file");
  EXPECT_THAT(Rejection([&] { ReadFile(dir.path()); }), HasSubstr("this is a folder"));
  EXPECT_THAT(Rejection([&] { ReadFile(dir.Write("a", "") + "/b"); }), HasSubstr("cannot be read"));
}

TEST(File, PassesThroughAPipe) {
  const TempDir dir;
  ASSERT_EQ(mkfifo((dir / "pipe").c_str(), 0600), 0);
  const std::string bytes(200'000, 'x');
  const std::jthread writer([&] { WriteFile(dir / "pipe", bytes); });
  EXPECT_EQ(ReadFile(dir / "pipe"), bytes);
  EXPECT_TRUE(fs::is_fifo(dir / "pipe"));
}

TEST(File, APipeIsReadNoFurtherThanItsLimit) {
  const TempDir dir;
  ASSERT_EQ(mkfifo((dir / "pipe").c_str(), 0600), 0);
  const std::jthread writer([&] { WriteFile(dir / "pipe", "eleven byte"); });
  EXPECT_THAT(Rejection([&] { ReadFile(dir / "pipe", {10, "a note"}); }),
              testing::HasSubstr("more bytes than the limit for a note, which is 10"));
}

TEST(AtomicWriter, ChangesNothingUntilCommit) {
  const TempDir dir;
  const std::string path = dir.Write("a", "old");
  AtomicWriter(path).Write("abandoned");
  EXPECT_EQ(FileCount(dir), 1);

  AtomicWriter writer(path);
  writer.Write("n");
  writer.Write("ew");
  EXPECT_EQ(dir.Read("a"), "old");
  writer.Commit();
  EXPECT_EQ(dir.Read("a"), "new");
  EXPECT_EQ(FileCount(dir), 1);
}

TEST(AtomicWriter, KeepsLinksAndPermissions) {
  const TempDir dir;
  const auto mode = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(dir.Write("real", "old"), mode);
  fs::create_symlink("real", dir / "link");
  WriteFile(dir / "link", "new");
  EXPECT_TRUE(fs::is_symlink(dir / "link"));
  EXPECT_EQ(dir.Read("real"), "new");
  EXPECT_EQ(fs::status(dir / "real").permissions(), mode);
}

TEST(AtomicWriter, RefusesABadPlace) {
  const TempDir dir;
  EXPECT_THAT(Rejection([&] { WriteFile(dir / "no/a", ""); }), HasSubstr("folder does not exist"));
  EXPECT_THAT(Rejection([&] { WriteFile(dir.path(), ""); }), HasSubstr("this is a folder"));
  EXPECT_THAT(Rejection([&] { WriteFile("", ""); }), HasSubstr("empty"));
}

TEST(AtomicWriter, AFailedWriteLeavesTheOldFile) {
  const TempDir dir;
  const std::string path = dir.Write("a", "old");
  // A limit on the size of files stands in for a full disk.
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  std::string message;
  try {
    WriteFile(path, std::string(1000, 'x'));
  } catch (const InputError&) {
    message = "blamed on the caller";
  } catch (const Error& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);

  EXPECT_THAT(message, HasSubstr(path + ": writing failed"));
  EXPECT_EQ(dir.Read("a"), "old");
  EXPECT_EQ(FileCount(dir), 1);
}

}  // namespace
}  // namespace singa::test
