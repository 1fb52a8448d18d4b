// The stored files, fields and flags of every release. test/compat/README.md says what each
// must do.
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "cli/program.h"
#include "io/file.h"
#include "singa-like/train/job.h"

namespace singa::test {
namespace {

std::vector<std::string> Pieces(const std::string& text, char separator) {
  std::vector<std::string> pieces;
  std::istringstream stream(text);
  for (std::string piece; std::getline(stream, piece, separator);) pieces.push_back(piece);
  return pieces;
}

/// Equal text and nearly equal numbers in the released columns, after which others may follow.
void ExpectSameTable(const std::string& actual, const std::string& released) {
  const auto rows = Pieces(actual, '\n');
  const auto expected_rows = Pieces(released, '\n');
  ASSERT_EQ(rows.size(), expected_rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    const auto cells = Pieces(rows[row], ',');
    for (size_t column = 0; const std::string& expected : Pieces(expected_rows[row], ',')) {
      const std::string& cell = cells.at(column++);
      char* end = nullptr;
      const double number = std::strtod(expected.c_str(), &end);
      if (*end == '\0' && !expected.empty()) {
        EXPECT_NEAR(std::stod(cell), number, 1e-4) << rows[row];
      } else {
        EXPECT_EQ(cell, expected);
      }
    }
  }
}

class Releases : public Program {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(root_)) GTEST_SKIP() << "the source is not here";
  }

  std::vector<std::filesystem::path> FilesNamed(const std::string& name) const {
    std::vector<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root_)) {
      if (entry.path().filename() == name) files.push_back(entry.path());
    }
    EXPECT_FALSE(files.empty()) << name;
    return files;
  }

  std::filesystem::path root_ = SINGA_SOURCE_DIR "/test/compat";
};

TEST_F(Releases, ModelsAndCheckpointsPredictAsTheyDid) {
  for (const auto& job : FilesNamed("job.prototxt")) {
    const std::string data = Job::Load(job).conf().data().train().path();
    const auto expect = [&](const char* model, const char* expected) {
      SCOPED_TRACE(job.parent_path() / model);
      ExpectSameTable(Output({"predict", job.parent_path() / model, data, "--top", "3"}),
                      ReadFile(job.parent_path() / expected));
    };
    expect("model.safetensors", "expected.csv");
    expect("run/checkpoint.safetensors", Job::Load(job).conf().has_average_weights()
                                             ? "expected_checkpoint.csv"
                                             : "expected.csv");
  }
}

TEST_F(Releases, RunsResumeAndJobsTrainAsTheyDid) {
  for (const auto& job : FilesNamed("job.prototxt")) {
    SCOPED_TRACE(job);
    const TempDir out;
    std::filesystem::copy(job.parent_path() / "run", out.path());
    for (const char* how : {"--resume", "--overwrite"}) {
      const Outcome outcome = Run({"train", job, "--set", "epochs=4", "--out", out.path(), how});
      ASSERT_EQ(outcome.status, 0) << outcome.err;
      EXPECT_EQ(outcome.err.find("resuming after") != std::string::npos,
                how == std::string("--resume"));
      ExpectSameTable(out.Read("metrics.csv"),
                      ReadFile(job.parent_path() / "expected_metrics.csv"));
    }
  }
}

// A line has a field's full name, its number, whether it repeats, its type and any default.
TEST_F(Releases, FieldsKeepTheirTypesAndDefaults) {
  for (const auto& list : FilesNamed("fields.txt")) {
    for (const std::string& line : Pieces(ReadFile(list), '\n')) {
      const auto* field =
          JobConf::descriptor()->file()->pool()->FindFieldByName(Pieces(line, ' ')[0]);
      ASSERT_NE(field, nullptr) << line;
      google::protobuf::FieldDescriptorProto described;
      field->CopyTo(&described);
      EXPECT_EQ(fmt::format("{} {} {} {} [{}]", field->full_name(), field->number(),
                            field->is_repeated() ? "repeated" : "optional",
                            described.has_type_name() ? described.type_name() : field->type_name(),
                            described.default_value()),
                line);
    }
  }
}

// A line has a command, and then its flags.
TEST_F(Releases, CommandsKeepTheirFlags) {
  for (const auto& list : FilesNamed("flags.txt")) {
    for (const std::string& line : Pieces(ReadFile(list), '\n')) {
      const auto words = Pieces(line, ' ');
      const std::string help = Output({words[0], "--help"});
      for (size_t i = 1; i < words.size(); ++i)
        EXPECT_THAT(help, testing::ContainsRegex("\n +" + words[i] + "[ \n]"));
    }
  }
}

}  // namespace
}  // namespace singa::test
