#include "group/mpirun.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "singa-like/io/model_file.h"
#include "support/images.h"
#include "support/models.h"

namespace singa::test {
namespace {

/// The cells of a CSV file, with 0 for those that hold no number.
std::vector<double> FiguresOf(std::string text) {
  std::ranges::replace(text, '\n', ',');
  std::istringstream cells(text);
  std::vector<double> figures;
  for (std::string cell; std::getline(cells, cell, ',');)
    figures.push_back(std::strtod(cell.c_str(), nullptr));
  return figures;
}

}  // namespace

void Mpirun::SetUp() {
  if (!std::filesystem::exists(Beside("local-mpirun"))) GTEST_SKIP() << "there is no Open MPI";
}

Program::Arguments Mpirun::Training(const std::string& out, const Arguments& settings,
                                    const std::string& job) {
  Arguments command = {Beside("singa-like"), "train", job, "--out", out};
  command.insert(command.end(), {"--set", "precision=float64", "--set", "threads=1"});
  for (const std::string& setting : settings) command.insert(command.end(), {"--set", setting});
  return command;
}

Program::Outcome Mpirun::LaunchEach(const std::vector<Arguments>& commands,
                                    const std::function<void(int)>& meanwhile) const {
  Arguments line = {Beside("local-mpirun")};
  for (const Arguments& command : commands) {
    if (line.size() > 1) line.emplace_back(":");
    line.insert(line.end(),
                {"-n", "1", "sh", "-c", R"(echo $$ >pid$OMPI_COMM_WORLD_RANK; exec "$0" "$@")"});
    line.insert(line.end(), command.begin(), command.end());
  }
  return Spawn(line, {kCapture, kCapture}, meanwhile);
}

Program::Outcome Mpirun::RunOn(size_t processes, const Arguments& command) const {
  Outcome outcome = processes == 1 ? Spawn(command) : LaunchEach(std::vector(processes, command));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome;
}

nlohmann::json Mpirun::JsonOn(size_t processes, Arguments command) const {
  command.emplace_back("--json");
  return nlohmann::json::parse(RunOn(processes, command).out);
}

void Mpirun::ExpectOneError(const Outcome& outcome, int status, const std::string& words) {
  EXPECT_EQ(outcome.status, status) << outcome.err;
  std::vector<std::string> errors;
  std::istringstream lines(outcome.err);
  for (std::string line; std::getline(lines, line);) {
    if (line.find("error: ") != std::string::npos) errors.push_back(line);
  }
  EXPECT_THAT(errors, testing::ElementsAre(testing::HasSubstr(words))) << outcome.err;
}

void Mpirun::ExpectSameRun(const std::string& actual, const std::string& expected) const {
  for (const char* file : {"/model.safetensors", "/checkpoint.safetensors"}) {
    EXPECT_TRUE(AllNear(StateOf(LoadNet(dir_ / (actual + file)).net),
                        StateOf(LoadNet(dir_ / (expected + file)).net), 1e-11))
        << actual << file;
  }
  const std::vector<double> figures = FiguresOf(dir_.Read(actual + "/metrics.csv"));
  EXPECT_TRUE(Near(Tensor::From({figures.size()}, figures),
                   FiguresOf(dir_.Read(expected + "/metrics.csv")), 1e-11))
      << actual;
}

void Mpirun::WriteImageJob(size_t first_channels) const {
  for (size_t i = 0; i < 25; ++i) {
    dir_.Write(fmt::format("{}/{}/{:02}.png", i < 23 ? "photos" : "held_out",
                           i < 12 || i == 23 ? "cat" : "dog", i),
               PngOf(Speckles(i < 22 ? first_channels : 3, {8, 8}, i)));
  }
  dir_.Write("images.prototxt", R"(
      data { train { path: "photos" } validation { path: "held_out" } }
      layer { type: "convolution" convolution_conf { num_output: 3 kernel_size: 3 } }
      layer { type: "batchnorm" }
      layer { type: "tanh" }
      layer { type: "dense" dense_conf { num_output: 2 } }
      optimizer { type: "sgd" learning_rate: 0.02 }
      epochs: 2 batch_size: 7 device: "cpu")");
}

}  // namespace singa::test
