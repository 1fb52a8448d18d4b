#include <CLI/CLI.hpp>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/output.h"
#include "singa-like/core/platform.h"

namespace singa::cli {
namespace {

constexpr const char* kDevicesHelp = R"(Examples of choosing one:
  singa-like train job.prototxt --set device=cpu --set threads=4
  singa-like predict run/model.safetensors images.npy --device cpu)";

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
  const auto json = std::make_shared<bool>(false);
  AddCommand(program, "devices", "List the devices, and why a back end is unavailable",
             kDevicesHelp, json.get())
      ->callback([json] { RunDevices(*json); });
}

}  // namespace singa::cli
