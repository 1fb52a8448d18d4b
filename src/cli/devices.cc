#include <CLI/CLI.hpp>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/device_check.h"
#include "cli/output.h"
#include "singa-like/core/platform.h"

namespace singa::cli {
namespace {

constexpr const char* kDevicesHelp =
    R"(--check runs every operation on one device, in each precision, and compares the
results with the CPU's in float64. Send its output with a bug report.

Examples:
  singa-like devices --check cuda
  singa-like train job.prototxt --device cpu --threads 4)";

struct DevicesArguments {
  bool check = false;
  std::string name = "auto";
  bool json = false;
};

void RunDevices(bool json) {
  Json devices = Json::array();
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, available, description] : Platform::ListDevices()) {
    devices.push_back({{"name", name}, {"available", available}, {"description", description}});
    rows.push_back({name, available ? description : "unavailable: " + description});
  }
  if (json) {
    PrintJson({{"devices", devices}});
  } else {
    Print(Table(rows, 2));
  }
}

}  // namespace

void AddDevices(CLI::App* program) {
  const auto arguments = std::make_shared<DevicesArguments>();
  CLI::App* command =
      AddCommand(program, "devices", "List the devices, or check that one computes rightly",
                 kDevicesHelp, &arguments->json);
  CLI::Option* check =
      command->add_flag("--check", arguments->check, "Check a device's operations");
  command
      ->add_option("NAME", arguments->name,
                   "The device to check: auto (the default), cpu, cuda, cuda:1...")
      ->type_name("")
      ->check(NotEmpty)
      ->needs(check);
  command->callback([arguments] {
    arguments->check ? CheckDevice(arguments->name, arguments->json) : RunDevices(arguments->json);
  });
}

}  // namespace singa::cli
