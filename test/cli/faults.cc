#include "cli/faults.h"

#include <filesystem>

namespace singa::test {

Fault::Fault() {
  EditJob("device:", "threads: 1 device:");
  dir_.Write("rows.csv", "size,label\n1.5,a\n2.5,a\n7.5,b\n9.5,b\n");
  Output(Training("--resume", {"epochs=2"}));
}

Program::Arguments Fault::Training(const std::string& option, const Arguments& settings) {
  Arguments call = {"train", "job.prototxt", "--out", "run", option};
  for (const std::string& setting : settings) call.insert(call.end(), {"--set", setting});
  return call;
}

std::vector<Program::Arguments> Fault::WritingCalls(const std::string& file) {
  return {{"predict", kModel, "train.npy", "--output", file},
          {"export", kModel, "--format", "onnx", "--out", file},
          {"export", kModel, "--format", "job", "--out", file},
          {"import", "job.prototxt", "--weights", kModel, "--out", file},
          {"init", "rows.csv", "--overwrite", "--out", file}};
}

Fault::Files Fault::FilesIn(const std::string& folder) const {
  Files files;
  for (const auto& entry : std::filesystem::directory_iterator(dir_ / folder)) {
    const std::filesystem::path name = entry.path().filename();
    files[name] = entry.is_regular_file() ? dir_.Read(folder / name) : "";
  }
  return files;
}

void Fault::ExpectFailure(const Outcome& outcome, int status, const Arguments& words) {
  EXPECT_EQ(outcome.status, status) << outcome.err;
  EXPECT_EQ(outcome.out, "");
  const size_t start = outcome.err.find("error: ");
  ASSERT_NE(start, std::string::npos) << outcome.err;
  for (const std::string& word : words)
    EXPECT_THAT(outcome.err.substr(start), testing::HasSubstr(word));
}

void Fault::ExpectResumes(const Arguments& settings) const {
  Arguments call = Training("--resume", settings);
  Output(call);
  call[3] = "unbroken";
  Output(call);
  EXPECT_TRUE(FilesIn("run") == FilesIn("unbroken"));
}

}  // namespace singa::test
