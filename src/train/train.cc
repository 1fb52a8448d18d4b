#include "singa-like/train/train.h"

#include <utility>

#include "data/table/uses.h"
#include "job/net.h"
#include "job/starting_point.h"
#include "model/net/merging.h"
#include "train/agreement.h"
#include "train/monitor.h"
#include "train/run.h"

namespace singa {
namespace {

TrainResult TrainIn(const std::shared_ptr<Group>& group, const Job& written,
                    const TrainOptions& options) {
  Require(!options.resume || !options.overwrite,
          "a run is either resumed or overwritten; ask for one");
  Require(!options.resume || !options.out.empty(), "resuming needs the run's folder; set out");
  CheckSettings(written);
  const Job job = WithInheritedImage(written);
  RequireSameJob(*group, job.conf(), options);
  std::optional<RunFolder> folder;
  if (!options.out.empty()) folder.emplace(options, *group);

  const bool may_resume_table = folder && NamesTargets(job.conf().data());
  // A text's vocabulary may have come from an init_from that is gone.
  const bool may_resume_text = folder && job.conf().data().has_text() && job.conf().has_init_from();
  Base base = OpenBase(job);
  FittedData fitted = LoadTrainingSet(
      job, *group,
      !base && (may_resume_table || may_resume_text) ? folder->EarlierLayout() : std::nullopt,
      base);
  Net net = BuildNet(job, fitted, std::exchange(base, nullptr));
  JobData data = PrepareData(job, std::move(fitted), &net, *group);
  RequireSameData(*group, data);
  RequireMonitored(job, data, net);
  RunRecord identity = folder ? IdentityOf(job.conf(), data) : RunRecord();

  std::optional<InitReport> init;
  const auto start_afresh = [&] {  // For a resumed run the file may be gone.
    RequireSameFile(*group, "init_from", job.conf().init_from());
    init = LoadStartingWeights(job, &net, &data.info);
  };
  if (!options.resume) start_afresh();  // Before the folder is created.
  if (folder) folder->Open(std::move(identity));
  RunState state;
  if (folder && options.resume) {
    if (auto checkpoint = folder->LoadCheckpoint(net.device())) {
      net = std::move(checkpoint->first.net);
      data.info = checkpoint->first.info;  // Some of it may have come from init_from.
      state = std::move(checkpoint->second);
    } else {
      start_afresh();
    }
  }
  net.set_accumulate(job.conf().accumulate());
  net.SetGroup(group, job.conf().local_batchnorm());
  TrainResult result = RunTrainer(job.conf(), options, data, &net, folder, std::move(state), init);
  result.model =
      HasLora(net) ? Model::Of(MergeLora(net), data.info) : Model::Snapshot(net, data.info);
  return result;
}

}  // namespace

TrainResult Train(const Job& job, const TrainOptions& options) {
  const std::shared_ptr<Group> group = GroupOf(options);
  return RunTogether(*group, [&] { return TrainIn(group, job, options); });
}

TrainResult Train(const std::string& job_path, const TrainOptions& options) {
  const std::shared_ptr<Group> group = GroupOf(options);
  return RunTogether(*group, [&] { return TrainIn(group, Job::Load(job_path), options); });
}

}  // namespace singa
