// Disks that are full, folders that cannot be written, and files that have been damaged.
#include <linux/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "cli/faults.h"

namespace singa::test {
namespace {

class FullDisk : public Fault {
 protected:
  /// No file may grow beyond `bytes`, rounded down to blocks.
  Outcome RunWithRoom(size_t bytes, Arguments call) const {
    const std::string script =
        fmt::format(R"(printf $$ > pid; ulimit -f {}; exec "$@")", bytes / 512);
    call.insert(call.begin(), {"/bin/sh", "-c", script, "sh", Beside("singa-like")});
    Outcome outcome = Spawn(call);
    // With under 1 KiB, Clang's OpenMP leaves this empty, and crashes the next process of that ID.
    std::filesystem::remove(
        fmt::format("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", dir_.Read("pid"), getuid()));
    return outcome;
  }
};

TEST_F(FullDisk, DuringTheCheckpoint) {
  const Files before = FilesIn("run");
  ExpectFailure(RunWithRoom(dir_.Read(kCheckpoint).size() - 1, Training("--overwrite")), 1,
                {"run/checkpoint.safetensors: writing failed", "are whole"});
  EXPECT_TRUE(FilesIn("run") == before);
  ExpectResumes();
}

TEST_F(FullDisk, DuringTheModel) {
  const Files before = FilesIn("run");
  // Resuming starts by writing the checkpoint's model again.
  ExpectFailure(RunWithRoom(dir_.Read(kModel).size() - 1, Training("--resume")), 1,
                {"run/model.safetensors: writing failed", "--resume goes on"});
  EXPECT_TRUE(FilesIn("run") == before);
  ExpectResumes();
}

TEST_F(FullDisk, DuringTheMetrics) {
  std::filesystem::remove(dir_ / "run/metrics.csv");
  std::filesystem::create_symlink("/dev/full", dir_ / "run/metrics.csv");
  ExpectFailure(Run(Training("--resume")), 1,
                {"run/metrics.csv: writing failed: No space left on device", "--resume goes on"});
  std::filesystem::remove(dir_ / "run/metrics.csv");
  ExpectResumes();
}

TEST_F(FullDisk, DuringTheReport) {
  const std::string report = dir_.Read("run/report.html");
  ExpectFailure(RunWithRoom(dir_.Read(kCheckpoint).size() + 1024, Training("--resume")), 1,
                {"run/report.html: writing failed", "--resume goes on"});
  EXPECT_TRUE(dir_.Read("run/report.html") == report);
  EXPECT_EQ(FilesIn("run").size(), 4);
  ExpectResumes();
}

TEST_F(FullDisk, BeforeTraining) {
  std::filesystem::remove(dir_ / kCheckpoint);
  std::filesystem::create_symlink("/dev/full", dir_ / kCheckpoint);
  std::filesystem::remove(dir_ / "train.npy");
  ExpectFailure(Run(Training("--overwrite")), 1, {"No space left on device"});
}

TEST_F(FullDisk, DuringPredictExportImportAndInit) {
  dir_.Write("out/file", "earlier");
  for (const Arguments& call : WritingCalls("out/file")) {
    SCOPED_TRACE(testing::PrintToString(call));
    ExpectFailure(RunWithRoom(512, call), 1, {"out/file: writing failed"});
    EXPECT_EQ(FilesIn("out"), (Files{{"file", "earlier"}}));
  }
  for (const Arguments& call : WritingCalls("/dev/full"))
    ExpectFailure(Run(call), 1, {"/dev/full: writing failed: No space left on device"});
}

/// The data is gone, so a message about the folder shows that it was tried first.
class UnwritableFolder : public Fault {
 protected:
  UnwritableFolder() {
    std::filesystem::remove(dir_ / "train.npy");
    std::filesystem::remove(dir_ / "rows.csv");
  }
  ~UnwritableFolder() override {
    std::filesystem::permissions(dir_ / "run", std::filesystem::perms::owner_all);
  }
};

TEST_F(UnwritableFolder, BelowAFileOrWithTooLongAName) {
  for (const std::string& out : Arguments{"test.npy", "test.npy/a/b", std::string(300, 'x')})
    ExpectFailure(Run({"train", "job.prototxt", "--out", out}), 2, {out + ": cannot create"});
  for (const Arguments& call : WritingCalls("none/file"))
    ExpectFailure(Run(call), 2, {"none/file: cannot be written: its folder does not exist"});
}

TEST_F(UnwritableFolder, WithoutPermission) {
  const Files before = FilesIn("run");
  using std::filesystem::perms;
  std::filesystem::permissions(dir_ / "run", perms::owner_read | perms::owner_exec);
  bool bound = false;
  // Root may write anywhere, unless the thread that starts the program has given that up.
  std::thread([&] {
    bound = geteuid() != 0 || prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) == 0;
    if (!bound) return;
    ExpectFailure(Run(Training("--overwrite")), 2, {"run/", "Permission denied"});
    ExpectFailure(Run({"train", "job.prototxt", "--out", "run/a/b"}), 2,
                  {"run/a/b: cannot create", "Permission denied"});
    for (const Arguments& call : WritingCalls("run/file"))
      ExpectFailure(Run(call), 2, {"run/file: cannot be written: Permission denied"});
  }).join();
  if (!bound) GTEST_SKIP() << "permissions do not bind this user";
  EXPECT_TRUE(FilesIn("run") == before);
}

class FlippedByte : public Fault {
 protected:
  /// Calls check() with one bit changed: in the header's length, the net, and the last value.
  void WithEachFlip(const std::string& file, const std::function<void()>& check) const {
    const std::string whole = dir_.Read(file);
    for (const size_t place : {size_t{1}, whole.find("kernel_size: 3") + 13, whole.size() - 4}) {
      SCOPED_TRACE(place);
      std::string damaged = whole;
      damaged.at(place) ^= 1;
      dir_.Write(file, damaged);
      const Files before = FilesIn("run");
      check();
      EXPECT_TRUE(FilesIn("run") == before);
    }
  }
};

TEST_F(FlippedByte, InAModel) {
  WithEachFlip(kModel, [&] {
    for (const Arguments& call : std::vector<Arguments>{
             {"predict", kModel, "test.npy"},
             {"eval", kModel, "test.npy", "--labels", "test_labels.npy"},
             {"summary", kModel},
             {"export", kModel, "--out", "run/model.onnx"},
             {"import", "job.prototxt", "--weights", kModel, "--out", "run/other.safetensors"},
             Training("--overwrite", {std::string("init_from=") + kModel})}) {
      ExpectFailure(Run(call), 2, {kModel});
    }
  });
}

TEST_F(FlippedByte, InACheckpoint) {
  WithEachFlip(kCheckpoint, [&] { ExpectFailure(Run(Training("--resume")), 2, {kCheckpoint}); });
  ExpectFailure(Run(Training("--resume")), 2, {"is damaged"});
}

}  // namespace
}  // namespace singa::test
