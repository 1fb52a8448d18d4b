#include "train/run_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <system_error>

#include "io/file.h"

namespace singa {
namespace {

/// One row an epoch. It holds no times, so equal runs give equal files.
std::string MetricsCsv(const TrainResult& result) {
  std::string header = "epoch,learning_rate";
  std::string rows;
  for (const EpochResult& epoch : result.epochs) {
    const bool last = &epoch == &result.epochs.back();
    const auto add_cell = [&](const char* set, const char* name, std::optional<double> value,
                              bool measured) {
      if (!value) return;
      if (last) header += fmt::format(",{}_{}", set, name);
      rows += measured ? fmt::format(",{}", *value) : ",";
    };
    const auto add_set = [&](const char* set, const std::optional<Metrics>& metrics,
                             bool measured) {
      if (!metrics) return;
      add_cell(set, "loss", metrics->loss, measured);
      add_cell(set, "accuracy", metrics->accuracy, measured);
      add_cell(set, "rmse", metrics->rmse, measured);
    };
    rows += fmt::format("{},{:.9g}", epoch.epoch, epoch.learning_rate);
    add_set("train", epoch.train, true);
    add_set("validation", epoch.validation, true);
    add_set("test", result.test, last);
    rows += '\n';
  }
  return header + '\n' + rows;
}

}  // namespace

RunFolder::RunFolder(const std::string& path, bool overwrite) : path_(path) {
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  Require(!error, "{}: cannot create the output folder ({}); choose another with --out", path,
          error.message());
  lock_ = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  try {
    Claim(overwrite);
  } catch (...) {
    close(lock_);
    throw;
  }
}

RunFolder::~RunFolder() { close(lock_); }

void RunFolder::Claim(bool overwrite) const {
  // On a file system without locks the run goes on unguarded.
  Require(flock(lock_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK,
          "{}: another run is writing to this folder; choose another with --out", path_.string());
  for (const char* name : {kModel, kMetrics}) {
    std::error_code unknown;
    Require(overwrite || !std::filesystem::exists(path_ / name, unknown),
            "{} already holds a run ({}); pass --overwrite to replace it, or choose another folder "
            "with --out",
            path_.string(), name);
    const AtomicWriter trial(path_ / name);
  }
}

void RunFolder::Save(const TrainResult& result) const {
  // Both are written before either replaces an old file, so a full disk mixes no two runs.
  AtomicWriter metrics(path_ / kMetrics);
  metrics.Write(MetricsCsv(result));
  SaveNet(result.model.net(), path_ / kModel, {.info = result.model.info()});
  metrics.Commit();
}

}  // namespace singa
