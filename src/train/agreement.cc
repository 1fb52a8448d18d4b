#include "train/agreement.h"

#include "io/file.h"
#include "io/proto_text.h"
#include "train/run_state.h"

namespace singa {
namespace {

void RequireSame(Group& group, const std::string& what, const std::string& mine) {
  Require(group.Broadcast(mine) == mine,
          "its {} differs from that of process 0; give every process the same", what);
}

}  // namespace

void RequireSameFile(Group& group, const char* what, const std::string& path) {
  if (group.size() == 1) return;
  const std::string bytes = path.empty() ? "" : ReadFile(path);
  RequireSame(group, what, std::to_string(ExtendChecksum(0, bytes.data(), bytes.size())));
}

void RequireSameSource(Group& group, const char* what, const SourceConf& source) {
  if (group.size() == 1) return;
  RequireSame(group, what,
              source.path().empty()
                  ? ""
                  : fmt::format("{} {}", Describe(FormatOf(source)), source.limit()));
}

void RequireSameSamples(Group& group, const char* what, const std::optional<Dataset>& set) {
  if (group.size() > 1) RequireSame(group, what, set ? std::to_string(set->Checksum()) : "");
}

void RequireSameJob(Group& group, const JobConf& job, const TrainOptions& options) {
  if (group.size() == 1) return;
  const JobConf mine = EssenceOf(job);
  JobConf first;
  Require(first.ParseFromString(group.Broadcast(mine.SerializeAsString())),
          "the job of process 0 cannot be read; run the same program in every process");
  const std::string setting = FirstDifferenceOf(first, mine);
  Require(setting.empty(),
          "its job's {} differs from that of process 0; give every process the same", setting);

  RequireSame(group, "choice to write and to resume a run",
              fmt::format("{} {}", options.out.empty(), options.resume));
  RequireSameSource(group, "training data", job.data().train());
  RequireSameSource(group, "validation data", job.data().validation());
  RequireSameSource(group, "test data", job.data().test());
}

void RequireSameData(Group& group, const JobData& data) {
  if (group.size() == 1) return;
  RequireSameSamples(group, "training data", data.train);
  RequireSameSamples(group, "validation data", data.validation);
  RequireSameSamples(group, "test data", data.test);
  RequireSame(group, "reading of columns, classes or units", ToProtoText(data.info));
}

}  // namespace singa
