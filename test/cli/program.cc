#include "cli/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>

namespace singa::test {

std::string Program::Beside(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

Program::Outcome Program::Run(Arguments arguments, Streams streams,
                              const std::function<void(int)>& meanwhile) const {
  arguments.insert(arguments.begin(), Beside("singa-like"));
  return Spawn(std::move(arguments), streams, meanwhile);
}

Program::Outcome Program::Spawn(Arguments arguments, Streams streams,
                                const std::function<void(int)>& meanwhile) const {
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  const TempDir captured;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const auto connect = [&](int stream, int given, const std::string& file) {
    if (given == kCapture) {
      posix_spawn_file_actions_addopen(&actions, stream, file.c_str(), O_WRONLY | O_CREAT, 0600);
    } else {
      posix_spawn_file_actions_adddup2(&actions, given, stream);
    }
  };
  connect(STDOUT_FILENO, streams.out, captured / "out");
  connect(STDERR_FILENO, streams.err, captured / "err");
  posix_spawn_file_actions_addchdir_np(&actions, dir_.path().c_str());
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error("cannot start " + arguments[0]);

  if (meanwhile) meanwhile(child);
  int status = 0;
  waitpid(child, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), captured.Read("out"),
          captured.Read("err")};
}

std::string Program::Output(const Arguments& arguments) const {
  const Outcome outcome = Run(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

nlohmann::json Program::JsonOf(Arguments arguments) const {
  arguments.emplace_back("--json");
  return nlohmann::json::parse(Output(arguments));
}

void Program::ExpectRefusal(const Arguments& arguments,
                            const std::vector<std::string>& words) const {
  SCOPED_TRACE(testing::PrintToString(arguments));
  const Outcome outcome = Run(arguments);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, testing::StartsWith("error: "));
  for (const std::string& word : words) EXPECT_THAT(outcome.err, testing::HasSubstr(word));
}

std::string Program::TrainModel() const {
  Output({"train", "job.prototxt", "--out", "run"});
  return "run/model.safetensors";
}

}  // namespace singa::test
