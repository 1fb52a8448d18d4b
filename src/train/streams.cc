#include "train/streams.h"

#include "io/target_scaling.h"
#include "model/settings.h"
#include "serve/examiner.h"
#include "singa-like/model/schedule.h"

namespace singa {

void RequireStreamable(const JobConf& conf, const ModelInfo& known, size_t batches) {
  const DataConf& data = conf.data();
  const auto require = [](bool condition, const char* setting, const char* remedy) {
    Require(condition, "{} needs all the samples at once, which batches do not give; {}", setting,
            remedy);
  };
  require(data.validation_fraction() == 0, "validation_fraction", "give validation data");
  require(
      ToLower(data.normalize()) != "standard" || !data.mean().empty() || known.has_preprocessing(),
      R"(normalize "standard")", "give the mean and the std");
  require(!data.scale_targets() || HasTargetScaling(known), "scale_targets", "scale them yourself");
  require(!conf.loss().balanced(), "a balanced loss", "give it class_weight");

  const bool spread = internal::SpansRun(conf.schedule());
  Require(batches > 0 || (!spread && conf.schedule().warmup() == 0),
          "{} is spread over all steps, so it needs batches with a length; give them one, or use "
          "the schedule \"step\"",
          spread ? "the schedule " + ToLower(conf.schedule().type()) : "a schedule's warmup");
}

Metrics EvaluatePass(const Model& model, const BatchStream& stream) {
  std::optional<Examiner> examiner;
  while (const std::optional<Dataset> batch = stream.next()) {
    if (!examiner) examiner.emplace(model, batch->targets(), batch->weights());
    examiner->Add(batch->Read(0, batch->size()), batch->targets(), batch->weights());
  }
  return examiner ? examiner->Result() : Metrics();
}

}  // namespace singa
